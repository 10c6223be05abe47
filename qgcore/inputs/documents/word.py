"""Read Word's .docx as it is printed, with its tracked changes accepted.

Headings come from styles, or else from their look. A text box follows the paragraph that it is anchored in, and a
footnote comes at the end of its section.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import NamedTuple

from lxml.etree import _Element as Element

from qgcore.errors import InputError
from qgcore.inputs.documents import typed_text
from qgcore.inputs.documents.blocks import (
    ASIDES,
    HOLE,
    MIN_PROSE_CELL_WORDS,
    TEXTS,
    UNTITLED,
    Block,
    ends_paragraph,
    is_admonition,
    is_citing_note,
    is_finished,
    normalise_spaces,
    render_superscript,
)
from qgcore.inputs.documents.limits import Archive, parse_xml
from qgcore.inputs.documents.word_math import M, equation_text, symbol_text
from qgcore.inputs.documents.word_styles import Font, ParagraphFormat, Styles, W, child_value, is_dark

_ALTERNATIVES = "{http://schemas.openxmlformats.org/markup-compatibility/2006}AlternateContent"
_STRICT_NAMESPACES = {
    b"http://purl.oclc.org/ooxml/wordprocessingml/main": W.strip("{}").encode(),
    b"http://purl.oclc.org/ooxml/officeDocument/math": M.strip("{}").encode(),
}
_DELETED = (W + "del", W + "moveFrom")
_DRAWINGS = (W + "drawing", W + "pict", W + "object")
_NOTE_KINDS = {W + "footnoteReference": "footnote", W + "endnoteReference": "endnote"}
_CHARACTERS = {W + "tab": "\t", W + "ptab": " ", W + "br": "\n", W + "cr": "\n", W + "noBreakHyphen": "‑"}
_GALLERY_KINDS = {"Table of Contents": "contents", "Bibliographies": "bibliography"}

_TYPED_CAPTION = re.compile(
    r"(?:Figure|Fig\.|Table) ?\d[\d.-]*+(?<![.])(?: ?[:–—-]| [A-Z]|$)|(?:Figure|Fig\.|Table) ?\d[\d.]* ?\. "
)
_TYPED_CONTENTS = re.compile(r"(?:\.{5}|…{2}) ?[\d-]{1,7}\s*\Z")  # dots that lead to a page's number
_DIVISION = re.compile(r"(?:chapter|part|section) \w+", re.IGNORECASE)

_MIN_COVER_LINES = 3
_MAX_BANNER_ROWS = 2
_MAX_UNREADABLE_HALF_POINTS = 4
_MIN_HEADING_SIZE = 1.15  # as a share of the body's
_MAX_HEADING_WORDS = 15
_MAX_PUNCTUATED_HEADING_WORDS = 5  # as in "Definitions." or "Before you start:"
_MAX_HEADINGS_IN_A_ROW = 3  # more are a cover or an address


class _Span(NamedTuple):
    text: str
    font: Font
    is_link: bool = False


class _Look(NamedTuple):
    """What all of a paragraph's words have in common."""

    half_points: float
    is_bold: bool
    is_underlined: bool
    is_capitalised: bool


class _Entry(NamedTuple):
    """A block, with what is needed to tell whether it is a heading."""

    block: Block
    look: _Look | None = None  # None if it cannot be a heading by its look
    list_level: int = 0
    is_note: bool = False


@dataclass
class _Content:
    """What the runs of one paragraph hold."""

    spans: list[_Span] = field(default_factory=list)
    attached: list[_Entry] = field(default_factory=list)  # text boxes, notes and displayed equations
    has_hidden_text: bool = False
    has_picture: bool = False
    equations: int = 0


def read_blocks(data: bytes) -> Iterator[Block]:
    entries = _DocumentReader(Archive(data)).read_body()
    title, entries = _split_cover(entries)
    headings = _find_headings_by_look(entries)
    if title:
        yield Block("title", title)
    elif _opens_with_section(entries, headings):
        yield UNTITLED
    blocks = typed_text.with_captions(_arrange(entries, headings))
    yield from typed_text.join_broken(typed_text.without_bibliography(blocks))


