"""Render {{convert}} and its kin: a measure, and the same in other units to a like precision."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

from qgcore.wiki.errors import Unrenderable
from qgcore.wiki.wikitext.marks import GAP
from qgcore.wiki.wikitext.templates.call import Call, aliases, join_given, require_text
from qgcore.wiki.wikitext.templates.numbers import group_digits, parse_number, rounded, spelled
from qgcore.wiki.wikitext.templates.units import Unit, find_unit

# Each word of a range, as it is written in the first measure and in the converted ones.
_RANGES = {
    **{word: (f" {word} ", f" {word} ") for word in ("to", "and", "or", "by")},
    **{f"{word}(-)": (f" {word} ", "–") for word in ("to", "and")},
    **dict.fromkeys(["-", "–", "&ndash;"], ("–", "–")),
    **dict.fromkeys(["x", "×"], (" × ", " × ")),
    **dict.fromkeys(["+/-", "±"], (" ± ", " ± ")),
    ",": (", ", ", "),
    ", and": (", and ", ", and "),
}
_INLINE_RANGE = re.compile(r"(?<=\d) ?(–|-|to|and|x|×) ?(?=\d)")
_FRACTION = re.compile(r"(?:([0-9]{1,9})\+)?([0-9]{1,9})//?([1-9][0-9]{0,8})")
_PLACES = re.compile(r"[-−]?[0-9]{1,2}")
_FINE_UNITS = ("ft", "lb")  # a whole number converts to these more finely, or 50 could give less than 49.5
_MAX_PARTS = 64  # each value of a range is converted to each unit, so the work is their product
_SUBUNITS = {("ft", "in"): 12, ("st", "lb"): 14, ("lb", "oz"): 16, ("mi", "yd"): 1760, ("mi", "chain"): 80}
_PAIRED_TARGETS = {"ftin": ("ft", "in"), "stlb": ("st", "lb"), "lboz": ("lb", "oz")}
_MULTIPLES = {3: "thousand", 6: "million", 9: "billion", 12: "trillion"}
_LAYOUTS = {"or": "{} or {}", "comma": "{}, {}", "sqbr": "{} &#91;{}&#93;", "semicolon": "{}; {}", "br": "{} {}"}
_GAUGES = {"sg": "1435mm", "standard": "1435mm", "ussg": "4ft8.5in", "uksg": "4ft8.5in", "metre": "1000mm"}


class _Quantity(NamedTuple):
    """A number as the article gives it."""

    value: float
    places: float  # decimal places; −2 for 1,300
    text: str
    in_inches: bool = False  # it was given as feet and inches


class _Amount(NamedTuple):
    """Formatted numbers with their unit."""

    numbers: list[str]  # more than one in a range
    unit: Unit


_Measure = list[_Amount]  # two amounts for "6 ft 4 in"


def _unit(code: str) -> Unit:
    unit = find_unit(code)
    if unit is None:
        raise Unrenderable
    return unit


def _convert(call: Call) -> str:
    """Render {{convert}}, whose unnamed arguments are a value or a range, its unit, any targets and any precision."""
    arguments = [argument.replace(GAP, "") for argument in call.positional]
    arguments[:1] = _INLINE_RANGE.split(arguments[0]) if arguments else []
    if not 2 <= len(arguments) <= _MAX_PARTS:
        raise Unrenderable

    quantities = [_parse_quantity(arguments.pop(0))]
    range_words = []
    while len(arguments) > 2 and arguments[0] in _RANGES:
        range_words.append(arguments.pop(0))
        quantities.append(_parse_quantity(arguments.pop(0)))
    source = _unit(arguments.pop(0))
    given = [_Amount([quantity.text for quantity in quantities], source)]

    subunit = find_unit(arguments[1]) if len(arguments) > 1 else None
    if subunit and (source.code, subunit.code) in _SUBUNITS:  # as in "6|ft|4|in", which is converted as 76 inches
        remainder = _parse_quantity(arguments[0])
        arguments = arguments[2:]
        given.append(_Amount([remainder.text], subunit))
        total = quantities[0].value * _SUBUNITS[source.code, subunit.code] + remainder.value
        quantities = [_Quantity(total, max(remainder.places, 0), "", in_inches=subunit.code == "in")]
        source = subunit._replace(default=source.default)

    suffix = arguments.pop() if call.get("adj") == "mid" and arguments else ""
    places = next((int(argument.replace("−", "-")) for argument in arguments[:2] if _PLACES.fullmatch(argument)), None)
    has_targets = arguments and not re.fullmatch(r"[-−]?[0-9]+", arguments[0])
    targets = arguments[0] if has_targets else _default_target(source, quantities)
    conversions = [_in_unit(code, quantities, source, call, places) for code in re.split(r"[ +]+", targets)]
    return _lay_out([given, *filter(None, conversions)], range_words, suffix, call)


def _default_target(source: Unit, quantities: list[_Quantity]) -> str:
    is_stature = source.code == "m" and not source.power and len(quantities) == 1 and 0 < quantities[0].value < 3
    return "ftin" if is_stature else source.default


def _in_unit(code: str, quantities: list[_Quantity], source: Unit, call: Call, places: int | None) -> _Measure:
    """Convert to one target. An unknown target gives nothing, since the sentence is whole without a conversion."""
    pair = _PAIRED_TARGETS.get(code)
    target = find_unit(pair[1] if pair else code)
    if target is None or target.kind != source.kind or (pair and (len(quantities) > 1 or quantities[0].value < 0)):
        return []
    numbers = _convert_values(quantities, source, target, call, places)
    if pair is None:
        return [_Amount(numbers, target)]

    if "." not in numbers[0]:
        numbers = _convert_values(quantities, source, target, call, 0)
    whole, remainder = divmod(parse_number(numbers[0]), _SUBUNITS[pair])
    smaller = _Amount([f"{remainder}"], target)
    return [_Amount([f"{whole:,}"], _unit(pair[0])), smaller] if whole else [smaller]


def _parse_quantity(text: str) -> _Quantity:
    fraction = _FRACTION.fullmatch(text)
    if fraction:
        whole, top, bottom = fraction.groups()
        shown = f"{whole or ''} {top}/{bottom}".strip()
        return _Quantity(int(whole or 0) + int(top) / int(bottom), max(math.log10(int(bottom)), 1), shown)
    number = parse_number(text)
    digits = text.lower().partition("e")[0].replace(",", "")
    places = -int(number.as_tuple().exponent)
    if "." not in digits:
        places -= len(digits) - len(digits.rstrip("0"))
    shown = f"{number:f}" if "e" not in text.lower() else f"{digits}×10<sup>{text.lower().partition('e')[2]}</sup>"
    return _Quantity(float(number), places, group_digits(shown).replace("-", "−"))


def _convert_values(
    quantities: list[_Quantity], source: Unit, target: Unit, call: Call, places: int | None
) -> list[str]:
    """Format each quantity in the target unit. `places` is the precision that the call asks for, if any."""
    values = [(quantity.value - source.zero) * source.scale / target.scale + target.zero for quantity in quantities]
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
    defaults = [_default_places(*pair, source, target) for pair in zip(quantities, values, strict=True)]
    if call.get("round") != "each":
        defaults = [max(defaults)] * len(defaults)
    return [rounded(*pair) for pair in zip(values, defaults, strict=True)]


def _default_places(quantity: _Quantity, value: float, source: Unit, target: Unit) -> int:
    """Choose about the input's precision, but at least two significant figures, or three for a value in kelvins."""
    if source.kind == "temperature":
        kelvins = abs((quantity.value - source.zero) * source.scale)
        return max(math.floor(quantity.places), 2 - _magnitude(kelvins if kelvins > 1e-8 else 1))
    if not quantity.value or not value:
        return 0
    if target.code in _FINE_UNITS and not target.power and quantity.value.is_integer():
        shift = -math.log10(source.scale)
    elif quantity.in_inches:
        shift = math.log10(target.scale) + 2
    else:
        shift = math.log10(abs(quantity.value / value))
    return max(math.floor(quantity.places + shift + math.log10(2)), 1 - _magnitude(value))


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)) + 1e-14) if value else 0


