"""Turn a page's words into lines of text, with their superscripts and fractions and without their hidden words."""

import re
import statistics
from collections import Counter
from dataclasses import replace
from itertools import groupby, pairwise

from qgcore.inputs.documents.blocks import HOLE, ends_paragraph, is_finished
from qgcore.inputs.documents.pdf import characters, columns
from qgcore.inputs.documents.pdf.columns import Row
from qgcore.inputs.documents.pdf.page import OCR_FONT, Font, Line, Rectangle, Word

# Distances are in ems.
_SPACE = 0.2
_TIGHT_SPACE = 0.11
_TAB = 0.7
_CELL_GAP = 1.0
_WIDE_GAP = 2.0

_RAISED = 1
_LOWERED = -1
_SUBSECTION_NUMBER = re.compile(r"\d+(?:\.\d+)+\.?")
_ORNAMENT = re.compile("[»›¤¦¨¬¯´¸À-Ö]")  # a font of icons may give its bullet such a code
_MARKER = re.compile(r"\W{1,2}|[(\[]?(?:[\d.]{1,9}[A-Za-z]?|[A-Za-z][\d.]*|[ivxIVX]{1,5})[.)\]]?")


def make_lines(words: list[Word], pictures: list[Rectangle]) -> tuple[list[Line], list[str]]:
    """Return a page's lines, and a kind of block for each thing that is left out of them."""
    words = words[:1] + [word for before, word in pairwise(words) if not _is_shadow(before, word)]
    text = "".join(word.text for word in words)
    if text.count(characters.UNNAMED) > len(text) / 2:
        return [], []
    roles = groupby("hidden" if word.is_hidden else word.role for word in words)
    left_out = [role for role, _ in roles if role in ("hidden", "stamp")]
    rows = list(map(_without_hidden, columns.group_rows([word for word in words if word.role != "stamp"])))
    left_out += ["line_number"] * columns.remove_line_numbers(rows)
    rows = columns.detach_page_number([row for row in rows if row])
    lines = (_make_line(_with_pictures(row, pictures)) for row in columns.split_columns(rows))
    return [line for line in lines if line.text], left_out


def _is_shadow(before: Word, word: Word) -> bool:
    """Tell whether a word is printed again, a little to the side, to give it a shadow."""
    if word.text != before.text or word.role != before.role:
        return False
    return max(abs(word.left - before.left), abs(word.baseline - before.baseline)) < 0.12 * word.size


def _with_pictures(row: Row, pictures: list[Rectangle]) -> Row:
    """Put a hole where a picture stands for a word, unless its name follows in brackets: "press the ⏻ (power) key"."""
    if not pictures or len(row) < 3:
        return row
    filled = row[:1]
    for before, word in pairwise(row):
        gap = word.left - before.right
        is_in_sentence = before.text[-1].islower() or before.text[-1] in ",(>" or word.text[0].islower()
        if gap > _TAB * word.size and is_in_sentence and any(_fills_gap(picture, before, word) for picture in pictures):
            if word.text.startswith("("):
                before.right = word.left - word.size / 3
            else:
                margin = word.size / 4
                filled.append(replace(before, text=HOLE, left=before.right + margin, right=word.left - margin))
        filled.append(word)
    return filled


def _fills_gap(picture: Rectangle, before: Word, word: Word) -> bool:
    left, top, right, bottom = picture
    is_level = top < word.baseline - word.size / 3 < bottom
    return is_level and -1 < left - before.right < 1.2 * word.size and -1 < word.left - right < 1.2 * word.size


def _without_hidden(row: Row) -> Row:
    """Put a hole where hidden words leave a gap that a reader would notice, and drop the other hidden words."""
    groups = [list(group) for _, group in groupby(row, lambda word: word.is_hidden)]
    visible: Row = []
    for group, following in pairwise([*groups, []]):
        if not group[0].is_hidden:
            visible += group
        elif any(word.role == "redacted" for word in group) or _interrupts_sentence(group, visible, following):
            hole = group[0]
            hole.text = f"{HOLE}." if is_finished(group[-1].text) else HOLE
            hole.right = group[-1].right
            hole.role = ""
            visible.append(hole)
        elif visible and following:  # close the gap, so that it does not pass for one between cells
            visible[-1].right = max(visible[-1].right, following[0].left - following[0].size / 2)
    return visible


def _interrupts_sentence(hidden: Row, before: Row, after: Row) -> bool:
    if not any(character.isalnum() for word in hidden for character in word.text):
        return False
    if not before:
        return bool(after) and after[0].text[0].islower() and after[0].left > hidden[0].left + after[0].size
    end = after[0].left if after else hidden[-1].right
    return not ends_paragraph(before[-1].text) and end - before[-1].right > before[-1].size


