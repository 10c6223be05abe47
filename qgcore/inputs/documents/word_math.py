"""Write Word's equations and symbol characters as plain text. One that has no plain form becomes a hole."""

import re

from lxml.etree import _Element as Element

from qgcore.inputs.documents.blocks import HOLE

M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"

_CONTAINERS = ("oMath", "e", "num", "den", "sub", "sup", "deg", "fName", "r", "box", "borderBox", "ins", "moveTo")
_SINGLE_TERM = re.compile(r"[-−]?(?:\d+(?:\.\d+)?|[^\W\d_]+)|\([^()]*\)|\W")
# The Symbol font, by the low byte of a character's code.
_SYMBOLS = {
    **{ord(sign): sign for sign in " !#%&()+,./0123456789:;<=>?[]_{|}"},
    **dict(zip(b"ABCDEFGHIKLMNOPQRSTUWXYZ", "ΑΒΧΔΕΦΓΗΙΚΛΜΝΟΠΘΡΣΤΥΩΞΨΖ", strict=True)),
    **dict(zip(b"abcdefghijklmnopqrstuwxyz", "αβχδεφγηιϕκλμνοπθρστυωξψζ", strict=True)),
    **{0x2A: "*", 0x2D: "−", 0x7E: "~", 0xA2: "′", 0xA3: "≤", 0xA5: "∞", 0xAC: "←", 0xAE: "→", 0xB0: "°", 0xB1: "±"},
    **{0xB2: "″", 0xB3: "≥", 0xB4: "×", 0xB7: "•", 0xB8: "÷", 0xB9: "≠", 0xBB: "≈", 0xBE: "—", 0xD7: "·"},
    **{0xD2: "®", 0xD3: "©", 0xD4: "™", 0xE2: "®", 0xE3: "©", 0xE4: "™"},
}


def symbol_text(font: str, code: str) -> str:
    """Return the character that a font shows for a hexadecimal code. Dingbats are ornaments, and give no text."""
    number = int(code or "20", 16)
    if font.lower() == "symbol":
        return _SYMBOLS.get(number & 0xFF, HOLE)
    if "dings" in font.lower():
        return " "
    return HOLE if 0xE000 <= number <= 0xF8FF else chr(number)  # the private use area


def equation_text(element: Element) -> str:
    """Write an equation on one line, as in "x^2+(a+b)/2". Sums, matrices and accents are holes."""
    name = element.tag.rpartition("}")[2]
    if name == "t":
        return element.text or ""
    if name.endswith("Pr") or name in ("del", "moveFrom") or not (len(element) or name in _CONTAINERS):
        return ""  # properties, deleted text and bookmarks
    if name == "r" and element.find("{*}rPr/{*}vanish") is not None:
        return ""
    if name in _CONTAINERS:
        return _join_terms(element)

    def argument(key: str) -> str:
        child = element.find(M + key)
        return "" if child is None else equation_text(child).strip()

    match name:
        case "f" if _property(element, "type", "bar") != "noBar":  # with no bar it is a binomial coefficient
            return f"{_group(argument('num'))}/{_group(argument('den'))}"
        case "sSup":
            return f"{_group(argument('e'))}^{_group(argument('sup'))}"
        case "sSub":
            return f"{argument('e')}_{_group(argument('sub'))}"
        case "sSubSup":
            return f"{_group(argument('e'))}_{_group(argument('sub'))}^{_group(argument('sup'))}"
        case "rad" if not argument("deg"):
            return f"√{_group(argument('e'))}"
        case "func":
            operand = argument("e")
            return argument("fName") + (operand if operand.startswith("(") else f" {operand}")
        case "d":
            content = _property(element, "sepChr", "|").join(map(equation_text, element.iterfind(M + "e")))
            return _property(element, "begChr", "(") + content + _property(element, "endChr", ")")
    return HOLE


def _join_terms(element: Element) -> str:
    """Join a row of terms, so that the digits of a fraction or a script never run into those beside it."""
    parts: list[str] = []
    previous_tag = ""
    for child in element:
        text = equation_text(child)
        if not text:
            continue
        if previous_tag == M + "f" and (text[0].isalnum() or text[0] in "(√"):
            parts[-1] = f"({parts[-1].strip()})"
        elif parts and parts[-1][-1].isalnum() and text[0].isalnum():
            follows_script = previous_tag in (M + "sSup", M + "sSub", M + "sSubSup", M + "rad", M + "func")
            if follows_script or child.tag in (M + "f", M + "func"):
                text = f" {text}"
        parts.append(text)
        previous_tag = child.tag
    return "".join(parts)


def _group(text: str) -> str:
    return text if _SINGLE_TERM.fullmatch(text) else f"({text})"


def _property(element: Element, name: str, default: str) -> str:
    setting = element.find(f"{element.tag}Pr/{M}{name}")
    return default if setting is None else setting.get(M + "val", "")
