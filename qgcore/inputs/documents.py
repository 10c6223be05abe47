"""Documents in plain text, Markdown or HTML, split at headings and blank lines."""

import html
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import NamedTuple

from markdown_it import MarkdownIt

from qgcore.errors import InputError
from qgcore.paragraph import Paragraph
from qgcore.storage import files, text_files
from qgcore.tally import Tally

MARKDOWN, HTML = (".md", ".markdown"), (".html", ".htm")
SUFFIXES = (".txt", *MARKDOWN, *HTML)
MAX_DOCUMENT_CHARACTERS = 50_000_000

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(\w+:.*?)\n(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_FRONT_TITLE = re.compile(r"""^title:\s*["']?(.*?)["']?\s*$""", re.MULTILINE)
_UNDERLINE = re.compile(r"[=~_*-]{3,}")
_STOPS = tuple(".!?…:\"'”’)。！？")
_LONGEST_HEADING = 12  # words
_WIDEST_WRAP = 200  # characters; a longer line was not wrapped, so it is a paragraph of its own

_HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
_NOT_PROSE = frozenset({"script", "style", "template", "noscript", "svg", "math", "pre", "table", "figure", "nav"})
_NOT_PROSE |= {"footer", "button", "select", "textarea"}
_BLOCKS = frozenset({"p", "div", "li", "ul", "ol", "dl", "dt", "dd", "blockquote", "section", "article", "aside", "hr"})
_BLOCKS |= {"main", "header", "body", "details", "summary", "address", "form", "title", *_HEADINGS}


class _Block(NamedTuple):
    kind: str  # title, heading or prose
    text: str


def read_paragraphs(url: str, name: str, tally: Tally) -> Iterator[Paragraph]:
    """`name` is the document's id. Its title is the one it states, or a heading that opens it, or the file's name."""
    with text_files.open_text(url) as file:
        text = file.read(MAX_DOCUMENT_CHARACTERS + 1)
    if len(text) > MAX_DOCUMENT_CHARACTERS:
        raise InputError(f"{url}: has over {MAX_DOCUMENT_CHARACTERS:,} characters; split it, or give JSON Lines")
    kind = files.suffix(url)
    try:
        blocks = list(_html(text) if kind in HTML else _markdown(text) if kind in MARKDOWN else _plain(text))
    except (AssertionError, ValueError) as error:  # html.parser's, for `<![word` and for an endless entity
        raise InputError(f"{url}: its HTML cannot be parsed ({str(error)[:100]}); mend it") from error
    title = blocks[0].text if blocks and blocks[0].kind != "prose" else posixpath.basename(name).partition(".")[0]
    section, position = "", 0
    for block in blocks:
        if block.kind == "prose":
            yield Paragraph(title, block.text, section, position, name)
            position += 1
        else:
            section = "" if block.text == title else block.text
    tally.add("pages", "document" if position else "empty", example=None if position else url)


def _plain(text: str) -> list[_Block]:
    """Short lines with no stop are headings only if prose follows them."""
    blocks = list(_plain_blocks(text))
    last = max((at for at, block in enumerate(blocks) if block.kind == "prose"), default=-1)
    return [block if at < last else block._replace(kind="prose") for at, block in enumerate(blocks)]


def _plain_blocks(text: str) -> Iterator[_Block]:
    lines: list[str] = []
    for line in [*(" ".join(line.split()) for line in text.splitlines()), ""]:
        if wanted := line and not _UNDERLINE.fullmatch(line):
            lines.append(line)
        if lines and (not wanted or (len(line) > _WIDEST_WRAP and line.endswith(_STOPS))):
            if len(line) > _WIDEST_WRAP and len(lines) > 1 and _is_heading(lines[0]):
                yield _Block("heading", lines.pop(0))
            yield _Block("heading" if len(lines) == 1 and _is_heading(lines[0]) else "prose", " ".join(lines))
            lines = []


def _is_heading(line: str) -> bool:
    return len(line.split()) <= _LONGEST_HEADING and not line.endswith(_STOPS)


def _markdown(text: str) -> Iterator[_Block]:
    if front := _FRONT_MATTER.match(text):
        yield from (_Block("title", title) for title in _FRONT_TITLE.findall(front[1]))
        text = text[front.end() :]
    yield from _html(MarkdownIt().enable("table").render(text))


def _html(text: str) -> list[_Block]:
    parser = _BlockParser()
    parser.feed(_escape_unclosed(_escape_unclosed(text, "<!--", r"--\s*+>"), "<", ">"))
    parser.close()
    parser.end_block("")
    return parser.blocks


def _escape_unclosed(text: str, opening: str, closing_pattern: str) -> str:
    """They are text to html.parser too, but only once it has searched to the end of the document for each."""
    end = max((found.end() for found in re.finditer(closing_pattern, text)), default=0)
    return text[:end] + text[end:].replace(opening, html.escape(opening))


class _BlockParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[_Block] = []
        self._parts: list[str] = []
        self._skipping: list[str] = []
        self._skipping_counts: Counter[str] = Counter()  # or each stray end tag would search that list
        self._kind = "prose"

    def handle_starttag(self, tag: str, _: object) -> None:
        if tag in _NOT_PROSE:
            self._skipping.append(tag)
            self._skipping_counts[tag] += 1
        elif self._skipping:
            return
        elif tag in _BLOCKS or (tag == "br" and "".join(self._parts[-2:]).rstrip(" \n").endswith("\r")):
            self.end_block(tag)
        elif tag in ("br", "sup"):  # a superscript must not pass for more digits
            self._parts.append("\r" if tag == "br" else "^")

    def handle_endtag(self, tag: str) -> None:
        if self._skipping_counts[tag]:
            closed = None
            while closed != tag:
                closed = self._skipping.pop()
                self._skipping_counts[closed] -= 1
        if not self._skipping and (tag in _BLOCKS or tag in ("pre", "table", "figure")):
            self.end_block("")

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            self._parts.append(data)

    def end_block(self, next_tag: str) -> None:
        if text := " ".join(re.sub(r"\^\[[^]]{1,20}\]", "", "".join(self._parts)).split()):  # less footnote marks
            self.blocks.append(_Block(self._kind, text))
        self._parts = []
        self._kind = "title" if next_tag == "title" else "heading" if next_tag in _HEADINGS else "prose"
