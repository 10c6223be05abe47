"""Merge the blocks of a section into passages that are worth asking about.

A passage has a line for each paragraph. A list joins the line of its lead-in, and is punctuated, since the models do
not see line breaks. A sentence that only leads into code, a table or a figure is left out with what it led into.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from qgcore.counters import Counters
from qgcore.inputs.documents.blocks import EXHIBITS, TEXTS, Block, ends_paragraph, is_finished
from qgcore.text import count_words, sentences

_ITEMS = ("item", "link")
_MAX_LABEL_WORDS = 4  # so few words with no full stop are a label, not a sentence
_MAX_SENTENCE_WORDS = 400
_MAX_PHRASE_WORDS = 6
_MIN_LEAD_IN_WORDS = 6  # fewer words say nothing without what follows them

_TRAILING_POINTER = re.compile(
    r",? \(?(?:for (?:example|instance)|e\.g\.?|i\.e\.?|like (?:this|so)|as (?:follows|shown(?: below| here)?))\)?$",
    re.IGNORECASE,
)
_POINTER = re.compile(
    r"\b(?:following|follows|below|here|examples?|this way)\b"
    r"|\b(?:this|these)(?:(?: \w+){0,2}$| (?:at|in|instead|into|to)\b)|^(?:but|or)\b|^if [^,]*$",
    re.IGNORECASE,
)
_DANGLING_END = re.compile(
    r"(?:\b(?:a|an|the|and|or|as|at|by|for|from|in|into|like|of|on|than|that|to|via|with|then|so|be|is|are|was|were"
    r"|either|both|found|add|becomes?|call|do|enter|executes?|gets?|gives?|include|run|say|see|set|try|type|use|write"
    r"|calling|doing|running|setting|typing|using|commands?|code|looks?|output|prints?|returns?)|,)$",
    re.IGNORECASE,
)
_CONTINUATION = re.compile(
    r"(?:and|or|but|which|where|when|that|then|so|if|only|because|instead|to|in|on|as|for|with|is|are|will|would"
    r"|the|this|it|we|you)\b|[,.;)]"
)
_LAST_CONJUNCTION = re.compile(r"[;,] (?:and|or|and/or)$")  # of an item, where a long list is cut
_ANNOUNCEMENT = re.compile(r"\b(?:[Tt]he following|as follows)\b")


def merge(blocks: list[Block], target_words: int, counters: Counters) -> list[Block]:
    """Merge a section's blocks into passages of about `target_words`, each with the page on which it starts.

    A passage has up to twice the target where a paragraph or a list would otherwise be cut.
    """
    text_blocks = list(_drop_fragments(blocks, counters))
    lines = [line for run in _group_runs(text_blocks) for line in _join_run(run, target_words, counters)]
    return [_join(group, "\n") for group in _pack(lines, target_words)]


def _drop_fragments(blocks: list[Block], counters: Counters) -> Iterator[Block]:
    """Yield the blocks of text, without the sentences that run into or out of an exhibit."""
    for index, block in enumerate(blocks):
        if block.kind not in TEXTS:
            continue
        follows_exhibit = index > 0 and blocks[index - 1].kind in EXHIBITS
        continues = follows_exhibit and _CONTINUATION.match(block.text)
        if index + 1 == len(blocks):
            leads_in = block.text.endswith(":")
        else:
            leads_in = blocks[index + 1].kind in EXHIBITS and _is_lead_in(block)
        if not (continues or leads_in):
            yield block
            continue

        all_sentences = sentences(block.text)
        kept = all_sentences[1:] if continues else all_sentences
        if leads_in and kept:
            kept = kept[:-1] + _as_statement(kept[-1])
        counters.add("paragraphs", "fragment", len(all_sentences) - len(kept))
        if kept:
            yield block._replace(text=" ".join(kept))


def _is_lead_in(block: Block) -> bool:
    if is_finished(block.text):
        return bool(_ANNOUNCEMENT.search(sentences(block.text)[-1]))
    return block.kind == "prose" or block.text.endswith(":")


def _as_statement(lead_in: str) -> list[str]:
    """Turn a lead-in into a sentence if it states something by itself, and otherwise return no sentence."""
    text = _TRAILING_POINTER.sub("", lead_in.rstrip(":, "))
    if not lead_in.endswith(":") or count_words(text) < _MIN_LEAD_IN_WORDS:
        return []
    if _POINTER.search(text) or _DANGLING_END.search(text):
        return []
    return [_add_full_stop(text)]


def _group_runs(blocks: list[Block]) -> list[list[Block]]:
    """Group the blocks that belong on one line: a list and its lead-in, or a term and its definition."""
    runs = [blocks[:1]] if blocks else []
    for previous, block in pairwise(blocks):
        opens_menu = block.kind == "link" and previous.kind == "prose" and is_finished(previous.text)
        if (block.kind in _ITEMS and not opens_menu) or previous.kind == "term" or previous.text.endswith(":"):
            runs[-1].append(block)
        else:
            runs.append([block])
    return runs


def _join_run(run: list[Block], target_words: int, counters: Counters) -> list[Block]:
    """Join a run into one line, or into several if it is long. Each part of a long list repeats its lead-in."""
    if all(block.kind == "link" or _is_label(block.text) for block in run):  # a menu, a badge or a stray label
        counters.add("paragraphs", "too_short", len(run))
        return []
    parts = _punctuate(run)
    whole_line = _join(parts, " ")
    if count_words(whole_line.text) <= 2 * target_words:
        return [whole_line]

    has_lead_in = len(run) > 1 and run[0].kind not in _ITEMS and parts[0].text.endswith(":")
    lead_in = sentences(parts.pop(0).text) if has_lead_in else []
    pieces = []
    for part in parts:
        if count_words(part.text) > target_words:
            pieces += [part._replace(text=piece) for piece in _cut_into_sentences(part.text, target_words)]
        else:
            pieces.append(part)

    lines: list[Block] = []
    for group in _pack(pieces, target_words):
        text = " ".join(lead_in + [piece.text for piece in group])
        lines.append(Block("prose", _add_full_stop(text), group[0].page if lines else run[0].page))
        lead_in = lead_in[-1:]
    return lines


def _cut_into_sentences(text: str, target_words: int) -> Iterator[str]:
    """Yield a text's sentences. A stretch far longer than any sentence, as in a transcript, is cut between words."""
    for sentence in sentences(text):
        words = sentence.split()
        if len(words) <= max(_MAX_SENTENCE_WORDS, target_words):
            yield sentence
        else:
            yield from (" ".join(words[start : start + target_words]) for start in range(0, len(words), target_words))


