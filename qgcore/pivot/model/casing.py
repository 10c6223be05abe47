"""Sentences in capitals, put back into ordinary case for a model that has learnt from ordinary text.

Each character keeps its offset, so an answer that is found in the copy is a span of the original.
"""

from functools import lru_cache
from itertools import groupby, pairwise

import regex
from tokenizers import Tokenizer

from qgcore.metrics.copying import content_words
from qgcore.text import sentence_starts, words

_MIN_WORDS = 5  # fewer capitals in a row are a label or a name
_MIN_CAPITAL_SHARE = 0.8  # of a sentence's letters. A name or a unit in it may keep its own case
_MAX_ACRONYM_LETTERS = 3
_CAPITALISED_HANDICAP = 2  # on its rank, since any word is capitalised in a heading or at the start of a sentence
_CAPITAL_WORDS = regex.compile(r"\p{Lu}{2}\P{Ll}{2,40}?[^\pL]\p{Lu}{2}")  # a quick test that most texts fail
# Initials and words that hold a digit or an underscore stay as they are.
_CAPITAL_WORD = regex.compile(r"(?<!\w|\b\p{Lu}\.)(?!(?:\p{Lu}\.){2})(\p{Lu}+)(['’]\p{Lu}{1,2})?(?!\w)")
_NUMBER_ENDING = regex.compile(r"(?<=\b\d+)(?:ST|ND|RD|TH|S)\b")
_CAPITAL = regex.compile(r"\p{Lu}")
_LOWER_CASE = regex.compile(r"\p{Ll}")
_FIRST_CHARACTER = regex.compile(r"\w")


def restore_case(text: str, tokenizer: Tokenizer) -> str:
    """Recase the stretches of a text that are prose in capitals. Any other text is returned as it is."""
    if not _CAPITAL_WORDS.search(text):
        return text
    sentences = [text[start:end] for start, end in pairwise([*sentence_starts(text), len(text)])]
    restored = []
    for in_capitals, group in groupby(sentences, _is_in_capitals):
        stretch = list(group)
        if in_capitals and _is_prose("".join(stretch)):
            stretch = [_recase_sentence(sentence, tokenizer) for sentence in stretch]
        restored += stretch
    return "".join(restored)


def _is_in_capitals(sentence: str) -> bool:
    capitals = len(_CAPITAL.findall(sentence))
    return capitals >= _MIN_CAPITAL_SHARE * (capitals + len(_LOWER_CASE.findall(sentence)))


def _is_prose(text: str) -> bool:
    """Tell prose from a list of acronyms, which has no function word of two letters or more."""
    long_words = [word for word in words(text) if len(word) > 1 and word.isalpha()]
    return len(long_words) >= _MIN_WORDS and len(content_words(" ".join(long_words))) < len(long_words)


def _recase_sentence(sentence: str, tokenizer: Tokenizer) -> str:
    first = _FIRST_CHARACTER.search(sentence)

    def recase(match: regex.Match[str]) -> str:
        word = _usual_case(match[1], tokenizer) + (match[2] or "").lower()
        if first and match.start() == first.start():
            word = match[0][0] + word[1:]
        return word if len(word) == len(match[0]) else match[0]  # "İ" grows in lower case

    return _NUMBER_ENDING.sub(lambda ending: ending[0].lower(), _CAPITAL_WORD.sub(recase, sentence))


@lru_cache(maxsize=1 << 16)
def _usual_case(word: str, tokenizer: Tokenizer) -> str:
    """Guess a word's usual case. A vocabulary lists its commonest pieces first, so it knows that of common words."""
    from simplemma import is_known, lemmatize

    if len(word) == 1:
        return "a" if word == "A" else word
    lower = word.lower()
    if not content_words(lower):
        return lower
    spelling = _commonest_spelling(lower, tokenizer)
    if spelling:
        return spelling
    if not is_known(lower, lang="en"):
        return word if len(word) <= _MAX_ACRONYM_LETTERS else word.capitalize()
    lemma = lemmatize(lower, lang="en")
    lemma = _commonest_spelling(lemma.lower(), tokenizer) or lemma
    if lemma.isupper():
        return word
    return lower if lemma.islower() else word.capitalize()


def _commonest_spelling(lower: str, tokenizer: Tokenizer) -> str | None:
    """Pick a word's commonest case among the vocabulary's pieces, if it has any of them."""
    ranks = {}
    for spelling in (lower.upper(), lower.capitalize(), lower):
        pieces = tokenizer.encode(f" {spelling}", add_special_tokens=False).ids
        if len(pieces) == 1:
            ranks[spelling] = pieces[0] if spelling == lower else pieces[0] * _CAPITALISED_HANDICAP
    return min(ranks, key=ranks.__getitem__, default=None)
