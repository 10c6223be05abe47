"""Drawing the charts and filling the pages that commands other than the corpus jobs write."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from qgcore.report.render import render

_TEMPLATES = Path(__file__).with_name("templates")
# Labels hold users' text, which must not be read as mathematics.
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


def render_page(template: str, **values: Any) -> bytes:
    """Fill one of the HTML templates. Every value is escaped."""
    return render(str(_TEMPLATES / template), **values)


def render_png(draw: Callable[[Figure], None], width: float, height: float) -> bytes:
    """Return the picture that `draw` makes on a figure of that many inches."""
    picture = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        figure = Figure((width, height), dpi=120, layout="constrained")
        draw(figure)
        figure.savefig(picture, format="png")
    return picture.getvalue()


def confusion_png(confusion: dict[str, dict[str, int]]) -> bytes:
    """Draw a gate's confusion matrix, as in the answerability paper's Figures 3 and 4."""
    counts = [list(row.values()) for row in confusion.values()]

    def draw(figure: Figure) -> None:
        panel = figure.subplots()
        panel.imshow(counts, cmap="Blues", vmin=0, vmax=2 * max(map(max, counts)))
        for label, row in enumerate(counts):
            for verdict, count in enumerate(row):
                panel.text(verdict, label, f"{count:,}", ha="center", va="center", size=14)
        panel.set_xticks([0, 1], list(confusion))
        panel.set_yticks([0, 1], list(confusion))
        panel.set(xlabel="The gate says", ylabel="The label says")

    return render_png(draw, 4, 3.4)
