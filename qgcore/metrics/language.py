"""Whether a text is in another language than English, which is all that the models know."""

import regex

from qgcore.text import words

# Common in English, and rare as words of other languages.
_ENGLISH = frozenset(
    """the and to is was that with for it this are were be by from have has had not but they you my its which their
    his her or at we if can will would there these""".split()  # noqa: SIM905
)
_FEWEST_WORDS, _LEAST_SHARE = 15, 0.05
_USUAL_FOREIGN_SHARE = 0.05
_LATIN, _LETTER = regex.compile(r"\p{Latin}"), regex.compile(r"\p{L}")


def is_foreign(text: str) -> bool:
    """A few words in Latin letters are too few to tell, and pass."""
    if 2 * len(_LATIN.findall(text)) < len(_LETTER.findall(text)):
        return True
    found = words(text)
    return len(found) >= _FEWEST_WORDS and sum(word in _ENGLISH for word in found) < _LEAST_SHARE * len(found)


def foreign_warning(foreign: int, paragraphs: int) -> str | None:
    """None for a few: English text has its lists of names and its quotations."""
    if foreign <= _USUAL_FOREIGN_SHARE * paragraphs:
        return None
    share = f"{foreign / paragraphs:.0%} of the paragraphs do not look like English"
    return f"{share}; the models know no other language, so questions about them will be half English"
