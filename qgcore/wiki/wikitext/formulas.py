"""Render the TeX and chemical formulas that have a plain form."""

import re
import unicodedata

from qgcore.wiki.wikitext.marks import FORMULA, HOLE, literal

_MAX_CHARACTERS = 200
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lamda mu nu xi pi rho sigma tau phi chi psi omega"
_COMMANDS = {
    **{name: unicodedata.lookup(f"greek small letter {name}") for name in _GREEK.split()},
    **{name.title(): unicodedata.lookup(f"greek capital letter {name}") for name in _GREEK.split()},
    **{"lambda": "λ", "Lambda": "Λ", "varepsilon": "ε", "varphi": "φ", "ell": "ℓ", "hbar": "ħ", "infty": "∞"},
    **{"times": " × ", "cdot": " · ", "pm": " ± ", "div": " ÷ ", "to": " → ", "rightarrow": " → ", "mapsto": " ↦ "},
    **{"le": " ≤ ", "leq": " ≤ ", "ge": " ≥ ", "geq": " ≥ ", "ne": " ≠ ", "neq": " ≠ ", "approx": " ≈ "},
    **{"equiv": " ≡ ", "sim": " ~ ", "in": " ∈ ", "notin": " ∉ ", "subset": " ⊂ ", "subseteq": " ⊆ "},
    **{"cup": " ∪ ", "cap": " ∩ ", "emptyset": "∅", "partial": "∂", "nabla": "∇", "prime": "′", "%": "%"},
    **{"neg": "¬", "lnot": "¬", "land": " ∧ ", "lor": " ∨ ", "forall": "∀", "exists": "∃"},
    **dict.fromkeys(["ldots", "cdots", "dots"], "…"),
    **{name: f" {name} " for name in ("sin", "cos", "tan", "log", "ln", "exp", "min", "max", "det", "gcd")},
    **dict.fromkeys([",", ";", ":", " ", "quad", "qquad"], " "),
    **dict.fromkeys(["!", "left", "right", "displaystyle", "textstyle", "scriptstyle"], ""),
}
_FONT = re.compile(r"\\(?:text(?:rm|it|bf)?|math(?:rm|it|bf|sf|cal)|boldsymbol|operatorname|mbox) *\{([^{}]*)\}")
_NUMBER_SETS = {"C": "ℂ", "N": "ℕ", "Q": "ℚ", "R": "ℝ", "Z": "ℤ"}
_NUMBER_SET = re.compile(r"\\mathbb *\{?([CNQRZ])\}?")
_ACCENTS = {"bar": "\u0304", "overline": "\u0304", "hat": "\u0302", "tilde": "\u0303", "dot": "\u0307"}
_ACCENT = re.compile(rf"\\({'|'.join(_ACCENTS)}) *\{{([A-Za-z])\}}")
_FRACTION = re.compile(r"\\[dt]?frac *\{(\w+)\} *\{(\w+)\}")
_ROOT = re.compile(r"\\sqrt *\{([0-9]+|[A-Za-z])\}(?! ?\w)")
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")
_SCRIPT = re.compile(r" *([_^]) *(?:\{([^{}_^]*)\}|([^\s{}\\_^]))")
_ARROWS = {"<=>": "⇌", "<->": "↔", "->": "→", "<-": "←"}
_ARROW = re.compile("|".join(_ARROWS))
_CHARGE = re.compile(r"\^\{?(\d*[-+−])\}?|\((\d*[-+−])\)")


def render_math(tex: str) -> str:
    """Render symbols on one line, with simple scripts. Sums, matrices and built-up fractions are a hole."""
    if len(tex) > _MAX_CHARACTERS:
        return FORMULA + HOLE
    text = " ".join(tex.split())
    text = _NUMBER_SET.sub(lambda match: _NUMBER_SETS[match[1]], text)
    text = _FONT.sub(lambda match: match[1], text)
    text = _ACCENT.sub(lambda match: match[2] + _ACCENTS[match[1]], text)
    text = _ROOT.sub(lambda match: "√" + match[1], text)
    text = _FRACTION.sub(lambda match: f"({match[1]}/{match[2]})", text)
    text = text.replace("{,}", ",").replace("^\\circ", "°").replace("-", "−")
    text = _COMMAND.sub(lambda match: _COMMANDS.get(match[1], HOLE), text)
    plain, *scripts = _SCRIPT.split(text)  # then, for each script: its sign, a group or a character, and what follows
    if HOLE in text or re.search(r"[{}^_&]", plain + "".join(scripts[3::4])):
        return FORMULA + HOLE
    text = literal(plain)
    for index in range(0, len(scripts), 4):
        sign, group, character, after = scripts[index : index + 4]
        tag = "sup" if sign == "^" else "sub"
        text += f"<{tag}>{literal(group or character or '')}</{tag}>{literal(after)}"
    return FORMULA + re.sub(r" +(?=[(),.])|(?<=\() +", "", text.strip())


def render_chemistry(formula: str) -> str:
    """Keep counts on the line, as in H2O, and raise a charge, so that it cannot be read as a count."""
    text = _ARROW.sub(lambda match: _ARROWS[match[0]], " ".join(formula.split()))
    if len(text) > _MAX_CHARACTERS or re.search(r"[\\{}^_$]", _CHARGE.sub("", text)):
        return FORMULA + HOLE
    return FORMULA + _CHARGE.sub(lambda match: f"<sup>{match[1] or match[2]}</sup>", text)