def _split_cover(entries: list[_Entry]) -> tuple[str, list[_Entry]]:
    """Take the title from a cover, where it is the largest of several short lines, and make labels of the others."""
    cover = list(takewhile(_may_be_on_cover, entries))
    sizes = [entry.look.half_points if entry.look else 0 for entry in cover]
    later_size = max((entry.look.half_points for entry in entries[len(cover) :] if entry.look), default=0)
    if sum(map(bool, sizes)) < _MIN_COVER_LINES or max(sizes) <= later_size:
        return "", entries
    start = sizes.index(max(sizes))
    title = takewhile(lambda entry: entry.look == cover[start].look, cover[start:])
    last = len(cover) - 1  # it may be the first section's heading
    labels = [_Entry(Block("label")) if entry.block.kind == "prose" else entry for entry in cover[:last]]
    return " ".join(entry.block.text for entry in title), labels + entries[last:]


def _may_be_on_cover(entry: _Entry) -> bool:
    text = entry.block.text
    is_sentence = ends_paragraph(text) and len(text.split()) > _MAX_PUNCTUATED_HEADING_WORDS
    is_short = len(text.split()) <= 2 * _MAX_HEADING_WORDS
    return entry.block.kind not in ("heading", "item", "contents") and is_short and not is_sentence


def _opens_with_section(entries: list[_Entry], headings: set[int]) -> bool:
    """Tell whether a heading that opens the document is only that of its first section."""
    first = next((index for index, entry in enumerate(entries) if entry.block.kind in ("heading", *TEXTS)), None)
    if first is None or first not in headings:
        return False
    is_one_of_several = sum(entries[index].look == entries[first].look for index in headings) > 1
    return is_one_of_several or bool(_DIVISION.fullmatch(entries[first].block.text))


def _arrange(entries: list[_Entry], headings: set[int]) -> Iterator[Block]:
    """Yield the blocks, with the headings that their look gave and with each section's notes at its end."""
    notes: list[Block] = []
    for index, entry in enumerate(entries):
        block = Block("heading", entry.block.text) if index in headings else entry.block
        if entry.is_note:
            notes.append(Block("footnote") if is_citing_note(block.text) else block)
            continue
        if block.kind == "heading":
            yield from notes
            notes = []
        yield block
    yield from notes


def _find_headings_by_look(entries: list[_Entry]) -> set[int]:
    """Return the indexes of the short paragraphs that stand out from the body and have something under them."""
    lengths: Counter[_Look] = Counter()
    for entry in entries:
        if entry.look:
            lengths[entry.look] += len(entry.block.text)
    if not lengths:
        return set()
    body_look = lengths.most_common(1)[0][0]

    flow = [index for index, entry in enumerate(entries) if entry.block.kind not in ASIDES and not entry.is_note]
    candidates = set()
    for position, index in enumerate(flow[:-1]):
        entry = entries[index]
        neighbours = [
            entries[neighbour] for neighbour in flow[max(position - 1, 0) : position + 2] if neighbour != index
        ]
        if _looks_like_heading(entry, body_look) and not any(_are_in_one_list(entry, other) for other in neighbours):
            candidates.add(index)

    headings: set[int] = set()
    for is_candidate, group in groupby(flow, candidates.__contains__):
        run = list(group)
        if is_candidate:
            headings.update(run if len(run) <= _MAX_HEADINGS_IN_A_ROW else (run[0], run[-1]))
    return headings


def _looks_like_heading(entry: _Entry, body_look: _Look) -> bool:
    look = entry.look
    text = entry.block.text
    if look is None or look.half_points < body_look.half_points / _MIN_HEADING_SIZE:
        return False
    stands_out = (
        look.half_points >= _MIN_HEADING_SIZE * body_look.half_points
        or (look.is_bold and not body_look.is_bold)
        or (look.is_underlined and not body_look.is_underlined)
        or (look.is_capitalised and not body_look.is_capitalised)
    )
    if not stands_out or is_admonition(text):
        return False
    if HOLE in text or text[0].islower() or not any(map(str.isalpha, text)):
        return False
    words = text.split()
    if text.endswith(":"):
        return len(words) <= _MAX_PUNCTUATED_HEADING_WORDS
    if text.rstrip("\"'”’").endswith((".", "!", ",", ";")):
        is_title_case = not any(word[0].islower() for word in words if len(word) > 3)
        return text.endswith(".") and is_title_case and len(words) <= _MAX_PUNCTUATED_HEADING_WORDS
    return len(words) <= _MAX_HEADING_WORDS


def _are_in_one_list(entry: _Entry, neighbour: _Entry) -> bool:
    return entry.block.kind == neighbour.block.kind == "item" and entry.list_level == neighbour.list_level


