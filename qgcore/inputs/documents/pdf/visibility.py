"""Mark the words of a page that a reader cannot see.

There are many ways to hide text: a box or a picture over it, a clipping path, the colour of its background, a
transparency, a layer that is switched off. One test covers them all: draw the page with the text and without it, and
see whether each letter changes any pixel. Drawing is slow, so plain dark text with nothing near it is not tested.
"""

import ctypes
import math
from collections.abc import Iterator
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pypdfium2.raw as raw
from numpy.typing import NDArray

from qgcore.inputs.documents.pdf.page import OCR_FONT, Rectangle, Word
from qgcore.inputs.documents.pdf.words import PageText, TextRun, fill_grey

_MIN_SIZE = 3.0  # points
_MIN_CHARACTER_WIDTH = 0.5  # points
_RULE_WIDTH = 2.0  # a line so thin hides nothing
_WATERMARK_SIZE = 30.0

# Grey levels, from black at 0 to white at 255.
_DARK = 140
_LIGHT = 190
_MIN_CONTRAST = 16

_PIXELS_PER_POINT = 1.5
_ROUNDING = 0.7  # points by which a letter may move when it is fitted to the pixels
_MAX_PIXELS = 8_000_000
_MAX_PASSES = 4
_MAX_GRAPHICS = 300  # with more, it is quicker to test all of the text than to look for overlaps


class _Graphic(NamedTuple):
    """Anything but text that could hide text."""

    bounds: Rectangle
    order: float  # in which it is drawn
    is_light: bool = False
    has_image: bool = False


def mark_hidden(text: PageText) -> bool:
    """Set the role of each hidden word to "redacted" if a reader sees that something is missing, or else "hidden".

    Return whether pictures cover nearly all of the page.
    """
    if not text.words:
        return False
    graphics, text_order = _list_objects(text)
    annotations, redactions = _list_annotations(text)
    graphics += annotations
    suspects = [run for run in text.runs if _may_be_hidden(run, text_order.get(_address(run.handle), 0), graphics)]
    if suspects:
        _test_by_drawing(text, suspects, list(text_order), graphics)
    for word in text.words:
        if any(_overlap(_core(word), area) for area in redactions):
            word.role = "redacted"
        elif _is_tiny_or_off_page(word, text):
            word.role = "hidden"
    return _image_share(text, graphics) > 0.8


def _image_share(text: PageText, graphics: list[_Graphic]) -> float:
    images = [graphic.bounds for graphic in graphics if graphic.has_image]
    return sum((right - left) * (bottom - top) for left, top, right, bottom in images) / (text.width * text.height)


def _is_tiny_or_off_page(word: Word, text: PageText) -> bool:
    if word.size < _MIN_SIZE or not 0 < word.baseline - word.size / 4 < text.height:
        return True
    if word.left < -word.size / 2 or word.right > text.width + word.size / 2:
        return True
    is_squeezed = len(word.text) > 3 and word.right - word.left < _MIN_CHARACTER_WIDTH * len(word.text)
    return is_squeezed and word.role != "stamp"


def _list_objects(text: PageText) -> tuple[list[_Graphic], dict[int, int]]:
    """Return the page's graphics, and the drawing order of each text object by its address."""
    graphics = []
    text_order = {}
    edges = [ctypes.c_float() for _ in range(4)]
    for order, (handle, kind) in enumerate(text.objects):
        if kind == raw.FPDF_PAGEOBJ_TEXT:
            text_order[_address(handle)] = order
            continue
        has_image = False
        for part, part_kind in _parts(handle, kind):
            has_image = has_image or part_kind == raw.FPDF_PAGEOBJ_IMAGE
            if part_kind == raw.FPDF_PAGEOBJ_TEXT:
                text_order[_address(part)] = order
        raw.FPDFPageObj_GetBounds(handle, *edges)
        bounds = text.upright(*(edge.value for edge in edges))
        if kind != raw.FPDF_PAGEOBJ_PATH:
            graphics.append(_Graphic(bounds, order, has_image=has_image))
        elif len(graphics) <= _MAX_GRAPHICS:
            graphics += _path_graphic(handle, bounds, order)
    return graphics, text_order


