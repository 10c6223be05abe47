"""What a text's language means for pivotqa: whether it is English, how it asks, and whether it spaces its words."""

from functools import cache, lru_cache
from typing import Any

import regex

from qgcore.text import words

QUESTION_MARKS = "?？؟፧\u037e"  # with those that end a question in Chinese, Arabic, Ethiopic and Greek

# These are common in English, and are no words of other languages.
_ENGLISH_WORDS = frozenset({"the", "and", "that", "with", "which", "this", "from", "were", "they", "it", "you", "his"})
_MIN_ENGLISH_SHARE = 0.05
_MIN_LEAD = 20  # in log-probability, of another language over English. With less, a few English words often have one
_IDENTIFIED_CHARACTERS = 1000
_USUAL_FOREIGN_SHARE = 0.05
_LATIN = regex.compile(r"\p{Latin}")
_LETTER = regex.compile(r"\p{L}")
_UNSPACED_CHARACTER = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
_ASKS = regex.compile(
    rf"""
    [{QUESTION_MARKS}]["'”’“»」]*$
    | ՞  # Armenian marks the word that asks
    | \p{{Greek}}.*;$
    | [かの]。$  # written Japanese ends a question with a particle and a full stop
    | [\p{{Thai}}\p{{Lao}}\p{{Myanmar}}\p{{Tibetan}}][\p{{P}}]?$  # these scripts need no question mark
    """,
    regex.VERBOSE,
)


@lru_cache(maxsize=2048)  # it is asked for each of a paragraph's candidates
def is_foreign(text: str) -> bool:
    """Tell whether a text is in another language than English. A few words in Latin letters are too few to tell."""
    if not text.isascii() and 2 * len(_LATIN.findall(text)) < len(_LETTER.findall(text)):
        return True
    tokens = words(text)
    if sum(word in _ENGLISH_WORDS for word in tokens) >= _MIN_ENGLISH_SHARE * len(tokens):
        return False  # which settles nearly all English text without the identifier
    scores = dict(_language_identifier().rank(text[:_IDENTIFIED_CHARACTERS]))
    return max(scores.values()) - scores["en"] > _MIN_LEAD


@cache
def _language_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # it takes half a second to load

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def has_question_mark(question: str) -> bool:
    """Tell whether a text is punctuated as its script punctuates a question."""
    return bool(_ASKS.search(question))


def foreign_warning(foreign: int, paragraphs: int) -> str | None:
    """Word a warning about foreign paragraphs. A few need none, since English has its quotations and lists of names."""
    if foreign <= _USUAL_FOREIGN_SHARE * paragraphs:
        return None
    share = f"{foreign / paragraphs:.0%} of the paragraphs do not look like English"
    return f"{share}; the models know no other language, so questions about them will be half English"


def is_unspaced(text: str) -> bool:
    """Tell whether a text is mainly in a script without spaces, such as Chinese, and does not merely quote one."""
    if text.isascii():
        return False
    remainder, characters = _UNSPACED_CHARACTER.subn(" ", text)
    return characters > 0 and characters > len(words(remainder))


def split_unspaced(text: str) -> list[str]:
    """Split a text at its spaces, and around each character of a script that has none."""
    return _UNSPACED_CHARACTER.sub(r" \g<0> ", text).split()
