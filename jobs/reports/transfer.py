"""An experiment's report: its tables, and the curves of EM and F1 against the number of generated pairs."""

from collections import defaultdict
from collections.abc import Callable
from operator import itemgetter
from pathlib import Path
from typing import Any

from jobs.reports.figures import drawing, inline
from qgcore.report.render import write_page

Row = dict[str, Any]
Estimate = Callable[[Row], Row]  # a row's `mean`, `low` and `high` of one figure


def _gain_over_start(row: Row) -> Row:
    gain = row["gain_over"].get("starting_reader")  # its own row has none
    return gain["f1"] if gain else {"mean": 0.0}


_SCORES: dict[str, Estimate] = {"Exact match": itemgetter("exact_match"), "F1": itemgetter("f1")}
_GAIN: dict[str, Estimate] = {"F1 over starting reader, paired": _gain_over_start}


def write_report(folder: str, results: Row) -> dict[str, str]:
    outputs = {"report": f"{folder}/report.html", "curves": f"{folder}/curves.png"}
    tables, columns = results["tables"], _SCORES | (_GAIN if results["starting_reader"] else {})
    with drawing(outputs["curves"], 3 + 4 * len(columns), 3.8 * len(tables)) as figure:
        grid = figure.subplots(len(tables), len(columns), squeeze=False)
        for panels, (test, rows) in zip(grid, tables.items(), strict=True):
            for panel, (label, estimate) in zip(panels, columns.items(), strict=True):
                _draw(panel, rows, estimate)
                panel.set(xlabel="Generated pairs", ylabel=label, title=test)
            panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    write_page(
        outputs["report"],
        str(Path(__file__).with_name("templates") / "transfer.html"),
        **results,
        curves=inline(outputs["curves"]),
    )
    return outputs


def curves(rows: list[Row]) -> dict[str, dict[int, Row]]:
    """Each line's rows by their number of pairs. A line with gold questions starts from gold alone."""
    arms, lines = [row for row in rows if "baseline" not in row], defaultdict[str, dict[int, Row]](dict)
    controls = {(row["gold"], row["equal_steps"] and row["steps"]): row for row in arms if not row["pairs"]}
    for row in (row for row in arms if row["pairs"]):
        gold, joined = f"{row['gold']:,} gold", " mixed with" if row["schedule"] == "mixed" else ", then"
        if not row["gold"]:
            lines[f"{row['corpus']} pairs alone"][row["pairs"]] = row
            continue
        label, control = f"{row['corpus']} pairs{joined} {gold}", controls.get((row["gold"], row["steps"]))
        if row["fixed_steps"]:
            lines[f"{label} for {row['steps']:,} steps"] |= ({0: control} if control else {}) | {row["pairs"]: row}
            continue
        alone = {0: controls[row["gold"], False]}
        lines[label] |= alone | {row["pairs"]: row}
        if control:
            lines[f"{gold} alone, for as many steps"] |= alone | {row["pairs"]: control}
    drawn = [row for line in lines.values() for row in line.values()]
    return dict(lines) | {row["arm"]: {0: row} for row in arms if row not in drawn}


def _draw(panel: Any, rows: list[Row], estimate: Estimate) -> None:
    for label, line in curves(rows).items():
        pairs = sorted(line)
        mean, low, high = ([estimate(line[count])[part] for count in pairs] for part in ("mean", "low", "high"))
        (drawn,) = panel.plot(pairs, mean, "o--" if line[pairs[-1]]["equal_steps"] else "o-", ms=4, label=label)
        # The outline shows the interval of a lone point.
        panel.fill_between(pairs, low, high, color=drawn.get_color(), alpha=0.15, lw=4 * (len(pairs) == 1))
    for number, row in enumerate(row for row in rows if "baseline" in row):
        name = row["arm"].rstrip("/").rpartition("/")[2]
        panel.axhline(estimate(row)["mean"], color="grey", ls=(0, (1 + 3 * number, 2)), label=f"baseline: {name}")
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.locator_params(axis="x", nbins=5, integer=True)