def _parts(handle: Any, kind: int) -> Iterator[tuple[Any, int]]:
    """Yield an object with its type or, for a form, all the objects within it."""
    if kind != raw.FPDF_PAGEOBJ_FORM:
        yield handle, kind
        return
    for index in range(raw.FPDFFormObj_CountObjects(handle)):
        part = raw.FPDFFormObj_GetObject(handle, index)
        yield from _parts(part, raw.FPDFPageObj_GetType(part))


def _path_graphic(handle: Any, bounds: Rectangle, order: int) -> list[_Graphic]:
    """Describe a path, unless it is only a thin outline."""
    fill_mode = ctypes.c_int()
    is_stroked = ctypes.c_int()
    raw.FPDFPath_GetDrawMode(handle, fill_mode, is_stroked)
    if is_stroked.value:
        width = ctypes.c_float()
        matrix = raw.FS_MATRIX()
        raw.FPDFPageObj_GetStrokeWidth(handle, width)
        raw.FPDFPageObj_GetMatrix(handle, matrix)
        if width.value * max(math.hypot(matrix.a, matrix.b), math.hypot(matrix.c, matrix.d)) > _RULE_WIDTH:
            return [_Graphic(bounds, order)]
    return [_Graphic(bounds, order, is_light=fill_grey(handle) > _LIGHT)] if fill_mode.value else []


def _list_annotations(text: PageText) -> tuple[list[_Graphic], list[Rectangle]]:
    """Return the annotations that are drawn over the page, and the areas that are marked for redaction."""
    graphics = []
    redactions = []
    for index in range(raw.FPDFPage_GetAnnotCount(text.page.raw)):
        annotation = raw.FPDFPage_GetAnnot(text.page.raw, index)
        subtype = raw.FPDFAnnot_GetSubtype(annotation)
        box = raw.FS_RECTF()
        raw.FPDFAnnot_GetRect(annotation, box)
        bounds = _bounds_of(text, [box.left, box.right], [box.bottom, box.top])
        if subtype == raw.FPDF_ANNOT_REDACT:
            redactions.append(bounds)
        elif subtype != raw.FPDF_ANNOT_LINK:
            graphics.append(_Graphic(bounds, math.inf))
        raw.FPDFPage_CloseAnnot(annotation)
    return graphics, redactions


def _bounds_of(text: PageText, xs: list[float], ys: list[float]) -> Rectangle:
    return text.upright(min(xs), min(ys), max(xs), max(ys))


def _may_be_hidden(run: TextRun, order: int, graphics: list[_Graphic]) -> bool:
    if (
        run.is_in_layer
        or len(graphics) > _MAX_GRAPHICS
        or fill_grey(run.handle) > _DARK
        or raw.FPDFTextObj_GetTextRenderMode(run.handle) != raw.FPDF_TEXTRENDERMODE_FILL
        or raw.FPDFPageObj_HasTransparency(run.handle)
        or raw.FPDFClipPath_CountPaths(raw.FPDFPageObj_GetClipPath(run.handle)) > 0
    ):
        return True
    hiding = [graphic.bounds for graphic in graphics if graphic.order >= order or not graphic.is_light]
    return bool(hiding) and any(map(_overlap, repeat(_core(*run.words)), hiding))


