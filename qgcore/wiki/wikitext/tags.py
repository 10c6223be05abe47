"""The tags that are dealt with on the whole page, before its lines are sorted.

Comments and the elements that hold no prose are cut. Extensions that only wrap prose are unwrapped. What CSS hides
is cut and counted, and an unknown tag leaves a hole.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from qgcore import css
from qgcore.wiki.wikitext.formulas import render_chemistry, render_math
from qgcore.wiki.wikitext.inline import INLINE_TAGS
from qgcore.wiki.wikitext.marks import BREAK, DISPLAY, GAP, HOLE, literal

BLOCK_TAGS = "div|p|blockquote|hr"
LAYOUT_TAGS = "center|t[rdh]|table|caption|li|d[dt]|[uod]l|h[1-6]"

_MARKS_BY_TAG = {
    **dict.fromkeys(["ref", "includeonly", "indicator", "templatestyles", "section", "phonos", "languages"], GAP),
    **dict.fromkeys(["references", "gallery", "imagemap", "timeline", "graph", "mapframe", "table"], BREAK),
    **dict.fromkeys(["inputbox", "categorytree", "templatedata", "charinsert", "style", "script"], BREAK),
    **dict.fromkeys(["pre", "syntaxhighlight", "source", "poem", "score", "ul", "ol", "dl"], DISPLAY),
    **dict.fromkeys(["hiero", "maplink"], HOLE),
}
_RENDERERS: dict[str, Callable[[str], str]] = {
    "nowiki": lambda text: GAP + literal(text.replace("\n", " ")),
    "math": render_math,
    "chem": render_chemistry,
    "ce": render_chemistry,
}
_OPAQUE_TAGS = [*_MARKS_BY_TAG, *_RENDERERS]
_OPAQUE_OPENING = re.compile(rf"<(?:!--|(?ai:({'|'.join(_OPAQUE_TAGS)}))(?=[\s/>])([^<>]*+)>)")
_OPAQUE_CLOSINGS = {name: re.compile(rf"</(?i:{name})\s*+>") for name in _OPAQUE_TAGS}
_REST_OF_LINE = re.compile(r"[ \t]*+\n")
_ATTRIBUTE = re.compile(r"""([\w-]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s/]*+)))?""")

_NAME_AND_ATTRIBUTES = r"([A-Za-z][\w-]*+(?::\w++)?)((?:\s[^<>]*+|/)?)>"
_TAG = re.compile(f"<(/?){_NAME_AND_ATTRIBUTES}")
_SUSPECT_OPENING = re.compile(f"<(?!(?:br ?/?|su[bp]|small|code)>){_NAME_AND_ATTRIBUTES}")  # all but the commonest
_KNOWN_TAG = re.compile("|".join([INLINE_TAGS, BLOCK_TAGS, LAYOUT_TAGS, "br|su[bp]", *_OPAQUE_TAGS]), re.IGNORECASE)
_EXTENSION_OPENING = re.compile(r"<(?i:translate|tvar|tabber)")
_TRANSLATION_TAG = re.compile(
    r"<(?:translate(?: nowrap)?>[ \t]*+\n?|/translate>|tvar[ |][^<>]*+>|/tvar>|/>)", re.IGNORECASE
)
_TABBER = re.compile(r"<tabber(?: [^<>]*+)?>((?:[^<]++|<(?!/?tabber))*+)</tabber>", re.IGNORECASE)
_TAB_LABEL = re.compile(r"(?:\|-\||\A(?!\s*+\|-\|))[^=]{0,200}+=[ \t]*+")
_STYLESHEET = re.compile(r"<style[^<>]*+>([^<]*+)")
_SIMPLE_SELECTOR = re.compile(r"\w*+([.#][\w-]++)")
_VOID_TAGS = ("br", "hr", "wbr", "img")


def cut_opaque(text: str) -> str:
    """Replace comments, and elements that hold no wikitext, by a mark or by their plain text.

    An element that never closes stays, as broken markup.
    """
    kept: list[str] = []
    unclosed = set()  # remembered, or each further opening would search to the end again
    copied = 0
    position = 0
    while opening := _OPAQUE_OPENING.search(text, position):
        start, position = opening.span()
        if opening[1] is None:
            start, position = _comment_span(text, copied, start)
            replacement = ""
        else:
            name = opening[1].lower()
            attributes = opening[2]
            if attributes.endswith("/"):
                replacement = _map_link_text(attributes) if name == "maplink" else GAP
            else:
                closing = None if name in unclosed else _OPAQUE_CLOSINGS[name].search(text, position)
                if not closing:
                    unclosed.add(name)
                    continue
                replacement = _render_opaque(name, attributes, text[position : closing.start()])
                position = closing.end()
        kept += text[copied:start], replacement
        copied = position
    kept.append(text[copied:])
    return "".join(kept)


def _comment_span(text: str, earliest: int, start: int) -> tuple[int, int]:
    """Return the span of a comment. One that is alone on its line takes the line, so that it parts no paragraph."""
    closing = text.find("-->", start + len("<!--"))
    end = len(text) if closing < 0 else closing + len("-->")
    before = text[earliest:start].rstrip(" \t")
    rest_of_line = _REST_OF_LINE.match(text, end) if before.endswith("\n") else None
    if rest_of_line:
        return earliest + len(before) - 1, rest_of_line.end() - 1
    return start, end


def _render_opaque(name: str, attributes: str, content: str) -> str:
    if name == "maplink":
        return _map_link_text(attributes)
    if name in ("syntaxhighlight", "source") and "inline" in attributes:
        name = "nowiki"
    elif "block" in attributes and name in ("math", "chem"):
        name = "pre"
    return _MARKS_BY_TAG.get(name) or _RENDERERS[name](content)


def _map_link_text(attributes: str) -> str:
    """Return a map link's label. With none it shows coordinates or a marker's number."""
    return _parse_attributes(attributes).get("text", HOLE) or GAP


def _parse_attributes(attributes: str) -> dict[str, str]:
    return {name.lower(): "".join(values) for name, *values in _ATTRIBUTE.findall(attributes)}


def unwrap_extensions(text: str) -> str:
    """Keep the prose of <translate>, <tvar> and <tabber>. Each tab becomes paragraphs, without its label."""
    if not _EXTENSION_OPENING.search(text):
        return text
    text = _TRANSLATION_TAG.sub("", text)
    for _ in range(2):  # tabs within tabs
        text = _TABBER.sub(lambda tabber: _TAB_LABEL.sub("\n\n", tabber[1]) + "\n\n", text)
    return text


def hiding_selectors(wikitext: str) -> frozenset[str]:
    """Return the classes and ids, as ".a" and "#b", that the page's own <style> elements hide."""
    selectors: set[str] = set()
    for sheet in _STYLESHEET.findall(wikitext):
        for rule, declarations in css.parse_rules(sheet):
            if css.hides(css.parse_style(declarations)):
                matches = (_SIMPLE_SELECTOR.fullmatch(selector.strip()) for selector in rule.split(","))
                selectors.update(match[1] for match in matches if match)
    return frozenset(selectors)


