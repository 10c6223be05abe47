"""The block: a heading, a paragraph or a left-out part of a document, as the reader of every format yields it."""

import re
from typing import NamedTuple

NAMES = ("title", "heading")
# A link is a list item that is nothing but a link. A term is defined by the block after it.
TEXTS = ("prose", "item", "link", "term")
# Prose can lead into these, as in "To install it, run:", and such a sentence is left out with them.
EXHIBITS = ("code", "table", "figure", "formula", "caption")
# These stand outside the flow of the prose, so the text around them is read as if they were not there.
ASIDES = (
    "hidden",
    "draft",
    "running_head",
    "page_number",
    "line_number",
    "stamp",
    "label",
    "contents",
    "bibliography",
    "footnote",
    "page_without_text",
)
LEFT_OUT = EXHIBITS + ASIDES

HOLE = "\ufffc"  # stands for words that cannot be read, such as a variable's value; their sentence is left out

MIN_PROSE_CELL_WORDS = 15  # a table with no header and a cell this long only lays out prose

# Such a word labels the next paragraph, and the section goes on after it.
_ADMONITION = re.compile(
    r"(?:important)?note|notice|hint|tips?|important|attention|caution|warning|danger|example|copyright|relatedtopics?"
)
BIBLIOGRAPHY_HEADING = re.compile(
    r"(?:selected? |list of |notes and )?(?:references?|bibliograph(?:y|ie)|(?:works|literature|references) cited)"
    r"(?: list| and notes)?",
    re.IGNORECASE,
)

_CITING_NOTE = re.compile(
    r"^[*∗†‡]|https?:|www\.|@|©|\d{4}\)|\b(?:[Ss]ee|[Ii]d\.|[Ii]bid|[Cc]f\.|supra|pp?\. ?\d|v\. |[Cc]opyright"
    r"|[Ll]icen[cs]e|Universit|Proceedings|author|grant|supported|et al\.)"
)
_INVISIBLE = re.compile("[\xad\u200b\u2060\ufeff]")
_FOOTNOTE_MARK = re.compile(r"\s*(?:\[[^]]*\]\s*)+|[*†‡]")
_SENTENCE_ENDS = tuple(".!?…。！？")
_CLOSING_MARKS = "\"'”’)]」』"


class Block(NamedTuple):
    """One part of a document, in reading order."""

    kind: str  # one of NAMES, TEXTS or LEFT_OUT
    text: str = ""  # on one line; a left-out block needs none
    page: int | None = None  # where it starts, from 1, if the format has pages


# A reader yields this to say that the heading which opens the document is not its title.
UNTITLED = Block("untitled")


def normalise_spaces(text: str) -> str:
    """Put the text on one line, with single spaces and no invisible characters."""
    return " ".join(_INVISIBLE.sub("", text).split())


def render_superscript(text: str, before: str) -> str:
    """Write raised text on the line: a footnote's mark goes, and a power must not pass for more digits."""
    if _FOOTNOTE_MARK.fullmatch(text) or (before.endswith(tuple(".,;:”")) and text.isdigit()):
        return ""
    is_power = re.search(r"[\d−+]", text) or (before[-1:].isdigit() and text not in ("st", "nd", "rd", "th"))
    return f"^{text}" if is_power and text.strip() else text


def is_admonition(text: str) -> bool:
    """Tell whether a text is only a word such as "Note", however its letters are spaced."""
    return len(text) < 30 and bool(_ADMONITION.fullmatch(re.sub(r"\W", "", text.lower())))


def is_citing_note(text: str) -> bool:
    """Tell whether a footnote cites a source or credits someone, and so explains nothing."""
    return bool(_CITING_NOTE.search(text))


def is_finished(text: str) -> bool:
    """Tell whether the text ends as a sentence does."""
    return text.rstrip(_CLOSING_MARKS).endswith(_SENTENCE_ENDS)


def ends_paragraph(text: str) -> bool:
    """Tell whether the text ends as a sentence or a lead-in does."""
    return is_finished(text) or text.endswith(":")
