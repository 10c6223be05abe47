"""Group a page's words into rows, one for each line of each column, and remove the line numbers beside them."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise

from qgcore.inputs.documents.blocks import is_finished
from qgcore.inputs.documents.pdf.page import Word

Row = list[Word]

_GUTTER = 0.8  # the least width, in ems
_MIN_COLUMN_LINES = 3
_MIN_COLUMN_WORDS = 3.5  # in a line, on average
_MAX_GUTTERS_TRIED = 4
_MAX_ROWS_SEARCHED = 400
_MIN_LINE_NUMBERS = 3
_MIN_RULER_NUMBERS = 15  # so many are line numbers whatever stands beside them, as on a court's paper


def group_rows(words: list[Word]) -> list[Row]:
    """Group consecutive words that share a baseline, with their superscripts and subscripts."""
    for initial, word in pairwise(words):
        _raise_drop_capital(initial, word)
    rows: list[Row] = []
    anchor = None  # the row's latest word in full size
    for word in words:
        if anchor is None or not _is_on_row(word, rows[-1], anchor):
            rows.append([])
            anchor = word
        elif word.size > 0.9 * anchor.size:
            anchor = word
        rows[-1].append(word)
    for row in rows[:_MAX_ROWS_SEARCHED]:
        if len(row) == 1 and len(row[0].text) == 1 and not row[0].text.isalnum():
            _attach_bullet(row, rows[:_MAX_ROWS_SEARCHED])
    return [row for row in rows if row]


def _attach_bullet(lone: Row, rows: list[Row]) -> None:
    """Move a bullet that is drawn by itself to the start of its line."""
    bullet = lone[0]
    for row in rows:
        if not row or row is lone or abs(row[0].baseline - bullet.baseline) > row[0].size / 2:
            continue
        if -1 < row[0].left - bullet.right < 3 * row[0].size:
            row.insert(0, lone.pop())
            return


def _is_on_row(word: Word, row: Row, anchor: Word) -> bool:
    if abs(word.baseline - anchor.baseline) > 0.6 * max(word.size, anchor.size):
        return False
    goes_back = word.right < row[0].left or word.left < row[-1].left - 8 * word.size
    if goes_back and word.text.isascii():  # other scripts may run from right to left
        return False
    if word.size == anchor.size or word.is_hidden or anchor.is_hidden:
        return True
    if len(row) == 1:  # a marker belongs to its line, but the small lettering of an icon does not
        is_lettering = len(anchor.text) > 2 and anchor.text.isalpha() and anchor.size < 0.75 * word.size
        return not (is_lettering and word.left - anchor.right > word.size / 3)
    smaller = min(word.size, anchor.size)
    is_other_size = smaller < 0.8 * max(word.size, anchor.size)
    return not (is_other_size and word.left - row[-1].right > 2 * smaller)


def _raise_drop_capital(initial: Word, word: Word) -> None:
    """Move a large initial, which stands on a lower baseline, to the line that it opens."""
    is_initial = len(initial.text) <= 2 and initial.text.isupper() and initial.size > 1.8 * word.size
    if (
        is_initial
        and abs(word.left - initial.right) < word.size
        and 0 <= initial.baseline - word.baseline < initial.size
    ):
        from simplemma import is_known

        initial.baseline = word.baseline
        initial.size = word.size
        initial.font = word.font
        initial.right = word.left
        joined = (initial.text[-1] + word.text).lower().rstrip(",.")
        word.follows_space = initial.text[-1] in "AI" and not is_known(joined, lang="en")


def detach_page_number(rows: list[Row]) -> list[Row]:
    """Give a row of its own to a lone number in a side margin, which happens to be level with a line of the text."""
    for end, side in ((0, -1), (-1, 1)):
        numbered = [row for row in rows if len(row) > 1 and row[end].text.isdecimal() and _is_far_out(row, end, side)]
        if len(numbered) != 1:
            continue
        (row,) = numbered
        number = row[end]
        others = [word for other in rows if len(other) > 3 for word in (other[0], other[-1]) if word is not number]
        is_outermost = all(side * (number.left - word.left) > 2 * number.size for word in others)
        if is_outermost and not (number.font.is_bold and row[end - side].font.is_bold):  # as in a heading
            rows = [*rows, [row.pop(end)]]
    return rows


def _is_far_out(row: Row, end: int, side: int) -> bool:
    first, second = sorted((row[end], row[end - side]), key=lambda word: word.left)
    return second.left - first.right > 1.5 * row[end].size


def remove_line_numbers(rows: list[Row]) -> int:
    """Remove the numbers that count the lines from either end of the rows, and return how many there were."""
    count = 0
    for end in (0, -1):
        numbered = [row for row in rows if row and row[end].text.isdecimal() and len(row[end].text) <= 4]
        series: list[list[Row]] = []
        for row in sorted(numbered, key=lambda row: row[end].baseline):
            earlier = next((run for run in series[-8:] if _is_next_number(run[-1][end], row[end])), None)
            if earlier:
                earlier.append(row)
            else:
                series.append([row])
        counting = [run for run in series if _counts_lines([row[end] for row in run], rows)]
        for run in counting:
            count += len(run)
            for row in run:
                del row[end]
    return count


def _is_next_number(above: Word, below: Word) -> bool:
    step = int(below.text) - int(above.text)
    is_aligned = min(abs(above.left - below.left), abs(above.right - below.right)) < above.size / 2
    is_near = 0 < below.baseline - above.baseline < 8 * step * above.size
    return is_aligned and is_near and (step == 1 or (step in (5, 10) and int(below.text) % 5 == 0))


def _counts_lines(numbers: list[Word], rows: list[Row]) -> bool:
    """Tell line numbers from those of a table, a list or some footnotes: sentences run on from one to the next."""
    if len(numbers) < _MIN_LINE_NUMBERS:
        return False
    first = numbers[0]
    last = numbers[-1]
    beside = [row for row in rows if row and first.baseline - 2 <= row[0].baseline <= last.baseline + 2]
    texts = [[word for word in row if not word.text.isdecimal()] for row in beside]
    texts = [row for row in texts if row]
    if sum(row[0].left < last.right - 1 and row[-1].right > last.left + 1 for row in texts) > len(texts) / 4:
        return False
    heights = [number.baseline for number in numbers]
    wrapped = [(above, below) for above, below in pairwise(texts) if len(above) > 4 and not is_finished(above[-1].text)]
    running_on = [below for _, below in wrapped if below[0].text[0].islower()]
    is_numbered = any(abs(row[0].baseline - height) < 2 for row in running_on for height in heights)
    counts_by_fives = int(last.text) - int(first.text) >= len(numbers)
    return is_numbered or (counts_by_fives and bool(running_on)) or len(numbers) >= _MIN_RULER_NUMBERS


def split_columns(rows: list[Row]) -> Iterator[Row]:
    """Split rows that are drawn straight across columns of prose, and yield one column after the other."""
    starts = Counter(
        round(word.left)
        for row in rows
        for before, word in pairwise(row)
        if word.left - before.right > _GUTTER * word.size and word.text[0].islower()
    )
    for start, _ in starts.most_common(_MAX_GUTTERS_TRIED):
        bands = [list(band) for _, band in groupby(rows, lambda row, x=start: _crosses_gutter(row, x))]  # type: ignore[misc]
        sides = [_sides(band, start) for band in bands]
        if any(sides):
            for band, columns in zip(bands, sides, strict=True):
                for column in columns or [band]:
                    yield from split_columns(column)
            return
    yield from rows


def _crosses_gutter(row: Row, column_start: int) -> bool:
    return any(word.left < column_start - word.size / 3 and word.right > column_start - word.size * 0.6 for word in row)


def _sides(band: list[Row], column_start: int) -> list[list[Row]]:
    """Return the rows to the left and to the right of a gutter, or nothing if they are not two columns of prose."""
    if _crosses_gutter(band[0], column_start):
        return []
    left = [[word for word in row if word.right < column_start] for row in band]
    right = [[word for word in row if word.right >= column_start] for row in band]
    if sum(map(all, zip(left, right, strict=True))) < _MIN_COLUMN_LINES:
        return []
    columns = [group_rows([word for row in side for word in row]) for side in (left, right)]
    return columns if all(map(_is_prose_column, columns)) else []


def _is_prose_column(rows: list[Row]) -> bool:
    has_long_lines = sum(map(len, rows)) >= _MIN_COLUMN_WORDS * len(rows)
    return has_long_lines and sum(row[0].text[0].islower() for row in rows) >= len(rows) / 4
