"""Merging a section's blocks into passages that are worth asking about.

A passage has a line for each paragraph. A list joins the line of its lead-in, and is punctuated, since the models do
not see line breaks. A sentence that only leads into code, a table or a figure goes with what it led into.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from qgcore.counters import Counters
from qgcore.inputs.documents.blocks import LEFT_OUT, TEXTS, Block, ends_paragraph, is_finished
from qgcore.text import count_words, sentences

_ITEMS = ("item", "link")
_LABEL_WORDS = 4  # so few, with no stop, are a label and no sentence
_PHRASE_WORDS = 6
_LEAD_IN_WORDS = 6  # fewer say nothing without what follows them

_LAST_POINTER = re.compile(
    r",? \(?(?:for (?:example|instance)|e\.g\.?|i\.e\.?|like (?:this|so)|as (?:follows|shown(?: below| here)?))\)?$",
    re.IGNORECASE,
)
_POINTER = re.compile(
    r"\b(?:following|follows|below|here|examples?|this way)\b"
    r"|\b(?:this|these)(?:(?: \w+){0,2}$| (?:at|in|instead|into|to)\b)|^(?:but|or)\b|^if [^,]*$",
    re.IGNORECASE,
)
_DANGLING = re.compile(
    r"(?:\b(?:a|an|the|and|or|as|at|by|for|from|in|into|like|of|on|than|that|to|via|with|then|so|be|is|are|was|were"
    r"|either|both|add|becomes?|call|do|enter|executes?|gets?|gives?|include|run|say|see|set|try|type|use|write"
    r"|calling|doing|running|setting|typing|using|commands?|code|looks?|output|prints?|returns?)|,)$",
    re.IGNORECASE,
)
_GOES_ON = re.compile(
    r"(?:and|or|but|which|where|when|that|then|so|if|only|because|instead|to|in|on|as|for|with|is|are|will|would"
    r"|the|this|it|we|you)\b|[,.;)]"
)


def merge(blocks: list[Block], target: int, counters: Counters) -> list[str]:
    """Passages of about `target` words, and of up to twice that where a paragraph or a list would otherwise be cut."""
    lines = [line for run in _runs(list(_whole(blocks, counters))) for line in _lines(run, target, counters)]
    return ["\n".join(group) for group in _packed(lines, target)]


def _whole(blocks: list[Block], counters: Counters) -> Iterator[Block]:
    """The blocks of text, less the sentences that run into or out of a block that is left out."""
    edge = Block("edge")
    for before, block, after in zip([edge, *blocks], blocks, [*blocks[1:], edge], strict=False):
        if block.kind not in TEXTS:
            continue
        goes_on = before.kind in LEFT_OUT and _GOES_ON.match(block.text)
        leads_in = _leads_in(block) if after.kind in LEFT_OUT else after is edge and block.text.endswith(":")
        if not (goes_on or leads_in):
            yield block
            continue
        found = sentences(block.text)
        own = found[1:] if goes_on else found
        if leads_in and own:
            own = own[:-1] + _on_its_own(own[-1])
        counters.add("paragraphs", "fragment", len(found) - len(own))
        if own:
            yield Block(block.kind, " ".join(own))


def _leads_in(block: Block) -> bool:
    if is_finished(block.text):
        return bool(re.search(r"\b(?:[Tt]he following|as follows)\b", sentences(block.text)[-1]))
    return block.kind == "prose" or block.text.endswith(":")


def _on_its_own(lead_in: str) -> list[str]:
    """As a sentence, if it states something."""
    text = _LAST_POINTER.sub("", lead_in.rstrip(":, "))
    states = count_words(text) >= _LEAD_IN_WORDS and not (_POINTER.search(text) or _DANGLING.search(text))
    return [_finished(text)] if states and lead_in.endswith(":") else []


def _runs(blocks: list[Block]) -> list[list[Block]]:
    """The blocks that belong on one line: a list and its lead-in, or a term and its definition."""
    runs = [blocks[:1]] if blocks else []
    for before, block in pairwise(blocks):
        opens_menu = block.kind == "link" and before.kind == "prose" and is_finished(before.text)
        if (block.kind in _ITEMS and not opens_menu) or before.kind == "term" or before.text.endswith(":"):
            runs[-1].append(block)
        else:
            runs.append([block])
    return runs


def _lines(run: list[Block], target: int, counters: Counters) -> list[str]:
    """One, unless it is too long. Then each part of a list repeats the last sentence of the lead-in."""
    if all(block.kind == "link" or _is_label(block.text) for block in run):  # a menu, a badge or a stray label
        counters.add("paragraphs", "too_short", len(run))
        return []
    parts = _punctuated(run)
    if count_words(line := " ".join(parts)) <= 2 * target:
        return [line]
    has_lead_in = len(run) > 1 and run[0].kind not in _ITEMS and parts[0].endswith(":")
    lead = sentences(parts.pop(0)) if has_lead_in else []
    pieces = [piece for part in parts for piece in (sentences(part) if count_words(part) > target else [part])]
    groups = _packed(pieces, target)
    return [_finished(" ".join((lead[-1:] if at else lead) + group)) for at, group in enumerate(groups)]


def _is_label(text: str) -> bool:
    return count_words(text) <= _LABEL_WORDS and not ends_paragraph(text)


def _punctuated(run: list[Block]) -> list[str]:
    """Semicolons part a list of phrases, and full stops a list of sentences."""
    items = [block.text for block in run if block.kind in _ITEMS]
    are_short = sum(map(count_words, items)) <= _PHRASE_WORDS * len(items)
    stop = ";" if are_short or all(item[0].islower() for item in items) else "."
    parts = []
    for block, after in pairwise(run):
        if block.kind == "term":
            parts.append(block.text.rstrip(":") + ("," if after.kind == "term" else ":"))
        elif after.kind == "term":  # which has a colon of its own
            parts.append(_finished(block.text))
        elif ends_paragraph(block.text) or block.text.endswith((",", ";", " and", " or")):
            parts.append(block.text)
        else:
            parts.append(block.text + (stop if block.kind in _ITEMS else ":"))
    return [*parts, _finished(run[-1].text)]


def _finished(text: str) -> str:
    return text if is_finished(text) else f"{text.rstrip(':;,')}."


def _packed(texts: list[str], target: int) -> list[list[str]]:
    """A group passes the target only where a small one would be left otherwise."""
    groups: list[list[str]] = []
    size = 0
    for text in texts:
        words = count_words(text)
        if groups and size + words <= (2 * target if size < target / 4 else target):
            groups[-1].append(text)
            size += words
        else:
            groups.append([text])
            size = words
    if len(groups) > 1 and size < target / 4 and size + sum(map(count_words, groups[-2])) <= 2 * target:
        groups[-2:] = [groups[-2] + groups[-1]]
    return groups
