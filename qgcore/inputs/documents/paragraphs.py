"""Turn a document's blocks into a corpus's paragraphs, and summarise how the document was read."""

import posixpath
import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from qgcore.counters import Counters
from qgcore.inputs.documents import formats, merging
from qgcore.inputs.documents.blocks import ASIDES, EXHIBITS, HOLE, LEFT_OUT, NAMES, TEXTS, UNTITLED, Block
from qgcore.paragraph import Paragraph
from qgcore.redaction import redact
from qgcore.text import MAX_NAME_CHARACTERS, count_words, sentences

_MAX_NAME_LENGTH = (MAX_NAME_CHARACTERS - len(": ")) // 2
_MAX_HEADING_WORDS = 15
_MAX_SUMMARY_HEADINGS = 100
_SECTION_NUMBER = re.compile(r"^(?:\d{1,2}\.)+ ")


class DocumentSummary(NamedTuple):
    """How one file was read, so that a user can check it. `_asdict()` gives plain JSON values."""

    document_id: str
    title: str
    headings: list[str]  # the first hundred, in order
    passages: int  # before any are dropped as too short, duplicate or excluded
    words: int  # in those passages
    left_out: dict[str, int]  # by reason: the kinds of left-out blocks, "hole", "fragment" and "too_short"
    pages_without_text: list[int]


class Document(NamedTuple):
    """The paragraphs of one file, with its summary."""

    paragraphs: list[Paragraph]
    summary: DocumentSummary


def read_document(
    url: str, document_id: str, counters: Counters, passage_words: int = 0, encoding: str | None = None
) -> Document:
    """Read a whole document, and count what it leaves out. A file that is refused adds nothing to the counts.

    The title is the one that the document states, or a heading that opens it, or else the file's name. With
    `passage_words`, each section's blocks are merged to about that size, under a line with the title and the heading.
    """
    file_counters = Counters()
    raw_blocks = list(formats.read_blocks(url, encoding))
    blocks = list(_clean_blocks(raw_blocks, file_counters))
    stated_title = "" if UNTITLED in raw_blocks else _stated_title(blocks)
    title = stated_title or posixpath.basename(document_id).partition(".")[0]

    paragraphs: list[Paragraph] = []
    for heading, section_blocks in _split_sections(blocks):
        section = "" if heading.casefold() == title.casefold() else heading
        if passage_words:
            name_line = _name_line(stated_title, section)
            passages = merging.merge(section_blocks, passage_words, file_counters)
        else:
            name_line = ""
            passages = [block for block in section_blocks if block.kind in TEXTS]
        for passage in passages:
            text = name_line + passage.text
            paragraphs.append(Paragraph(title, text, section, len(paragraphs), document_id, page=passage.page))

    summary = DocumentSummary(
        document_id=document_id,
        title=title,
        headings=[block.text for block in blocks if block.kind == "heading"][:_MAX_SUMMARY_HEADINGS],
        passages=len(paragraphs),
        words=sum(count_words(paragraph.text) for paragraph in paragraphs),
        left_out=dict((file_counters.counts["left_out"] + file_counters.counts["paragraphs"]).most_common()),
        pages_without_text=[block.page for block in raw_blocks if block.kind == "page_without_text" and block.page],
    )
    counters.merge(file_counters.to_json())
    if paragraphs:
        counters.add("pages", "document")
    else:
        counters.add("pages", "draft" if "draft" in summary.left_out else "empty", example=redact(url))
    if summary.pages_without_text:
        pages = ", ".join(map(str, summary.pages_without_text))
        counters.add("left_out", "page_without_text", 0, example=f"{document_id}: page {pages}")
    return Document(paragraphs, summary)


def body(paragraph: Paragraph) -> str:
    """Return a passage's text without the first line that names its title and heading."""
    text = paragraph.text.removeprefix(_name_line(paragraph.title, paragraph.section))
    return text.removeprefix(_name_line("", paragraph.section))


def _name_line(title: str, section: str) -> str:
    """Make the line that opens a passage. A title that is only the file's name, such as "index", is given as ""."""
    names = [textwrap.shorten(name, _MAX_NAME_LENGTH, placeholder="…") for name in (title, section) if name]
    return f"{': '.join(names)}\n" if names else ""


def _clean_blocks(blocks: list[Block], counters: Counters) -> Iterator[Block]:
    """Count the left-out blocks, drop the asides, tidy the headings, and drop the sentences that have holes."""
    for block in blocks:
        if block.kind in LEFT_OUT:
            counters.add("left_out", block.kind)

    flow = (block for block in blocks if block.kind not in ASIDES)
    for block, following in pairwise(chain(flow, [Block("heading")])):
        if block.kind in EXHIBITS:
            yield block
            continue
        kind = "prose" if _is_prose_in_heading_type(block, following) else block.kind
        text = block.text
        if kind in NAMES:
            text = _SECTION_NUMBER.sub("", " ".join(text.replace(HOLE, "").split())).rstrip(":")
        elif HOLE in text:
            text = " ".join(sentence for sentence in sentences(text) if HOLE not in sentence)
            counters.add("paragraphs", "hole")
        if text:
            yield Block(kind, text, block.page)


def _is_prose_in_heading_type(block: Block, following: Block) -> bool:
    """Tell whether a heading is really a summary or a quotation."""
    if block.kind != "heading" or not block.text.rstrip('"”').endswith("."):
        return False
    return following.kind == "heading" or count_words(block.text) > _MAX_HEADING_WORDS


def _stated_title(blocks: Iterable[Block]) -> str:
    for block in blocks:
        if block.kind not in EXHIBITS:
            return block.text if block.kind in NAMES else ""
    return ""


def _split_sections(blocks: list[Block]) -> list[tuple[str, list[Block]]]:
    """Group the blocks under their nearest heading."""
    sections: list[tuple[str, list[Block]]] = [("", [])]
    for block in blocks:
        if block.kind in NAMES:
            sections.append((block.text, []))
        else:
            sections[-1][1].append(block)
    return sections
