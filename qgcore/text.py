"""Words, sentences and passages of prose, as character offsets, and the length of text in any script."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

import regex  # its \w, unlike re's, takes in combining marks
import sentencex

UNSPELLABLE = "\ufffd"  # in a generated question, stands for characters that the model cannot write

# A limit in tokens bounds no answer, since one unknown token may stand for any number of characters.
MAX_ANSWER_CHARACTERS = 400
MAX_NAME_CHARACTERS = 300  # of the line that opens a passage with its title and heading

# "U.S.", "$1,200.50", "45%" and "10:30" are each one word.
_WORD = regex.compile(r"(?:\p{Lu}\.){2,}|[$£€¥]?\w+(?:(?<=\d)[.,:]\d\w*)*%?")
_UNSPACED_SENTENCE_END = regex.compile("[。！？]+[”」』）]*")  # `sentence_starts` splits only at white space
_WRAPPED_LINE = regex.compile(r"[^\s.!?…:;\"'”’)][ \t]*+\r?\n\S")
_PARAGRAPH_BREAK = regex.compile(r"(?:[.!?…。！？\"”]|\n)[ \t\r]*+\n\s*+")

# sentencex's time grows with the square of the length for some texts, such as those full of unclosed quotation marks.
_CHUNK_CHARACTERS = 5000
_LOOKAHEAD_CHARACTERS = 500  # whether a sentence ends depends on what follows

# Scripts that put no spaces between words, each with about how many characters a word has.
_UNSPACED_SCRIPTS = {
    regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]+"): 2,
    regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]+"): 5,
}
_MAX_CHARACTERS_PER_WORD = 8  # on average, in nearly all text that has spaces


# Words


def count_words(text: str, *, single_spaced: bool = False) -> int:
    """Count words by the spaces, or by the characters if there are few spaces. Single spaces are quicker to count."""
    count = text.count(" ") + 1 if single_spaced else len(text.split())
    if len(text) <= count * _MAX_CHARACTERS_PER_WORD or text.isascii():
        return count
    for script, word_length in _UNSPACED_SCRIPTS.items():
        count += sum(map(len, script.findall(text))) // word_length
    return count


def space_out(text: str) -> str:
    """Put spaces around each character of the scripts that have none between words."""
    if not text.isascii():
        for script in _UNSPACED_SCRIPTS:
            text = script.sub(lambda run: f" {' '.join(run[0])} ", text)
    return text


def word_spans(text: str) -> list[tuple[int, int]]:
    """Return the start and end of each word."""
    return [match.span() for match in _WORD.finditer(text)]


def words(text: str) -> list[str]:
    """Return the words of a text, in lower case."""
    return _WORD.findall(text.casefold())


# Sentences


def sentences(text: str) -> list[str]:
    """Split a text into sentences, without the white space between them."""
    return [text[start:end].strip() for start, end in pairwise([*sentence_starts(text), len(text)])]


def sentence_starts(text: str) -> list[int]:
    """Return 0, and the offset of each later sentence.

    A short first line, such as a passage's title and heading, ends one, unless later lines show the text to be wrapped.
    """
    first_line, _, body = text.partition("\n")
    body = body.lstrip()
    if first_line.strip() and len(first_line) <= MAX_NAME_CHARACTERS and body and not _WRAPPED_LINE.search(body):
        return _starts_by_chunks(first_line) + [len(text) - len(body) + start for start in _starts_by_chunks(body)]
    return _starts_by_chunks(text)


@lru_cache(maxsize=2048)  # a GPU's batch of paragraphs, each of which is split for several candidates
def sentence_bounds(text: str) -> tuple[int, ...]:
    """Return the offset of each sentence, and the text's length. Sentences of scripts without spaces count too."""
    unspaced_ends = (end.end() for end in _UNSPACED_SENTENCE_END.finditer(text))
    return tuple(sorted({*sentence_starts(text), *unspaced_ends, len(text)}))


def _starts_by_chunks(text: str) -> list[int]:
    starts = [0]
    offset = 0
    settled = _CHUNK_CHARACTERS - _LOOKAHEAD_CHARACTERS
    while len(text) - offset > _CHUNK_CHARACTERS:
        chunk = text[offset : offset + _CHUNK_CHARACTERS]
        chunk_starts = [offset + start for start in _later_starts(chunk) if start <= settled]
        starts += chunk_starts
        offset = chunk_starts[-1] if chunk_starts else offset + settled
    return starts + [offset + start for start in _later_starts(text[offset:])]


def _later_starts(text: str) -> list[int]:
    boundaries = [boundary for boundary in sentencex.get_sentence_boundaries("en", text) if boundary["text"].strip()]
    starts = (boundary["end_index"] - len(boundary["text"].lstrip()) for boundary in boundaries[1:])
    return [start for start in starts if text[start - 1].isspace()]  # sentencex also splits "ASP.NET"


# Passages


def passage_spans(
    text: str, target_words: int, max_characters: int, keep_whole: Iterable[tuple[int, int]] = ()
) -> list[tuple[int, int]]:
    """Cut a long text into passages of about `target_words`, which lack only the white space between them.

    A cut falls between paragraphs, or else between sentences, or else between words. None falls within a span of
    `keep_whole`, such as an answer.
    """
    cuts = list(_cuts(text, target_words, max_characters // 2))
    forbidden: set[int] = set()
    for start, end in keep_whole:
        forbidden.update(cuts[bisect_right(cuts, start) : bisect_right(cuts, end)])
    starts = [0]
    passage_words = 0
    for start, end in pairwise([*(cut for cut in cuts if cut not in forbidden), len(text)]):
        piece_words = count_words(text[start:end])
        is_small = passage_words < target_words / 4 or (end == len(text) and piece_words < target_words / 4)
        room = 2 * target_words if is_small else target_words
        if passage_words and (passage_words + piece_words > room or end - starts[-1] > max_characters):
            starts.append(start)
            passage_words = 0
        passage_words += piece_words
    spans = [(start, start + len(text[start:end].rstrip())) for start, end in pairwise(starts)]
    return [*spans, (starts[-1], len(text))]


def _cuts(text: str, target_words: int, max_characters: int) -> Iterator[int]:
    """Yield the offsets of pieces that have at most twice `target_words`, and at most `max_characters`."""

    def fits(piece: str) -> bool:
        return len(piece) <= max_characters and count_words(piece) <= 2 * target_words

    breaks = [match.end() for match in _PARAGRAPH_BREAK.finditer(text) if match.end() < len(text)]
    for offset, paragraph_end in pairwise([0, *breaks, len(text)]):
        paragraph = text[offset:paragraph_end]
        starts = [0] if fits(paragraph) else _starts_by_chunks(paragraph)
        for start, end in pairwise([*starts, len(paragraph)]):
            sentence = paragraph[start:end]
            yield offset + start
            if not fits(sentence):
                step = min(max_characters, len(sentence) * target_words // max(1, count_words(sentence)))
                yield from (offset + start + cut for cut in _cuts_within_sentence(sentence, step))


def _cuts_within_sentence(sentence: str, step: int) -> Iterator[int]:
    """Yield an offset about every `step` characters, after a space or a full stop of Chinese if there is one."""
    cut = 0
    while len(sentence) - cut > step:
        last_break = max(sentence.rfind(mark, cut, cut + step) for mark in " \n。")
        cut = last_break + 1 if last_break > cut else cut + step
        yield cut
