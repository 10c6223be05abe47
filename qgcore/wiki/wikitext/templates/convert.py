"""{{convert}} and its kin: a measure, and the same in other units."""

import re
from typing import NamedTuple

from qgcore.wiki.errors import Unrenderable
from qgcore.wiki.wikitext.marks import GAP
from qgcore.wiki.wikitext.templates.call import Call, aliases
from qgcore.wiki.wikitext.templates.measures import Reading, converted, read_value
from qgcore.wiki.wikitext.templates.numbers import parse_number, rounded, spelled
from qgcore.wiki.wikitext.templates.units import Unit, find_unit

# A range word, as written in the first measure and in the second.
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
_MAX_PARTS = 64  # each value of a range is converted to each unit, so the work is their product
_SUBUNITS = {("ft", "in"): 12, ("st", "lb"): 14, ("lb", "oz"): 16, ("mi", "yd"): 1760, ("mi", "chain"): 80}
_PAIRED_TARGETS = {"ftin": ("ft", "in"), "stlb": ("st", "lb"), "lboz": ("lb", "oz")}
_MULTIPLES = {3: "thousand", 6: "million", 9: "billion", 12: "trillion"}
_LAYOUTS = {"or": "{} or {}", "comma": "{}, {}", "sqbr": "{} &#91;{}&#93;", "semicolon": "{}; {}", "br": "{} {}"}
_GAUGES = {"sg": "1435mm", "standard": "1435mm", "ussg": "4ft8.5in", "uksg": "4ft8.5in", "metre": "1000mm"}


class _Amount(NamedTuple):
    numbers: list[str]  # more than one in a range
    unit: Unit


_Measure = list[_Amount]  # two amounts for "6 ft 4 in"


def _unit(code: str) -> Unit:
    if (unit := find_unit(code)) is None:
        raise Unrenderable
    return unit


def _convert(call: Call) -> str:
    rest = [part.replace(GAP, "") for part in call.positional]
    rest[:1] = _INLINE_RANGE.split(rest[0]) if rest else []
    if not 2 <= len(rest) <= _MAX_PARTS:
        raise Unrenderable
    readings, words = [read_value(rest.pop(0))], []
    while len(rest) > 2 and rest[0] in _RANGES:
        words.append(rest.pop(0))
        readings.append(read_value(rest.pop(0)))
    source = _unit(rest.pop(0))
    given = [_Amount([reading.shown for reading in readings], source)]
    if len(rest) > 1 and (small := find_unit(rest[1])) and (ratio := _SUBUNITS.get((source.code, small.code))):
        part, rest = read_value(rest[0]), rest[2:]
        given.append(_Amount([part.shown], small))
        total = readings[0].value * ratio + part.value
        readings = [Reading(total, max(part.places, 0), "", in_inches=small.code == "in")]
        source = small._replace(default=source.default)
    suffix = rest.pop() if call.get("adj") == "mid" and rest else ""
    places = next((int(part.replace("−", "-")) for part in rest[:2] if re.fullmatch(r"[-−]?[0-9]{1,2}", part)), None)
    targets = rest[0] if rest and not re.fullmatch(r"[-−]?[0-9]+", rest[0]) else _default_target(source, readings)
    others = [_in_unit(code, readings, source, call, places) for code in re.split(r"[ +]+", targets)]
    return _lay_out([given, *filter(None, others)], words, suffix, call)


def _default_target(source: Unit, readings: list[Reading]) -> str:
    is_stature = source.code == "m" and not source.power and len(readings) == 1 and 0 < readings[0].value < 3
    return "ftin" if is_stature else source.default


def _in_unit(code: str, readings: list[Reading], source: Unit, call: Call, places: int | None) -> _Measure:
    """Empty if the unit is not known: the sentence is whole without a conversion."""
    pair = _PAIRED_TARGETS.get(code)
    target = find_unit(pair[1] if pair else code)
    if target is None or target.kind != source.kind or (pair and (len(readings) > 1 or readings[0].value < 0)):
        return []
    numbers = converted(readings, source, target, call, places)
    if pair is None:
        return [_Amount(numbers, target)]
    if "." not in numbers[0]:
        numbers = converted(readings, source, target, call, 0)
    large, small = divmod(parse_number(numbers[0]), _SUBUNITS[pair])
    return [_Amount([f"{large:,}"], _unit(pair[0]))] * bool(large) + [_Amount([f"{small}"], target)]


