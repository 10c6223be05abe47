"""Get a page's words from PDFium, each with its position, its font and the role that the file's tags give it."""

import ctypes
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import compress, groupby, pairwise, repeat
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from qgcore.errors import InputError
from qgcore.inputs.documents.pdf import characters
from qgcore.inputs.documents.pdf.page import Font, Rectangle, Word

_SPACES = " \t\xa0\u202f\u3000" + "".join(map(chr, range(0x2000, 0x200C)))
_WORD = re.compile(f"[^\r\n{_SPACES}]+")
_SUBSET_PREFIX = re.compile(r"^[A-Z]{6}\+")
_BOLD = re.compile(r"bold|black|heavy|demi|medi(?!um)|cmb|sf[bs]x|cmssbx|[-.]Bd?I?(?:\b|Cn|It)|Lin\w+TB", re.IGNORECASE)
_ITALIC = re.compile(r"ital|obli|slant|cmti|cmsl|sfti|(?-i:It\b|[-.]B?I\b|Lin\w+TB?I)", re.IGNORECASE)
_FIXED_WIDTH = re.compile(r"mono(?!type)|courier|consol|menlo|typewriter|(?:cm|sf|tx|t1x)(?:sl)?tt|nimbusmon", re.I)
_MATH = re.compile(r"math|cmmi|cmsy|cmex|ms[ab]m|mt(?:mi|sy|ex)|[tp]x(?:mi|sy|ex)|symbol", re.IGNORECASE)
_TAG_ROLES = {
    **dict.fromkeys(("Title", "H", "H1", "H2", "H3", "H4", "H5", "H6"), "heading"),
    **dict.fromkeys(("Note", "Footnote", "FENote"), "footnote"),
    "Table": "table",
    "TOC": "contents",
    "Caption": "caption",
    "Code": "code",
    "BibEntry": "bibliography",
}
_MAX_SKEW = math.radians(5)  # a scan is never quite straight

# In ems.
_ASCENDER_HEIGHT = 0.69
_NARROW_SPACE = 0.22
_LEAST_SPACE = 0.14


def _rebind(function: Any, result_type: Any) -> Callable[..., int]:
    """Rebind a PDFium function that is called for each character, without the checks that make a call slow."""
    quick = ctypes.cast(function, ctypes.PYFUNCTYPE(result_type))
    quick.argtypes = None  # type: ignore[assignment]
    return quick


_get_unicode = _rebind(raw.FPDFText_GetUnicode, ctypes.c_uint)
_is_unmapped = _rebind(raw.FPDFText_HasUnicodeMapError, ctypes.c_int)
_get_advance_box = _rebind(raw.FPDFText_GetLooseCharBox, ctypes.c_int)
# These return plain addresses, which can be compared.
_get_text_object = _rebind(raw.FPDFText_GetTextObject, ctypes.c_void_p)
_get_font = _rebind(raw.FPDFTextObj_GetFont, ctypes.c_void_p)


class TextRun(NamedTuple):
    """The words of one drawing operation. They share a font, a colour and a baseline."""

    handle: Any
    words: list[Word]
    is_in_layer: bool


def open_document(data: bytes) -> pdfium.PdfDocument:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise InputError("needs a password; save a copy without one") from error
        raise


def read_outline(document: pdfium.PdfDocument) -> dict[int, list[str]]:
    """Map the index of each page to the titles of the bookmarks that point to it."""
    titles = defaultdict(list)
    for bookmark in document.get_toc():
        destination = bookmark.get_dest()
        if destination:
            titles[destination.get_index()].append(_read_string(raw.FPDFBookmark_GetTitle, bookmark.raw))
    return titles


