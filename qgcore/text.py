"""Words and sentences of English prose, as character offsets."""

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


def word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WORD.finditer(text)]


def words(text: str) -> list[str]:
    """The words of a text, in lower case."""
    return _WORD.findall(text.casefold())


def sentence_starts(text: str) -> list[int]:
    """0, and the first character of each later sentence."""
    starts, at = [0], 0
    while len(text) - at > _CHUNK_CHARACTERS:
        settled = _CHUNK_CHARACTERS - _LOOKAHEAD_CHARACTERS
        found = [at + start for start in _later_starts(text[at : at + _CHUNK_CHARACTERS]) if start <= settled]
        starts += found
        at = found[-1] if found else at + settled
    return starts + [at + start for start in _later_starts(text[at:])]


def _later_starts(text: str) -> list[int]:
    sentences = [one for one in sentencex.get_sentence_boundaries("en", text) if one["text"].strip()]
    starts = (one["end_index"] - len(one["text"].lstrip()) for one in sentences[1:])
    return [start for start in starts if text[start - 1].isspace()]  # sentencex also splits "ASP.NET"
