"""Read the main text of a web page. trafilatura tells it from the menus, notices and comments around it."""

import contextlib
import posixpath
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

import trafilatura
from lxml import etree
from lxml.html import HtmlElement
from trafilatura.settings import Extractor
from trafilatura.utils import decode_file

from qgcore import css
from qgcore.errors import InputError
from qgcore.inputs.documents import html_blocks
from qgcore.inputs.documents.blocks import Block
from qgcore.inputs.documents.hidden_html import linked_stylesheets
from qgcore.inputs.documents.limits import max_unpacked_size
from qgcore.inputs.documents.site_source import cut_comments, split_front_matter
from qgcore.storage.input_files import open_stored

MAX_STYLESHEET_BYTES = 5_000_000  # of all the sheets that a page links to

_BOILERPLATE_ROLES = ("banner", "complementary", "contentinfo", "dialog", "alertdialog", "navigation", "search")
# trafilatura would cut these out of a sentence, or set them apart from it.
_INLINE = "//code[not(ancestor::pre)] | //*[self::button or self::time or self::label][../text()[normalize-space()]]"
# A manual's ids repeat its headings, and trafilatura would take a section on "templates" or "sharing" for boilerplate.
_SECTIONS = "//section[@id][not(@class)][h1 or ancestor::section] | //div[@id][@class='section']"
_BLANK_LINE = "\ue000"  # stands for two line breaks, which trafilatura would make one
_CONTENT_TAGS = ("p", "ul", "ol", "dl", "pre", "h1", "h2", "h3")
_MAX_SITE_DEPTH = 8  # folders between a page and the root of its site
_MIN_ARTICLE_SHARE = 0.75  # of the page's characters


def read_blocks(data: bytes, url: str) -> list[Block]:
    source = decode_file(data, max_unpacked_size(len(data)))
    front_matter = split_front_matter(source.removeprefix("\ufeff").replace("\r\n", "\n"))
    if front_matter.is_draft:
        return [Block("draft")]
    comment_count = 0
    if front_matter.is_present:  # it is a site generator's source, and not the page that is built from it
        source, comment_count = cut_comments(front_matter.body, percent_opens=False)

    page = html_blocks.parse(source)
    tree, hidden = html_blocks.clean(page, _read_stylesheets(page, url))
    blocks = [Block("title", _find_title(tree) or front_matter.title)]

    _prepare_for_trafilatura(tree)
    options = Extractor(output_format="html", comments=False)
    options.min_extracted_size = 0  # or the whole page would stand in for a short main text
    for block in html_blocks.read_html(trafilatura.extract(tree, options=options) or ""):
        blocks += [Block(block.kind, part.strip()) for part in block.text.split(_BLANK_LINE)]
    return blocks + hidden + [Block("hidden")] * comment_count


def _read_stylesheets(tree: HtmlElement, page_url: str) -> list[str | None]:
    """Read the style sheets that are stored beside the page. Any other is None, since no server is asked for one."""
    sheets: list[str | None] = []
    bytes_left = MAX_STYLESHEET_BYTES
    links = [(link, page_url) for link in linked_stylesheets(tree)]
    seen = set()
    while links:  # from the last, since a sheet's imports apply before it
        url, data = _read_stylesheet(*links.pop(), bytes_left + 1)
        if data is None:
            sheets.append(None)
        elif url not in seen:
            seen.add(url)
            bytes_left -= len(data)
            if bytes_left < 0:
                raise InputError(f"its style sheets have over {MAX_STYLESHEET_BYTES:,} bytes; remove some of them")
            sheet = data.decode("utf-8-sig", errors="replace")
            sheets.append(sheet)
            links += [(link, url) for link in dict.fromkeys(css.imported_sheets(sheet))]
    return sheets[::-1]


def _read_stylesheet(link: str, base_url: str, max_bytes: int) -> tuple[str, bytes | None]:
    """Read a stored sheet. A path from the site's root is tried in each folder above the page, the nearest first."""
    scheme, separator, base_path = base_url.rpartition("://")
    address = urlsplit(link)
    if address.scheme or address.netloc or not address.path.endswith(".css") or scheme.endswith(("http", "https")):
        return "", None
    folders = PurePosixPath(base_path).parents
    for folder in folders[: _MAX_SITE_DEPTH if address.path.startswith("/") else 1]:
        if separator and not folder.name:  # above the bucket
            break
        url = scheme + separator + posixpath.normpath(folder / unquote(address.path).lstrip("/"))
        with contextlib.suppress(InputError), open_stored(url) as file:  # a page is often saved without its sheets
            return url, file.read(max_bytes)
    return "", None


def _find_title(tree: HtmlElement) -> str:
    """Return the page's title, without the site's name if a heading shows where that starts."""
    stated = " ".join(tree.findtext("head/title", "").split())
    headings = [" ".join(heading.text_content().split()) for heading in tree.iter("h1")]
    return max((text for text in headings if text and text in stated), key=len, default=stated)


def _prepare_for_trafilatura(tree: HtmlElement) -> None:
    """Rewrite the markup that trafilatura would misjudge."""
    for element in tree.xpath("body//*[@role]"):
        if element.get("role") in _BOILERPLATE_ROLES and not _has_main_content(element):
            element.drop_tree()
    for section in tree.xpath(_SECTIONS):
        del section.attrib["id"]
    for element in tree.xpath(_INLINE):
        element.tag = "span"
    etree.strip_attributes(tree, "colspan", "rowspan")  # it would make a cell for each place that one spans
    for table in tree.iter("table"):
        if not html_blocks.holds_data(table):
            for part in table.xpath(". | tbody | tr | tbody/tr | tr/td | tbody/tr/td"):
                part.tag = "div"
    for line_break in tree.iter("br"):
        previous = line_break.getprevious()
        follows_break = previous is not None and previous.tag == "br" and not (previous.tail or "").strip()
        if follows_break and (line_break.tail or "").strip():
            line_break.tail = _BLANK_LINE + line_break.tail
    if not _has_main_content(tree):
        _mark_article(tree)


def _has_main_content(element: HtmlElement) -> bool:
    return element.xpath("boolean(.//main | .//article | .//*[@role='main'])")


def _mark_article(tree: HtmlElement) -> None:
    """Wrap a plain page's text in <article>. With no container, trafilatura takes paragraphs without headings."""
    page_length = len(tree.xpath("normalize-space(body)"))
    for container in tree.xpath("//*[p]"):
        length = sum(len(part.xpath("normalize-space()")) for part in container.iterchildren(*_CONTENT_TAGS))
        if length > _MIN_ARTICLE_SHARE * page_length:
            article = container.makeelement("article")
            article.text = container.text
            container.text = None
            article.extend(list(container))
            container.append(article)
            return
