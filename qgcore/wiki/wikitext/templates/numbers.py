"""Templates for numbers: grouping, rounding, fractions, powers, coordinates and sums of money."""

import re
from decimal import ROUND_HALF_UP, Context, Decimal

from qgcore.wiki.errors import Unrenderable
from qgcore.wiki.wikitext.marks import ASIDE, CALL, GAP
from qgcore.wiki.wikitext.templates.call import Call, aliases, join_given

_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?")
_WHOLE_PART = re.compile(rf"(?<![0-9.,{CALL}])[1-9][0-9]{{3,40}}(?![0-9])")
_ROUNDING = Context(prec=200, rounding=ROUND_HALF_UP)
_BELOW_TWENTY = [
    *["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"],
    *["thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"],
]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_MAP_SETTING = re.compile(r":|^[a-z]{2}")  # "type:city", or a bare "city"
_RANGE_WORDS = {"-": "–", "–": "–", "to": " to ", "and": " and ", "or": " or ", "by": " by ", "x": " × ", "×": " × "}
# Currency symbols, by template name or ISO 4217 code.
_CURRENCY_SYMBOLS = {
    name: symbol
    for symbol, names in {
        "US$": "us$ usd",
        "CA$": "cad cad$ ca$ c$",
        "A$": "aud aud$ a$ au$",
        "NZ$": "nzd nz$",
        "HK$": "hkd hk$",
        "S$": "sgd s$",
        "NT$": "twd ntd nt$",
        "R$": "brl r$",
        "£": "gbp £",
        "€": "eur euro €",
        "JP¥": "jpy",
        "¥": "yen ¥",
        "CN¥": "cny rmb",
        "₹": "inr ₹",
        "₩": "krw ₩",
        "₱": "php ₱",
        "₽": "rub",
        "CHF ": "chf",
        "SEK ": "sek",
        "NOK ": "nok",
        "DKK ": "dkk",
        "Rs ": "pkr",
    }.items()
    for name in names.split()
}
_SCALES = {12: " trillion", 9: " billion", 6: " million"}


def parse_number(text: str) -> Decimal:
    """Parse a number as a Decimal, which keeps the digits as they were written, and so their precision."""
    text = text.replace(GAP, "").replace(",", "").replace("&minus;", "-").replace("−", "-")
    if not _NUMBER.fullmatch(text):
        raise Unrenderable
    return Decimal(text)


def group_digits(text: str) -> str:
    return _WHOLE_PART.sub(lambda digits: f"{int(digits[0]):,}", text)


def rounded(value: float | Decimal, places: int) -> str:
    """Round and format a number. Halves round away from zero, and negative places round to tens and so on."""
    number = Decimal(f"{value:.14g}").quantize(Decimal(1).scaleb(-places), context=_ROUNDING)
    return f"{number if number else abs(number):,f}".replace("-", "−")


def spelled(text: str) -> str:
    """Spell out a whole number below a hundred. Any other stays in figures."""
    if not re.fullmatch(r"[0-9]{1,2}", text):
        return text
    tens, ones = divmod(int(text), 10)
    return _BELOW_TWENTY[int(text)] if tens < 2 else _TENS[tens - 2] + (f"-{_BELOW_TWENTY[ones]}" if ones else "")


def _formatnum(call: Call) -> str:
    return call.get(1).replace(",", "") if call.get(2) == "R" else group_digits(call.require(1))


def _fraction(call: Call) -> str:
    parts = [f"({part})" if re.search(r"\w ?[-+−] ?\w", part) else part for part in call.positional]
    if len(parts) < 2:
        return "1/" + parts[0] if parts else "/"
    return " ".join([*parts[:-2], "/".join(parts[-2:])])


