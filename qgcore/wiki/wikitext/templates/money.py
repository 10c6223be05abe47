"""Sums of money."""

from qgcore.wiki.wikitext.marks import ASIDE
from qgcore.wiki.wikitext.templates.call import Call, aliases
from qgcore.wiki.wikitext.templates.numbers import group_digits, parse_number, rounded

# By template name or ISO 4217 code.
_SYMBOLS = {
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


def _sum(call: Call, code: str) -> str:
    symbol = _SYMBOLS.get(code.lower(), code + " ")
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


TEMPLATES = dict.fromkeys(_SYMBOLS, lambda call: _sum(call, call.name)) | aliases(
    {
        "currency": lambda call: _sum(call, call.get("code", 2) or "USD"),
        "format price, formatprice": _price,
        # The price index is on the wiki and not in the article, and it changes every year.
        "inflation, inflation/year, inflation-year": ASIDE,
    }
)
