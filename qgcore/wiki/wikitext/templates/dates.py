"""Templates for dates, and for the abbreviations that go with them."""

from qgcore.wiki.errors import Unrenderable
from qgcore.wiki.wikitext.marks import ASIDE
from qgcore.wiki.wikitext.templates.call import Call, aliases, join_given

# `calendar.month_name` would follow the worker's locale.
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH_BY_KEY = {
    key: month for number, month in enumerate(_MONTHS, 1) for key in (str(number), month.lower(), month[:3].lower())
}


def _date(year: str, month: str, day: str, month_first: bool) -> str:
    if not month:
        return year
    month = _MONTH_BY_KEY.get(month.lower().lstrip("0"), "")
    if not month:
        raise Unrenderable
    day = day.lstrip("0")
    if not day:
        return f"{month} {year}"
    return f"{month} {day}, {year}" if month_first else f"{day} {month} {year}"


def _as_of(call: Call) -> str:
    if call.get("alt"):
        return call.get("alt")
    date = _date(call.require(1), call.get(2), call.get(3), month_first=call.get("df").lower() == "us")
    opening = "Since" if call.is_on("since") else "As of"
    if call.is_on("bare"):
        opening = ""
    elif call.is_on("lc"):
        opening = opening.lower()
    return join_given(" ", opening, call.get("pre"), date) + call.get("post")


def _plain_date(call: Call) -> str:
    return _date(call.require("year", 1), call.get("month", 2), call.get("day", 3), month_first=not call.is_on("df"))


def _reformatted_date(call: Call) -> str:
    """Spell out a date that is given in figures, and leave any other as it is."""
    parts = call.require(1).split("-")
    if len(parts) != 3 or len(parts[0]) != 4:
        return call.get(1)
    return _date(parts[0], parts[1], parts[2], month_first=call.get(2).lower() == "mdy")


def _circa(call: Call) -> str:
    return f"c. {call.get(1)} – c. {call.get(2)}" if call.get(2) else f"c. {call.get(1)}".strip()


def _span(label: str, call: Call) -> str:
    return f"{label} {'–'.join(call.positional[:2])}".strip()


def _old_style(call: Call) -> str:
    if call.get(4):
        return call.fill("{1} {2} [O.S. {3} {4}]")
    return call.fill("{1} [O.S. {3}] {2}")


def _year_range(call: Call) -> str:
    first = call.require(1)
    last = call.require(2)
    is_same_century = len(first) == len(last) == 4 and first[:2] == last[:2]
    return f"{first}–{last[2:] if is_same_century else last}"


TEMPLATES = aliases(
    {
        "as of, asof": _as_of,
        "birth date, death date, start date, end date, dob, birth date and age, death date and age, bda": _plain_date,
        "start date and age, birth year, death year, birth year and age, death year and age": _plain_date,
        "birth-date, death-date, start-date, end-date": "{2|1}",
        "date, dts": _reformatted_date,
        "circa, c., ca, ca., c": _circa,
        "fl, fl., floruit": lambda call: _span("fl.", call),
        "reign, r.": lambda call: _span("r.", call),
        "b., born in": lambda call: _span("b.", call),
        "d., died in": lambda call: _span("d.", call),
        "oldstyledate": _old_style,
        "oldstyledateny": "{1} [O.S. {2}]",
        "oldstyledatedy": "{1} {2} [O.S. {3}]",
        "dash year": _year_range,
        "bce, bc, ce": lambda call: f"{call.get(1)} {call.name.upper()}".strip(),
        "ad": lambda call: f"AD {call.get(1)}".strip(),
        "mya": "{1} million years ago",
        # These depend on the day on which the page is read.
        "age, age in years, years ago, time ago, year, currentyear, currentmonthname, currentday": ASIDE,
    }
)