def cut_hidden_and_unknown(text: str, selectors: frozenset[str]) -> tuple[str, int]:
    """Cut the elements that CSS hides, and return their number too. An unknown element that holds text is a hole."""
    kept: list[str] = []
    hidden_count = 0
    copied = 0
    closings = None  # most pages never need them
    for tag in _SUSPECT_OPENING.finditer(text):
        name, attributes = tag.groups()
        is_empty = attributes.endswith("/") or name.lower() in _VOID_TAGS
        is_hidden = not is_empty and _hides(attributes, selectors)
        is_known = _KNOWN_TAG.fullmatch(name)
        if tag.start() < copied or (is_known and not is_hidden):
            continue

        if closings is None:
            closings = _pair_tags(text)
        closing = closings.get(tag.start())
        if is_hidden and (closing or "=" in attributes):  # prose such as "<a hidden cost>" is no element
            end = closing.end() if closing else _end_of_unclosed(text, tag)
            replacement = GAP
            hidden_count += 1
        elif not is_known and (attributes.endswith("/") or (closing and _is_one_element(text, tag, closing))):
            end = closing.end() if closing else tag.end()
            replacement = HOLE + name  # with a word, the hole is counted even where it is alone on its line
        else:
            continue
        kept += text[copied : tag.start()], replacement
        copied = end
    return "".join([*kept, text[copied:]]), hidden_count


def _pair_tags(text: str) -> dict[int, re.Match[str]]:
    """Map the position of each opening tag to the tag that closes it."""
    closings = {}
    open_positions: dict[str, list[int]] = {}
    for tag in _TAG.finditer(text):
        is_closing, name, attributes = tag.groups()
        positions = open_positions.setdefault(name.lower(), [])
        if is_closing and positions:
            closings[positions.pop()] = tag
        elif not is_closing and not attributes.endswith("/"):
            positions.append(tag.start())
    return closings


@lru_cache(maxsize=1024)
def _hides(attributes: str, selectors: frozenset[str]) -> bool:
    values = _parse_attributes(attributes)
    classes = values.get("class", "").split()
    if "hidden" in values or css.has_hiding_class(classes):
        return True
    if f"#{values.get('id')}" in selectors or any(f".{name}" in selectors for name in classes):
        return True
    return css.hides(css.parse_style(values.get("style", "")))


def _end_of_unclosed(text: str, tag: re.Match[str]) -> int:
    """Return where a browser would close an element: a <div> at the page's end, and any other with its paragraph."""
    paragraph_end = -1 if tag[2].lower() == "div" else text.find("\n\n", tag.end())
    return len(text) if paragraph_end < 0 else paragraph_end


def _is_one_element(text: str, opening: re.Match[str], closing: re.Match[str]) -> bool:
    """Tell whether two tags enclose content, and are not just mentioned in different paragraphs."""
    starts_line = text[opening.start() - 1 : opening.start()] in ("", "\n")
    return starts_line or text.find("\n", opening.end(), closing.start()) < 0