class PageText:
    """The words of a page, which is turned so that most of them are upright. Lengths are points from its top left."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self.page = page
        self._text_page = page.get_textpage()
        self._quarter_turns = self._usual_direction()
        if page.get_rotation() != 90 * self._quarter_turns:
            page.set_rotation(90 * self._quarter_turns)
            self._text_page = page.get_textpage()  # PDFium orders the text as the page is turned
        self._handle = self._text_page.raw
        self._bounds = page.get_bbox()
        self.width, self.height = page.get_size()
        self._rectangle = raw.FS_RECTF()
        self._edges = [ctypes.c_double() for _ in range(4)]
        self._fonts: dict[int, tuple[Font, float]] = {}
        self._roles = _read_tags(page)
        handles = (raw.FPDFPage_GetObject(page.raw, index) for index in range(raw.FPDFPage_CountObjects(page.raw)))
        self.objects = [(handle, raw.FPDFPageObj_GetType(handle)) for handle in handles]  # in drawing order
        self.runs = list(self._read_runs())
        self.words = [word for run in self.runs for word in run.words]

    def upright(self, left: float, bottom: float, right: float, top: float) -> Rectangle:
        """Convert a rectangle from the file's coordinates to those of the upright page."""
        page_left, page_bottom, page_right, page_top = self._bounds
        if self._quarter_turns == 0:
            return left - page_left, page_top - top, right - page_left, page_top - bottom
        if self._quarter_turns == 1:
            return bottom - page_bottom, left - page_left, top - page_bottom, right - page_left
        if self._quarter_turns == 2:
            return page_right - right, bottom - page_bottom, page_right - left, top - page_bottom
        return page_top - top, page_right - right, page_top - bottom, page_right - left

    def ink_box(self, index: int) -> Rectangle:
        """Return the smallest rectangle around the shape of a character."""
        left, right, bottom, top = self._edges
        raw.FPDFText_GetCharBox(self._handle, index, left, right, bottom, top)
        return self.upright(left.value, bottom.value, right.value, top.value)

    def _advance_box(self, index: int) -> Rectangle:
        box = self._rectangle
        _get_advance_box(self._handle, index, ctypes.byref(box))
        return self.upright(box.left, box.bottom, box.right, box.top)

    def _matrix(self, index: int) -> raw.FS_MATRIX:
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._text_page.raw, index, matrix)
        return matrix

    def _usual_direction(self) -> int:
        """Count the quarter turns, clockwise, that make most of a sample of the characters upright."""
        count = self._text_page.count_chars()
        turns = Counter[int]()
        for index in range(0, count, count // 40 + 1):
            if not raw.FPDFText_IsGenerated(self._text_page.raw, index):
                matrix = self._matrix(index)
                turns[round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4] += 1
        return max(turns, key=turns.__getitem__, default=0)

    def _read_runs(self) -> Iterator[TextRun]:
        indexes = range(self._text_page.count_chars())
        # PDFium's own text of a page does not promise one character for each index.
        text = "".join(map(chr, map(_get_unicode, repeat(self._handle), indexes)))
        unmapped = list(compress(indexes, map(_is_unmapped, repeat(self._handle), indexes)))
        addresses = list(map(_get_text_object, repeat(self._handle), indexes))
        text, unmapped = _name_tex_symbols(text, addresses, unmapped)
        text = characters.replace_unmapped(text, unmapped, _in_bitmap_text_font(text, addresses, unmapped))
        self.text = characters.attach_accents(text, self.ink_box)
        start = 0
        for address, group in groupby(addresses):
            end = start + len(list(group))
            matches = list(_WORD.finditer(self.text, start, end))
            if address and matches:
                yield self._read_run(ctypes.cast(address, raw.FPDF_PAGEOBJECT), matches)
            start = end

    def _read_run(self, handle: Any, matches: list[re.Match[str]]) -> TextRun:
        first = matches[0].start()
        matrix = self._matrix(first)
        font, font_scale = self._font(handle, matches)
        # Many programs set every font at size 1, and scale it.
        scale = abs(matrix.a * matrix.d - matrix.b * matrix.c) / (math.hypot(matrix.a, matrix.b) or 1)
        size = round(abs(raw.FPDFText_GetFontSize(self._handle, first)) * scale * font_scale, 1)
        x, y = self._edges[:2]
        raw.FPDFText_GetCharOrigin(self._handle, first, x, y)
        baseline = self.upright(x.value, y.value, x.value, y.value)[1]

        marks = [
            _read_string(raw.FPDFPageObjMark_GetName, raw.FPDFPageObj_GetMark(handle, number), has_length_output=True)
            for number in range(raw.FPDFPageObj_CountMarks(handle))
        ]
        skew = math.remainder(math.atan2(matrix.b, matrix.a) - self._quarter_turns * math.pi / 2, math.tau)
        if abs(skew) > _MAX_SKEW:
            role = "stamp"
        elif "Artifact" in marks:
            role = "artifact"
        else:
            role = self._roles.get(raw.FPDFPageObj_GetMarkedContentID(handle), "") if marks else ""

        def make_word(start: int, end: int) -> Word:
            left, _, right, _ = self._advance_box(start)
            if end - start > 1:
                last_left, _, last_right, _ = self._advance_box(end - 1)
                if last_left < left:  # a script that runs from right to left
                    left = last_left
                else:
                    right = last_right
            follows_space = start > 0 and self.text[start - 1] in _SPACES
            return Word(self.text[start:end], start, left, right, baseline, size, font, role, follows_space)

        words = [make_word(*match.span()) for match in matches]
        if not font.is_math and role != "stamp" and self._has_narrow_space(words):
            words = [make_word(*span) for word in words for span in self._split_at_gaps(word)]
            for word in words[1:]:
                word.follows_space = word.follows_space or self.text[word.index - 1] != "\r"
        return TextRun(handle, words, "OC" in marks)

    def _has_narrow_space(self, words: list[Word]) -> bool:
        """Tell whether a run has no space characters, and is set so tightly that PDFium may have missed a gap."""
        return any(
            word.left - before.right < _NARROW_SPACE * word.size
            and raw.FPDFText_IsGenerated(self._handle, word.index - 1)
            for before, word in pairwise(words)
        )

    def _split_at_gaps(self, word: Word) -> Iterator[tuple[int, int]]:
        end = word.index + len(word.text)
        boxes = [self._advance_box(index) for index in range(word.index, end)]
        gaps = [after[0] - before[2] for before, after in pairwise(boxes)]
        starts = [word.index + 1 + offset for offset, gap in enumerate(gaps) if gap > _LEAST_SPACE * word.size]
        return pairwise([word.index, *starts, end])

    def _font(self, text_object: Any, matches: list[re.Match[str]]) -> tuple[Font, float]:
        """Describe a run's font, and return the factor that turns its nominal size into points."""
        address = _get_font(text_object)
        if address in self._fonts:
            return self._fonts[address]
        name = _font_name(address)
        font = Font(name, *(bool(style.search(name)) for style in (_BOLD, _ITALIC, _FIXED_WIDTH, _MATH)))
        scale = 1.0
        if not name:  # a Type 3 font has units of its own, so measure a letter
            indexes = [index for match in matches for index in range(*match.span())]
            tall = [index for index in indexes if self.text[index] in "bdfhklABDEFHIKLMNPRTUVWXYZ"]
            index = (tall or indexes)[0]
            _, top, _, bottom = self.ink_box(index)
            matrix = self._matrix(index)
            nominal = abs(raw.FPDFText_GetFontSize(self._handle, index)) * math.hypot(matrix.c, matrix.d)
            measured = (bottom - top) / (_ASCENDER_HEIGHT if tall else 0.5)
            if nominal and not (0.5 if tall else 0.1) < measured / nominal < 2:
                scale = round(measured) / nominal
            if not tall:
                return font, scale
        self._fonts[address] = (font, scale)
        return font, scale


def _font_name(address: int) -> str:
    buffer = ctypes.create_string_buffer(256)
    raw.FPDFFont_GetBaseFontName(ctypes.cast(address, raw.FPDF_FONT), buffer, len(buffer))
    return _SUBSET_PREFIX.sub("", buffer.value.decode("latin-1"))


def _name_tex_symbols(text: str, text_objects: list[int], unmapped: list[int]) -> tuple[str, list[int]]:
    """Fill in the symbols of TeX's fonts that PDFium does not know, and return the indexes that are still unnamed."""
    letters = list(text)
    unnamed = []
    for index in unmapped:
        symbols = characters.TEX_SYMBOLS.get(text[index], {})
        has_font = symbols and text_objects[index]
        family = _font_name(_get_font(ctypes.c_void_p(text_objects[index])))[:4].upper() if has_font else ""
        if family in symbols:
            letters[index] = symbols[family]
        else:
            unnamed.append(index)
    return "".join(letters), unnamed


def _in_bitmap_text_font(text: str, text_objects: list[int], unmapped: list[int]) -> set[int]:
    """Choose the unnamed characters whose font has no name itself and sets ordinary words, as old TeX files' do."""
    if not unmapped:
        return set()
    fonts = {address: _get_font(ctypes.c_void_p(address)) for address in set(text_objects) if address}
    named = set(range(len(text))).difference(unmapped)
    letter_counts = Counter(fonts.get(text_objects[index]) for index in named if text[index] == "e")
    text_fonts = {font for font, count in letter_counts.items() if font and count >= 20 and not _font_name(font)}
    return {index for index in unmapped if fonts.get(text_objects[index]) in text_fonts}


def fill_grey(handle: Any) -> float:
    """Return the lightness of an object's fill, from black at 0 to white at 255."""
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    raw.FPDFPageObj_GetFillColor(handle, red, green, blue, alpha)
    return (30 * red.value + 59 * green.value + 11 * blue.value) / 100


def _read_tags(page: pdfium.PdfPage) -> dict[int, str]:
    """Map the id of each piece of marked content on a page to the role of its outermost tag that has one."""
    tree = raw.FPDF_StructTree_GetForPage(page.raw)
    roles = {}
    count = raw.FPDF_StructTree_CountChildren(tree)
    unvisited = [(raw.FPDF_StructTree_GetChildAtIndex(tree, index), "") for index in range(count)]
    while unvisited:
        element, role = unvisited.pop()
        if not element:
            continue
        role = role or _TAG_ROLES.get(_read_string(raw.FPDF_StructElement_GetType, element), "")
        for index in range(raw.FPDF_StructElement_CountChildren(element)):
            child = raw.FPDF_StructElement_GetChildAtIndex(element, index)
            if child:
                unvisited.append((child, role))
            elif role:
                roles[raw.FPDF_StructElement_GetChildMarkedContentID(element, index)] = role
    raw.FPDF_StructTree_Close(tree)
    roles.pop(-1, None)  # PDFium's id for content that has none, or is on another page
    return roles


def _read_string(function: Any, handle: Any, has_length_output: bool = False) -> str:
    """Call a PDFium function that writes UTF-16 into a buffer."""
    buffer = (raw.FPDF_WCHAR * 512)()
    function(handle, buffer, ctypes.sizeof(buffer), *([ctypes.c_ulong()] if has_length_output else []))
    return bytes(buffer).decode("utf-16-le", "replace").partition("\0")[0]
