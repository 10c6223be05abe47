"""Read an EPUB: the chapters that its spine lists, in order, each with its style sheets."""

import posixpath
import re
from collections.abc import Iterator
from html.entities import name2codepoint
from urllib.parse import unquote

from lxml import etree
from lxml.html import HtmlElement
from trafilatura.utils import decode_file

from qgcore.errors import InputError
from qgcore.inputs.documents import html_blocks
from qgcore.inputs.documents.blocks import Block
from qgcore.inputs.documents.hidden_html import linked_stylesheets
from qgcore.inputs.documents.limits import Archive, max_unpacked_size, parse_xml

_ENCRYPTION = "META-INF/encryption.xml"
_CHAPTER_TYPES = ("application/xhtml+xml", "text/html")
# By an element's epub:type, its ARIA role less "doc-", or its type in the guide of EPUB 2.
_LEFT_OUT_TYPES = {
    **dict.fromkeys(("toc", "landmarks", "loi", "lot", "index", "page-list", "pagelist"), "contents"),
    **dict.fromkeys(("footnote", "footnotes", "endnote", "endnotes", "rearnote", "rearnotes"), "footnote"),
    **dict.fromkeys(("bibliography", "biblioentry"), "bibliography"),
    **dict.fromkeys(("copyright-page", "colophon", "imprint"), "stamp"),
}
_LEFT_OUT_CLASSES = {"pg-boilerplate": "stamp", "toc": "contents", "footnote": "footnote", "caption": "caption"}
_MARK_TYPES = frozenset({"noteref", "pagebreak"})  # these stand inside a sentence
_MARK_CLASSES = frozenset({"pagenum", "fnanchor", "x-ebookmaker-pageno"})
# The title of a note or a sidebar must not head the text that follows it.
_ASIDE_HEADINGS = (
    "(//h3 | //h4 | //h5 | //h6)"
    "[parent::aside or parent::*[@class='note' or @class='tip' or @class='warning' or @class='caution']]"
)

_PROLOGUE = re.compile(r"\A.*?(?=<html\b)", re.DOTALL)
_ENTITY_NAME = re.compile(r"<!ENTITY\s+(\S+)")
_SELF_CLOSING = re.compile(r"<(?!(?:br|hr|img|link|meta)\b)([\w:-]++)([^<>]*)/>")
_MATHML_PREFIX = re.compile(r"(</?)(?:m|mml):")


def read_blocks(data: bytes) -> Iterator[Block]:
    archive = Archive(data)
    package_path = parse_xml(archive.read("META-INF/container.xml")).find(".//{*}rootfile").get("full-path")
    package = parse_xml(archive.read(package_path))
    yield Block("title", package.findtext(".//{*}title", ""))

    encrypted = _encrypted_paths(archive)
    stylesheets: dict[str, str | None] = {}
    for path, kind in _list_chapters(package, package_path).items():
        if path in encrypted:
            raise InputError("is encrypted (DRM); give a copy without it")
        if kind:
            yield Block(kind)
            continue
        tree = html_blocks.parse(_as_html(archive.read(path)))
        links = [_resolve(link, path) for link in linked_stylesheets(tree)]
        for link in links:
            if link not in stylesheets:
                stylesheets[link] = archive.read(link).decode("utf-8-sig", "replace") if link in archive else None
        tree, hidden = html_blocks.clean(tree, [stylesheets[link] for link in links])
        _mark_left_out(tree)
        yield from html_blocks.read_blocks(tree)
        yield from hidden


def _list_chapters(package: etree._Element, package_path: str) -> dict[str, str | None]:
    """Map the path of each item of the spine to the reason for leaving it out, or to None."""
    items = {item.get("id"): item for item in package.iterfind("{*}manifest/{*}item")}
    guide = {  # a reference to a place within a file says nothing about the rest of that file
        _resolve(reference.get("href"), package_path): reference.get("type", "")
        for reference in package.iterfind("{*}guide/{*}reference[@href]")
        if "#" not in reference.get("href")
    }
    chapters: dict[str, str | None] = {}
    for reference in package.iterfind("{*}spine/{*}itemref"):
        item = items.get(reference.get("idref"))
        if item is None:
            raise InputError(f"its spine names {reference.get('idref')!r}, which it lacks; check that it is whole")
        path = _resolve(item.get("href"), package_path)
        if item.get("media-type") not in _CHAPTER_TYPES:
            chapters[path] = "figure"
        elif "nav" in item.get("properties", "").split():
            chapters[path] = "contents"
        else:
            chapters[path] = _LEFT_OUT_TYPES.get(guide.get(path, ""))
    return chapters


def _encrypted_paths(archive: Archive) -> set[str]:
    """Return the encrypted members. A book without DRM may list its fonts here."""
    if _ENCRYPTION not in archive:
        return set()
    references = parse_xml(archive.read(_ENCRYPTION)).iter("{*}CipherReference")
    return {_resolve(reference.get("URI", ""), "") for reference in references}


def _resolve(link: str, base_path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(base_path), unquote(link.partition("#")[0])))


def _as_html(xhtml: bytes) -> str:
    """Rewrite what an HTML parser would misread, such as <title/>. An XML parser refuses many real chapters."""
    text = decode_file(xhtml, max_unpacked_size(0))
    prologue = _PROLOGUE.match(text)
    if prologue:
        if not name2codepoint.keys() >= set(_ENTITY_NAME.findall(prologue[0])):
            raise InputError("declares XML entities, which are not expanded; save it again")
        text = text[prologue.end() :]
    return _SELF_CLOSING.sub(r"<\1\2></\1>", _MATHML_PREFIX.sub(r"\1", text))


def _mark_left_out(tree: HtmlElement) -> None:
    """Mark the parts that the book declares to be notes, contents and the like, and cut page and note numbers."""
    for heading in tree.xpath(_ASIDE_HEADINGS):
        heading.tag = html_blocks.LEFT_OUT_TAG
        heading.set("kind", "label")
    for element in tree.iter():
        if not element.attrib:
            continue
        types = [*element.get("epub:type", "").split(), element.get("role", "").removeprefix("doc-")]
        classes = element.get("class", "").split()
        kinds = [*map(_LEFT_OUT_TYPES.get, types), *map(_LEFT_OUT_CLASSES.get, classes)]
        kind = next(filter(None, kinds), None)
        is_inline = element.tag in ("a", "span")
        if not _MARK_TYPES.isdisjoint(types) or not _MARK_CLASSES.isdisjoint(classes) or (kind and is_inline):
            element.tag = "mark-to-cut"
        elif kind:
            element.tag = html_blocks.LEFT_OUT_TAG
            element.set("kind", kind)
    etree.strip_elements(tree, "mark-to-cut", with_tail=False)
