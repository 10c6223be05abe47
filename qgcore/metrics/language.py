"""What a text's language means for pivotqa: whether it is English, and whether it puts spaces between words."""

import regex

from qgcore.text import words

# These are common in English, and rare as words of other languages.
_ENGLISH_WORDS = frozenset(
    """the and to is was that with for it this are were be by from have has had not but they you my its which their
    his her or at we if can will would there these""".split()  # noqa: SIM905
)
_MIN_WORDS = 15
_MIN_ENGLISH_SHARE = 0.05
_USUAL_FOREIGN_SHARE = 0.05
_LATIN = regex.compile(r"\p{Latin}")
_LETTER = regex.compile(r"\p{L}")
_UNSPACED_CHARACTER = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)


def is_foreign(text: str) -> bool:
    """Tell whether a text is in another language than English. A few words in Latin letters are too few to tell."""
    if 2 * len(_LATIN.findall(text)) < len(_LETTER.findall(text)):
        return True
    tokens = words(text)
    english = sum(word in _ENGLISH_WORDS for word in tokens)
    return len(tokens) >= _MIN_WORDS and english < _MIN_ENGLISH_SHARE * len(tokens)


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