def _lay_out(measures: list[_Measure], words: list[str], suffix: str, call: Call) -> str:
    display = call.get("disp")
    if len(measures) > 1 and call.get("order") == "out":
        del measures[0]
    elif len(measures) > 1 and "flip" in (display, call.get("order")):
        measures[:2] = measures[1], measures[0]
    abbreviate = call.get("abbr") or ("on" if call.name == "cvt" else "")
    if not abbreviate:
        is_temperature = measures[0][0].unit.kind.startswith("temperature")
        abbreviate = "on" if is_temperature else "off" if display == "or" else "out"
    texts = []
    for index, measure in enumerate(measures):
        side = "out" if index else "in"
        short = abbreviate in ("on", "unit", "yes", side)
        joints = [_RANGES[word][index > 0] for word in words]
        texts.append(_phrase(measure, joints, short, call.get("detokenize").lower() in ("on", side), call))
    first, others = texts[0], (" or " if display == "or" else "; ").join(texts[1:])
    if call.get("detokenize") in ("In", "On"):
        first = first[0].upper() + first[1:]
    if display in ("out", "output only", "number", "output number only"):
        if not others:
            raise Unrenderable
        return "–".join(measures[1][0].numbers) if "number" in display else others
    if display in ("unit", "unit2", "x", "preunit") or call.get("adj") == "pre":
        raise Unrenderable
    first += suffix if suffix.startswith("-") or not suffix else " " + suffix
    return _LAYOUTS.get(display, "{} ({})").format(first, others) if others else first


def _phrase(measure: _Measure, joints: list[str], short: bool, in_words: bool, call: Call) -> str:
    adjective = call.get("adj", "sing") in ("on", "mid", "yes")
    phrases = []
    for numbers, unit in measure:
        use_symbol = short and bool(unit.symbol)
        if in_words:
            numbers = list(map(spelled, numbers))
        if call.get("comma") == "off":
            numbers = [number.replace(",", "") for number in numbers]
        if use_symbol:
            label = unit.symbol
        else:
            singular = adjective or (numbers in (["1"], ["one"]) and not unit.power)
            label = unit.name if singular else unit.plural
            if call.get("sp") == "us":
                label = label.replace("metre", "meter").replace("litre", "liter").replace("US ", "U.S. ")
        label = label if label.startswith("/") else " " + label
        if unit.power:
            label = f" {_MULTIPLES[unit.power]}{label}"
        text = numbers[0]
        for joint, number in zip(joints, numbers[1:], strict=False):
            if joint == " × ":
                joint = label + joint if use_symbol else " by "
            text += joint + number
        text += "" if call.get("abbr") == "values" else label
        phrases.append(text.replace(" ", "-") if adjective and not use_symbol else text)
    return ("-" if adjective and not short else " ").join(phrases)


def _gauge(call: Call) -> str:
    """A track gauge, in the units in which it is defined and in the others."""
    size = call.get(1).lower().replace(" ", "")
    size = _GAUGES.get(size, size)
    if metric := re.fullmatch(r"([0-9]{3,4})(?:mm)?", size):
        return f"{int(metric[1]):,} mm ({_feet_and_inches(int(metric[1]) / 25.4)})"
    if size and (imperial := re.fullmatch(r"(?:([0-9])ft)?(?:([0-9]{1,2}(?:\.[0-9]+)?)in)?", size)):
        inches = 12 * int(imperial[1] or 0) + float(imperial[2] or 0)
        return f"{_feet_and_inches(inches)} ({rounded(inches * 25.4, 0)} mm)"
    raise Unrenderable


def _feet_and_inches(inches: float) -> str:
    feet, eighths = divmod(round(inches * 8), 96)
    whole, part = divmod(eighths, 8)
    fraction = "{}/{}".format(*(part / 8).as_integer_ratio()) if part else ""
    parts = {f"{feet} ft": feet, str(whole): whole, fraction: part, "in": eighths}
    return " ".join(text for text, amount in parts.items() if amount)


def _density(call: Call) -> str:
    value = rounded(parse_number(call.get(1)) / parse_number(call.get(2)), int(parse_number(call.get("prec") or "0")))
    return _convert(Call("cvt", {1: value, 2: "/" + call.get(3), 3: "/" + call.get(4), 4: call.get("prec") or "0"}))


TEMPLATES = aliases({"convert, cvt": _convert, "railgauge, rail gauge, track gauge": _gauge, "pop density": _density})
