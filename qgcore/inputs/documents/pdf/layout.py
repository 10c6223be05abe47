"""Group a page's lines into boxes, such as paragraphs, headings and tables, and put them in reading order."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from qgcore.inputs.documents.blocks import ends_paragraph
from qgcore.inputs.documents.pdf.characters import BULLET
from qgcore.inputs.documents.pdf.page import OCR_FONT, Font, Line, Page, Rectangle

ITEM_MARKER = re.compile(r"• ?|(?:[-*+–—>]|\(?(?:\d{1,3}|[a-z]|[ivx]{2,5})[.)]|\((?:[A-Z]|[a-z]{2})\)|[A-Z]\)) ")
SECTION_NUMBER = re.compile(
    r"(?i:chapter|part|appendix|annex|section|article|item) (?:[\d.]+[A-Z]?|[A-Z]|[IVX]+)\b[.:]?(?: ?[-–—] ?| )"
    r"|(?:\d{1,2}|(?:[A-Z]|[IVX]{2,5})(?=\.))(?:\.\d{1,2})*(?:\.? |\.—|\.(?=[A-Z]\w))"
)
CAPTION = re.compile(
    r"(?i:(?:supplementary |appendix )?"
    r"(?:fig(?:ure|\.)?|tab(?:le|\.)|chart|exhibit|listing|algorithm|scheme|map|photo))"
    r" ?(?:[A-Z]{0,2}[-–.]?\d+(?:[-–.]\d+)*[a-z]?|[IVX]+|[A-Z])(?:[:.|]? ?$| ?[:|–—]| ?\. |-? ?- | [A-Z]| \(\W*cont)"
)
_INLINE_MARKER = re.compile(r"[;:,] \((?:\d|[a-z]|[ivx]+)\) ")
LEADER = re.compile(r"(?:[.·…_] ?){5}\s*[\w–-]+$")
ABBREVIATIONS = (" al.", "e.g.", "i.e.", " vs.", " Fig.", " Dr.", " Mr.", " Mrs.", " No.", " U.S.")
# No sentence ends so.
DANGLING = re.compile(r"(?:[,(-]|\b(?:an?|the|and|or|of|to|in|on|by|for|with|from|as|at|that|is|are|was|were|than))$")

LARGE = 1.1  # as a share of the body's size
_PARAGRAPH_GAP = 1.2  # as a share of the usual distance between lines
_CHARACTER_WIDTH = 0.55  # in ems
_MAX_SORTED_STACKS = 150


class BodyStyle(NamedTuple):
    """The type of most of a document's prose."""

    size: float
    font: Font
    width: float  # of a full line
    leadings: dict[float, float]  # the distance between the lines of a paragraph, in ems, for each size of type


@dataclass(eq=False)
class Box:
    """Lines that belong together, within one column of one page."""

    lines: list[Line]
    page: int
    ends_full: bool = False  # whether its last line reaches the edge of its column
    kind: str = ""
    is_in_panel: bool = False

    @cached_property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @cached_property
    def main_line(self) -> Line:
        """Return the line that best shows the box's size and font."""
        return max(self.lines, key=lambda line: len(line.text))

    @cached_property
    def size(self) -> float:
        return self.main_line.size

    @cached_property
    def left(self) -> float:
        return min(line.left for line in self.lines)

    @cached_property
    def right(self) -> float:
        return max(line.right for line in self.lines)

    @cached_property
    def top(self) -> float:
        return self.lines[0].baseline - self.lines[0].size

    @cached_property
    def bottom(self) -> float:
        return self.lines[-1].baseline

    def is_above(self, other: "Box") -> bool:
        """Tell whether the other box is lower in the same column."""
        is_lower = self.page == other.page and self.bottom < other.lines[0].baseline
        return is_lower and self.left < other.right and other.left < self.right

    def is_just_above(self, other: "Box", ems: float) -> bool:
        """Tell whether the other box is lower in the same column, with a space of less than `ems` between them."""
        return self.is_above(other) and other.top - self.bottom < ems * other.size

    def is_within(self, area: Rectangle) -> bool:
        return _is_within(self.lines[0], area) and _is_within(self.lines[-1], area)

    def shares_font(self, other: "Box") -> bool:
        return not {line.font.name for line in self.lines}.isdisjoint(line.font.name for line in other.lines)


def is_same_size(first: float, second: float) -> bool:
    return abs(first - second) <= 0.055 * max(first, second)


def _is_within(line: Line, area: Rectangle) -> bool:
    left, top, right, bottom = area
    is_level = top < line.baseline - line.size / 3 < bottom
    return is_level and left - line.size < line.left and line.right < right + line.size


def starts_lower(text: str) -> bool:
    return text.lstrip("(“‘\"'[")[:1].islower()