def _lay_out(measures: list[_Measure], range_words: list[str], suffix: str, call: Call) -> str:
    """Put the given measure and its conversions in the order and the brackets that the call asks for."""
    display = call.get("disp")
    if len(measures) > 1 and call.get("order") == "out":
        del measures[0]
    elif len(measures) > 1 and "flip" in (display, call.get("order")):
        measures[:2] = measures[1], measures[0]

    abbreviation = _abbreviation_mode(call, measures[0][0].unit)
    spelling = call.get("spell")
    texts = []
    for index, measure in enumerate(measures):
        side = "out" if index else "in"
        joints = [_RANGES[word][1 if index else 0] for word in range_words]
        is_abbreviated = abbreviation in ("on", "unit", "yes", side)
        if spelling.lower() in ("on", side):
            measure = [_Amount(list(map(spelled, numbers)), unit) for numbers, unit in measure]
        texts.append(_format_measure(measure, joints, is_abbreviated, call))

    first = texts[0]
    others = (" or " if display == "or" else "; ").join(texts[1:])
    if spelling in ("In", "On"):
        first = first[0].upper() + first[1:]
    if display in ("out", "output only", "number", "output number only"):
        require_text(others)
        return "–".join(measures[1][0].numbers) if "number" in display else others
    if display in ("unit", "unit2", "x", "preunit") or call.get("adj") == "pre":
        raise Unrenderable
    first += suffix if suffix.startswith("-") or not suffix else " " + suffix
    return _LAYOUTS.get(display, "{} ({})").format(first, others) if others else first


