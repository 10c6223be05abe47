"""Turn HTML into blocks. Web pages, EPUB, Markdown and reStructuredText are all read by way of an HTML tree."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import lxml.html
from lxml import etree
from lxml.html import HtmlElement

from qgcore.errors import InputError
from qgcore.inputs.documents.blocks import HOLE, MIN_PROSE_CELL_WORDS, Block, normalise_spaces, render_superscript
from qgcore.inputs.documents.hidden_html import find_hidden

LEFT_OUT_TAG = "left-out"  # a reader gives an element this tag, and a `kind` attribute, to have it counted

_KINDS = {"li": "item", "dt": "term", **{f"h{level}": "heading" for level in range(1, 7)}}
_BLOCK_TAGS = frozenset(
    {"p", "div", "ul", "ol", "dl", "dd", "blockquote", "section", "article", "aside", "hr", "main", "header", "footer"}
    | {"body", "details", "summary", "address", "form", "center", "table", "td", *_KINDS}
)
_EXHIBIT_KINDS = {"pre": "code", "figure": "figure", "math": "formula"}
_NOT_TEXT_TAGS = ("script", "style", "template", "svg", "select", "textarea", "del", "s", "strike", "rt", "rp")
_NOT_TEXT_CLASSES = frozenset({"admonition-title", "headerlink", "hash-link", "footnote-backref"})
_ANCHOR_SIGNS = tuple("¶§#↑↩🔗")
_FLAT_MATH_TAGS = frozenset({"math", "mrow", "mstyle", "semantics", "annotation", "mi", "mn", "mo", "mtext", "mspace"})
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_MAX_DEPTH = 48  # deeper wrappers, as unclosed tags make them, are flattened
_MAX_KEPT_HEIGHT = 6  # an element with at most this many levels inside it is content, not a wrapper


class ParsedHtml(NamedTuple):
    """A tree that holds only what a visitor sees, with a block for each piece of hidden text that was cut from it."""

    tree: HtmlElement
    hidden: list[Block]


def read_html(html: str, stylesheets: Sequence[str | None] = ()) -> list[Block]:
    """Read all of the visible text in a page or a fragment."""
    tree, hidden = clean(parse(html), stylesheets)
    return read_blocks(tree) + hidden


def parse(html: str) -> HtmlElement:
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    source = f"{_CONTROL_CHARACTERS.sub(' ', html)}<br>"  # lxml refuses an empty page
    tree = lxml.html.document_fromstring(source.encode(), parser)
    for error in parser.error_log.filter_from_fatals():  # the parser has stopped there
        raise InputError(f"line {error.line}: its HTML cannot be parsed ({error.message.split(',')[0]}); fix it")
    return tree


def clean(tree: HtmlElement, stylesheets: Sequence[str | None] = ()) -> ParsedHtml:
    """Cut out what a visitor cannot see, and turn superscripts and formulas into text."""
    hidden = []
    for element in find_hidden(tree, stylesheets):
        if element.getparent() is None or _is_formula_source(element):
            continue
        if element.tag not in _NOT_TEXT_TAGS and any(map(str.isalnum, element.text_content())):
            hidden.append(Block("hidden"))
        _cut(element)

    for element in list(tree.iterfind("body//*")):
        if element.getparent() is None:  # it lay in an element that has been cut or replaced
            continue
        if element.tag in _NOT_TEXT_TAGS or _is_decoration(element):
            _cut(element)
        elif element.tag == "sup":
            replace_by_text(element, _superscript_text(element))
        elif element.tag == "math" or "math" in _classes(element):
            _flatten_formula(element)
    _flatten_deep_wrappers(tree)
    return ParsedHtml(tree, hidden)


def replace_by_text(element: HtmlElement, text: str) -> None:
    element.clear(keep_tail=True)
    element.tag = "span"
    element.text = text


def plain_formula(tex: str) -> str:
    """Return TeX that reads as plain text, or else a hole."""
    return HOLE if re.search(r"[\\{]", tex) else tex


def holds_data(table: HtmlElement) -> bool:
    """Tell whether a table holds data, and does not merely lay out a page's prose."""
    if table.xpath("caption | thead | tr/th | tbody/tr/th"):
        return True
    if table.find(".//td") is None:
        return False
    return all(len(cell.text_content().split()) < MIN_PROSE_CELL_WORDS for cell in table.iter("td"))


def read_blocks(tree: HtmlElement) -> list[Block]:
    """Read the blocks of a tree that `clean` has prepared."""
    collector = _BlockCollector()
    walk = etree.iterwalk(tree, ("start", "end"))
    for event, element in walk:
        if event == "end":
            collector.close(element)
            continue
        kind = _left_out_kind(element)
        if kind:
            collector.end_block()
            collector.blocks.append(Block(kind))
        if kind or element.tag in ("head", "nav"):
            walk.skip_subtree()
        else:
            collector.open(element)
    collector.end_block()
    return collector.blocks


def _left_out_kind(element: HtmlElement) -> str | None:
    if element.tag == "table":
        return "table" if holds_data(element) else None
    return element.get("kind") if element.tag == LEFT_OUT_TAG else _EXHIBIT_KINDS.get(element.tag)


