"""The main text of a web page. trafilatura tells it from the menus, notices and comments around it."""

import trafilatura
from lxml.html import HtmlElement
from trafilatura.settings import Extractor
from trafilatura.utils import decode_file

from qgcore.inputs.documents import elements
from qgcore.inputs.documents.blocks import Block

_CHROME = ("banner", "complementary", "contentinfo", "dialog", "alertdialog", "navigation", "search")  # ARIA roles
# trafilatura would cut these out of a sentence, or set them apart from it.
_INLINE = "//code[not(ancestor::pre)] | //*[self::button or self::time or self::label][../text()[normalize-space()]]"
# A manual's ids repeat its headings, and trafilatura would take a section on "templates" or "sharing" for boilerplate.
_SECTIONS = "//section[@id][not(@class)][h1 or ancestor::section] | //div[@id][@class='section']"
_BLANK_LINE = "\ue000"  # stands for two line breaks, which trafilatura would make one
_CONTENT = "p | ul | ol | dl | pre | h1 | h2 | h3"


def read_blocks(data: bytes) -> list[Block]:
    tree = elements.parse(decode_file(data))
    title = _title(tree)
    _prepare(tree)
    options = Extractor(output_format="html", comments=False)
    options.min_extracted_size = 0  # or the whole page would stand in for a short main text
    main = elements.read_blocks(elements.parse(trafilatura.extract(tree, options=options) or ""))
    parts = [Block(kind, part.strip()) for kind, text, _ in main for part in text.split(_BLANK_LINE)]
    return [Block("title", title), *parts]


def _title(tree: HtmlElement) -> str:
    """The page's own, less the site's name if a heading shows where that starts."""
    stated = " ".join(tree.findtext("head/title", "").split())
    headings = [" ".join(heading.text_content().split()) for heading in tree.iter("h1")]
    return max((text for text in headings if text and text in stated), key=len, default=stated)


def _prepare(tree: HtmlElement) -> None:
    for element in tree.xpath("body//*[@role]"):
        if element.get("role") in _CHROME and not element.xpath(".//main | .//article | .//*[@role='main']"):
            element.drop_tree()
    for section in tree.xpath(_SECTIONS):
        del section.attrib["id"]
    for element in tree.xpath(_INLINE):
        element.tag = "span"
    for table in tree.iter("table"):
        if not elements.holds_data(table):
            for part in table.xpath(". | tbody | tr | tbody/tr | tr/td | tbody/tr/td"):
                part.tag = "div"
    for second in tree.iter("br"):
        first = second.getprevious()
        if first is not None and first.tag == "br" and not (first.tail or "").strip() and (second.tail or "").strip():
            second.tail = _BLANK_LINE + second.tail
    if not tree.xpath("//main | //article | //*[@role='main']"):
        _mark_article(tree)


def _mark_article(tree: HtmlElement) -> None:
    """On a plain page trafilatura finds no container, and then takes the paragraphs without their headings."""
    whole = len(tree.xpath("normalize-space(body)"))
    for holder in tree.xpath("//*[p]"):
        if sum(len(part.xpath("normalize-space()")) for part in holder.xpath(_CONTENT)) > 0.75 * whole:
            article = holder.makeelement("article")
            article.text, holder.text = holder.text, None
            article.extend(list(holder))
            holder.append(article)
            return