def find_body_style(pages: Iterable[Page]) -> BodyStyle:
    """Measure the lines that wrap in mid-sentence, since tables, code and references may outweigh the prose."""
    weights: defaultdict[tuple[float, Font], float] = defaultdict(float)
    widths = Counter[int]()
    steps: defaultdict[float, Counter[float]] = defaultdict(Counter)
    for page in pages:
        for line in page.lines:
            weights[line.size, line.font] += len(line.text) / 200
        for line, below in pairwise(page.lines):
            step = round((below.baseline - line.baseline) / line.size, 1)
            if 0.8 < step < 3 and starts_lower(below.text) and is_same_size(line.size, below.size):
                words = line.text.split()
                plain_words = sum(word.isalpha() and word.islower() for word in words)
                if plain_words > max(3, len(words) / 2) and not line.cell_gaps:
                    weights[line.size, line.font] += plain_words
                    widths[round((line.right - line.left) / 10) * 10] += 1
                    steps[line.size][step] += 1
    size, font = max(weights, key=weights.__getitem__, default=(10.0, OCR_FONT))
    leadings = {size: counts.most_common(1)[0][0] for size, counts in steps.items()}
    return BodyStyle(size, font, max(widths, key=widths.__getitem__, default=0), leadings)


def find_boxes(page: Page, body: BodyStyle) -> list[Box]:
    """Group the page's lines into boxes, in reading order."""
    lines = [
        line._replace(size=body.size) if line.font == OCR_FONT and 0.8 < line.size / body.size < 1.25 else line
        for line in page.lines
    ]
    tables = [grid for grid in page.drawing.grids if not _lays_out_prose(grid, lines, body)]
    if tables:
        lines = [
            line._replace(role="cell") if any(_is_within(line, grid) for grid in tables) else line for line in lines
        ]
    stacks = [Box(stack, page.number) for stack in _stacks(lines)]
    return [box for stack in _reading_order(stacks) for box in _split_stack(stack, body)]


def _lays_out_prose(grid: Rectangle, lines: list[Line], body: BodyStyle) -> bool:
    """Tell whether a grid frames the body of the text, with lines as long as those of the rest of the document."""
    _, top, _, bottom = grid
    near = [line for line in lines if min(abs(line.baseline - top), abs(line.baseline - bottom)) < 4 * line.size]
    if any(CAPTION.match(line.text) for line in near):
        return False
    inside = [line for line in lines if _is_within(line, grid)]
    full = [line for line in inside if line.right - line.left > 0.85 * body.width and not line.cell_gaps]
    return sum(len(line.text) for line in full) > 0.4 * sum(len(line.text) for line in inside)


def _stacks(lines: list[Line]) -> list[list[Line]]:
    """Group the lines that are drawn one under the other."""
    stacks: list[list[Line]] = []
    for line in lines:
        last = stacks[-1][-1] if stacks else line
        is_below = 0 < line.baseline - last.baseline < 3 * max(line.size, last.size)
        is_aligned = abs(line.left - last.left) < 6 * line.size
        if is_below and (is_aligned or (line.left < last.right and last.left < line.right)):
            stacks[-1].append(line)
        else:
            stacks.append([line])
    return stacks


def _reading_order(stacks: list[Box]) -> Iterator[Box]:
    """Keep the order of drawing, which is nearly always right, except where it goes up a column or back to the left."""
    if len(stacks) > _MAX_SORTED_STACKS:
        yield from stacks
        return
    waiting = {stack: {other for other in stacks if _comes_before(other, stack)} for stack in stacks}
    while waiting:
        ready = (stack for stack, earlier in waiting.items() if earlier.isdisjoint(waiting))
        stack = next(ready, next(iter(waiting)))
        del waiting[stack]
        yield stack


def _comes_before(first: Box, second: Box) -> bool:
    is_beside = first.right <= second.left and first.top < second.bottom and second.top < first.bottom
    return first.is_above(second) or (is_beside and len(first.lines) > 1 and len(second.lines) > 1)


def _split_stack(stack: Box, body: BodyStyle) -> Iterator[Box]:
    lines = stack.lines
    start = 0
    for position, line in enumerate(lines):
        following = lines[position + 1] if position + 1 < len(lines) else None
        neighbours = lines[max(0, position - 3) : position + 4]
        edge = max(other.right for other in neighbours if is_same_size(other.size, line.size))
        next_word_length = len(following.text.partition(" ")[0]) if following else 10
        is_long = line.right - line.left > 0.6 * body.width or line.text.count(" ") >= 4
        is_full = is_long and edge - line.right < _CHARACTER_WIDTH * line.size * (next_word_length + 2)
        box = Box(lines[start : position + 1], stack.page, is_full)
        if not following or not _continues(box, following, body):
            yield box
            start = position + 1


