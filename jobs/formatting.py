"""A command's result as text for people: indented `name: value` lines, with units and few digits."""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from jobs.console import printable
from qgcore.corpus.manifest import REPORT
from qgcore.progress import duration

Result = dict[str, Any]
NumberFormat = Callable[[float], str]

_SIGNIFICANT_DIGITS = 3
_SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600}
_IDENTIFIERS = ("seed", "query_id")  # numbers that are not amounts
_PERCENTAGES = ("exact_match", "f1", "in_a_selected_passage")


def format_result(result: Result) -> str:
    """Format any result."""
    return "\n".join(_lines(_with_stage_lines(result), _format_number, {}))


def format_percentages(result: Result) -> str:
    """Format a result whose scores are all percentages."""
    return f"{format_result(result)}\nScores and shares are in percent."


def format_scores(result: Result) -> str:
    """Format a result that holds a reader's exact match and F1."""
    percentages = dict.fromkeys(_PERCENTAGES, "{:.1f}%".format)
    return "\n".join(_lines(_with_stage_lines(result), _format_number, percentages))


def format_corpus(result: Result) -> str:
    """Format a corpus job's result, with the report to open last. A dry run has no report."""
    if "corpus" not in result:
        return format_result(result)
    bad_rows = result.get("paragraphs", {}).get("bad_row")
    return format_result(result | {"skipped_bad_rows": bad_rows, "report": f"{result['corpus']}/{REPORT}"})


def format_experiment(result: Result) -> str:
    """Format the result of `transfer` or `run`, with the report to open last."""
    outputs = dict(result.get("outputs", {}))
    report = outputs.pop("report", None) or outputs.pop("corpus_report", None)
    bad_rows = result.get("counts", {}).get("paragraphs", {}).get("bad_row")  # again, since the counts scroll away
    shown = {"outputs": outputs, "skipped_bad_rows": bad_rows, "report": report}
    if result.get("scores"):
        shown["scores"] = {
            test: {arm: _with_gains(scores) for arm, scores in arms.items()} for test, arms in result["scores"].items()
        }
    if "cells" in result:
        shown["cells"] = {str(row["number"]): _describe_cell(row) for row in result["cells"]}
    return format_scores(result | shown)


def format_adaptation(result: Result) -> str:
    """Format the result of `adapt`, with each reader's mean scores and its gains."""
    scores = {
        role: _with_gains(row) | {measure: row[measure]["mean"] for measure in ("exact_match", "f1")}
        for role, row in result.get("scores", {}).items()
    }
    last_lines = {name: result.get(name) for name in ("skipped_bad_rows", "verdict")}
    return format_scores(
        {name: value for name, value in result.items() if name not in last_lines} | {"scores": scores} | last_lines
    )


def _describe_cell(row: Result) -> str:
    state = "finished" if row["finished"] else _format_time(row["minutes"] * 60) if row["chosen"] else "not chosen"
    return f"{row['cell']}: {row['steps']:,} steps, {state}"


def _with_stage_lines(result: Result) -> Result:
    """Give each stage of a dry run one line."""
    if "disk_bytes" not in result:
        return result
    lines = {}
    for number, row in enumerate(result["stages"], 1):
        amount = format_size(row["amount"]) if row["unit"] == "bytes" else f"{row['amount']:,} {row['unit']}"
        time = _format_time(row["hours"] * 3600)
        lines[f"{number}. {row['stage']}"] = f"{amount}, {time}" if row["amount"] else time
    return result | {"stages": lines}


def _with_gains(scores: Result) -> Result:
    """Replace a reader's table of gains with one line for its gain in F1 over each control."""
    gains = {
        f"f1 over {control.replace('_', ' ')}": "{mean:+.1f} ({low:+.1f} to {high:+.1f})".format(**gain["f1"])
        for control, gain in scores["gain_over"].items()
    }
    return scores | {"gain_over": None} | gains


def _lines(result: Result, inherited: NumberFormat, formats: Mapping[str, NumberFormat]) -> list[str]:
    """Lay out a table. Its numbers take the `inherited` format, unless their names call for another."""
    lines = []
    for key, value in result.items():
        if value in (None, [], {}):
            continue
        name, number_format = (key, formats[key]) if key in formats else _label_and_format(str(key), inherited)
        items = value if isinstance(value, list | tuple) else [value]
        if items and isinstance(items[0], dict):
            lines.append(f"{printable(name)}:")
            for index, table in enumerate(items):
                lines += [""] if index else []
                lines += [f"  {line}" for line in _lines(table, number_format, formats)]
        else:
            lines.append(f"{printable(name)}: {'; '.join(_format_value(item, number_format) for item in items)}")
    return lines


def _label_and_format(key: str, inherited: NumberFormat) -> tuple[str, NumberFormat]:
    """Move a unit from the name to the value, so that `worker_hours: 0.05` reads `worker_time: 3 min 00 s`."""
    match = re.fullmatch(r"(\w+_)?(seconds|minutes|hours)", key)
    if match:
        return f"{match[1] or ''}time", lambda value: _format_time(value * _SECONDS_IN[match[2]])
    if key == "seconds_left":
        return "time_left", _format_time
    if key == "bytes" or key.endswith("_bytes"):
        return key.removesuffix("_bytes") if key != "bytes" else "size", format_size
    return key, str if key in _IDENTIFIERS else inherited


def _format_value(value: Any, number_format: NumberFormat) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return number_format(value) if isinstance(value, int | float) and math.isfinite(value) else printable(str(value))


def _format_number(value: float) -> str:
    """Give a number whole, or else to a few significant digits, and never with an exponent."""
    if isinstance(value, int) or abs(value) >= 10 ** (_SIGNIFICANT_DIGITS - 1):
        return f"{round(value):,}"
    return f"{Decimal(f'{value:.{_SIGNIFICANT_DIGITS}g}'):f}"


def _format_time(seconds: float) -> str:
    return f"{_format_number(round(seconds, 2))} s" if seconds < 60 else duration(seconds)


def format_size(size: float) -> str:
    """Format a number of bytes in the largest unit that it fills."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{_format_number(size / scale)} {unit}"
    return f"{_format_number(size)} bytes"
