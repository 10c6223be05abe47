"""An experiment's report: its tables, and the curves of exact match and F1 against the number of generated pairs."""

import base64
from collections import defaultdict
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from matplotlib.figure import Figure

from jobs.reports import render_page, render_png
from jobs.transfer.cells import EQUAL_STEPS, GOLD_ALONE, TEACHER_ON_GOLD
from jobs.transfer.config import GOLD_FIRST, MIXED, SEQUENTIAL
from qgcore.storage import files, outputs

Row = dict[str, Any]
Estimate = Callable[[Row], Row]  # picks the `mean`, `low` and `high` of one figure from a row

PAGE = "report.html"
CURVES = "curves.png"
_TITLE = b"<title>Transfer experiment</title>"
_LINE_LABELS = {
    SEQUENTIAL: "{pairs}, then {gold}",
    MIXED: "{pairs} mixed with {gold}",
    GOLD_FIRST: "{gold}, then {pairs}",
}


def require_own_files(folder: str, *, has_results: bool) -> None:
    """Refuse a page or a picture in the folder that no experiment wrote."""
    page = f"{folder}/{PAGE}"
    if files.exists(page) and _TITLE not in files.read_bytes(page):
        raise outputs.already_exists(page, "a page that no experiment wrote")
    if files.exists(f"{folder}/{CURVES}") and not (has_results or files.exists(page)):
        raise outputs.already_exists(f"{folder}/{CURVES}", "a picture that no experiment drew")


def write_report(folder: str, results: Row) -> dict[str, str]:
    """Write the self-contained page and the picture of the curves, and return their paths."""
    tables = results["tables"]
    columns: dict[str, Estimate] = {"Exact match": itemgetter("exact_match"), "F1": itemgetter("f1")}
    if results["starting_reader"]:
        columns["F1 over starting reader, paired"] = _gain_over_start

    def draw(figure: Figure) -> None:
        grid = figure.subplots(len(tables), len(columns), squeeze=False)
        for panels, (test, rows) in zip(grid, tables.items(), strict=True):
            for panel, (label, estimate) in zip(panels, columns.items(), strict=True):
                _draw_panel(panel, rows, estimate)
                panel.set(xlabel="Generated pairs", ylabel=label, title=test)
            panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

    picture = render_png(draw, 3 + 4 * len(columns), 3.8 * len(tables))
    page = render_page("transfer.html", **results, curves=f"data:image/png;base64,{base64.b64encode(picture).decode()}")
    paths = {"report": f"{folder}/{PAGE}", "curves": f"{folder}/{CURVES}"}
    files.write_bytes(paths["curves"], picture)
    files.write_bytes(paths["report"], page)
    return paths


def curves(rows: list[Row]) -> dict[str, dict[int, Row]]:
    """Group the rows into lines, each by its number of pairs. A line with gold questions starts from gold alone.

    Rows with the same fixed steps form a line. If the steps differ with the number of pairs, the rows share one.
    """
    arms = [row for row in rows if "baseline" not in row]
    by_name = {row["arm"]: row for row in arms}
    sizes = {(row["pairs"], row["steps"]) for row in arms if row["pairs"] and row["fixed_steps"]}
    steps_follow_pairs = len(sizes) == len({pairs for pairs, _ in sizes}) == len({steps for _, steps in sizes}) > 1
    lines: defaultdict[str, dict[int, Row]] = defaultdict(dict)
    for row in arms:
        if not row["pairs"]:
            continue
        pairs = f"{'teacher-labelled ' if row['labelled'] else ''}{row['corpus']} pairs"
        if not row["gold"]:
            lines[f"{pairs} alone"][row["pairs"]] = row
            continue
        gold = f"{row['gold']:,} gold"
        label = _LINE_LABELS[row["schedule"]].format(pairs=pairs, gold=gold)
        controls = {key: by_name[name] for key, name in row["controls"].items()}  # those that are finished
        shares_steps = row["fixed_steps"] and not steps_follow_pairs
        first_point = controls.get(EQUAL_STEPS if shares_steps else GOLD_ALONE)
        start = {0: first_point} if first_point else {}
        if shares_steps:
            lines[f"{label} for {row['steps']:,} steps"] |= start | {row["pairs"]: row}
            continue
        lines[label] |= start | {row["pairs"]: row}
        before = f"{gold}, then " if row["schedule"] == GOLD_FIRST else f"{row['gold']:,} "
        for key, control in ((EQUAL_STEPS, "gold alone"), (TEACHER_ON_GOLD, "teacher-labelled gold")):
            if key in controls:
                lines[f"{before}{control}, for as many steps"] |= start | {row["pairs"]: controls[key]}
    drawn = [row for line in lines.values() for row in line.values()]
    return dict(lines) | {row["arm"]: {0: row} for row in arms if row not in drawn}


def _gain_over_start(row: Row) -> Row:
    gain = row["gain_over"].get("starting_reader")  # the starting reader's own row has none
    return gain["f1"] if gain else {"mean": 0.0}


def _draw_panel(panel: Any, rows: list[Row], estimate: Estimate) -> None:
    for label, line in curves(rows).items():
        pairs = sorted(line)
        mean, low, high = ([estimate(line[count])[part] for count in pairs] for part in ("mean", "low", "high"))
        (drawn,) = panel.plot(pairs, mean, "o--" if line[pairs[-1]]["equal_steps"] else "o-", ms=4, label=label)
        outline_width = 4 if len(pairs) == 1 else 0  # the outline shows the interval of a lone point
        panel.fill_between(pairs, low, high, color=drawn.get_color(), alpha=0.15, lw=outline_width)
    for number, row in enumerate(row for row in rows if "baseline" in row):
        name = row["arm"].rstrip("/").rpartition("/")[2]
        panel.axhline(estimate(row)["mean"], color="grey", ls=(0, (1 + 3 * number, 2)), label=f"baseline: {name}")
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.locator_params(axis="x", nbins=5, integer=True)
