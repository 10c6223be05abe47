"""Render links: pictures and categories are cut, and any other link leaves its label."""

import re

import mwparserfromhell
from mwparserfromhell.nodes import ExternalLink, Wikilink

from qgcore.wiki.site import CATEGORY, FILE, Site
from qgcore.wiki.wikitext.marks import ANGLE, BREAK, GAP, PICTURE

# mwparserfromhell backtracks over unclosed brackets, and its time can double with each link inside another.
_MAX_PARSED_BRACKETS = 100
_MAX_PARSED_DEPTH = 4
_LINK_EDGE = re.compile(r"\[\[|\]\]")

# A caption holds links, and they may hold one more. Possessive, and of fixed depth, so failing is linear too.
_FLAT = r"[^][]++|\[[^][]*+\]|\[(?!\[)|\](?!\])"
_NESTED = rf"(?:{_FLAT}|\[\[(?:{_FLAT}|\[\[[^][]*+\]\])*+\]\])*+"
_PREFIXED_LINK = re.compile(rf"\[\[([^][|:\n]{{1,40}}+):({_NESTED})\]\]")
# A header names no aliases, such as German "Bild", so the file's ending tells.
_MEDIA_FILE = re.compile(r"[^|]*\.(?:jpe?g|png|svg|gif|tiff?|webp|og[gav]|webm) *(?:\||$)", re.IGNORECASE)
_FRAMED = re.compile(r"\|\s*+(?:thumb|thumbnail|frame|framed|left|right|center|centre|none)\s*+(?:[|=]|$)")
_LANGUAGE = re.compile(r"(?!doi|hdl|rfc|mw|voy|wmf|wp)[a-z]{2,3}(?:-[a-z]+)*|simple")
_PLAIN_LINK = re.compile(r"\[\[(?:[^][|]*+\||:)?([^][]++)\]\]")
_UNUSUAL_LINK = re.compile(r"\[(?:\[|//|[A-Za-z]++://|mailto:)")


def cut_media(text: str, site: Site) -> str:
    """Replace pictures, categories and links to other languages by marks."""

    def replace(link: re.Match[str]) -> str:
        prefix, rest = link.groups()
        namespace = site.namespace_of(prefix + ":")
        if namespace == CATEGORY or ("|" not in rest and _LANGUAGE.fullmatch(prefix)):
            return GAP
        if namespace == FILE or (prefix.lower() != "media" and _MEDIA_FILE.match(rest)):
            return BREAK if _FRAMED.search(rest) else PICTURE
        return link[0]

    return _PREFIXED_LINK.sub(replace, text)


def is_slow_to_parse(text: str) -> bool:
    """Tell whether the text has more brackets, or deeper links, than any prose does."""
    if text.count("[") > _MAX_PARSED_BRACKETS:
        return True
    depth = 0
    for edge in _LINK_EDGE.findall(text):
        depth = depth + 1 if edge == "[[" else max(depth - 1, 0)
        if depth > _MAX_PARSED_DEPTH:
            return True
    return False


def render_links(text: str) -> str:
    """Replace each link by its label. Only an unusual link needs the parser."""
    text = "".join(_PLAIN_LINK.split(text))
    if "[" not in text or not _UNUSUAL_LINK.search(text) or "{{" in text or is_slow_to_parse(text):
        return text
    shown = []
    for node in mwparserfromhell.parse(text.replace("<", ANGLE), skip_style_tags=True).nodes:
        if isinstance(node, Wikilink):
            shown.append(str(node.text or node.title))
        elif isinstance(node, ExternalLink) and node.brackets:
            shown.append(str(node.title or GAP))  # with no label it shows as a number, like a footnote
        else:
            shown.append(str(node))
    return "".join(shown).replace(ANGLE, "<")
