"""A command's result as text for people: indented `name: value` lines, with units and few digits."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from jobs.console import printable
from qgcore.corpus.manifest import REPORT
from qgcore.progress import duration

Result = dict[str, Any]
Unit = Callable[[float], str]

_DIGITS = 3
_SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600}
_NO_AMOUNTS = ("seed", "query_id")
_PERCENTAGES = ("exact_match", "f1", "in_a_selected_passage")


def outline(result: Result) -> str:
    return "\n".join(_lines(result, _number, {}))


def outline_scores(result: Result) -> str:
    """For a result in which a reader's exact match and F1 are percentages."""
    return "\n".join(_lines(result, _number, dict.fromkeys(_PERCENTAGES, "{:.1f}%".format)))


def outline_corpus(result: Result) -> str:
    """For a corpus job, whose report comes last. A dry run has none."""
    return outline(result | {"report": f"{result['corpus']}/{REPORT}" if "corpus" in result else None})


def outline_outputs(result: Result) -> str:
    """For a result that lists its `outputs`. The report to open comes last."""
    outputs = dict(result.get("outputs", {}))
    report = outputs.pop("report", None) or outputs.pop("corpus_report", None)
    shown = {"outputs": outputs, "report": report}
    if scores := result.get("scores"):
        shown["scores"] = {test: {arm: _with_gains(own) for arm, own in arms.items()} for test, arms in scores.items()}
    return outline_scores(result | shown)


def outline_adaptation(result: Result) -> str:
    rows = {role: _with_gains(row) for role, row in result.get("scores", {}).items()}
    scores = {role: row | {name: row[name]["mean"] for name in ("exact_match", "f1")} for role, row in rows.items()}
    return outline_scores(result | {"scores": scores})


def _with_gains(scores: Result) -> Result:
    """An arm's scores, with a line for each gain in F1."""
    gains = {
        f"f1 over {control.replace('_', ' ')}": "{mean:+.1f} ({low:+.1f} to {high:+.1f})".format(**gain["f1"])
        for control, gain in scores["gain_over"].items()
    }
    return scores | {"gain_over": None} | gains


def _lines(result: Result, unit: Unit, units: dict[str, Unit]) -> list[str]:
    """A table's numbers are in its own `unit`, unless their names give another."""
    lines = []
    for key, value in result.items():
        if value in (None, [], {}):
            continue
        name, own = (key, units[key]) if key in units else _labelled(str(key), unit)
        label = f"{printable(name)}:"
        tables = [value] if isinstance(value, dict) else value
        if isinstance(tables, list) and isinstance(tables[0], dict):
            blocks = [line for table in tables for line in ["", *(f"  {line}" for line in _lines(table, own, units))]]
            lines += [label, *blocks[1:]]
        else:
            items = value if isinstance(value, list | tuple) else [value]
            lines.append(f"{label} {'; '.join(_text(item, own) for item in items)}")
    return lines


def _labelled(key: str, unit: Unit) -> tuple[str, Unit]:
    """A unit moves from the name to the value: `worker_hours: 0.05` is `worker_time: 3 min 00 s`."""
    if named := re.fullmatch(r"(\w+_)?(seconds|minutes|hours)", key):
        return f"{named[1] or ''}time", lambda value: _time(value * _SECONDS_IN[named[2]])
    if key == "bytes":
        return "size", _size
    return key, str if key in _NO_AMOUNTS else unit


def _text(value: Any, unit: Unit) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return unit(value) if isinstance(value, int | float) and math.isfinite(value) else printable(str(value))


def _number(value: float) -> str:
    """Whole, or else to a few significant digits, and never with an exponent."""
    if isinstance(value, int) or abs(value) >= 10 ** (_DIGITS - 1):
        return f"{round(value):,}"
    return f"{Decimal(f'{value:.{_DIGITS}g}'):f}"


def _time(seconds: float) -> str:
    return f"{_number(round(seconds, 2))} s" if seconds < 60 else duration(seconds)


def _size(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{_number(size / scale)} {unit}"
    return f"{_number(size)} bytes"