class _DocumentReader:
    """Reads the paragraphs, tables, text boxes and notes of a document, in order."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        path = self._related_parts("").get("officeDocument", "word/document.xml")
        parts = self._related_parts(path)
        document = self._parse(path)
        if document is None or document.find(W + "body") is None:
            raise InputError("is a zip archive, but holds no Word document; save it from Word as .docx")
        self._body = document.find(W + "body")
        self._styles = Styles(self._parse(parts.get("styles", "word/styles.xml")))

        self._notes: dict[tuple[str, str], Element] = {}
        for kind in _NOTE_KINDS.values():
            notes = self._parse(parts.get(f"{kind}s", f"word/{kind}s.xml"))
            if notes is not None:
                self._notes |= {(kind, note.get(W + "id")): note for note in notes}

        background = document.find(W + "background")
        has_page_colour = background is not None and background.get(W + "color", "FFFFFF").upper() != "FFFFFF"
        self._has_backdrop = has_page_colour or any(
            anchor.get("behindDoc") == "1" for anchor in document.iter("{*}anchor")
        )

    def read_body(self) -> list[_Entry]:
        return list(self._read_container(self._body, self._styles.default_font))

    def _parse(self, path: str) -> Element | None:
        if path not in self._archive:
            return None
        data = self._archive.read(path)
        for strict, usual in _STRICT_NAMESPACES.items():
            data = data.replace(strict, usual)
        return parse_xml(data)

    def _related_parts(self, path: str) -> dict[str, str]:
        """Return the paths of the parts that a part refers to, by their type. The archive itself has the path ""."""
        folder, name = posixpath.split(path)
        relationships = self._parse(posixpath.join(folder, "_rels", f"{name}.rels"))
        if relationships is None:
            return {}
        return {
            posixpath.basename(relationship.get("Type", "")): posixpath.join(folder, relationship.get("Target", ""))
            for relationship in relationships
        }

    def _read_container(self, container: Element, font: Font) -> Iterator[_Entry]:
        """Read the body, a cell, a text box, a note or a wrapper around paragraphs."""
        content = _Content()
        paragraph = ParagraphFormat("prose", font)
        for element in container:
            if element.tag == W + "p":
                if not len(element):
                    continue
                properties = element[0] if element[0].tag == W + "pPr" else None
                paragraph = self._styles.paragraph_format(properties, font)
                self._read_inline(element, paragraph.font, content)
                if properties is not None and properties.find(f"{W}rPr/{W}del") is not None:
                    continue  # its end is deleted, so it runs into the next paragraph
            yield from _paragraph_entries(content, paragraph)
            content = _Content()
            if element.tag != W + "p":
                yield from self._read_structure(element, font)
        yield from _paragraph_entries(content, paragraph)

    def _read_structure(self, element: Element, font: Font) -> Iterator[_Entry]:
        """Read anything in a container that is not a paragraph."""
        if element.tag == W + "tbl":
            yield from self._read_table(element, font)
        elif element.tag in _DELETED:
            yield _Entry(Block("hidden"))
        elif element.tag == W + "altChunk":  # an embedded file, which Word converts on opening
            yield _Entry(Block("prose", HOLE))
        elif element.tag in (M + "oMathPara", M + "oMath"):
            yield _Entry(Block("formula"))
        elif element.tag == W + "sdt" and _gallery_kind(element):
            yield _Entry(Block(_gallery_kind(element)))
        elif len(element):
            yield from self._read_container(element[0] if element.tag == _ALTERNATIVES else element, font)

    def _read_table(self, table: Element, font: Font) -> Iterator[_Entry]:
        """Leave out a table of data, and read one that only lays out prose."""
        cells = [cell for cell in table.iter(W + "tc") if next(cell.iterancestors(W + "tbl")) is table]
        header = table.find(f"{W}tr/{W}trPr/{W}tblHeader")
        has_header = header is not None and header.get(W + "val") not in ("0", "false", "off")
        prose_cells = sum(_count_words(cell) >= MIN_PROSE_CELL_WORDS for cell in cells)
        row_count = len(table.findall(W + "tr"))
        is_grid = row_count > 2 and len(cells) > 2.5 * row_count  # some of its cells may be long, but few
        has_prose = prose_cells > (len(cells) / 2 if is_grid else 0)
        if has_header or not (has_prose or len(cells) == 1 or self._is_banner(table, font)):
            yield _Entry(Block("table"))
            return

        style_id = child_value(table.find(W + "tblPr"), "tblStyle")
        font = self._styles.style_format(style_id, font).font
        for cell in cells:
            if cell.getparent().find(f"{W}trPr/{W}del") is not None:
                yield _Entry(Block("hidden"))
                continue
            may_be_shaded = bool(style_id) or is_dark(cell.find(f"{W}tcPr/{W}shd"))
            for entry in self._read_container(cell, font._replace(is_shaded=may_be_shaded)):
                yield entry._replace(look=None) if len(cells) > 1 else entry  # a bold cell is a label

    def _is_banner(self, table: Element, font: Font) -> bool:
        """Tell whether a table only decorates a heading."""
        if len(table.findall(W + "tr")) > _MAX_BANNER_ROWS:
            return False
        formats = (self._styles.paragraph_format(properties, font) for properties in table.iter(W + "pPr"))
        return any(paragraph.kind == "heading" for paragraph in formats)

    def _read_inline(self, parent: Element, font: Font, content: _Content, *, is_link: bool = False) -> None:
        """Add to `content` the runs of a paragraph, or of a wrapper within it."""
        for element in parent:
            tag = element.tag
            if tag == W + "r":
                properties = element[0] if len(element) and element[0].tag == W + "rPr" else None
                self._read_run(element, self._styles.run_font(properties, font), content, is_link)
            elif tag == W + "pPr" or not len(element):
                continue
            elif tag in _DELETED:
                content.has_hidden_text = True
            elif tag == M + "oMathPara":
                content.attached.append(_Entry(Block("formula")))
            elif tag == M + "oMath":
                if self._is_visible(font):
                    text = equation_text(element)
                    follows_digit = content.spans and content.spans[-1].text[-1:].isdigit() and text[:1].isdigit()
                    content.spans.append(_Span(f" {text}" if follows_digit else text, font))
                    content.equations += 1
            elif tag == W + "sdt" and element.find(f"{W}sdtPr/{W}showingPlcHdr") is not None:  # an unfilled field
                content.spans.append(_Span(HOLE, font))
            else:
                wrapper = element[0] if tag == _ALTERNATIVES else element
                self._read_inline(wrapper, font, content, is_link=is_link or tag == W + "hyperlink")

    def _read_run(self, run: Element, font: Font, content: _Content, is_link: bool) -> None:
        if font.is_blacked_out and not font.is_hidden and _count_words(run):  # a reader sees that words are missing
            text = "".join(run.itertext(W + "t")).strip()
            content.spans.append(_Span(f" {HOLE}. " if is_finished(text) else HOLE, font))
            content.has_hidden_text = True
            return
        if not self._is_visible(font):
            content.has_hidden_text = content.has_hidden_text or _count_words(run) > 0
            return
        for element in run:
            tag = element.tag
            if tag == W + "t":
                content.spans.append(_Span((element.text or "").replace("\n", " "), font, is_link))
            elif tag in _CHARACTERS:
                content.spans.append(_Span(_CHARACTERS[tag], font, is_link))
            elif tag == W + "sym":
                content.spans.append(_Span(symbol_text(element.get(W + "font", ""), element.get(W + "char", "")), font))
            elif tag in _NOTE_KINDS:
                note = self._notes.pop((_NOTE_KINDS[tag], element.get(W + "id")), None)  # each is read once
                entries = () if note is None else self._read_container(note, self._styles.default_font)
                content.attached += [_Entry(entry.block, is_note=True) for entry in entries]
            elif tag in _DRAWINGS:
                self._read_drawing(element, font, content)
            elif tag == _ALTERNATIVES and len(element):  # the others repeat the first for older programs
                self._read_run(element[0], font, content, is_link)
            elif tag == W + "ruby":
                self._read_inline(element.find(W + "rubyBase"), font, content)

    def _read_drawing(self, drawing: Element, font: Font, content: _Content) -> None:
        if any("Equation" in embedded.get("ProgID", "") for embedded in drawing.iter("{*}OLEObject")):
            content.spans.append(_Span(HOLE, font))
            content.equations += 1
            return
        boxes = [box for box in drawing.iter(W + "txbxContent") if next(box.iterancestors(*_DRAWINGS)) is drawing]
        if not boxes:
            content.has_picture = True
        elif _is_hidden_drawing(drawing):
            content.has_hidden_text = True
        else:
            box_font = self._styles.default_font._replace(is_shaded=True)  # a shape has a fill of its own
            for box in boxes:
                content.attached += [entry._replace(look=None) for entry in self._read_container(box, box_font)]

    def _is_visible(self, font: Font) -> bool:
        if font.is_hidden or font.is_struck or font.half_points <= _MAX_UNREADABLE_HALF_POINTS:
            return False
        return not font.is_blacked_out and (font.colour != "ffffff" or font.is_shaded or self._has_backdrop)


def _gallery_kind(control: Element) -> str:
    """Return the kind of a content control that holds a table of contents or a bibliography, and otherwise ""."""
    if control.find(f"{W}sdtPr/{W}bibliography") is not None:
        return "bibliography"
    return _GALLERY_KINDS.get(child_value(control.find(f"{W}sdtPr/{W}docPartObj"), "docPartGallery"), "")


def _is_hidden_drawing(drawing: Element) -> bool:
    properties = drawing.find("*/{*}docPr")
    if properties is not None:
        return properties.get("hidden") in ("1", "true")
    return any("visibility:hidden" in shape.get("style", "") for shape in drawing)


def _count_words(element: Element) -> int:
    return len("".join(text.text or "" for text in element.iter(W + "t")).split())


def _paragraph_entries(content: _Content, paragraph: ParagraphFormat) -> Iterator[_Entry]:
    """Yield a paragraph's blocks, and then those of what is attached to it."""
    if content.has_hidden_text:
        yield _Entry(Block("hidden"))
    worded = [span for span in content.spans if HOLE in span.text or any(map(str.isalnum, span.text))]
    if not worded:
        if content.has_picture:
            yield _Entry(Block("figure"))
    elif content.equations and sum(not span.text.strip(" ()").isdecimal() for span in worded) <= content.equations:
        yield _Entry(Block("formula"))  # it is alone on its line, but for its number
    elif paragraph.kind not in ("prose", "item", "heading"):
        yield _Entry(Block(paragraph.kind))
    else:
        for spans in _split_first_line(content.spans) if paragraph.kind == "prose" else [content.spans]:
            yield from _text_entries(spans, paragraph)
    yield from content.attached


