"""Templates for names: of ships, people, stations, places to visit, cited works, laws and listed companies."""

import re

from qgcore.wiki.errors import Unrenderable
from qgcore.wiki.wikitext.marks import BREAK
from qgcore.wiki.wikitext.templates.call import Call, aliases, join_given, require_text

LISTINGS = ("listing", "see", "do", "buy", "eat", "drink", "sleep", "go")  # Wikivoyage's


def _ship(prefix: str, name: str, number: str, display: str) -> str:
    """Render the parts of a ship's name that the display code picks."""
    bracketed = number and f"({number})"
    parts_by_code = {
        "1": [number],
        "2": [name],
        "3": [name, bracketed],
        "4": [prefix, number],
        "5": [prefix, number],
        "6": [prefix, name],
    }
    return join_given(" ", *parts_by_code.get(display, [prefix, name, bracketed]))


def _prefixed_ship(call: Call) -> str:
    return _ship(call.name.upper(), call.require(1), call.get(2), call.get(3))


def _ship_class(call: Call) -> str:
    return call.fill({"4": "{1} class", "5": "{1}"}.get(call.get(3), "{1}-class {2}"))


def _author_date(call: Call) -> str:
    """Render "Smith & Jones (2001, p. 3)", "(Smith 2001)" or "Smith 2001", by the ending of the template's name."""
    parts = [part for part in call.positional if part != "txt"]
    parts = parts or [call.get(key) for key in ("last", "last1", "last2", "last3", "year") if call.get(key)]
    if len(parts) < 2:
        raise Unrenderable
    *authors, year = parts
    names = f"{authors[0]} et al." if len(authors) > 3 else join_given(" & ", ", ".join(authors[:-1]), authors[-1])
    places = [label + call.get(key) for key, label in (("p", "p. "), ("pp", "pp. "), ("loc", "")) if call.get(key)]
    reference = ", ".join([year, *places])
    if call.name.endswith("txt") or "txt" in call.positional:
        return f"{names} ({reference})"
    return f"{names} {reference}" if call.name.endswith("nb") else f"({names} {reference})"


def _verse(call: Call) -> str:
    """Render a verse without the translation that follows it. A book's number may be an argument of its own."""
    parts = call.positional
    last = next((index for index, part in enumerate(parts) if index and re.match(r"\d", part)), 0)
    return " ".join(parts[: last + 1])


def _code_section(call: Call) -> str:
    return call.fill("{1} U.S.C. § {2}") + "".join(f"({part})" for part in call.positional[2:])


def _court_case(call: Call) -> str:
    """Render "Parker v. D.C., 478 F.3d 370, 401 (D.C. Cir. 2007)", and leave the full stop to its sentence."""
    report = join_given(" ", call.get("vol"), call.get("reporter"), call.get("opinion"))
    case = require_text(join_given(", ", call.get("litigants"), report, call.get("pinpoint")))
    decision = join_given(" ", call.get("court"), call.get("date", "year"))
    quotation = call.get("quote")
    return join_given(" ", case, decision and f"({decision})", quotation and f'("{quotation}")')


def _prefix(call: Call) -> str:
    return f"{call.name.replace('nee', 'née').replace('aka', 'a.k.a.')} {call.get(1)}".strip()


def _listing(call: Call) -> str:
    """Render a place's name and description, without its address, hours and prices."""
    text = join_given(": ", call.get("name"), call.get("content", "description"))
    if not text and call.name == "see":  # on Wikipedia this is a hatnote
        return BREAK
    return require_text(text)


TEMPLATES = aliases(
    {
        "hms, uss, rms, ss, mv, ms, sms, hmas, hmcs, hmnzs, hmt, hmy, usns, uscgc, usat, ins, ps, rv": _prefixed_ship,
        "ship, warship": lambda call: _ship(call.get(1), call.require(2), call.get(3), call.get(4)),
        "gs": lambda call: _ship("German submarine", call.require(1), call.get(2), call.get(3)),
        "sclass, sclass2, sclass-, sclass2-": _ship_class,
        "née, nee, né, aka": _prefix,
        "post-nominals, postnominals, postnom": lambda call: " ".join(call.positional) or call.get("list", "post-noms"),
        "stn, station": "{1}",
        "rws, stnlnk": "{3|1}",
        "stl, slk, station link": "{2}",
        "marker": "{name}",
        ", ".join(LISTINGS): _listing,
        "sortname": "{1} {2}",
        "flag, flagcountry, flagu": "{name|1}",
        "harv, harvtxt, harvnb, harvp, harvs, harvcol, harvcoltxt, harvcolnb": _author_date,
        "bibleverse, bible verse, bibleref, bibleref2, bibleverse-lb": _verse,
        "qref": lambda call: ("Quran " if call.is_on("b") else "") + ":".join(call.positional[:2]),
        "usc, uscsub": _code_section,
        "cite court": _court_case,
        "executive order": "Executive Order {1}",
        "uspl": "Pub. L. {1}–{2}",
        "usstat": "{1} Stat. {2}",
        "us patent": "U.S. patent {1}",
        "ietf rfc, rfc": lambda call: "RFC " + ", ".join(call.positional),
        "isbn, issn, oclc, pmid": lambda call: f"{call.name.upper()} {call.require(1)}",
        "nyse, lse, tsx, asx, tyo": lambda call: f"{call.name.upper()}: {call.require(1)}",
        "nasdaq": "Nasdaq: {1}",
        "url": "{2|1}",
        "24hlm, f1, nfl year, mlby, baseball year, nhl year, fy": "{1}",
    }
)
