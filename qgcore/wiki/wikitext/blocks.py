"""Sort a page's lines into runs of prose and everything else.

A "display" is anything set apart from the prose, such as a list, a table, a formula or a quotation.
"""

import re
from dataclasses import dataclass

from qgcore.wiki.wikitext.expansion import TemplateExpander
from qgcore.wiki.wikitext.marks import BREAK, CALL, CALL_END, CALLS, DISPLAY, FORMULA, GAP, HOLE, PICTURE
from qgcore.wiki.wikitext.tags import BLOCK_TAGS, LAYOUT_TAGS

_BLANKS = GAP + " \t"
_STRUCTURE_STARTS = frozenset("*#:;|!={ \t-")  # a line that starts otherwise is prose
_HEADING = re.compile(rf"=++(.*[^=])=++(?:[ \t{GAP}{BREAK}]|{CALL}\d++{CALL_END})*+")
_BOLD_HEADING = re.compile(rf"'''((?:[^']|'(?!')){{1,80}}+)''':?[ {GAP}]*")
_TABLE_END_TEMPLATE = re.compile(r"(?:s-|fb |table |election box )?end(?: box| table)?|\|\)|!\)")
_TEMPLATE_ITEM = re.compile(rf"\*++ *+({CALL}(\d++){CALL_END}.*)")
_BLOCK_TAG = re.compile(rf"</?(?i:{BLOCK_TAGS})(?=[\s/>])[^<>]*+>")
_LAYOUT_TAG = re.compile(rf"</?(?i:{LAYOUT_TAGS})(?=[\s/>])[^<>]*+>")
_NO_WORDS = re.compile(rf"(?:[ \t{GAP}{BREAK}{PICTURE}]|{CALL}\d++{CALL_END}|</?[A-Za-z][^<>]*+>|&nbsp;)*+")
_LONE_FORMULA = re.compile(rf"[ {GAP}]*+{FORMULA}[^ ]*+(?: [^ A-Za-z]*+[A-Za-z]?(?![A-Za-z])[^ ]*+)*+")
_MAGIC_WORD = re.compile(r"__[A-Z][A-Z_]{2,30}__")


@dataclass(slots=True)
class Block:
    """Consecutive lines of prose, with their templates rendered."""

    lines: list[str]
    heading: str
    follows_display: bool
    precedes_display: bool = False


def find_blocks(templates: TemplateExpander) -> list[Block]:
    """Return the blocks of prose in the page that `templates` holds."""
    sorter = _LineSorter(templates)
    sorter.read(_MAGIC_WORD.sub(BREAK, templates.text))
    return sorter.blocks


class _LineSorter:
    def __init__(self, templates: TemplateExpander) -> None:
        self.blocks: list[Block] = []
        self._templates = templates
        self._heading = ""
        self._is_block_open = False  # the next line of prose continues the last block
        self._follows_block = False  # nothing but blank lines has followed the last block
        self._follows_display = False
        self._table_depth = 0
        self._is_in_row = False  # of a table that a template opened

    def read(self, text: str) -> None:
        for line in text.split("\n"):
            if self._table_depth:
                line = self._read_table_line(line)
                if not line:
                    continue
            if not line:
                self._is_block_open = False
                self._is_in_row = False
            elif line[0] not in _STRUCTURE_STARTS or not self._read_structure(line):
                self._read_prose(line)

    def _read_table_line(self, line: str) -> str:
        """Return what is left of a line once the table that it lies in has ended."""
        if line.startswith("| ") or line == "|-":  # most lines of a table
            return ""
        stripped = line.lstrip(": \t")
        if stripped.startswith("{|"):
            self._table_depth += 1
        elif stripped.startswith("|}"):
            self._table_depth -= 1
            return "" if self._table_depth else stripped[2:].lstrip()
        elif line.startswith("==") and not line.startswith("==="):  # an unclosed table takes only its own section
            self._table_depth = 0
            return line
        else:
            call = CALLS.match(stripped)
            if call and _TABLE_END_TEMPLATE.fullmatch(self._templates.name(call[1])):
                self._table_depth -= 1
        return ""

    def _read_structure(self, line: str) -> bool:
        """Read a list item, a table, a heading, a rule or preformatted text. Return False for any other line."""
        first = line[0]
        if first in "{: \t" and line.lstrip(": \t").startswith("{|"):
            self._table_depth = 1
            self._add_display()
        elif first in "*#:;":
            self._add_display()
            if CALL in line:
                self._read_listing(line)
        elif first in "|!":
            self._is_block_open = False
            self._is_in_row = not line.startswith("|}")
        elif first == "=":
            return self._read_heading(line)
        elif line.startswith("----") or line.isspace():
            self._is_block_open = False
        elif first == " " and not line.lstrip().startswith((BREAK, CALL, GAP, "<")):
            self._add_display()
        else:
            return False
        return True

    def _read_heading(self, line: str) -> bool:
        heading = _HEADING.fullmatch(line)
        if heading:
            self._heading = heading[1]
            self._close_block()
            self._follows_display = False
            self._is_in_row = False
        return bool(heading)

    def _read_listing(self, line: str) -> None:
        """Read a list item as a paragraph if it is a travel guide's description of a place."""
        item = _TEMPLATE_ITEM.fullmatch(line)
        if item and self._templates.is_described_listing(item[2]):
            self._read_prose(item[1])
            self._close_block()

    def _read_prose(self, line: str) -> None:
        if self._is_in_row and line[0] != CALL:
            return
        self._is_in_row = False
        line = self._templates.expand(line)
        if "\n" in line:  # a quotation of several lines
            self.read(line)
            return
        if "<" in line:
            line = DISPLAY if _LAYOUT_TAG.search(line) else _BLOCK_TAG.sub(BREAK, line)

        if line[0].isalpha():  # most prose, and nothing else
            self._add_prose(line)
        elif line[0] == BREAK and line.lstrip(BREAK).startswith(("*", "#", ":", ";")):  # a quoted list
            self._add_display()
        elif _NO_WORDS.fullmatch(line):
            if line.strip(_BLANKS):  # a footnote on a line of its own leaves the paragraph open
                self._is_block_open = False
            if CALL in line:
                self._add_display()
        elif line.strip(_BLANKS + BREAK) in (DISPLAY, HOLE):
            self._add_display()
        elif self._is_block_open:
            self._add_prose(line)
        elif _LONE_FORMULA.fullmatch(line):
            self._add_display()
        elif _is_bold_heading(line):
            self._close_block()
        else:
            self._add_prose(line)

    def _add_prose(self, line: str) -> None:
        if self._is_block_open:
            self.blocks[-1].lines.append(line)
            return
        if line[0] == BREAK:
            self._add_display()
        self.blocks.append(Block([line], self._heading, self._follows_display))
        self._is_block_open = True
        self._follows_block = True
        self._follows_display = BREAK in line[-2:]

    def _add_display(self) -> None:
        if self._follows_block:
            self.blocks[-1].precedes_display = True
        self._close_block()
        self._follows_display = True

    def _close_block(self) -> None:
        self._is_block_open = False
        self._follows_block = False


def _is_bold_heading(line: str) -> bool:
    heading = _BOLD_HEADING.fullmatch(line)
    return heading is not None and not heading[1].endswith(".")
