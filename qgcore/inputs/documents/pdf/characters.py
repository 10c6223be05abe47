"""Turn the glyphs of a PDF into the characters that a reader sees: accents, ligatures, symbols and superscripts."""

import re
import unicodedata
from collections.abc import Callable, Container, Mapping

from qgcore.inputs.documents.blocks import HOLE

UNNAMED = "\ufffd"  # stands for a glyph whose font does not say what character it is
BULLET = "•"

BULLET_GLYPH = re.compile(r"[•‣⁃∙·■-◿☐-☒✓-➿⇒→♦]")

_DELETED = "\r"  # keeps the place of a character, so that PDFium's indexes still hold, and is not a space
_ACCENT_OFFSETS = (1, 2, *range(-1, -16, -1))  # PDFium may put an accent a few characters after its letter
_ACCENTS = dict(
    zip(
        "`´ˆ^˜~¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_ACCENT = re.compile(f"[{re.escape(''.join(_ACCENTS))}]")
_PLAIN = str.maketrans(
    {
        **{ligature: unicodedata.normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄﬅﬆ"},
        **{
            chr(0xF700 + ord(letter)): letter for letter in "0123456789abcdefghijklmnopqrstuvwxyz"
        },  # Adobe's small type
        **dict.fromkeys("\x02\ufffe\u2010\u2011", "-"),  # PDFium marks a hyphen at the end of a line with \x02
        "\ufeff": "",
    }
)
# What old TeX fonts, which name no characters, hold in place of control characters.
_TEX_CODES = dict(zip("\x0b\x0c\r\x0e\x0f\x1b\x1c\x1d\x1e\x1f\x10\x11\x15\x16", "ﬀﬁﬂﬃﬄﬀﬁﬂﬃﬄ“”–—", strict=True))
TEX_SYMBOLS = {"0": {"CMSY": "′"}, "h": {"CMSY": "⟨"}, "i": {"CMSY": "⟩"}, "`": {"CMMI": "ℓ"}, "\x0f": {"CMMI": "ϵ"}}
_TEX_QUOTES = {"\\": "“", '"': "”", "{": "–", "|": "—"}
# Word gives the characters of the Symbol font as U+F000 plus their code.
_SYMBOL_FONT = {
    0xF000 + ord(code): symbol
    for code, symbol in zip(
        "abcdefghiklmnopqrstuwxyzDFGLPQSW-\xa3\xb0\xb1\xb3\xb4\xb7\xb8\xb9\xbb\xae\xd2\xd3\xd4 %()+,./0123456789<=>[]",
        "αβχδεφγηικλμνοπθρστυωξψζΔΦΓΛΠΘΣΩ−≤°±≥×•÷≠≈→®©™ %()+,./0123456789<=>[]",
        strict=True,
    )
}
# Many journals are set with these fonts of symbols, which name each one as the letter that has its code.
_JOURNAL_FONTS: dict[str, Mapping[int, int | str]] = {
    **dict.fromkeys(("AdvP4C4E74", "AdvMathSymb"), str.maketrans("¼þðÞ½", "=+()[")),
    "AdvP4C4E51": str.maketrans(":;=", ".,/"),
    "AdvPS44A44B": str.maketrans("ed", "–—"),
    "AdvPS3F4C13": {code - 0xF000: symbol for code, symbol in _SYMBOL_FONT.items()},
    "AdvPS7CFD": str.maketrans("£y", "×†"),
    **dict.fromkeys(("AdvPS7DA6", "MathematicalPi-One"), str.maketrans("123456,.#$", "+−×÷=±<>≤≥")),
}
_PICTURE_FONT = re.compile(r"dings|dingbat|awesome", re.IGNORECASE)
_UNREADABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd█]+")
_BROKEN_AT_F = re.compile(r"\b([A-Za-z]*[aeiouEOA]f) ([aeilou][a-z]+)")
_LOST_LIGATURE = re.compile(f"(?<![A-Za-z])[A-Za-z]*+{HOLE}[a-z]*")

_SUPERSCRIPTS = dict(zip("0123456789+-−–=()ni", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿⁱ", strict=True))
_SUBSCRIPTS = dict(zip("0123456789+-−–=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎", strict=True))
_ON_THE_LINE = re.compile(r"st|nd|rd|th|[®™©°′'’.,;:)]+")
_NOTE_MARK = re.compile(r"[\[(]?(?:\d{1,3}|[a-h*∗†‡§¶#☯✉])(?:[,–−-]? ?(?:\d{1,3}|[*∗†‡§¶#☯✉])|,[a-h])*[\])]?,?")
_NUMBER = re.compile(r"(?<![\w.,])\d{1,3}(?:\.\d+)?$|\([\d.\w +−/-]*[+−/][\d.\w +−/-]*\)$")  # a year takes no power
_UNIT = re.compile(r"(?:(?<![^\W\d_])(?<![’'])(?:[kcdmnµμ]?m|ft|yd|mi|sec|sin|cos|tan|log|[^\W\d_])|\d ?in)$")
_RESIDUE = re.compile(r"\b(?:Ala|Arg|As[np]|Cys|Gl[nuy]|His|Ile|Leu|Lys|Met|Phe|Pro|Ser|Thr|Trp|Tyr|Val)$")
_ISOTOPE = re.compile(r"(?:[CHNOPFSUK]|He|Li|Na|Cl|Ca|Fe|Co|Sr|Tc|Cs|Pb|Ra|Th|Pu)(?![a-z])")


def replace_unmapped(text: str, unmapped: list[int], in_tex_font: Container[int] = ()) -> str:
    """Make holes of the characters that their fonts do not name, unless their codes happen to spell words.

    `in_tex_font` holds the indexes of those in a bitmap font of text, whose letters are named but not its punctuation.
    """
    if not unmapped:
        return text
    codes = [text[index] for index in unmapped]
    are_words = all(codes.count(letter) > len(codes) / 40 for letter in "eatn")
    characters = list(text)
    for index, code in zip(unmapped, codes, strict=True):
        is_in_word = text[index - 1 : index].isalpha() or text[index + 1 : index + 2].isalpha()
        is_greek = _TEX_CODES.get(code, "").isalpha() and not is_in_word  # it shares its code with a ligature
        if index in in_tex_font and code in _TEX_QUOTES:
            characters[index] = _TEX_QUOTES[code]
        elif (are_words or index in in_tex_font) and not is_greek:
            characters[index] = _TEX_CODES.get(code, code)
        elif code != " ":
            characters[index] = UNNAMED
    return "".join(characters)


def attach_accents(text: str, ink_box: Callable[[int], tuple[float, float, float, float]]) -> str:
    """Combine each accent that is drawn by itself, as TeX does, with the letter under it. The length stays the same."""
    characters = list(text)
    for accent in _ACCENT.finditer(text):
        index = accent.start()
        left, _, right, bottom = ink_box(index)
        for position in (index + offset for offset in _ACCENT_OFFSETS):
            letter = characters[position] if 0 <= position < len(text) else ""
            if not letter.isalpha() or letter in _ACCENTS:
                continue
            letter_left, letter_top, letter_right, letter_bottom = ink_box(position)
            is_level = abs(bottom - letter_top) < 2 * (letter_bottom - letter_top)
            if is_level and letter_left - 0.5 < (left + right) / 2 < letter_right + 0.5:
                combined = unicodedata.normalize("NFC", letter.replace("ı", "i") + _ACCENTS[accent[0]])
                characters[position] = combined if len(combined) == 1 else HOLE
                for near in range(max(0, index - 1), min(index + 2, len(text))):
                    if near == index or text[near] == " ":  # the gaps will show where spaces belong
                        characters[near] = _DELETED
                break
    return "".join(characters)


def spell(text: str, font_name: str) -> str:
    """Return a word in ordinary characters, with a hole for each stretch that names none."""
    if len(text) == 1 and _PICTURE_FONT.search(font_name):
        return text if BULLET_GLYPH.match(text) else HOLE
    if font_name in _JOURNAL_FONTS:
        text = text.translate(_JOURNAL_FONTS[font_name])
    if text.isascii() and text.isprintable():
        return text
    text = text.translate(_PLAIN)
    if "symbol" in font_name.lower():
        text = text.translate(_SYMBOL_FONT)
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # PDFium may give halves of a pair
    return _LOST_LIGATURE.sub(_restore_ligature, _UNREADABLE.sub(HOLE, text))


def _restore_ligature(word: re.Match[str]) -> str:
    """Fill the hole in a word with a ligature, which fonts often leave unnamed, if just one makes a known word."""
    if len(word[0]) < 4:
        return word[0]
    from simplemma import is_known

    spellings = [word[0].replace(HOLE, ligature) for ligature in ("fi", "fl", "ff", "ffi", "ffl", "ti", "tt")]
    known = [spelling for spelling in spellings if is_known(spelling.lower(), lang="en")]
    return known[0] if len(known) == 1 else word[0]


def restore_double_f(text: str) -> str:
    """Mend words such as "ef ect", in which a font names the ligature "ff" as one letter and leaves a gap."""
    from simplemma import is_known

    def repair(broken: re.Match[str]) -> str:
        word = f"{broken[1]}f{broken[2]}"
        if not is_known(word.lower(), lang="en"):
            return broken[0]
        return broken[0] if all(is_known(part.lower(), lang="en") for part in broken.groups()) else word

    return _BROKEN_AT_F.sub(repair, text)


def superscript(raised: str, before: str, after: str, is_math: bool) -> str:
    """Write raised text, given the text that touches it on each side. The mark of a note or a citation gives ""."""
    if _ON_THE_LINE.fullmatch(raised):
        return raised
    if raised in ("TM", "SM"):
        return "™"
    if raised in ("o", "◦", "∘") and (before[-1:].isdigit() or after[:1] in ("C", "F")):
        return "°"
    if before[-1:] in (".", ",", ";") and _NOTE_MARK.fullmatch(raised):
        return ""
    if raised.isdigit() and _RESIDUE.search(before[-4:]):  # the place of an amino acid in its protein
        return raised
    is_isotope = not before and raised.isdigit() and _ISOTOPE.match(after)
    is_power = _NUMBER.search(before[-12:]) or (raised in ("2", "3", "4") and _UNIT.search(before[-12:]))
    if _NOTE_MARK.fullmatch(raised) and not (is_math or is_isotope or (is_power and raised.isalnum())):
        return raised if raised in "*∗†‡" and not before else ""
    return _convert(raised, _SUPERSCRIPTS, "^")


def subscript(lowered: str, before: str) -> str:
    """Write lowered text, given the text before it."""
    return lowered if before.endswith(("⁄", "/")) else _convert(lowered, _SUBSCRIPTS, "_")


def _convert(text: str, table: dict[str, str], sign: str) -> str:
    if all(character in table for character in text):
        return "".join(table[character] for character in text)
    return sign + (text if text.isalnum() or len(text) == 1 else f"({text})")
