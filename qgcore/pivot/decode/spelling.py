"""From a question's tokens to its text, with the characters that the vocabulary lacks copied from the paragraph."""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from operator import eq

import regex
from tokenizers import Tokenizer

from qgcore.pivot.model.windows import UNKNOWN
from qgcore.text import UNSPELLABLE, sentence_starts, words

Characters = tuple[int, int]  # [start, end)

_WORD_WITH_GAP = regex.compile(rf"\w*(?:{UNSPELLABLE}\w*)+")
_CLAUSE_BREAK = regex.compile(r"[,;.] | (?:and|but|while|whereas) ")
_SPACE = regex.compile(r"\s")


def detokenize(tokenizer: Tokenizer, tokens: list[int], paragraph: str, answer: Characters | None = None) -> str:
    """Turn a question's tokens into text. `answer` helps to tell which of the paragraph's words a gap stands for."""
    text = tokenizer.decode(tokens, skip_special_tokens=False)
    special_tokens = _special_tokens(tokenizer)
    for token in special_tokens.keys() & tokens:
        text = text.replace(special_tokens[token], UNSPELLABLE)
    if UNSPELLABLE in text:
        text = _WORD_WITH_GAP.sub(_GapFiller(tokenizer, paragraph, answer).restore, text)
    return " ".join(text.split())


@lru_cache(maxsize=2)
def _special_tokens(tokenizer: Tokenizer) -> dict[int, str]:
    return {token: added.content for token, added in tokenizer.get_added_tokens_decoder().items() if added.special}


class _GapFiller:
    """Finds the word of a paragraph that a question's word with gaps was copied from."""

    def __init__(self, tokenizer: Tokenizer, paragraph: str, answer: Characters | None) -> None:
        self._paragraph = paragraph
        self._answer = answer
        self._sentence_starts = sentence_starts(paragraph)
        self._as_read = _normalise(paragraph)
        encoding = tokenizer.encode(paragraph, add_special_tokens=False)
        spans = [span for token, span in zip(encoding.ids, encoding.offsets, strict=True) if token == UNKNOWN]
        unknown_texts = {text[start:end] for text in (paragraph, self._as_read) for start, end in spans}
        self._gap = "|".join(map(regex.escape, sorted(unknown_texts, key=len, reverse=True)))

    def restore(self, word: regex.Match[str]) -> str:
        """Return the paragraph's word that fits best. If two different ones fit equally well, the gaps stay."""
        if not self._gap:
            return word[0]
        pattern = f"(?:{self._gap})".join(map(regex.escape, word[0].split(UNSPELLABLE)))
        places = {
            match.span()
            for text in (self._paragraph, self._as_read)
            for match in regex.finditer(rf"(?<!\w){pattern}(?!\w)", text)
        }
        fits = {place: self._fit(word, *place) for place in places}
        best_fit = max(fits.values(), default=None)
        spellings = {self._paragraph[start:end] for (start, end), fit in fits.items() if fit == best_fit}
        return spellings.pop() if len(spellings) == 1 else word[0]

    def _fit(self, word: regex.Match[str], start: int, end: int) -> tuple[int, ...]:
        """Rate a place in the paragraph as the source of a word, with the weightiest evidence first.

        That is the rest of its compound, as in "TNF-α"; being in the answer's sentence; the words beside it, as in
        "β subunit"; not being a part of the answer; being in the answer's clause; and being near the answer.
        """
        question = word.string
        sides = [  # each is the question's and the paragraph's text, read away from the word
            (question[: word.start()][::-1].lower(), self._as_read[:start][::-1].lower()),
            (question[word.end() :].lower(), self._as_read[end:].lower()),
        ]
        attached = sum(_shared_length(*map(_attached_text, side)) for side in sides)
        shared_words = sum(_shared_length(*map(words, side)) for side in sides)
        if not self._answer:
            return attached, shared_words
        answer_start, answer_end = self._answer
        sentence = bisect_right(self._sentence_starts, start)
        in_sentence = sentence == bisect_right(self._sentence_starts, answer_start)
        is_outside = end <= answer_start or answer_end <= start
        between = self._paragraph[min(end, answer_end) : max(start, answer_start)] if in_sentence else ""
        return attached, in_sentence, shared_words, is_outside, -len(_CLAUSE_BREAK.findall(between)), -len(between)


def _attached_text(text: str) -> str:
    """Return a text's start, up to its first space and without the punctuation that ends a clause."""
    return _SPACE.split(text, maxsplit=1)[0].rstrip("?.,;:")


def _shared_length(first: Sequence[str], second: Sequence[str]) -> int:
    """Count the characters or words with which two sequences both start."""
    return sum(takewhile(bool, map(eq, first, second)))


def _normalise(text: str) -> str:
    """Spell a text as T5's tokenizer reads it, with "2" for "₂", where that keeps each character's offset."""
    forms = (unicodedata.normalize("NFKC", character) for character in text)
    return "".join(form if len(form) == 1 else character for form, character in zip(forms, text, strict=True))
