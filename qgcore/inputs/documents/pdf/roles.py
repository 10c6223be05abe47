"""Decide what each box of a page is: the title, a heading, prose, or something to leave out."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise

from qgcore.inputs.documents.blocks import HOLE, ends_paragraph, is_admonition, is_finished
from qgcore.inputs.documents.pdf import headings
from qgcore.inputs.documents.pdf.layout import (
    CAPTION,
    DANGLING,
    ITEM_MARKER,
    LARGE,
    LEADER,
    SECTION_NUMBER,
    BodyStyle,
    Box,
    is_same_size,
    starts_lower,
)
from qgcore.inputs.documents.pdf.page import Page, Rule
from qgcore.text import count_words

_SMALL = 0.94  # as a share of the body's size
_MAX_PHRASE_WORDS = 7
_PLAIN_KINDS = ("prose", "item", "label")
# Some steps compare each box of a page with all the others.
_MAX_COMPARED_BOXES = 400
_MAX_CAPTIONS = 12

_NOTICE = re.compile(
    r"\W{0,2}(?:(?:key ?words?|index terms|ccs concepts|general terms|categories and subject)\b|(?:copyright )?©"
    r"|(?:c )?copyright (?:\(c\) |by )?[\dA-Z]|permission to make digital|correspond(?:ence:|ence should|ing author)"
    r"|(?:received|revised|accepted|published)\b:? (?:on |online )?(?:\w+ )?\d|(?:how )?(?:to )?cite this|citation:"
    r"|this is an open.access|doi:|e-?mail:|\[?insert (?:figure|table) \w+ (?:about )?here)",
    re.IGNORECASE,
)
_CLAUSE_NUMBER = re.compile(r"(\d{1,2})\. [A-Z]")
_FIGURE_NOTE = re.compile(r"(?:Sources?|Notes?|Abbreviations)[:.]|[*†‡@#+]")
_NOTE_MARK = re.compile(r"\d{1,3}[ .]?(?=\D)|[*∗†‡§¶]")
_SENTENCE_BREAK = re.compile(r"[a-z]{2}[.?!][”’\")]? [A-Z(\[]|[。！？]")
_DATE_OR_ADDRESS = re.compile(r"\b(?:1[89]|20)\d\d[a-z]?\b|https?:|www\.|doi|\bpp?\. ?\d")
_CITATION_START = re.compile(r"\[\w[\w+ ]{0,20}\] |(?:\d{1,3}\. )?[A-Z][\w’'-]+,? (?:[A-Z]\.,? ?|[A-Z]{1,2}[,:] )")
_PUBLICATION = re.compile(r"\d\)?[:,] ?\d+ ?[-–]+ ?\d|\bpp\. ?\d|\bpages \d|\b(?:Proceedings|Journal|Press|DOI)\b")
_EQUATION_NUMBER = re.compile(r"\((?:[A-Z]\.?)?\d+(?:\.\d+)*[a-z]?\)$")
_RELATION = re.compile(r"[=≤≥≈∑∏∫∈←→∝≡]")
_PLAIN_WORD = re.compile(r"(?<![\w^])[^\W\d_]{3,}(?![\w(])")


class Classifier:
    """Gives the boxes of a document their kinds, page by page.

    Besides the kinds of blocks, it gives "possible_heading" to a box that is one only if its text follows it.
    """

    def __init__(self, body: BodyStyle, metadata_title: str) -> None:
        self._body = body
        self._metadata_title = metadata_title
        self._is_first_page = True
        self._list_kind = ""  # "bibliography" or "contents", under such a heading
        self._list_heading_size = 0.0
        self._last_clause: tuple[int, int] | None = None  # the number of the last such heading, and its indent in ems

    def classify(self, boxes: list[Box], page: Page) -> list[Box]:
        """Set the kind of each box of a page. The first page that has text gives the title, which is put first."""
        boxes = [part for box in boxes for part in headings.split_run_in(box, page.bookmarks)]
        for box in boxes:
            box.kind = box.kind or self._kind(box, page)
            box.is_in_panel = any(map(box.is_within, page.drawing.panels))
        boxes = list(self._split_clauses(boxes))
        for above, below in pairwise(boxes):
            self._extend_exhibit(above, below)
            _mark_pair(above, below)
        self._mark_table_rows(boxes)
        _mark_lettered_headings(boxes)
        if len(boxes) <= _MAX_COMPARED_BOXES:
            self._mark_footnotes(boxes, page)
            for caption in [box for box in boxes if CAPTION.match(box.text)][:_MAX_CAPTIONS]:
                self._mark_ruled_exhibit(caption, boxes, page.drawing.rules)
                self._mark_exhibit(caption, boxes)
        if boxes and self._is_first_page:
            self._is_first_page = False
            boxes = headings.with_title(boxes, self._body, self._metadata_title)
        is_numbered_list = _is_mostly_numbered(boxes)
        opens_with_prose = any(box.kind == "prose" and headings.is_paragraph(box) for box in boxes[:3])
        if self._list_kind == "contents" and opens_with_prose and not is_numbered_list:
            self._list_kind = ""
        for box in boxes:
            if self._list_kind == "contents" and is_numbered_list:  # its entries may be in the type of headings
                box.kind = "contents"
            else:
                self._mark_list(box)
        return boxes

    def _split_clauses(self, boxes: list[Box]) -> Iterator[Box]:
        """Make a heading of the bold words that open a clause, if its number follows that of the last heading."""
        for box in boxes:
            number = _CLAUSE_NUMBER.match(box.text)
            if not number:
                yield box
                continue
            place = (int(number[1]) - 1, round(box.left / box.size))
            is_next = box.kind == "item" and place == self._last_clause and _CLAUSE_NUMBER.match(box.lines[0].lead)
            parts = headings.split_lead(box, box.lines[0].lead) if is_next else [box]
            if parts[0].kind == "heading":
                self._last_clause = (int(number[1]), place[1])
            elif self._last_clause and place[1] == self._last_clause[1]:  # a list has begun in that place
                self._last_clause = None
            for part in parts:
                part.kind = part.kind or "prose"
                yield part

    def _kind(self, box: Box, page: Page) -> str:
        text = box.text
        role = box.main_line.role
        if any(LEADER.search(line.text) for line in box.lines):
            return "contents"
        if CAPTION.match(text):
            return "caption"
        if role in ("contents", "caption", "code", "bibliography", "footnote"):
            return role
        if _NOTICE.match(text) and not (box.lines[0].font.is_bold and len(box.lines) == 1):
            return "label"
        if headings.is_bookmarked(box, page.bookmarks):
            return "heading"
        if role == "cell":
            return "table"
        if all(line.font.is_fixed_width for line in box.lines) and not self._body.font.is_fixed_width:
            return "code" if box.size < 1.15 * self._body.size else "possible_heading"
        if _is_formula(box):
            return "formula"
        is_wide = box.right - box.left > 0.45 * page.height  # as is the cell of a table that only frames the text
        if _is_table(box) or (role == "table" and not is_wide):
            return "table"
        heading_kind = headings.heading_kind(box, self._body)
        if heading_kind:
            return heading_kind
        if _CITATION_START.match(text) and _DATE_OR_ADDRESS.search(text) and _PUBLICATION.search(text):
            return "bibliography"
        if ITEM_MARKER.match(text):
            return "item" if any(map(str.isalpha, text)) else "label"
        return "prose" if self._is_prose(box) else "label"

    def _is_prose(self, box: Box) -> bool:
        text = box.text
        word_count = count_words(text)
        is_body_size = is_same_size(box.size, self._body.size)
        if HOLE in text and is_body_size:
            return True
        if box.size < 0.65 * self._body.size or not any(map(str.isalnum, text)):
            return False
        if headings.is_authors(text) and not (is_body_size and (is_finished(text) or len(box.lines) > 2)):
            return False
        if ends_paragraph(text) or text.endswith(("—", ";")) or _SENTENCE_BREAK.search(text):
            return starts_lower(text) or word_count > 3 or (is_body_size and len(text) > 4)
        if is_body_size and (box.ends_full or DANGLING.search(text)):
            return word_count > 3
        return word_count >= (8 if is_body_size else 12) and not headings.is_mostly_names(text)

    def _extend_exhibit(self, above: Box, below: Box) -> None:
        """Give a caption its second part, and a table its wrapped cells and its notes."""
        if below.kind not in (*_PLAIN_KINDS, "possible_heading"):
            return
        is_small = below.size < _SMALL * self._body.size and below.kind != "possible_heading"
        if is_small and _FIGURE_NOTE.match(below.text) and above.kind in ("table", "caption", "label"):
            below.kind = "caption"
        elif above.kind == "caption" and CAPTION.match(above.text) and above.is_just_above(below, 1.2):
            is_only_number = count_words(above.text) <= 3 and not headings.is_paragraph(below)
            if is_only_number or (is_small and below.size <= above.size):
                below.kind = "caption"
        elif above.kind == "table" and above.is_just_above(below, 0.6):
            is_wrapped = not ends_paragraph(above.text) and below.right < above.right - 3 * below.size
            is_cell = below.left > above.left + 3 * below.size and (is_wrapped or not headings.is_paragraph(below))
            if is_cell or below.kind == "label" or (is_small and is_same_size(below.size, above.size)):
                below.kind = "table"

    def _mark_table_rows(self, boxes: list[Box]) -> None:
        """Mark the phrases that stand close between the rows of a table, such as the names of groups of rows."""
        phrases: list[Box] = []
        for above, box in pairwise(boxes):
            is_close = box.top - above.bottom < 1.5 * box.size and (above.kind == "table" or bool(phrases))
            is_phrase = not is_finished(box.text) and len(box.lines) <= 3 and box.size < LARGE * self._body.size
            if is_close and is_phrase and box.kind in ("prose", "label", "possible_heading"):
                phrases.append(box)
                continue
            if is_close and box.kind == "table":
                for phrase in phrases:
                    phrase.kind = "table"
            phrases = []

    def _mark_ruled_exhibit(self, caption: Box, boxes: list[Box], rules: list[Rule]) -> None:
        """Mark all that lies between the rule beside a caption and the last rule of that length before other text."""
        middle = (caption.left + caption.right) / 2
        rules = [rule for rule in rules if rule.start - caption.size < middle < rule.end]
        below = [rule for rule in rules if rule.position > caption.bottom]
        above = [rule for rule in reversed(rules) if rule.position < caption.top + caption.size / 3]
        for edge, side in ((caption.bottom, below), (caption.top, above)):
            if not side or abs(side[0].position - edge) > 2.5 * caption.size:
                continue
            first = side[0]
            alike = [rule for rule in side if abs(rule.start - first.start) + abs(rule.end - first.end) < 4]
            for near, far in pairwise(rule.position for rule in alike):
                area = (first.start, min(near, far), first.end, max(near, far))
                inside = [box for box in boxes if box.is_within(area)]
                if any(box.kind in ("caption", "heading") or self._is_full_paragraph(box) for box in inside):
                    break
                for box in inside:
                    box.kind = "table" if caption.text.lower().startswith("tab") else "figure"

    def _is_full_paragraph(self, box: Box) -> bool:
        return self._is_body_text(box) and len(box.lines) > 1 and box.right - box.left > 0.95 * self._body.width

    def _mark_footnotes(self, boxes: list[Box], page: Page) -> None:
        """Mark the small or marked text at the foot of each column, under the last of the body."""
        small = _SMALL * self._body.size
        texts = [box for box in boxes if box.kind in (*_PLAIN_KINDS, "possible_heading")]
        texts += [box for box in boxes if box.kind == "code" and box.lines[0].has_note_mark]  # such as a link
        marked = {box for box in texts if box.lines[0].has_note_mark and box.top > page.height / 2}
        body = [box for box in texts if box.size >= small and box not in marked and box.kind in ("prose", "item")]
        at_foot = [box for box in texts if (box.size < small or box in marked) and not any(map(box.is_above, body))]
        for box in at_foot:
            above = max((other for other in boxes if other.is_above(box)), key=lambda other: other.bottom, default=None)
            if above is None or is_admonition(above.text):
                continue
            if box.lines[0].has_note_mark or (above.kind == "footnote" and box.size <= 1.05 * above.size):
                box.kind = "footnote"
            elif above.size >= small and above.kind != "heading" and not above.text.endswith(":") and body:
                lower = [box, *filter(box.is_above, at_foot)]
                has_heading = any(other.kind == "possible_heading" and other.main_line.font.is_bold for other in lower)
                if not has_heading and (_NOTE_MARK.match(box.text) or box.top > 0.7 * page.height):
                    box.kind = "footnote"

    def _mark_exhibit(self, caption: Box, boxes: list[Box]) -> None:
        """Mark the words inside a figure or a table, which lie between its caption and the nearest body text."""
        body = [box for box in boxes if self._is_body_text(box)]
        top = max((box.bottom for box in body if box.is_above(caption)), default=0)
        bottom = min((box.top for box in body if caption.is_above(box)), default=math.inf)
        beside = [box for box in body if box.bottom > top and box.top < bottom]
        is_table = caption.text.lower().startswith("tab")
        for box in boxes:
            is_lettering = box.kind == "possible_heading" and box.size < _SMALL * self._body.size
            if not (box.kind in _PLAIN_KINDS or is_lettering) or not top < box.bottom < bottom:
                continue
            is_in_other_column = any(box.left < other.right and other.left < box.right for other in beside)
            is_likely = box.top < caption.top or is_table or not headings.is_paragraph(box)
            is_text = headings.is_paragraph(box) and box.right - box.left > 0.9 * self._body.width
            if is_likely and not is_in_other_column and not (is_text and box.main_line.font == self._body.font):
                box.kind = "table" if is_table else "figure"

    def _is_body_text(self, box: Box) -> bool:
        if box.kind == "heading":
            return True
        if box.kind not in ("prose", "item") or box.size < _SMALL * self._body.size:
            return False
        is_wide = box.right - box.left > 0.8 * self._body.width
        has_body_font = any(line.font.name == self._body.font.name for line in box.lines)
        is_listed = box.kind == "item" and not (box.text.startswith("(") and len(box.lines) == 1)  # as is "(a) Map"
        if has_body_font and (is_wide or is_listed or ends_paragraph(box.text)):
            return True
        return is_wide and headings.is_paragraph(box) and is_same_size(box.size, self._body.size)

    def _mark_list(self, box: Box) -> None:
        """Mark the entries under a heading such as "References" or "Contents"."""
        if box.kind in ("heading", "possible_heading", "title"):
            kind = headings.list_kind(box.text)
            least_size = min(0.95 * self._list_heading_size, 1.3 * self._body.size)
            is_as_large = box.size >= least_size and not _DATE_OR_ADDRESS.search(box.text)
            if kind or box.kind != "possible_heading" or is_as_large:
                self._list_kind = kind
                self._list_heading_size = box.size
                box.kind = "heading" if kind else box.kind
                return
        if self._list_kind and box.kind != "caption" and not self._is_prose_after_list(box):
            box.kind = self._list_kind

    def _is_prose_after_list(self, box: Box) -> bool:
        text = box.text
        if box.kind != "prose" or not is_finished(text) or starts_lower(text) or box.size < _SMALL * self._body.size:
            return False
        if self._list_kind == "contents":
            is_prose = count_words(text) >= 10 and not headings.is_mostly_names(text)
            self._list_kind = "" if is_prose else self._list_kind
            return is_prose
        is_hanging = len(box.lines) > 1 and box.lines[1].left > box.lines[0].left + box.size / 2
        is_entry = (
            is_hanging or _CITATION_START.match(text) or _PUBLICATION.search(text) or headings.is_mostly_names(text)
        )
        words = text.split()
        is_plain = sum(word.isalpha() and word.islower() for word in words) > 0.7 * len(words)
        return not is_entry and len(words) >= 15 and (is_plain or not _DATE_OR_ADDRESS.search(text))


def _is_mostly_numbered(boxes: list[Box]) -> bool:
    """Tell whether a page has no paragraph, and a number at one end of most of its lines."""
    texts = [line.text for box in boxes for line in box.lines]
    numbered = sum(text[0].isdigit() or text[-1].isdigit() for text in texts)
    return numbered > max(4, len(texts) / 2) and not any(box.kind == "prose" and len(box.lines) > 2 for box in boxes)


def _mark_lettered_headings(boxes: list[Box]) -> None:
    """Leave out a phrase such as "(e) Duplication" that is in no list, but heads a text in its own type."""
    for position, box in enumerate(boxes[:-1]):
        if box.kind != "item" or not re.match(r"\(?(?:[a-z]+|\d\d?)[.)] [A-Z]", box.text) or not box.text[-1].isalpha():
            continue
        neighbours = boxes[max(position - 1, 0) : position + 2]
        list_size = sum(other.kind == "item" and abs(other.left - box.left) < box.size for other in neighbours)
        if list_size == 1 and count_words(box.text) <= _MAX_PHRASE_WORDS:
            box.kind = "label"


def _mark_pair(first: Box, second: Box) -> None:
    """Mark what only two neighbours show: cells side by side, a term above its description, or a centred heading."""
    if {first.kind, second.kind} <= {"label", "possible_heading", "table"}:
        is_beside = first.right < second.left and first.top < second.bottom and second.top < first.bottom
        if is_beside and _PLAIN_WORD.search(first.text) and _PLAIN_WORD.search(second.text):
            first.kind = "table"
            second.kind = "table"
    elif len(first.lines) == 1 and second.kind in ("prose", "item"):
        word_count = count_words(first.text)
        is_term = word_count <= 3 and second.left > first.left + second.size and first.is_just_above(second, 0.8)
        if first.kind == "code" and second.kind == "prose" and is_term:
            first.kind = "term"
        elif first.kind == "label" and word_count <= 12 and headings.is_centred_above(first, second):
            first.kind = "possible_heading"


def _is_table(box: Box) -> bool:
    """Tell whether most of a box's lines have cells, or most of its words are numbers."""
    text = box.text
    if (
        sum(line.cell_gaps for line in box.lines) == box.lines[0].cell_gaps == 1
        and SECTION_NUMBER.match(text)
        and not text[-1].isdigit()
    ):
        return False
    if sum(line.cell_gaps > 0 for line in box.lines) > len(box.lines) / 2:
        return True
    words = text.split()
    numbers = sum(any(map(str.isdigit, word)) and not any(map(str.isalpha, word)) for word in words)
    return numbers >= max(2, 0.45 * len(words)) and not (is_finished(text) or ITEM_MARKER.match(text))


def _is_formula(box: Box) -> bool:
    text = box.text
    words = _PLAIN_WORD.findall(text)
    word_share = sum(map(len, words)) / len(text.replace(" ", ""))
    if not _RELATION.search(text):
        math_share = sum(line.math_share for line in box.lines) / len(box.lines)
        return (math_share > 0.4 and word_share < 0.4) or bool(_EQUATION_NUMBER.fullmatch(text))
    is_numbered = bool(_EQUATION_NUMBER.search(text)) and box.lines[-1].cell_gaps > 0
    return is_numbered or (word_share < 0.3 and len(words) < 8) or (len(words) <= 3 and not is_finished(text))