def _is_formula_source(element: HtmlElement) -> bool:
    """Tell whether an element is hidden MathML, as pages keep beside a formula's picture. Its sentence needs it."""
    return len(element) == 1 and element[0].tag == "math" and not f"{element.text or ''}{element[0].tail or ''}".strip()


def _cut(element: HtmlElement) -> None:
    """Remove an element, and the space before it if punctuation follows."""
    if (element.tail or "").startswith((".", ",", ";")):
        previous = element.getprevious()
        if previous is None:
            element.getparent().text = (element.getparent().text or "").rstrip()
        else:
            previous.tail = (previous.tail or "").rstrip()
    for descendant in reversed(list(element.iterdescendants())):  # so that the callers' loops pass over them
        descendant.getparent().remove(descendant)
    element.drop_tree()


def _classes(element: HtmlElement) -> list[str]:
    return element.get("class", "").split()


def _is_decoration(element: HtmlElement) -> bool:
    """Tell whether an element is a footnote's mark, a heading's anchor or an admonition's label."""
    if not element.attrib:
        return False
    if element.tag == "a" and "#" in element.get("href", "") and element.text_content().strip() in _ANCHOR_SIGNS:
        return True
    return element.get("role") == "doc-noteref" or not _NOT_TEXT_CLASSES.isdisjoint(_classes(element))


def _superscript_text(element: HtmlElement) -> str:
    previous = element.getprevious()
    parent = element.getparent()
    before = (parent.text if previous is None else previous.tail or previous.text_content()) or ""
    is_link = element.find(".//a") is not None or (parent.tag == "a" and not before)
    return "" if is_link else render_superscript(element.text_content(), before)


def _flatten_formula(element: HtmlElement) -> None:
    if element.tag == "div" or element.get("display") == "block":
        element.tag = "math"
    elif element.tag != "math":
        tex = re.sub(r"^\\\(|\\\)$", "", element.text_content().strip())
        replace_by_text(element, plain_formula(tex) or HOLE)
    elif all(part.tag in _FLAT_MATH_TAGS for part in element.iter()):
        replace_by_text(element, " ".join(part.text or "" for part in element.iter("mi", "mn", "mo", "mtext")))
    else:
        replace_by_text(element, HOLE)


def _flatten_deep_wrappers(tree: HtmlElement) -> None:
    """Replace deep wrappers by their content, since the time of several later steps grows with the depth."""
    if not tree.xpath(f"boolean({'/*' * _MAX_DEPTH})"):
        return
    heights = [0]  # for each open element, the levels seen inside it so far
    wrappers = []
    for event, element in etree.iterwalk(tree, ("start", "end")):
        if event == "start":
            heights.append(0)
            continue
        height = heights.pop()
        heights[-1] = max(heights[-1], height + 1)
        if height > _MAX_KEPT_HEIGHT and element.tag not in _EXHIBIT_KINDS:
            parent = element.getparent()
            repeats_parent = parent is not None and (parent.tag, parent.items()) == (element.tag, element.items())
            if repeats_parent or len(heights) > _MAX_DEPTH:
                wrappers.append(element)

    for wrapper in wrappers:
        if wrapper.tag in _BLOCK_TAGS:  # rules keep its text apart from the text around it
            wrapper.insert(0, wrapper.makeelement("hr"))
            wrapper[0].tail = wrapper.text
            wrapper.text = None
            wrapper.append(wrapper.makeelement("hr"))
        wrapper.tag = "flattened"
    etree.strip_tags(tree, "flattened")


class _BlockCollector:
    """Gathers the text of a tree into blocks while the tree is walked."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._kind = "prose"
        self._link_depth = 0
        self._parts: list[str] = []
        self._has_picture = False
        self._has_unlinked_words = False
        self._follows_line_break = False

    def open(self, element: HtmlElement) -> None:
        tag = element.tag
        if tag in _BLOCK_TAGS or (tag == "br" and self._follows_line_break):
            self.end_block()
            self._kind = _KINDS.get(tag, self._kind)
        elif tag == "br":
            self._parts.append(" ")
            self._follows_line_break = True
        elif tag == "a":
            self._link_depth += 1
        elif tag in ("img", "video", "iframe"):
            self._has_picture = True
        self._add_text(element.text)

    def close(self, element: HtmlElement) -> None:
        if element.tag in _BLOCK_TAGS:
            self.end_block()
            if element.tag in _KINDS:
                self._kind = "prose"
        elif element.tag == "a":
            self._link_depth -= 1
        self._add_text(element.tail)

    def end_block(self) -> None:
        """End the current block. If it has no words, its kind passes to the next, as from <li> to its first <p>."""
        text = normalise_spaces("".join(self._parts)) if self._parts else ""
        if any(map(str.isalnum, text)) or HOLE in text:
            is_link = self._kind == "item" and not self._has_unlinked_words
            self.blocks.append(Block("link" if is_link else self._kind, text))
            self._kind = "prose"
        elif self._has_picture:
            self.blocks.append(Block("figure"))
        self._parts = []
        self._has_picture = False
        self._has_unlinked_words = False
        self._follows_line_break = False

    def _add_text(self, text: str | None) -> None:
        if not text:
            return
        self._parts.append(text)
        if any(map(str.isalnum, text)):
            self._follows_line_break = False
            if not self._link_depth:
                self._has_unlinked_words = True
