"""Words and sentences of English prose, as character offsets."""

import regex  # its \w, unlike re's, takes in combining marks

UNSPELLABLE = "\ufffd"  # in a generated question, stands for characters that the model cannot write

# A limit in tokens bounds no answer, since one unknown token may stand for any number of characters.
MAX_ANSWER_CHARACTERS = 400

# "U.S.", "$1,200.50", "45%" and "10:30" are each one word.
_WORD = regex.compile(r"(?:\p{Lu}\.){2,}|[$£€¥]?\w+(?:(?<=\d)[.,:]\d\w*)*%?")
_SENTENCE_BREAK = regex.compile(
    r"""(?<!\b(?:\p{Lu}|Mrs?|Ms|Dr|Prof|St|Mt|Ft|Jr|Sr|Gen|Col|Lt|Capt|Rev|Sen|Gov|No|Vol|Op|vs?|ca?|e\.g|i\.e|al))
    [.!?]["'”’)\]]*\s+(?=["'“‘(\[]?[\p{Lu}\d])""",
    regex.VERBOSE,
)


def word_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _WORD.finditer(text)]


def words(text: str) -> list[str]:
    """The words of a text, in lower case."""
    return _WORD.findall(text.casefold())


def sentence_starts(text: str) -> list[int]:
    return [0, *(match.end() for match in _SENTENCE_BREAK.finditer(text))]