def _make_line(row: Row) -> Line:
    for word in row:
        word.text = characters.spell(word.text, word.font.name)
    if len(row) > 1 and _is_bullet(row[0], row[1]):
        row[0].text = f"{characters.BULLET} "
        row[0].font = row[1].font
        row[0].size = row[1].size
        row[0].baseline = row[1].baseline
    elif len(row) > 2 and _is_step_number(row):
        row[0].text += "."

    main = _main_word(row)
    levels = [_script_level(word, main) for word in row]
    on_line = [word for word, level in zip(row, levels, strict=True) if not level]
    text_words = [word for word in on_line if not word.font.is_math and any(map(str.isalpha, word.text))]
    font = main.font._replace(
        is_bold=main.font.is_bold and all(word.font.is_bold or word.font.is_fixed_width for word in text_words),
        is_italic=main.font.is_italic and all(word.font.is_italic for word in text_words),
        is_fixed_width=main.font.is_fixed_width and all(word.font.is_fixed_width for word in text_words),
    )
    lead_count = _count_lead_words(row)
    cell_gaps = _count_cell_gaps(row, main.size, lead_count)
    if not cell_gaps:
        _punctuate_lead(row, lead_count)
    math_characters = sum(len(word.text) for word, level in zip(row, levels, strict=True) if level or word.font.is_math)
    text = _join_words(row, levels)
    return Line(
        text=text,
        left=min(word.left for word in row),
        right=max(word.right for word in row),
        baseline=main.baseline,
        size=main.size,
        font=font,
        role=main.role if all(word.role == main.role for word in text_words) else "",
        cell_gaps=cell_gaps,
        math_share=math_characters / max(1, sum(len(word.text) for word in row)),
        lead=_join_words(row[:lead_count], levels[:lead_count]),
        has_note_mark=levels[0] == _RAISED and bool(re.match(r"[∗*†‡]*\s?[\"“‘]*[A-Za-z]", text)),
    )


def _is_bullet(first: Word, second: Word) -> bool:
    """Tell whether a line opens with a bullet, which a font of symbols may encode as any character."""
    if first.text == HOLE:
        return not first.font.is_math and first.font.name != second.font.name and _is_spaced(first, second)
    if characters.BULLET_GLYPH.fullmatch(first.text):
        return True
    if _ORNAMENT.fullmatch(first.text) and second.text[:1].isupper() and _is_spaced(first, second):
        return first.text in "»›" or first.font.name != second.font.name
    is_set_apart = first.font.name != second.font.name and second.left - first.right > _TAB * second.size / 2
    return is_set_apart and first.text in ("o", ".", "§", "Ø", "ü", "!", '"') and not second.text[0].isdigit()


def _is_step_number(row: Row) -> bool:
    """Tell whether a line opens with a number that only its bold type or a tab marks as that of an item."""
    first, second = row[:2]
    is_number = len(first.text) <= 2 and first.text.isdecimal() and first.size >= 0.9 * second.size
    if not (is_number and second.text.istitle()):
        return False
    gap = (second.left - first.right) / second.size
    is_bolder = first.font.is_bold and not (second.font.is_bold or row[-1].font.is_bold)
    return (is_bolder and gap > _TAB / 2) or (gap > _TAB and is_finished(row[-1].text))


def _main_word(row: Row) -> Word:
    """Pick a word in the line's main font and size. The initials of small capitals give the size."""
    if len(row) == 1:
        return row[0]
    lengths = Counter[tuple[float, Font]]()
    for word in row:
        lengths[word.size, word.font] += len(word.text)
    total = lengths.total()
    # In a formula, scripts may outnumber the characters on the line.
    common_size = max(size for (size, _), length in lengths.items() if length >= min(total / 5, max(lengths.values())))
    style = max((style for style in lengths if style[0] > 0.85 * common_size), key=lengths.__getitem__)
    main = next(word for word in row if (word.size, word.font) == style)
    if main.text.isupper():
        level = [word for word in row if word.font == main.font and abs(word.baseline - main.baseline) < 1]
        return max(level, key=lambda word: word.size)
    return main


def _script_level(word: Word, main: Word) -> int:
    """Return _RAISED, _LOWERED, or 0 for a word on the line."""
    rise = (main.baseline - word.baseline) / main.size
    if abs(rise) < 0.07 or word.font == OCR_FONT:
        return 0
    if word.size >= 0.9 * main.size:
        return _RAISED if rise > 0.25 and word.text.lstrip("-−").isdecimal() else 0
    if rise < 0:
        return _LOWERED
    return _RAISED if rise > 0.15 else 0


