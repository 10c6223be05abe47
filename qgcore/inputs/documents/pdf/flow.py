"""Join a document's boxes into whole paragraphs, across columns, pages, footnotes, figures and tables."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from qgcore.inputs.documents.blocks import (
    HOLE,
    UNTITLED,
    Block,
    ends_paragraph,
    is_admonition,
    is_citing_note,
    is_finished,
)
from qgcore.inputs.documents.pdf.characters import BULLET, restore_double_f
from qgcore.inputs.documents.pdf.headings import without_number
from qgcore.inputs.documents.pdf.layout import ABBREVIATIONS, DANGLING, ITEM_MARKER, Box, is_same_size, starts_lower
from qgcore.inputs.documents.pdf.page import Font
from qgcore.inputs.documents.wrapping import Unwrapper
from qgcore.text import count_words

_TEXTS = ("prose", "item")
_MAX_PAGES_BETWEEN = 4  # of figures and tables, within one sentence
_MAX_WAITING = 2000  # boxes
_MIN_NOTE_WORDS = 6

_CITATION_AFTER_STOP = re.compile(r"[.!?][”’\"]? ?(?:\[[\d, –-]+\]|\([^()]*\d[^()]*\))$")
_MID_SENTENCE = re.compile(r"i\.e\.|[a-z]+\b(?![-_.]\w)|[,;_^=+×√]|[^(]{3,40}\)")
_NUMBERED_LABEL = re.compile(r"^((?:Claim|Corollary|Definition|Example|Lemma|Proposition|Remark|Theorem) [\d.]*\d)\. ")
_STRAY_SPACE = re.compile(r"(?<=[\w)”]) (?=[,;.](?: (?!\.)|$))")  # as where the font changes


class Flow:
    """Turns boxes into blocks. A paragraph stays open until the next text shows whether it goes on."""

    def __init__(self, unwrapper: Unwrapper) -> None:
        self._unwrapper = unwrapper
        self._paragraph: list[Box] = []
        self._waiting: list[Box] = []  # all that has come since the open paragraph began, and is no part of it
        self._between: list[Box] = []  # the part of that which has come since its last box
        self._heading_styles = Counter[tuple[float, Font]]()
        self._title = ""
        self._heading = ""
        self._heading_size = 0.0
        self._outer_heading: str | None = None  # while the heading is that of a sidebar, the one to go back to
        self._last_text_page = 0
        self._last_section_page = 0  # the last page that has text of an earlier section

    def add(self, box: Box) -> Iterator[Block]:
        """Take the next box, and yield the blocks that are now complete."""
        is_far = self._paragraph and box.page > self._paragraph[-1].page + _MAX_PAGES_BETWEEN
        if is_far or len(self._waiting) > _MAX_WAITING:
            yield from self.finish()
        if box.kind in _TEXTS and self._continues(box):
            for between in self._between:
                if between.kind == "possible_heading":  # no heading stands inside a sentence
                    between.kind = "label"
            self._paragraph.append(box)
            self._between = []
        elif box.kind in _TEXTS and not self._is_inset(box):
            abstract = self._paragraph[0] if self._paragraph and self._heading.lower() == "abstract" else None
            yield from self.finish(following=box)
            if abstract and self._heading.lower() == "abstract" and box.size > 1.06 * abstract.size:
                self._heading = self._title  # the body has begun, under no heading of its own
                yield Block("heading", self._title, box.page)
            if self._outer_heading is not None and not box.is_in_panel:
                self._heading = self._outer_heading
                self._outer_heading = None
                yield Block("heading", self._heading, box.page)
            self._paragraph = [box]
        else:
            self._waiting.append(box)
            self._between.append(box)

    def finish(self, following: Box | None = None) -> Iterator[Block]:
        """Yield the open paragraph and what has waited for it. `following` is the text that comes next."""
        upcoming = [following] if following else []
        notes = [box for box in self._waiting if box.kind == "footnote"]
        others = [box for box in self._waiting if box.kind != "footnote"]
        if self._paragraph:
            self._last_text_page = self._paragraph[-1].page
            after = [box for box in self._between if box.kind != "footnote"] + upcoming
            yield self._text_block(self._paragraph, after[0].kind if after else "")
        # Notes come first, since they belong to the section before any heading that waits with them.
        leads_on = self._paragraph and not is_finished(self._paragraph[-1].text)
        ends_in_colon = leads_on and self._paragraph[-1].text.endswith(":")
        for note in notes:
            yield Block("footnote", page=note.page) if leads_on else self._note_block(note)
        self._paragraph = []
        self._waiting = []
        self._between = []

        sequence = others + upcoming
        for position in reversed(range(len(others))):
            if others[position].kind == "possible_heading":
                is_heading = self._is_heading(others[position], sequence[position + 1 : position + 20])
                others[position].kind = "heading" if is_heading else "label"
        if ends_in_colon and others and others[0].kind == "label":
            others[0].kind = "figure"  # so that the sentence that leads into it is not joined to the next
        last_kind = ""
        for box, next_box in zip(others, [*sequence[1:], None], strict=False):
            if box.kind in _TEXTS:
                yield self._text_block([box], "")
            elif box.kind == "term":
                yield Block("term", self._join([box]), box.page)
            elif box.kind == "title":
                self._title = self._join([box])
                yield Block("title", self._title, box.page)
            elif box.kind == "heading":
                if not (self._title or self._heading):
                    yield UNTITLED
                self._open_section(box, next_box)
                yield Block("heading", self._heading, box.page)
            elif box.kind != last_kind:
                yield Block(box.kind, page=box.page)
            last_kind = box.kind

    def _open_section(self, heading: Box, after: Box | None) -> None:
        """Take up a heading. One that shares a panel with its text, and is no larger than the last, heads only that."""
        if heading.is_in_panel and after and after.is_in_panel and heading.size <= self._heading_size:
            self._outer_heading = self._outer_heading or self._heading
        else:
            self._outer_heading = None
            self._heading_size = heading.size
        self._heading = without_number(self._join([heading])).rstrip(".*")
        self._heading_styles[heading.size, heading.main_line.font] += 1
        self._last_section_page = self._last_text_page

    def _continues(self, box: Box) -> bool:
        """Tell whether a box takes up the open paragraph's last sentence."""
        if not self._paragraph:
            return False
        last = self._paragraph[-1]
        between = self._between
        if not is_same_size(box.size, last.size) or any(other.kind == "heading" for other in between):
            return False
        if between and between[0].kind in ("formula", "code") and last.is_just_above(between[0], 3):
            return False  # it is part of the sentence
        may_go_on = last.text.endswith(ABBREVIATIONS) or (last.text.endswith(":") and starts_lower(box.text))
        if _is_closed(last.text) and not (last.ends_full and may_go_on and box.kind == "prose"):
            return False
        if between and not (box.shares_font(last) or (is_finished(box.text) and len(box.lines) == 1)):
            return False

        is_next_below = last.is_above(box) and not between
        is_dangling = bool(DANGLING.search(last.text))
        is_in_item = self._paragraph[0].kind == "item"
        if box.kind == "item":
            is_listed = box.text.startswith(BULLET) or is_in_item or is_next_below
            return last.ends_full and is_dangling and not is_listed
        if box.text.startswith("(") and len(last.lines) > 1 and not is_next_below:
            return True  # an abbreviation or a figure, after the name that ended the last column
        if starts_lower(box.text):
            ends_list = is_in_item and is_next_below and box.left < last.lines[-1].left - 1
            return not ends_list and (last.ends_full or is_dangling or not between)
        is_indented = len(box.lines) > 1 and box.lines[0].left > box.lines[1].left + box.size / 2
        has_heading = between and between[-1].kind == "possible_heading" and between[-1].is_just_above(box, 2)
        if is_indented or has_heading or not last.ends_full:
            return False
        # The cells of a table also stand side by side, but they differ in width.
        is_as_wide = len(box.lines) == 1 or 0.8 < (box.right - box.left) / (last.right - last.left) < 1.25
        is_new_column = box.page > last.page or box.top < last.top - last.size or bool(between)
        return is_dangling or (is_new_column and is_as_wide and box.shares_font(last))

    def _is_inset(self, box: Box) -> bool:
        """Tell whether a box in other type, such as a sidebar, has broken into the open paragraph's last sentence."""
        if not self._paragraph or any(other.kind == "heading" for other in self._between):
            return False
        last = self._paragraph[-1]
        is_cut = last.ends_full and not _is_closed(last.text) and box.page <= last.page + 1
        is_other_type = not is_same_size(box.size, last.size) or not box.shares_font(last)
        return is_cut and is_other_type and (len(last.lines) > 1 or box.size < last.size)

    def _is_heading(self, box: Box, following: list[Box]) -> bool:
        """Accept a possible heading that stands right above its text, or is in the type of an earlier heading."""
        if not following or is_admonition(box.text):
            return False
        after = following[0]
        font = box.main_line.font
        is_known_style = (box.size, font) in self._heading_styles
        if after.kind in _TEXTS:
            if box.is_in_panel and not after.is_in_panel and box.size <= after.size:
                return False  # it is the last line of an example
            if after.kind == "prose" and _starts_mid_sentence(after) and not is_known_style:
                return False
            is_near = after.page == box.page and box.top - box.size < after.top < box.bottom + 4 * box.size
            return is_near or is_known_style or box.size > 1.3 * after.size
        if is_known_style and (box.size > 1.1 * after.size or after.kind in ("code", "heading")):
            return True
        if self._heads_table(box, following):
            return True
        # A few labels, such as a date and a place, may stand between a heading and its text.
        text = next((other for other in following if other.kind not in ("label", "code")), after)
        is_aligned = abs(after.left - box.left) < box.size
        if self._heading_styles[box.size, font] > 2 and font.is_bold and is_aligned and text.kind != "caption":
            return True
        is_prominent = (font.is_bold and not after.main_line.font.is_bold) or box.size > 1.1 * after.size
        is_aligned = is_aligned and abs(text.left - box.left) < box.size
        return text.kind in _TEXTS and is_aligned and is_prominent and box.is_just_above(after, 3)

    def _heads_table(self, box: Box, following: list[Box]) -> bool:
        """Tell whether a bold line is the heading of a section that opens with a table, and no header of its own."""
        rows = list(takewhile(lambda other: other.kind in ("table", "label"), following))
        font = box.main_line.font
        if not (rows and font.is_bold) or abs(min(row.left for row in rows) - box.left) > box.size:
            return False
        if (box.size, font) in self._heading_styles:
            return True
        text = following[len(rows)] if len(rows) < len(following) else None
        if text is None or text.kind != "prose" or not is_same_size(text.size, box.size):
            return False
        return font.name[:5] == text.main_line.font.name[:5] and not box.is_just_above(rows[0], 0.8)

    def _text_block(self, boxes: list[Box], next_kind: str) -> Block:
        """Make a paragraph or an item. A first or last sentence that is cut gets a hole, so that it is left out."""
        first = boxes[0]
        last = boxes[-1]
        text = self._join(boxes)
        if first.kind == "item":
            marker = ITEM_MARKER.match(text)
            text = text[marker.end() :] if marker else text
        elif _starts_mid_sentence(first):
            text = f"{HOLE} {text}"
        if not (_is_closed(text) or next_kind == "item" or text.endswith((";", "; and", "; or"))):
            is_cut = DANGLING.search(text) or (last.ends_full and len(last.lines) > 1)
            if next_kind == "formula" or (is_cut and first.kind == "prose"):
                text = f"{text} {HOLE}"
        return Block(first.kind, text, first.page)

    def _note_block(self, note: Box) -> Block:
        """Keep a footnote as prose if it explains something in whole sentences, and its section is certain."""
        text = re.sub(r"^\d{1,3}\.? ?(?=[A-Z])", "", self._join([note]))
        is_prose = text[:1].isupper() and is_finished(text) and count_words(text) >= _MIN_NOTE_WORDS
        if is_prose and note.page > self._last_section_page and not is_citing_note(text):
            return Block("prose", text, note.page)
        return Block("footnote", page=note.page)

    def _join(self, boxes: list[Box]) -> str:
        """Unwrap the lines, without the full stops that end no sentence: those of "Lemma 2." and of "1, . . . , n"."""
        text = self._unwrapper.join([line.text for box in boxes for line in box.lines])
        text = restore_double_f(text).replace("‘‘", "“").replace("’’", "”")
        return _STRAY_SPACE.sub("", _NUMBERED_LABEL.sub(r"\1: ", text).replace(". . . ,", "…,"))


def _starts_mid_sentence(box: Box) -> bool:
    """Tell whether a box starts with a small letter or a sign. A name in a font of its own, as of a command, may."""
    return bool(_MID_SENTENCE.match(box.text)) and len(box.lines[0].lead.split()) != 1


def _is_closed(text: str) -> bool:
    return ends_paragraph(text) or bool(_CITATION_AFTER_STOP.search(text[-80:]))
