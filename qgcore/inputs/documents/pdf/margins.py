"""Remove the running heads, footers, page numbers and watermarks of a PDF, which are told by their repeating."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from qgcore.inputs.documents.blocks import is_finished
from qgcore.inputs.documents.pdf.page import Line, Page

_MARGIN = 0.15  # of the page's height
_MAX_MARGIN_ROWS = 4
_LONG_LINE = 30  # characters
_ROMAN = r"(?=[ivxl])(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3})"
_PAGE_NUMBER = re.compile(
    rf"[-–—|\[(]? ?(?:page |p\. ?)?(?:(?:[a-z]{{1,2}}|\d\d?)[-–])?(?:\d{{1,5}}|{_ROMAN})"
    r"(?: ?(?:of|/) ?\d+)? ?[-–—|\])]?",
    re.IGNORECASE,
)
_VARYING = re.compile(rf"\d+|\b{_ROMAN}\b|\W")
_OUTER_NUMBER = re.compile(r"^\d{1,5}\b|\b\d{1,5}$")


class Margins:
    """What the pages of one document repeat outside their body."""

    def __init__(self, pages: Iterable[Page]) -> None:
        self._page_count = 0
        self._repeats = Counter[tuple[int, str]]()  # the pages that have a text at a height
        self._large_repeats = Counter[tuple[int, str]]()
        self._lines_at = Counter[int]()
        outer_lines = []
        for page in pages:
            self._page_count += 1
            keys = [_keys(line, page) for line in _outer_lines(page)]
            outer_lines += keys
            self._repeats.update({key for line_keys in keys for key in line_keys})
            self._large_repeats.update({(_height(line), line.text) for line in page.lines if line.size >= 20})
            self._lines_at.update(_height(line) for line in page.lines)
        self._repeating_at = Counter(keys[0][0] for keys in outer_lines if self._count(keys) > 1)

    def remove_from(self, page: Page, body_size: float) -> None:
        """Move the page's running heads, page numbers and watermarks from its lines to what it leaves out."""
        outer = set(_outer_lines(page))
        # Some programs tag all of the text as decoration.
        trusts_tags = sum(len(line.text) for line in page.lines if line.role == "artifact") < 400
        kept = []
        for line in page.lines:
            if line in outer and _PAGE_NUMBER.fullmatch(line.text):
                page.left_out.append("page_number")
            elif line in outer and self._is_running_head(line, page, body_size):
                page.left_out.append("running_head")
            elif line.role == "artifact" and trusts_tags:
                page.left_out.append("running_head" if line in outer else "stamp")
            elif self._is_watermark(line, page, body_size):
                page.left_out.append("stamp")
            else:
                kept.append(line)
        # A scan may have been stamped with a few words.
        is_stamped_scan = page.is_picture and all(line.size < 1.5 * body_size for line in kept)
        if is_stamped_scan and sum(len(line.text) for line in kept) < _LONG_LINE:
            page.left_out += ["stamp"] * len(kept)
            kept = []
        if not kept:
            page.left_out.append("page_without_text")
        page.lines = kept

    def _count(self, keys: list[tuple[int, str]]) -> int:
        return max(sum(self._repeats[height + shift, text] for shift in (-1, 0, 1)) for height, text in keys)

    def _is_running_head(self, line: Line, page: Page, body_size: float) -> bool:
        count = self._count(_keys(line, page))
        is_on_most_pages = count > max(1, 0.4 * self._page_count)
        if line.size > 1.15 * body_size:  # the headings of chapters stand at one height too
            return is_on_most_pages and count > 2
        # A head that names its section may be on one page only, but it stands where the others do.
        height = _height(line)
        return is_on_most_pages or self._repeating_at[height] > self._lines_at[height] / 2

    def _is_watermark(self, line: Line, page: Page, body_size: float) -> bool:
        is_repeated = self._large_repeats[_height(line), line.text] > max(1, self._page_count / 2)
        return is_repeated and line.size > 2 * body_size and line.baseline > _MARGIN * page.height


def _height(line: Line) -> int:
    return round(line.baseline / 2)


def _keys(line: Line, page: Page) -> list[tuple[int, str]]:
    """List what a line could share with other pages: its words, or a number that rises with the page's."""
    offsets = [str(int(number) - page.number) for number in _OUTER_NUMBER.findall(line.text)]
    return [(_height(line), text) for text in (_VARYING.sub("", line.text.lower()), *offsets)]


def _outer_lines(page: Page) -> Iterator[Line]:
    """Yield the lines that stand apart from the body: above it, below it or beside it."""
    from_top = sorted(page.lines, key=lambda line: line.baseline)
    outer = {*_outer_rows(from_top), *_outer_rows(from_top[::-1])}
    long_lines = [line for line in page.lines if len(line.text) > _LONG_LINE]
    left = min((line.left for line in long_lines), default=0)
    right = max((line.right for line in long_lines), default=float("inf"))
    for line in page.lines:
        is_in_margin = not _MARGIN < line.baseline / page.height < 1 - _MARGIN
        is_sentence = is_finished(line.text) and len(line.text) > _LONG_LINE / 2
        is_alone = len(page.lines) == 1
        if (
            line.right < left
            or line.left > right
            or (line in outer and (not is_sentence or (is_in_margin and not is_alone)))
        ):
            yield line


def _outer_rows(lines: list[Line]) -> list[Line]:
    """Take the first few rows of lines that are sorted from an edge of the page, as far as the last wide gap."""
    count = 0
    rows = 0
    for position, line in enumerate(lines):
        is_last = position + 1 == len(lines)
        step = 0 if is_last else abs(lines[position + 1].baseline - line.baseline)
        if is_last or step > 1.6 * min(line.size, lines[position + 1].size):
            count = position + 1
        rows += step > line.size / 2
        if rows == _MAX_MARGIN_ROWS:
            break
    return lines[:count]
