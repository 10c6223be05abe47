"""A document as a corpus's paragraphs, each with its title and section."""

import posixpath
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise

from qgcore.counters import Counters
from qgcore.inputs.documents import formats, merging
from qgcore.inputs.documents.blocks import HOLE, LEFT_OUT, NAMES, TEXTS, Block
from qgcore.paragraph import Paragraph
from qgcore.text import MAX_NAME_CHARACTERS, count_words, sentences

_LONGEST_NAME = (MAX_NAME_CHARACTERS - len(": ")) // 2
_LONGEST_HEADING = 15  # words
_SECTION_NUMBER = re.compile(r"^(?:\d{1,2}\.)+ ")


def read_paragraphs(
    url: str, name: str, counters: Counters, passage_words: int = 0, encoding: str | None = None
) -> Iterator[Paragraph]:
    """`name` is the document's id. Its title is the one it states, or a heading that opens it, or the file's name.

    With `passage_words`, a section's blocks are merged up to about that size, under a line that names them.
    """
    blocks = list(_counted(formats.read_blocks(url, encoding), counters))
    first = next((block for block in blocks if block.kind not in LEFT_OUT), Block("prose"))
    stated = first.text if first.kind in NAMES else ""
    title, position = stated or posixpath.basename(name).partition(".")[0], 0
    for heading, own in _sections(blocks):
        section = "" if heading.casefold() == title.casefold() else heading
        if passage_words:
            opening = _name_line(stated, section)
            texts = [opening + passage for passage in merging.merge(own, passage_words, counters)]
        else:
            texts = [block.text for block in own if block.kind in TEXTS]
        for text in texts:
            yield Paragraph(title, text, section, position, name)
            position += 1
    counters.add("pages", "document" if position else "empty", example=None if position else url)


def body(paragraph: Paragraph) -> str:
    """Its text, less the line that names it."""
    named = paragraph.text.removeprefix(_name_line(paragraph.title, paragraph.section))
    return named.removeprefix(_name_line("", paragraph.section))


def _name_line(title: str, section: str) -> str:
    """A title that is only the file's name, such as "index", names nothing, and is given as ""."""
    names = [textwrap.shorten(name, _LONGEST_NAME, placeholder="…") for name in (title, section) if name]
    return f"{': '.join(names)}\n" if names else ""


def _counted(blocks: list[Block], counters: Counters) -> Iterator[Block]:
    """Less the sentences that would lack words."""
    for block, after in pairwise([*blocks, Block("heading")]):
        if block.kind in LEFT_OUT:
            counters.add("left_out", block.kind)
            yield block
            continue
        if block.kind == "heading" and _is_set_as_heading(block.text, after):
            block = Block("prose", block.text)
        if block.kind in NAMES:
            text = _SECTION_NUMBER.sub("", " ".join(block.text.replace(HOLE, "").split())).rstrip(":")
        elif HOLE in (text := block.text):
            text = " ".join(sentence for sentence in sentences(text) if HOLE not in sentence)
            counters.add("paragraphs", "hole")
        if text:
            yield Block(block.kind, text)


def _is_set_as_heading(text: str, after: Block) -> bool:
    """Whether it is a summary or a quotation, in a heading's type."""
    return text.rstrip('"”').endswith(".") and (after.kind == "heading" or count_words(text) > _LONGEST_HEADING)


def _sections(blocks: list[Block]) -> list[tuple[str, list[Block]]]:
    sections: list[tuple[str, list[Block]]] = [("", [])]
    for block in blocks:
        if block.kind in NAMES:
            sections.append((block.text, []))
        else:
            sections[-1][1].append(block)
    return sections