def _test_by_drawing(text: PageText, runs: list[TextRun], addresses: list[int], graphics: list[_Graphic]) -> None:
    scale = min(_PIXELS_PER_POINT, math.sqrt(_MAX_PIXELS / (text.width * text.height)))

    def draw() -> NDArray[np.int16]:
        return text.page.render(scale=scale, grayscale=True).to_numpy().astype(np.int16).squeeze()

    for address in addresses:
        raw.FPDFPageObj_SetIsActive(ctypes.cast(address, raw.FPDF_PAGEOBJECT), False)
    background = draw()
    unseen = []
    for group in _separate_overlapping(runs, background.shape, scale):
        for run in group:
            raw.FPDFPageObj_SetIsActive(run.handle, True)
        contrast = np.abs(draw() - background)
        changed = contrast >= _MIN_CONTRAST
        for run in group:
            raw.FPDFPageObj_SetIsActive(run.handle, False)
            for word in run.words:
                if not all(changed[_pixels(box, scale)].any() for box in _letter_boxes(word, text)):
                    unseen.append((word, run))
                elif word.size >= _WATERMARK_SIZE and _is_pale(contrast[_pixels(_core(word), scale)], run):
                    word.role = "stamp"

    is_scan = _is_scan(text, [word for word, _ in unseen], graphics)
    areas = [background[_pixels(_core(word, inset=0), scale)] for word, _ in unseen]
    has_ink = [area.size > 0 and int(np.ptp(area)) >= 2 * _MIN_CONTRAST for area in areas]
    shows_print = 2 * has_ink.count(True) > len(has_ink)
    for (word, run), area, is_printed in zip(unseen, areas, has_ink, strict=True):
        is_dark = area.size > 0 and np.median(area) < _DARK
        # Where a scan shows print under most of its words, a word over a blank patch has been painted out.
        if is_scan and (is_printed or not (is_dark or _is_painted_out(word, run, shows_print))):
            word.font = OCR_FONT
        else:
            word.role = "redacted" if is_dark else "hidden"


def _is_painted_out(word: Word, run: TextRun, shows_print: bool) -> bool:
    if shows_print:
        return any(map(str.isalnum, word.text))
    return raw.FPDFTextObj_GetTextRenderMode(run.handle) != raw.FPDF_TEXTRENDERMODE_INVISIBLE


def _is_pale(contrast: NDArray[np.int16], run: TextRun) -> bool:
    return contrast.size > 0 and contrast.max() < 255 - _DARK and fill_grey(run.handle) < 255


def _is_scan(text: PageText, unseen: list[Word], graphics: list[_Graphic]) -> bool:
    """Tell whether most of the page's words leave no mark and lie on pictures, as those of an OCR layer do."""
    images = [graphic.bounds for graphic in graphics if graphic.has_image]
    on_images = sum(any(_overlap(_core(word), image) for image in images) for word in unseen)
    return 2 * on_images > len(text.words) and _image_share(text, graphics) > 0.25


def _separate_overlapping(runs: list[TextRun], shape: tuple[int, ...], scale: float) -> list[list[TextRun]]:
    """Group the runs so that none is drawn with another in the same place, whose ink would pass for its own."""
    groups: list[list[TextRun]] = [[] for _ in range(_MAX_PASSES)]
    taken = np.zeros((_MAX_PASSES, *shape), dtype=bool)
    for run in runs:
        pixels = _pixels(_core(*run.words), scale)
        number = next((number for number in range(_MAX_PASSES) if not taken[number][pixels].any()), -1)
        taken[number][pixels] = True
        groups[number].append(run)
    return [group for group in groups if group]


def _letter_boxes(word: Word, text: PageText) -> Iterator[Rectangle]:
    """Yield the middle of each letter and digit, since their tips may show beyond a box that covers them."""
    offsets = [offset for offset, character in enumerate(word.text) if character.isalnum()]
    for offset in offsets or [0]:
        left, top, right, bottom = text.ink_box(word.index + offset)
        inset = (bottom - top) / 3 if offsets else -_ROUNDING
        yield left - _ROUNDING, top + inset, right + _ROUNDING, bottom - inset


def _core(*words: Word, inset: float = 0.25) -> Rectangle:
    """Return the rectangle of the small letters of some words on one line, short by `inset` ems at each end."""
    first = words[0]
    left = min(first.left, words[-1].left)
    right = max(first.right, words[-1].right)
    margin = min(inset * first.size, (right - left) / 3)
    return left + margin, first.baseline - first.size / 2, right - margin, first.baseline - first.size / 10


def _pixels(box: Rectangle, scale: float) -> tuple[slice, slice]:
    left, top, right, bottom = box
    rows = slice(max(0, int(top * scale)), max(0, int(bottom * scale) + 1))
    return rows, slice(max(0, int(left * scale)), max(0, int(right * scale) + 1))


def _overlap(first: Rectangle, second: Rectangle) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]


def _address(handle: Any) -> int:
    return ctypes.addressof(handle.contents)