def _is_label(text: str) -> bool:
    return count_words(text) <= _MAX_LABEL_WORDS and not ends_paragraph(text)


def _punctuate(run: list[Block]) -> list[Block]:
    """End each block of a run with a mark: semicolons separate phrases, and full stops separate sentences."""
    items = [block.text for block in run if block.kind in _ITEMS]
    are_short = sum(map(count_words, items)) <= _MAX_PHRASE_WORDS * len(items)
    separator = ";" if are_short or all(item[0].islower() for item in items) else "."
    punctuated = []
    for block, following in pairwise(run):
        text = block.text
        if block.kind == "term":
            text = text.rstrip(":") + ("," if following.kind == "term" else ":")
        elif following.kind == "term":  # the term brings a colon of its own
            text = _add_full_stop(text)
        elif not ends_paragraph(text) and not text.endswith((",", ";", " and", " or")):
            text += separator if block.kind in _ITEMS else ":"
        punctuated.append(block._replace(text=text))
    return [*punctuated, run[-1]._replace(text=_add_full_stop(run[-1].text))]


def _add_full_stop(text: str) -> str:
    return text if is_finished(text) else f"{_LAST_CONJUNCTION.sub('', text).rstrip(':;,')}."


def _join(blocks: list[Block], separator: str) -> Block:
    return Block("prose", separator.join(block.text for block in blocks), blocks[0].page)


def _pack(blocks: list[Block], target_words: int) -> list[list[Block]]:
    """Group the blocks in order. A group passes the target only where a small group would be left otherwise."""
    min_words = target_words / 4
    max_words = 2 * target_words
    groups: list[list[Block]] = []
    sizes: list[int] = []
    for block in blocks:
        words = count_words(block.text)
        if groups and sizes[-1] + words <= (max_words if sizes[-1] < min_words else target_words):
            groups[-1].append(block)
            sizes[-1] += words
        else:
            groups.append([block])
            sizes.append(words)
    if len(groups) > 1 and sizes[-1] < min_words and sizes[-2] + sizes[-1] <= max_words:
        groups[-2:] = [groups[-2] + groups[-1]]
    return groups
