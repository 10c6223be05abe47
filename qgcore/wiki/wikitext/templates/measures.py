"""The arithmetic of {{convert}}: what was measured, and its value in another unit to a like precision."""

import math
import re
from typing import NamedTuple

from qgcore.wiki.errors import Unrenderable
from qgcore.wiki.wikitext.templates.call import Call
from qgcore.wiki.wikitext.templates.numbers import group_digits, parse_number, rounded
from qgcore.wiki.wikitext.templates.units import Unit

_FRACTION = re.compile(r"(?:([0-9]{1,9})\+)?([0-9]{1,9})//?([1-9][0-9]{0,8})")
_FINE_UNITS = ("ft", "lb")  # a whole number converts to these more finely, or 50 could give less than 49.5


class Reading(NamedTuple):
    value: float
    places: float  # decimal places; −2 for 1,300
    shown: str
    in_inches: bool = False  # given as feet and inches


def read_value(text: str) -> Reading:
    if fraction := _FRACTION.fullmatch(text):
        whole, top, bottom = fraction.groups()
        shown = f"{whole or ''} {top}/{bottom}".strip()
        return Reading(int(whole or 0) + int(top) / int(bottom), max(math.log10(int(bottom)), 1), shown)
    number = parse_number(text)
    digits = text.lower().partition("e")[0].replace(",", "")
    places = -int(number.as_tuple().exponent)
    if "." not in digits:
        places -= len(digits) - len(digits.rstrip("0"))
    shown = f"{number:f}" if "e" not in text.lower() else f"{digits}×10<sup>{text.lower().partition('e')[2]}</sup>"
    return Reading(float(number), places, group_digits(shown).replace("-", "−"))


def converted(readings: list[Reading], source: Unit, target: Unit, call: Call, places: int | None) -> list[str]:
    """Each reading in the target unit. `places` is the precision that the call asks for, if any."""
    values = [(reading.value - source.zero) * source.scale / target.scale + target.zero for reading in readings]
    if places is not None:
        return [rounded(value, places) for value in values]
    if call.get("sigfig"):
        figures = int(parse_number(call.get("sigfig")))
        if figures < 1:
            raise Unrenderable
        return [rounded(value, figures - 1 - _magnitude(float(f"{value:.{min(figures, 17)}g}"))) for value in values]
    if call.get("round") in ("0.5", "5", "10", "25", "50"):
        step = float(call.get("round"))
        steps = [math.copysign(math.floor(abs(value) / step + 0.5), value) * step for value in values]
        return [rounded(value, 0 if value.is_integer() else 1) for value in steps]
    defaults = [_default_places(*pair, source, target) for pair in zip(readings, values, strict=True)]
    if call.get("round") != "each":
        defaults = [max(defaults)] * len(defaults)
    return [rounded(*pair) for pair in zip(values, defaults, strict=True)]


def _default_places(reading: Reading, value: float, source: Unit, target: Unit) -> int:
    """About the input's precision, but at least two significant figures, or three in kelvins for a temperature."""
    if source.kind == "temperature":
        kelvins = abs((reading.value - source.zero) * source.scale)
        return max(math.floor(reading.places), 2 - _magnitude(kelvins if kelvins > 1e-8 else 1))
    if not reading.value or not value:
        return 0
    if target.code in _FINE_UNITS and not target.power and reading.value.is_integer():
        shift = -math.log10(source.scale)
    elif reading.in_inches:
        shift = math.log10(target.scale) + 2
    else:
        shift = math.log10(abs(reading.value / value))
    return max(math.floor(reading.places + shift + math.log10(2)), 1 - _magnitude(value))


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)) + 1e-14) if value else 0
