"""Turn wikitext into paragraphs of plain prose. The cheap cuts come first, so the costly steps see only prose."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from qgcore.wiki.site import Site
from qgcore.wiki.wikitext.asides import drop_asides, drop_sounds_after_name
from qgcore.wiki.wikitext.blocks import Block, find_blocks
from qgcore.wiki.wikitext.expansion import TemplateExpander
from qgcore.wiki.wikitext.inline import render_tags, resolve_variants, strip_quotes
from qgcore.wiki.wikitext.links import cut_media, render_links
from qgcore.wiki.wikitext.marks import (
    ASIDE,
    BREAK,
    CALL,
    CALL_END,
    CALLS,
    DISPLAY,
    FORMULA,
    GAP,
    HOLE,
    MARKS,
    PICTURE,
    SOUND,
)
from qgcore.wiki.wikitext.tags import cut_opaque, hiding_selectors, unwrap_extensions

_SENTENCE_ENDS = tuple(".!?…。！？؟।")
_CLOSING_MARKS = "\"'”’»)] "
_UNKNOWN_RUN = re.compile(rf"(?:(?:{CALL}\d++{CALL_END}|{PICTURE}) *+)++")  # of unknown templates and small pictures
_BREAKS = re.compile(f"([{BREAK}{DISPLAY}][ {BREAK}{DISPLAY}]*+)")
_TAG = re.compile(r"<(?:/[A-Za-z]|!--|[A-Za-z]++ [a-z]++ ?=|(?i:ref|math|nowiki|su[bp]|span|pre|gallery|small)\b)")
_LINK = re.compile(r"\[(?:\[|https?://)|\]\]")
_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});")
_INVISIBLE = re.compile(f"[{MARKS}\xad\u200b\u200e\u200f\u2060\ufeff]")
_CONTINUATION = re.compile(r"[a-z]++\b|[,;.)]")
_LETTER = re.compile(r"[^\W\d_]")


class Prose(NamedTuple):
    """One paragraph of a page."""

    text: str
    section: str
    flaw: str | None  # why it must be left out: "hole", "markup", "fragment" or "hidden"
    unknown_templates: list[str]


def clean(wikitext: str, site: Site | None = None) -> list[Prose]:
    """Return every prose paragraph of a page, flawed or not, and then an empty one for each hidden element.

    Raises TooDeep if templates nest past the limit.
    """
    for mark in MARKS + "\r":
        if mark in wikitext:
            wikitext = wikitext.replace(mark, "")
    text = unwrap_extensions(cut_opaque(wikitext))
    text = cut_media(resolve_variants(text), site or Site())
    templates = TemplateExpander(text, hiding_selectors(wikitext))

    paragraphs: list[Prose] = []
    heading = ""
    section = ""
    for block in find_blocks(templates):
        if block.heading != heading:
            heading = block.heading
            section = _finish(CALLS.sub("", _render([templates.expand(heading)])))
        paragraphs += _block_paragraphs(block, section, templates)
    return paragraphs + [Prose("", "", "hidden", [])] * templates.hidden_count


def _block_paragraphs(block: Block, section: str, templates: TemplateExpander) -> Iterator[Prose]:
    parts = _split_at_breaks(_render(block.lines))
    for index, part in enumerate(parts):
        unknown_calls = CALLS.findall(part) if CALL in part else []
        if (unknown_calls or PICTURE in part) and not any(map(templates.wraps_words, unknown_calls)):
            part = _UNKNOWN_RUN.sub(_replace_unknown, part)
        text = _finish(part)
        if not _LETTER.search(text):
            continue

        follows_display = index > 0 or block.follows_display
        precedes_display = index < len(parts) - 1 or block.precedes_display
        flaw = None
        if HOLE in part or CALL in part:
            flaw = "hole"
        elif _has_markup(part):
            flaw = "markup"
        elif (follows_display and _CONTINUATION.match(text)) or (precedes_display and not _is_finished(text)):
            flaw = "fragment"
        yield Prose(text, section, flaw, list(map(templates.name, unknown_calls)))


def _render(lines: list[str]) -> str:
    """Join a block's lines and render their inline markup. Each step runs only if its markup may be there."""
    text = " ".join(strip_quotes(drop_sounds_after_name(line) if SOUND in line else line) for line in lines)
    if "[" in text:
        text = render_links(text)
    if "<" in text:
        text = render_tags(text)
    if "&" in text:
        text = text.replace("&nbsp;", " ")
    if GAP in text or SOUND in text or ASIDE in text:
        text = drop_asides(text)
    return text.replace(FORMULA, "")


def _split_at_breaks(text: str) -> list[str]:
    """Split a block at code or verse, and at a picture or a quotation that stands between two sentences."""
    if BREAK not in text and DISPLAY not in text:
        return [text]
    first, *rest = _BREAKS.split(text)
    parts = [[first]]
    for marks, after in zip(rest[::2], rest[1::2], strict=True):
        before = _UNKNOWN_RUN.sub("", parts[-1][-1])
        if DISPLAY in marks or not before.strip() or _is_finished(before):
            parts.append([])
        parts[-1].append(after)
    return [" ".join(part) for part in parts]


def _is_finished(text: str) -> bool:
    return text.rstrip(_CLOSING_MARKS).endswith((*_SENTENCE_ENDS, ":"))


def _replace_unknown(run: re.Match[str]) -> str:
    """Make unknown templates a hole, unless they stand where no word could: between sentences, attached like a tag."""
    text = run.string
    start, end = run.span()
    before = text[max(start - 12, 0) : start]
    follows_sentence = before.rstrip(_CLOSING_MARKS).endswith(_SENTENCE_ENDS)
    if end == len(text):
        return "" if follows_sentence else HOLE
    if not (text[end].isupper() or text[end] in '"“'):
        return HOLE
    is_picture = CALL not in run[0]
    if not before.strip():
        return "" if is_picture or not run[0].endswith(" ") else HOLE
    return " " if follows_sentence and (is_picture or not before.endswith(" ")) else HOLE


def _has_markup(text: str) -> bool:
    """Tell whether broken markup would show. The tests for single characters only save time."""
    if "{" in text and ("{{" in text or "{|" in text):
        return True
    if "}" in text and ("}}" in text or "|}" in text):
        return True
    if "=" in text and (text.startswith("==") or text.rstrip().endswith("==")):
        return True
    if "<" in text and _TAG.search(text):
        return True
    return ("[" in text or "]" in text) and bool(_LINK.search(text))


def _finish(text: str) -> str:
    """Decode entities and tidy spaces. This comes last, so that what an entity spells is never taken for markup."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "  " in text or not text.isprintable():
        text = " ".join(_INVISIBLE.sub("", text).split())
    return text.strip()