def _count_lead_words(row: Row) -> int:
    """Count the emphasised words that open a line, with the section number before them."""
    start = 1 if len(row) > 2 and _SUBSECTION_NUMBER.fullmatch(row[0].text) else 0
    font = row[start].font
    if not (font.is_bold or font.is_italic or font.is_fixed_width):
        return 0
    style = font._replace(name="")
    return next((position for position in range(start, len(row)) if row[position].font._replace(name="") != style), 0)


def _punctuate_lead(row: Row, lead_count: int) -> None:
    """Write out what only a wide space says: that a bold phrase is a label, or a capital the letter of an appendix."""
    if len(row) < 2 or not row[0].font.is_bold:
        return
    count = lead_count or 1
    last = row[count - 1]
    gaps = _gaps(row, last.size)
    gap = (row[count].left - last.right) / last.size
    if gap < _TAB or not row[count].text[:1].isupper():
        return
    if count == 1 and len(last.text) == 1 and last.text.isupper():
        last.text += "."
    elif lead_count and last.text[-1:].isalpha() and gap > 1.5 * statistics.median_low(gaps):
        last.text += ":"


def _gaps(words: Row, size: float) -> list[float]:
    return [(word.left - before.right) / size for before, word in pairwise(words) if _is_spaced(before, word)]


def _count_cell_gaps(row: Row, size: float, lead_count: int) -> int:
    """Count the wide gaps, but for the one after a list's marker or a run-in heading."""
    start = 0
    if len(row) > 1 and _MARKER.fullmatch(row[0].text) and not row[1].text[:1].isdigit():
        start = 1
    if lead_count and row[lead_count].left - row[lead_count - 1].right < _WIDE_GAP * size:
        start = lead_count
    gaps = _gaps(row[start:], size)
    if not gaps:
        return 0
    if row[0].font == OCR_FONT:  # its words are often narrower than they are printed
        return sum(gap > 2 * _WIDE_GAP for gap in gaps)
    # The spaces of a justified line can be wide, but they are all alike.
    threshold = min(_WIDE_GAP, max(_CELL_GAP, 3 * statistics.median_low(gaps)))
    return sum(gap > threshold for gap in gaps)


def _is_spaced(before: Word, word: Word) -> bool:
    gap = (word.left - before.right) / max(word.size, before.size)
    if word.follows_space or gap > _SPACE:
        return True
    are_words = len(before.text) > 1 and len(word.text) > 1 and (before.text + word.text).isalpha()
    return gap > _TIGHT_SPACE and are_words and word.text.islower() and word.font == before.font


def _join_words(row: Row, levels: list[int]) -> str:
    text = ""
    start = 0
    for level, group in groupby(levels):
        end = start + len(list(group))
        part = row[start].text + "".join(
            f" {word.text}" if _is_spaced(before, word) else word.text for before, word in pairwise(row[start:end])
        )
        if level == _RAISED:
            text += _raised_text(part, text, row, levels, slice(start, end))
        elif level == _LOWERED:
            text += characters.subscript(part, text)
        else:
            text += f" {part}" if start and _is_spaced(row[start - 1], row[start]) else part
        start = end
    return re.sub(r"(?<=\d) ?⁄ ?(?=\d)", "⁄", " ".join(text.split())).replace("+−", "±")


def _raised_text(raised: str, text_before: str, row: Row, levels: list[int], span: slice) -> str:
    """Write some raised words of a row: a power, the top of a fraction, or a note's mark, which is dropped."""
    before = row[span.start - 1] if span.start else None
    after = row[span.stop] if span.stop < len(row) else None
    last = row[span.stop - 1]
    touches = before is not None and row[span.start].left - before.right < _SPACE * before.size
    follows_letter = touches and text_before[-1:].isalpha()
    if after and levels[span.stop] == _LOWERED and after.left < last.right - after.size / 4 and not follows_letter:
        return f" {raised}⁄" if raised.isdecimal() and after.text.isdecimal() else f" {HOLE}⁄"
    text_after = after.text if after and not _is_spaced(last, after) else ""
    if raised.isdecimal() and text_after.startswith(("⁄", "/")) and not follows_letter:
        return f" {raised}"
    is_math = before is not None and touches and (before.font.is_math or levels[span.start - 1] == _LOWERED)
    script = characters.superscript(raised, text_before if touches else "", text_after, is_math)
    if not script:
        return " " if text_after[:1].isalnum() else ""
    return script if touches else f" {script}"