def _split_first_line(spans: list[_Span]) -> list[list[_Span]]:
    """Split off a bold first line, since headings are often typed with a line break after them."""
    for index, span in enumerate(spans):
        if span.text == "\n":
            rest = spans[index + 1 :]
            is_rest_plain = any(not later.font.is_bold and later.text.strip() for later in rest)
            return [spans[:index], rest] if is_rest_plain else [spans]
        if span.text.strip() and not span.font.is_bold:
            break
    return [spans]


def _text_entries(spans: list[_Span], paragraph: ParagraphFormat) -> Iterator[_Entry]:
    """Yield a block for each stretch of text between blank lines."""
    parts: list[str] = []
    for is_raised, group in groupby(spans, lambda span: span.font.is_raised):
        text = "".join(span.text for span in group)
        parts.append(render_superscript(text, parts[-1] if parts else "") if is_raised else text)

    worded = [span for span in spans if any(map(str.isalnum, span.text))]
    is_link = all(span.is_link for span in worded)
    kind = "link" if paragraph.kind == "item" and is_link else paragraph.kind
    for stretch in "".join(parts).split("\n\n"):
        text = normalise_spaces(stretch)
        if kind == "prose" and _TYPED_CAPTION.match(text):
            yield _Entry(Block("caption"))
        elif _TYPED_CONTENTS.search(text[-20:]):
            yield _Entry(Block("contents"))
        elif text.startswith("/s/"):  # a signature
            yield _Entry(Block("label"))
        elif kind == "prose" and typed_text.is_table_row(stretch):
            yield _Entry(Block("table"))
        elif HOLE in text or any(map(str.isalnum, text)):
            look = None if is_link or kind == "heading" else _common_look(worded, text)
            item = typed_text.without_marker(text) if kind == "prose" else None
            yield _Entry(Block("item", item) if item else Block(kind, text), look, paragraph.list_level)


def _common_look(spans: list[_Span], text: str) -> _Look:
    # A heading's number is often typed outside its formatting.
    fonts = {span.font for span in spans if any(map(str.isalpha, span.text))} or {span.font for span in spans}
    has_capitals = text.isupper() and any(len(word) > 3 and word.isalpha() for word in text.replace(":", " ").split())
    return _Look(
        half_points=min(font.half_points for font in fonts),
        is_bold=all(font.is_bold for font in fonts),
        is_underlined=all(font.is_underlined for font in fonts),
        is_capitalised=has_capitals or all(font.is_capitalised for font in fonts),
    )
