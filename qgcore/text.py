"""Words and sentences of English prose, as character offsets, and the length of text in any script."""

from itertools import pairwise

import regex  # its \w, unlike re's, takes in combining marks
import sentencex

UNSPELLABLE = "\ufffd"  # in a generated question, stands for characters that the model cannot write

# A limit in tokens bounds no answer, since one unknown token may stand for any number of characters.
MAX_ANSWER_CHARACTERS = 400

# "U.S.", "$1,200.50", "45%" and "10:30" are each one word.
_WORD = regex.compile(r"(?:\p{Lu}\.){2,}|[$£€¥]?\w+(?:(?<=\d)[.,:]\d\w*)*%?")

# sentencex's time grows with the square of the length for some texts, such as those full of unclosed quotation marks.
_CHUNK_CHARACTERS = 5000
_LOOKAHEAD_CHARACTERS = 500  # whether a sentence ends depends on what follows

MAX_NAME_CHARACTERS = 300  # of the line that opens a passage with its title and heading
_OPEN_LINE = regex.compile(r"[^\s.!?…:;\"'”’)][ \t]*+\r?\n\S")

# Scripts that put no spaces between words, each with about how many characters a word has.
_UNSPACED = {
    regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]+"): 2,
    regex.compile(r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]+"): 5,
}
_MOST_CHARACTERS_A_WORD = 8  # on average, in nearly all text that has spaces


def count_words(text: str, *, single_spaced: bool = False) -> int:
    """By its spaces, or by its characters if it has few spaces. Single spaces are quicker to count."""
    count = text.count(" ") + 1 if single_spaced else len(text.split())
    if len(text) <= count * _MOST_CHARACTERS_A_WORD or text.isascii():
        return count
    return count + sum(sum(map(len, script.findall(text))) // width for script, width in _UNSPACED.items())


def space_out(text: str) -> str:
    """Put spaces around each character of the scripts that have none between words."""
    if not text.isascii():
        for script in _UNSPACED:
            text = script.sub(lambda run: f" {' '.join(run[0])} ", text)
    return text


def word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WORD.finditer(text)]


def words(text: str) -> list[str]:
    """The words of a text, in lower case."""
    return _WORD.findall(text.casefold())


def sentence_starts(text: str) -> list[int]:
    """0, and the first character of each later sentence.

    A short first line, such as a passage's title and heading, ends one, unless later lines show the text to be wrapped.
    """
    name, _, body = text.partition("\n")
    if name.strip() and len(name) <= MAX_NAME_CHARACTERS and (body := body.lstrip()) and not _OPEN_LINE.search(body):
        return _starts(name) + [len(text) - len(body) + start for start in _starts(body)]
    return _starts(text)


def sentences(text: str) -> list[str]:
    return [text[start:end].strip() for start, end in pairwise([*sentence_starts(text), len(text)])]


def _starts(text: str) -> list[int]:
    starts, at = [0], 0
    while len(text) - at > _CHUNK_CHARACTERS:
        settled = _CHUNK_CHARACTERS - _LOOKAHEAD_CHARACTERS
        found = [at + start for start in _later_starts(text[at : at + _CHUNK_CHARACTERS]) if start <= settled]
        starts += found
        at = found[-1] if found else at + settled
    return starts + [at + start for start in _later_starts(text[at:])]


def _later_starts(text: str) -> list[int]:
    found = [one for one in sentencex.get_sentence_boundaries("en", text) if one["text"].strip()]
    starts = (one["end_index"] - len(one["text"].lstrip()) for one in found[1:])
    return [start for start in starts if text[start - 1].isspace()]  # sentencex also splits "ASP.NET"