def _abbreviation_mode(call: Call, first_unit: Unit) -> str:
    """Return the call's `abbr`, or its default: "on", "off", or "out" to abbreviate only the conversions."""
    if call.get("abbr"):
        return call.get("abbr")
    if call.name == "cvt" or first_unit.kind.startswith("temperature"):
        return "on"
    return "off" if call.get("disp") == "or" else "out"


def _format_measure(measure: _Measure, joints: list[str], is_abbreviated: bool, call: Call) -> str:
    is_adjective = call.get("adj", "sing") in ("on", "mid", "yes")
    phrases = []
    for numbers, unit in measure:
        if call.get("comma") == "off":
            numbers = [number.replace(",", "") for number in numbers]
        uses_symbol = is_abbreviated and bool(unit.symbol)
        if uses_symbol:
            label = unit.symbol
        else:
            is_singular = is_adjective or (numbers in (["1"], ["one"]) and not unit.power)
            label = unit.name if is_singular else unit.plural
            if call.get("sp") == "us":
                label = label.replace("metre", "meter").replace("litre", "liter").replace("US ", "U.S. ")
        label = label if label.startswith("/") else " " + label
        if unit.power:
            label = f" {_MULTIPLES[unit.power]}{label}"

        text = numbers[0]
        for joint, number in zip(joints, numbers[1:], strict=False):
            if joint == " × ":
                joint = label + joint if uses_symbol else " by "
            text += joint + number
        if call.get("abbr") != "values":
            text += label
        phrases.append(text.replace(" ", "-") if is_adjective and not uses_symbol else text)
    return ("-" if is_adjective and not is_abbreviated else " ").join(phrases)


def _gauge(call: Call) -> str:
    """Render a track gauge, in the units in which it is defined and in the others."""
    size = call.require(1).lower().replace(" ", "")
    size = _GAUGES.get(size, size)
    metric = re.fullmatch(r"([0-9]{3,4})(?:mm)?", size)
    if metric:
        return f"{int(metric[1]):,} mm ({_feet_and_inches(int(metric[1]) / 25.4)})"
    imperial = re.fullmatch(r"(?:([0-9])ft)?(?:([0-9]{1,2}(?:\.[0-9]+)?)in)?", size)
    if not imperial:
        raise Unrenderable
    inches = 12 * int(imperial[1] or 0) + float(imperial[2] or 0)
    return f"{_feet_and_inches(inches)} ({rounded(inches * 25.4, 0)} mm)"


def _feet_and_inches(inches: float) -> str:
    """Format a length to the nearest eighth of an inch."""
    feet, eighths = divmod(round(inches * 8), 96)
    whole_inches, remainder = divmod(eighths, 8)
    return join_given(
        " ",
        f"{feet} ft" if feet else "",
        str(whole_inches) if whole_inches else "",
        str(Fraction(remainder, 8)) if remainder else "",
        "in" if eighths else "",
    )


def _density(call: Call) -> str:
    places = call.get("prec") or "0"
    value = rounded(parse_number(call.get(1)) / parse_number(call.get(2)), int(parse_number(places)))
    return _convert(Call("cvt", {1: value, 2: "/" + call.get(3), 3: "/" + call.get(4), 4: places}))


TEMPLATES = aliases({"convert, cvt": _convert, "railgauge, rail gauge, track gauge": _gauge, "pop density": _density})
