"""Charts as PNG. Labels are drawn as they are, never as mathematics."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from qgcore.storage import files

_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}


@contextmanager
def drawing(url: str, width: float, height: float) -> Iterator[Figure]:
    """A figure of that many inches, which is saved at the end."""
    with matplotlib.rc_context(_STYLE):
        figure, picture = Figure((width, height), dpi=120, layout="constrained"), io.BytesIO()
        yield figure
        figure.savefig(picture, format="png")
    files.write_bytes(url, picture.getvalue())


def inline(url: str) -> str:
    """For a page that stands alone."""
    return f"data:image/png;base64,{base64.b64encode(files.read_bytes(url)).decode()}"
