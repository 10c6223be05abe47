"""Find the rules, the grids of tables and the panels of sidebars among the paths that a page draws."""

import ctypes
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from qgcore.inputs.documents.pdf.page import Drawing, Rectangle, Rule
from qgcore.inputs.documents.pdf.words import PageText, fill_grey

# In points.
_MAX_THICKNESS = 3.0
_MIN_LENGTH = 6.0
_MIN_PANEL_WIDTH = 100.0
_MIN_PANEL_HEIGHT = 40.0

# A map or a plot can have any number of paths, and a table needs few.
_MAX_PATHS = 3000
_MAX_SEGMENTS = 200
_MAX_RULES = 300


def read_drawing(text: PageText) -> Drawing:
    """Describe the straight lines and the rectangles of a page."""
    strokes: list[Rectangle] = []
    panels = []
    fill_mode = ctypes.c_int()
    is_stroked = ctypes.c_int()
    edges = [ctypes.c_float() for _ in range(4)]
    for handle, matrix in islice(_paths(text.objects, pdfium.PdfMatrix()), _MAX_PATHS):
        raw.FPDFPageObj_GetBounds(handle, *edges)
        bounds = text.upright(*matrix.on_rect(*(edge.value for edge in edges)))
        left, top, right, bottom = bounds
        if min(right - left, bottom - top) <= _MAX_THICKNESS:
            strokes.append(bounds)
            continue
        raw.FPDFPath_GetDrawMode(handle, fill_mode, is_stroked)
        if is_stroked.value:
            strokes += (text.upright(*segment) for segment in _segments(handle, matrix))
        is_visible = is_stroked.value or (fill_mode.value and fill_grey(handle) < 255)
        if is_visible and right - left > _MIN_PANEL_WIDTH and bottom - top > _MIN_PANEL_HEIGHT:
            panels.append(bounds)

    across = _join(Rule((top + bottom) / 2, left, right) for left, top, right, bottom in _thin(strokes, axis=1))
    down = _join(Rule((left + right) / 2, top, bottom) for left, top, right, bottom in _thin(strokes, axis=0))
    return Drawing(across, list(_grids(across, down)), panels[:_MAX_RULES])


def find_pictures(text: PageText) -> list[Rectangle]:
    """Return the bounds of the graphics that are small enough to stand in a line of text, as an icon does."""
    pictures = []
    edges = [ctypes.c_float() for _ in range(4)]
    for handle in islice((handle for handle, kind in text.objects if kind != raw.FPDF_PAGEOBJ_TEXT), _MAX_RULES):
        raw.FPDFPageObj_GetBounds(handle, *edges)
        left, top, right, bottom = text.upright(*(edge.value for edge in edges))
        if _MAX_THICKNESS < bottom - top < _MIN_PANEL_HEIGHT and _MAX_THICKNESS < right - left < _MIN_PANEL_WIDTH:
            pictures.append((left, top, right, bottom))
    return pictures


def _paths(objects: Iterable[tuple[Any, int]], matrix: pdfium.PdfMatrix) -> Iterator[tuple[Any, pdfium.PdfMatrix]]:
    """Yield each path, also within forms, with the matrix that puts its form on the page."""
    for handle, kind in objects:
        if kind == raw.FPDF_PAGEOBJ_PATH:
            yield handle, matrix
        elif kind == raw.FPDF_PAGEOBJ_FORM:
            parts = (raw.FPDFFormObj_GetObject(handle, index) for index in range(raw.FPDFFormObj_CountObjects(handle)))
            yield from _paths(((part, raw.FPDFPageObj_GetType(part)) for part in parts), _within(handle, matrix))


def _within(handle: Any, outer: pdfium.PdfMatrix) -> pdfium.PdfMatrix:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(handle, matrix)
    return pdfium.PdfMatrix.from_raw(matrix).multiply(outer)


def _segments(handle: Any, form_matrix: pdfium.PdfMatrix) -> Iterator[tuple[float, float, float, float]]:
    """Yield the bounds of each straight part of a path, in the file's coordinates."""
    count = raw.FPDFPath_CountSegments(handle)
    if count > _MAX_SEGMENTS:
        return
    matrix = _within(handle, form_matrix)
    x = ctypes.c_float()
    y = ctypes.c_float()
    points = []
    for index in range(count):
        segment = raw.FPDFPath_GetPathSegment(handle, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        points.append((matrix.on_point(x.value, y.value), raw.FPDFPathSegment_GetType(segment)))
    for ((start_x, start_y), _), ((end_x, end_y), kind) in pairwise(points):
        if kind == raw.FPDF_SEGMENT_LINETO:
            yield min(start_x, end_x), min(start_y, end_y), max(start_x, end_x), max(start_y, end_y)


def _thin(rectangles: list[Rectangle], axis: int) -> list[Rectangle]:
    """Choose the rectangles that are thin along an axis: 0 for upright lines, and 1 for level ones."""
    return [bounds for bounds in rectangles if bounds[axis + 2] - bounds[axis] <= _MAX_THICKNESS]


def _join(pieces: Iterable[Rule]) -> list[Rule]:
    """Join the pieces that continue each other, since many programs draw the border of each cell by itself."""
    rules: list[Rule] = []
    for piece in sorted(piece._replace(position=round(piece.position)) for piece in pieces):
        if rules and piece.position == rules[-1].position and piece.start <= rules[-1].end + _MAX_THICKNESS:
            rules[-1] = rules[-1]._replace(end=max(rules[-1].end, piece.end))
        else:
            rules.append(piece)
    return [rule for rule in rules if rule.end - rule.start >= _MIN_LENGTH][:_MAX_RULES]


def _grids(across: list[Rule], down: list[Rule]) -> Iterator[Rectangle]:
    """Yield the bounds of each group of touching rules that makes at least three cells."""
    if len(across) < 2 or not down:
        return
    y, left, right = np.array(across).T[:, :, None]
    x, top, bottom = np.array(down).T[:, None, :]
    slack = _MAX_THICKNESS
    touches = (left - slack <= x) & (x <= right + slack) & (top - slack <= y) & (y <= bottom + slack)
    unvisited = touches.any(axis=1)
    while unvisited.any():
        rows = np.arange(len(across)) == unvisited.argmax()
        size = 0
        while rows.sum() > size:
            size = rows.sum()
            columns = touches[rows].any(axis=0)
            rows = touches[:, columns].any(axis=1)
        unvisited &= ~rows
        grid_left = float(left[rows].min())
        grid_right = float(right[rows].max())
        heights = sorted(y[rows, 0].tolist())
        row_count = sum(below - above > _MIN_LENGTH for above, below in pairwise(heights))
        positions = [grid_left, *sorted(x[0, columns].tolist()), grid_right]
        column_count = sum(after - before > 3 * _MIN_LENGTH for before, after in pairwise(positions))
        if column_count > 1 and row_count * column_count > 2:
            yield grid_left, heights[0], grid_right, heights[-1]
