"""An experiment's report: its tables, and the curves of EM and F1 against the number of generated pairs."""

from collections import defaultdict
from typing import Any

from jobs.reports.figures import drawing, inline
from jobs.reports.render import write_page

Row = dict[str, Any]

_MEASURES = {"exact_match": "Exact match", "f1": "F1"}


def write_report(folder: str, results: Row) -> dict[str, str]:
    outputs = {"report": f"{folder}/report.html", "curves": f"{folder}/curves.png"}
    tables = results["tables"]
    with drawing(outputs["curves"], 11, 3.8 * len(tables)) as figure:
        for panels, (test, rows) in zip(figure.subplots(len(tables), 2, squeeze=False), tables.items(), strict=True):
            for panel, (measure, label) in zip(panels, _MEASURES.items(), strict=True):
                _draw(panel, rows, measure)
                panel.set(xlabel="Generated pairs", ylabel=label, title=test)
            panels[1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    write_page(outputs["report"], "transfer.html", **results, curves=inline(outputs["curves"]))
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
        alone = {0: controls[row["gold"], False]}
        lines[f"{row['corpus']} pairs{joined} {gold}"] |= alone | {row["pairs"]: row}
        if control := controls.get((row["gold"], row["steps"])):
            lines[f"{gold} alone, for as many steps"] |= alone | {row["pairs"]: control}
    drawn = [row for line in lines.values() for row in line.values()]
    return dict(lines) | {row["arm"]: {0: row} for row in arms if row not in drawn}


def _draw(panel: Any, rows: list[Row], measure: str) -> None:
    for label, line in curves(rows).items():
        pairs = sorted(line)
        mean, low, high = ([line[count][measure][part] for count in pairs] for part in ("mean", "low", "high"))
        (drawn,) = panel.plot(pairs, mean, "o--" if line[pairs[-1]]["equal_steps"] else "o-", ms=4, label=label)
        # The outline shows the interval of a lone point.
        panel.fill_between(pairs, low, high, color=drawn.get_color(), alpha=0.15, lw=4 * (len(pairs) == 1))
    for number, row in enumerate(row for row in rows if "baseline" in row):
        name = row["arm"].rstrip("/").rpartition("/")[2]
        panel.axhline(row[measure]["mean"], color="grey", ls=(0, (1 + 3 * number, 2)), label=f"baseline: {name}")
    panel.xaxis.set_major_formatter("{x:,.0f}")
    panel.locator_params(axis="x", nbins=5, integer=True)
