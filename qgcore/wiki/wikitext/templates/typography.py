"""Templates for punctuation and scientific notation, and those that only wrap, link or quote their text."""

import re
import unicodedata

from qgcore.wiki.errors import Unrenderable
from qgcore.wiki.wikitext.formulas import render_chemistry
from qgcore.wiki.wikitext.marks import BREAK, FORMULA
from qgcore.wiki.wikitext.templates.call import Call, Renderer, aliases, join_given, require_text

_APOSTROPHE = "&#39;"  # never part of a bold or italic mark
_MUSIC = {"flat": "♭", "b": "♭", "sharp": "♯", "#": "♯", "natural": "♮", "doubleflat": "𝄫", "doublesharp": "𝄪"}
_CHARGE = re.compile(r"\d*[-+−]")
_CELESTIAL_SYMBOLS = {"solar": "☉", "earth": "🜨", "jupiter": "J"}


def _quotation(call: Call) -> str:
    return BREAK + call.require("text", "quote", "quotetext", "content", 1) + BREAK


def _capitals(call: Call) -> str:
    text = call.require(1)
    return text.upper() if text.replace(".", "").isalpha() else text  # markup keeps its case


def _character(call: Call) -> str:
    code = call.get(1)
    if not re.fullmatch(r"[0-9A-Fa-f]{2,5}", code):
        raise Unrenderable
    return f"U+{code.upper():0>4} &#x{code}; {call.get(2).upper() or unicodedata.name(chr(int(code, 16)), '')}"


def _sic(call: Call) -> str:
    word = "".join(call.positional[:2]).removesuffix("?")
    return word if call.is_on("hide") else f"{word} [sic]"


def _music(call: Call) -> str:
    if call.get(1) == "time":
        return call.fill("{2}/{3}")
    return require_text(_MUSIC.get(call.get(1), ""))


def _section_link(call: Call) -> str:
    page, _, section = call.get(1).partition("#")
    sections = join_given(" and ", section, call.get(2), call.get(3), call.get(4))
    return f"{'' if call.is_on('nopage') else page} § {sections}".strip()


def _interlanguage_link(call: Call) -> str:
    """Return the link's label or title. Until 2016 the language code came before the title."""
    starts_with_language = len(call.get(1)) <= 3 and call.get(1).islower() and len(call.get(2)) > 3
    return call.require("lt", "en", 2 if starts_with_language else 1)


def _compound(call: Call) -> str:
    parts = call.positional
    return require_text("".join(f"<sup>{part}</sup>" if _CHARGE.fullmatch(part) else part for part in parts))


def _scripts(call: Call) -> str:
    return f"<sub>{call.get('b')}</sub><sup>{call.get('p')}</sup>"


def _celestial_unit(call: Call) -> str:
    body, quantity = call.name.split()
    return f"{call.get(1)} {quantity[0].upper()}{_CELESTIAL_SYMBOLS[body]}".strip()


def _minor_planet(call: Call) -> str:
    parts = call.positional
    return f"({parts[0]}) " + "".join(parts[1:]) if len(parts) > 2 else "".join(parts)


TEMPLATES = aliases(
    {
        "nbsp, nbs, space, spaces, sp, thinsp, thin space, hsp, hair space, nnbsp, ensp, emsp, br, break, pb": " ",
        "ndash, endash, en dash, nsndns, --": "–",
        "mdash, emdash, em dash, mdashb, ---": "—",
        "snd, snds, spnd, sndash, spndash, spaced ndash, spaced en dash, dash": " – ",
        "·, dot, middot": " · ",
        "•, bull, bullet": " • ",
        "', `": _APOSTROPHE,
        "'s, `s": _APOSTROPHE + "s",
        "' \", '\", single+double": _APOSTROPHE + '"',
        "\" ', \"', double+single": '"' + _APOSTROPHE,
        '-", "-': '"',
        "-', '-": _APOSTROPHE,
        "!, pipe": "&#124;",
        "=": "&#61;",
        "!(": "&#91;",
        ")!": "&#93;",
        "(": "&#123;",
        ")": "&#125;",
        "colon": "&#58;",
        "asterisk": "&#42;",
        "nbhyph, nbh, hyphen, non breaking hyphen": "-",
        "..., ellipsis, …": " ... ",
        "okina": "ʻ",
        "ayin": "ʿ",
        "hamza": "ʾ",
        "prime": lambda call: call.get(1) + "′",
        "dagger": "†",
        "times": "×",
        "minus": "−",
        "pm, plusminus": lambda call: "±" + call.get(1),
        "tm, trademark": "™",
        "numero, no.": lambda call: "No. " + call.get(1),
        "nowrap, nobr, nobreak, no wrap, avoid wrap, small, smaller, midsize, big, large, larger": "{1}",
        "em, strong, i, b, u, underline, strikethrough, noitalic, nobold, normal, serif, sans-serif": "{1}",
        "sc, sc2, smallcaps2, sm, allcaps": _capitals,
        "smallcaps, small caps, nocaps, unicode, mono, kbd, samp, var": "{1}",
        "code, tt, dfn, abbr, abbrlink, tooltip, vanchor, visible anchor, proper name": "{text|1}",
        "cns, cfn, reference necessary": "{text|1}",
        "notatypo, not a typo, typo, as written": lambda call: "".join(call.positional),
        "resize, color, colour, font color, fontcolor, font": lambda call: call.require("text", 3, 2, 1),
        "sup": "<sup>{1}</sup>",
        "sub": "<sub>{1}</sub>",
        "angbr, angle bracket, vr, grapheme, gph": "⟨{1}⟩",
        "bracket, brackets, interp": "&#91;{1}&#93;",
        "gloss": _APOSTROPHE + "{1}" + _APOSTROPHE,
        "keypress, key press": lambda call: "+".join(call.positional),
        "w, wikt": "{2|1}",
        "ill, illm, interlanguage link, interlanguage link multi": _interlanguage_link,
        "linktext": lambda call: "".join(call.positional),
        "section link, slink": _section_link,
        "see below, see above": lambda call: f"(see {call.get(1) or call.name.removeprefix('see ')})",
        "crossref, crossreference, xref": "{text|1}",
        "blockquote, block quote, quote, quotation, cquote, bquote, centered pull quote": _quotation,
        "sic": _sic,
        "unichar": _character,
        "music": _music,
        "flat": "♭",
        "sharp": "♯",
        "lc:": lambda call: call.get(1).lower(),
        "uc:": lambda call: call.get(1).upper(),
        # Chemistry, mathematics and astronomy
        "chem": _compound,
        "chem2": lambda call: render_chemistry(call.require(1)),
        "co2, h2o": lambda call: call.name.upper(),
        "simplenuclide, simplenuclide2": "{1}-{2}",
        "su": _scripts,
        "math, bigmath": FORMULA + "{1}",
        "mvar": "{1}",
        "abs": "&#124;{1}&#124;",
        "pi": "π",
        "tau": "τ",
        "phi": "φ",
        "solar luminosity, solar mass, solar radius, earth mass, earth radius": _celestial_unit,
        "jupiter mass, jupiter radius": _celestial_unit,
        "l1, l2, l3, l4, l5": lambda call: call.name.upper(),
        "mp, mpl": _minor_planet,
        "dp, lcons": "{2|1}",
        "dentalformula": "{upper}/{lower}",
    }
)

FAMILIES: dict[str, Renderer] = {r".+[- ]span": "{text|1}"}  # a maintenance tag around the words that it doubts