def _value(call: Call) -> str:
    """Render {{val}}: a number with its range or uncertainty, its power of ten and its unit."""
    text, *rest = [group_digits(re.sub(r"^-(?=.)", "−", part)) for part in call.positional] or [""]
    if len(rest) >= 2 and rest[0] in _RANGE_WORDS:
        text += "".join(_RANGE_WORDS.get(part, part) for part in rest)
    elif len(rest) == 1:
        text += rest[0] if rest[0].startswith("(") else f"±{rest[0]}"
    elif rest:
        text += f" +{rest[0].lstrip('+')} −{rest[1].lstrip('−')}"
    text = re.sub(r"(?<=\d)e([-+]?\d+)", r"×10<sup>\1</sup>", text)
    power = call.get("e")
    if power:
        text = f"({text})" if rest and not rest[0].startswith("(") else text
        text += f"{'×' if text else ''}10<sup>{power}</sup>"
    unit = join_given("/", call.get("u", "ul"), call.get("up", "upl"))
    space = "" if unit in ("", "%", "°", "′", "″") else " "
    return call.get("p") + text + space + unit + call.get("s")


def _grouped(call: Call) -> str:
    return _value(Call(call.name, {1: "".join(call.positional), "e": call.get("e"), "u": call.get("u")}))


def _ordinal(call: Call) -> str:
    number = int(parse_number(call.get(1)))
    if number % 100 in (11, 12, 13):
        return f"{number}th"
    return str(number) + {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")


def _percentage(call: Call) -> str:
    share = 100 * parse_number(call.get(1)) / parse_number(call.get(2) or "100")
    return rounded(share, int(parse_number(call.get(3) or "0"))) + "%"


def _coordinates(call: Call) -> str:
    if call.get("display") in ("title", "t"):
        return GAP
    parts = [part for part in call.positional if not _MAP_SETTING.search(part)]
    if len(parts) == 2:
        latitude, longitude = map(parse_number, parts)
        return f"{abs(latitude)}°{'S' if latitude < 0 else 'N'} {abs(longitude)}°{'W' if longitude < 0 else 'E'}"
    if len(parts) not in (4, 6, 8):
        raise Unrenderable
    middle = len(parts) // 2
    return f"{_angle(parts[:middle])} {_angle(parts[middle:])}"


def _angle(parts: list[str]) -> str:
    """Render degrees, any minutes and seconds, and a point of the compass."""
    *numbers, direction = parts
    return "".join(number + sign for number, sign in zip(numbers, "°′″", strict=False)) + direction


def _money(call: Call, code: str) -> str:
    symbol = _CURRENCY_SYMBOLS.get(code.lower(), code + " ")
    if call.is_off("long") and symbol[-1] in "$¥":
        symbol = symbol[-1]
    return (symbol + group_digits(call.get("amount", 1))).strip()


def _price(call: Call) -> str:
    amount = parse_number(call.get(1))
    for power, word in _SCALES.items():
        if amount >= 10**power:
            scaled = amount.scaleb(-power)
            return rounded(scaled, 2 - scaled.adjusted()).removesuffix(".00").removesuffix(".0") + word
    return rounded(amount, 2).removesuffix(".00")


TEMPLATES = aliases(
    {
        "formatnum:, formatnum, nts, commas": _formatnum,
        "frac, fraction, sfrac": _fraction,
        "1/2, half": "1/2",
        "val": _value,
        "e, x10^": "×10<sup>{1}</sup>",
        "10^": "10<sup>{1}</sup>",
        "gaps": _grouped,
        "round, rnd": lambda call: rounded(parse_number(call.get(1)), int(parse_number(call.get(2) or "0"))),
        "ordinal, ord": _ordinal,
        "percentage, pct": _percentage,
        "number to word, numtext, spellnum": lambda call: spelled(call.require(1)),
        "radic, sqrt": lambda call: (f"<sup>{call.get(2)}</sup>" if call.get(2) else "") + call.fill("√({1})"),
        "coord": _coordinates,
        # Money
        ", ".join(_CURRENCY_SYMBOLS): lambda call: _money(call, call.name),
        "currency": lambda call: _money(call, call.get("code", 2) or "USD"),
        "format price, formatprice": _price,
        # The price index is on the wiki and not in the article, and it changes every year.
        "inflation, inflation/year, inflation-year": ASIDE,
    }
)
