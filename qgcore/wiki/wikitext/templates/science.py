"""Formulas and symbols from chemistry, mathematics, astronomy and phonetics."""

import re

from qgcore.wiki.wikitext.formulas import render_chemistry
from qgcore.wiki.wikitext.marks import FORMULA
from qgcore.wiki.wikitext.templates.call import Call, aliases

_CHARGE = re.compile(r"\d*[-+−]")
_BODIES = {"solar": "☉", "earth": "🜨", "jupiter": "J"}


def _compound(call: Call) -> str:
    parts = call.positional
    return "".join(f"<sup>{part}</sup>" if _CHARGE.fullmatch(part) else part for part in parts) or call.need()


def _scripts(call: Call) -> str:
    return f"<sub>{call.get('b')}</sub><sup>{call.get('p')}</sup>"


def _celestial_unit(call: Call) -> str:
    body, quantity = call.name.split()
    return f"{call.get(1)} {quantity[0].upper()}{_BODIES[body]}".strip()


def _minor_planet(call: Call) -> str:
    parts = call.positional
    return f"({parts[0]}) " + "".join(parts[1:]) if len(parts) > 2 else "".join(parts)


TEMPLATES = aliases(
    {
        "chem": _compound,
        "chem2": lambda call: render_chemistry(call.need(1)),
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