def _continues(box: Box, line: Line, body: BodyStyle) -> bool:
    """Tell whether a line belongs to the box above it."""
    last = box.lines[-1]
    is_open = not ends_paragraph(last.text) or (last.text.endswith(ABBREVIATIONS) and starts_lower(line.text))
    is_prominent = (last.font.is_bold and not body.font.is_bold) or last.size > LARGE * body.size
    leading = max(body.leadings.get(last.size, body.leadings.get(body.size, 1.3)), 1.15)
    slack = 0.2 if is_open and (box.ends_full or is_prominent) else 0
    if line.baseline - last.baseline > (_PARAGRAPH_GAP * leading + slack) * max(last.size, line.size):
        return False
    if _opens_box(line, box):
        return False

    if SECTION_NUMBER.match(box.text) and f"{box.text}{line.text}".isupper() and box.ends_full and is_open:
        return not SECTION_NUMBER.match(line.text)  # small capitals are of two sizes
    runs_on = is_open and (box.ends_full or bool(DANGLING.search(last.text)))
    if not is_same_size(last.size, line.size):
        return runs_on and (starts_lower(line.text) or line.font.is_fixed_width) and 0.8 < line.size / last.size < 1.25
    if line.cell_gaps or box.lines[0].cell_gaps:
        return _continues_with_gaps(box, line, runs_on)
    if line.font.is_fixed_width != last.font.is_fixed_width:
        is_displayed = line.font.is_fixed_width and len(box.lines) > 1 and line.left > last.left + line.size
        return runs_on and not (box.lines[0].font.is_fixed_width or is_displayed)
    if not is_open:
        return _continues_paragraph(box, line)
    if starts_lower(line.text):
        return True
    if is_prominent:
        is_alike = line.font.is_bold == last.font.is_bold and (line.font.name == last.font.name or box.ends_full)
        has_room = not runs_on and line.right - line.left > 1.5 * (last.right - last.left) and len(line.text) > 60
        number = SECTION_NUMBER.match(line.text)
        is_numbered = number and not (starts_lower(line.text[number.end() :]) or DANGLING.search(last.text))
        return (is_alike or (box.ends_full and bool(line.lead))) and not (is_numbered or has_room)
    if box.text.isupper() and SECTION_NUMBER.match(box.text) and not line.text.isupper():
        return False
    if len(box.lines) == 1 and last.font.is_italic and not (line.font.is_italic or line.lead):
        return False
    if _wraps_narrowly(box, line):
        return True
    is_aligned = abs(line.left - last.left) < 3 * line.size or len(box.lines) == 1
    return is_aligned and (runs_on or last.right - last.left > 0.75 * max(body.width, line.right - line.left))


def _wraps_narrowly(box: Box, line: Line) -> bool:
    """Tell whether a sentence goes on in a column that a figure beside it has made narrow."""
    last = box.lines[-1]
    if len(box.lines) < 2 or not starts_lower(last.text) or abs(line.left - last.left) > 1 or line.font != last.font:
        return False
    return last.right - last.left > 0.7 * (max(box.lines[-2].right, line.right) - last.left)


def _opens_box(line: Line, box: Box) -> bool:
    """Tell whether a line is marked as the start of something: a heading, a footnote or an item."""
    first = box.lines[0]
    last = box.lines[-1]
    if line.role != last.role and not {"heading", "cell"}.isdisjoint((line.role, last.role)):
        return True
    if LEADER.search(last.text) or line.has_note_mark or line.text.startswith(BULLET):
        return True
    if not ITEM_MARKER.match(line.text):
        return False
    has_own_marks = CAPTION.match(first.text) or (len(box.lines) > 1 and _INLINE_MARKER.search(last.text))
    if box.ends_full and line.text.startswith("(") and has_own_marks:
        return False
    # A wrapped sentence can put a number with a stop, or a dash, at the start of a line.
    is_under_marker = ITEM_MARKER.match(first.text) and abs(line.left - first.left) < line.size / 2
    if is_under_marker and (last is first or abs(last.left - line.left) > 1):
        return True
    is_ragged = line.text[0] in "–—" and len(last.text) > 50 and abs(line.left - last.left) < 1
    is_ended = ends_paragraph(last.text) or last.text.endswith(("; and", "; or", ";", "—"))
    return is_ended or not (box.ends_full or is_ragged)


def _continues_with_gaps(box: Box, line: Line, runs_on: bool) -> bool:
    """Tell the next row of a table, or a loosely justified line of prose, from the start of something else."""
    first = box.lines[0]
    if first.cell_gaps and line.cell_gaps:
        return True
    is_justified = abs(line.right - box.lines[-1].right) < 1.5 and abs(line.left - box.left) < 2 * line.size
    if line.cell_gaps:
        return runs_on and (is_justified or (line.cell_gaps == 1 and starts_lower(line.text)))
    is_sentence = len(box.lines) == 1 and starts_lower(line.text) and line.left < first.left + line.size
    return (runs_on and is_sentence) or (not box.lines[-1].cell_gaps and (runs_on or starts_lower(line.text)))


def _continues_paragraph(box: Box, line: Line) -> bool:
    """Tell whether a line goes on with a paragraph whose last sentence has ended."""
    last = box.lines[-1]
    if not box.ends_full or not any(map(str.isalnum, line.text)):
        return False
    if (line.lead and CAPTION.match(line.text)) or (line.font.is_bold and not last.font.is_bold):
        return False
    if len(box.lines) == 1:
        is_hanging = ITEM_MARKER.match(last.text) or starts_lower(line.text)
        return bool(is_hanging) or line.left < last.left + line.size / 2
    return abs(line.left - last.left) < line.size / 2
