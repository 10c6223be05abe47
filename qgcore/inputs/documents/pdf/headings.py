"""Find the title and the headings of a PDF, by its outline, its tags and the type that they are set in."""

import re
from itertools import pairwise

from qgcore.inputs.documents.blocks import BIBLIOGRAPHY_HEADING, ends_paragraph, is_admonition
from qgcore.inputs.documents.pdf.characters import BULLET
from qgcore.inputs.documents.pdf.layout import (
    ITEM_MARKER,
    LARGE,
    SECTION_NUMBER,
    BodyStyle,
    Box,
    is_same_size,
    starts_lower,
)
from qgcore.text import count_words

_MAX_HEADING_WORDS = 20
_MAX_PLAIN_HEADING_WORDS = 8  # if its type hardly differs from the body's
_MAX_TITLE_WORDS = 35
_PARAGRAPH_WORDS = 25
_TITLE_SIZE = 1.25  # as a share of the body's

_LIST_HEADINGS = {
    "bibliography": BIBLIOGRAPHY_HEADING,
    "contents": re.compile(r"(?:table of )?contents|list of (?:figures|tables)|(?:subject |author )?index"),
}
_USUAL_HEADING = re.compile(
    r"abstract|introduction|summary|conclusions?|acknowledge?ments?|methods?|results|discussion"
    r"|attestation|declaration|dedication|foreword|preface"
)
_SUBSECTION = re.compile(r"\d+(?:\.\d+)+\.? \w")
_ABSTRACT = re.compile(r"(?:Abstract|ABSTRACT)(?: ?[—–:.-] ?| (?=[A-Z]))")
_AUTHORS = re.compile(
    r"@|\b(?:Universit|Institut|Dep(?:artmen)?t|College|Laborator|Inc\b)|^[Bb]y |\b[A-Z]\. [A-Z]|,.*,"
)
_WORD = re.compile(r"[^\W\d_]{2,}")


def without_number(heading: str) -> str:
    """Remove the number or letter that opens a heading."""
    number = SECTION_NUMBER.match(heading) or ITEM_MARKER.match(heading)
    return heading[number.end() :] if number else heading


def list_kind(heading: str) -> str:
    """Return "bibliography" or "contents" if a heading announces one, and otherwise ""."""
    return next((kind for kind, pattern in _LIST_HEADINGS.items() if pattern.fullmatch(_plain_name(heading))), "")


def is_generic(heading: str) -> bool:
    """Tell whether a heading is one that any document may have, such as "Introduction" or "Contents"."""
    return bool(_USUAL_HEADING.fullmatch(_plain_name(heading)) or list_kind(heading))


def is_bookmarked(box: Box, bookmarks: list[str]) -> bool:
    """Tell whether the file's outline names a box of its page."""
    if len(box.lines) > 4 or box.lines[0].cell_gaps > 1 or (_is_sentence(box.text) and not box.main_line.font.is_bold):
        return False
    return _is_among(box.text, bookmarks)


def _is_among(text: str, bookmarks: list[str]) -> bool:
    if not bookmarks:
        return False
    names = {_letters(text), _letters(without_number(text))} - {""}
    return any(_letters(title) in names or _letters(without_number(title)) in names for title in bookmarks)


def heading_kind(box: Box, body: BodyStyle) -> str:
    """Return "heading", "possible_heading" for a box that is one only if its text follows it, or ""."""
    text = box.text
    name = without_number(text)
    line = box.main_line
    word_count = count_words(name)
    is_statement = all(line.font.is_bold for line in box.lines) and text[-1].isalnum() and not is_mostly_names(text)
    if (
        word_count > (_MAX_TITLE_WORDS if is_statement else _MAX_HEADING_WORDS)
        or len(box.lines) > 4
        or sum(map(str.isalpha, name)) < 2
    ):
        return ""
    if _is_sentence(name) or name.startswith(("_", "^", "/s/")):
        return ""
    if is_admonition(name) or (line.math_share > 0.1 and not line.font.is_bold and re.search("[=→×∈≤≥]", name)):
        return ""
    if line.role == "heading":
        return "heading"
    if text.startswith(BULLET) or text.endswith((",", ";")) or line.math_share > 0.5 or box.size < 0.75 * body.size:
        return ""

    is_numbered = bool(SECTION_NUMBER.match(text))
    is_size_known = bool(line.font.name) or not body.font.name  # that of a font with no name is a guess
    is_large = box.size >= LARGE * body.size and is_size_known
    is_prominent = is_large or (all(line.font.is_bold for line in box.lines) and not body.font.is_bold)
    is_set_apart = name.isupper() or all(line.font.is_italic or line.font.name != body.font.name for line in box.lines)
    if starts_lower(name) and not (is_large or (is_prominent and is_numbered)):
        return ""
    if name.rstrip('”’")').endswith(".") and not (is_prominent and (_SUBSECTION.match(text) or _is_name(name))):
        return ""
    if is_generic(text) and (is_prominent or is_set_apart or is_numbered):
        return "heading"
    if is_prominent:
        return "heading" if is_numbered and box.size >= 0.95 * body.size else "possible_heading"

    if (ends_paragraph(text) and not text.endswith("?")) or len(box.lines) > 2:
        return ""
    is_short = word_count <= _MAX_PLAIN_HEADING_WORDS
    if is_set_apart:
        is_heading = is_short or is_numbered or name.isupper() or not box.ends_full
    else:
        is_phrase = is_short and len(box.lines) == 1 and not re.search(r"[\d:?]" if is_numbered else r"[\d,:?]", name)
        is_heading = is_phrase and not ITEM_MARKER.match(text) and (is_numbered or is_mostly_names(name))
    return "possible_heading" if is_heading else ""


def is_centred_above(phrase: Box, text: Box) -> bool:
    """Tell whether a phrase in the type of a text stands over its middle, as the headings of a law often do."""
    left_space = phrase.left - text.left
    is_centred = left_space > 3 * text.size and abs(left_space - (text.right - phrase.right)) < 5 * text.size
    is_name = phrase.text[0].isupper() and phrase.text[-1].isalnum() and not is_authors(phrase.text)
    return is_centred and is_name and is_same_size(phrase.size, text.size) and phrase.is_just_above(text, 3)


def split_run_in(box: Box, bookmarks: list[str]) -> list[Box]:
    """Split "Abstract", or a heading that is numbered or in the outline, from the paragraph that it opens."""
    first = box.lines[0]
    opens_with_bookmark = len(box.lines) > 1 and box.lines[1].text[0].isupper() and _is_among(first.text, bookmarks)
    if opens_with_bookmark and not is_bookmarked(box, bookmarks):
        return [Box([first], box.page), Box(box.lines[1:], box.page, box.ends_full)]
    abstract = _ABSTRACT.match(first.text)
    if abstract:
        lead = abstract[0]
    elif _SUBSECTION.match(first.lead) or _is_among(first.lead, bookmarks):
        lead = first.lead
    else:
        return [box]
    return split_lead(box, lead)


def split_lead(box: Box, lead: str) -> list[Box]:
    """Make a heading of the words that open a box, if a paragraph starts after them."""
    first = box.lines[0]
    rest = first.text[len(lead) :].lstrip(" .:")
    if not rest[:1].isupper() or count_words(box.text) < 15:
        return [box]
    heading = Box([first._replace(text=lead.rstrip(" —–:.-"))], box.page, kind="heading")
    return [heading, Box([first._replace(text=rest, lead="", cell_gaps=0), *box.lines[1:]], box.page, box.ends_full)]


def with_title(boxes: list[Box], body: BodyStyle, metadata_title: str) -> list[Box]:
    """Put the printed title before the other boxes of the first page, and keep its authors from being headings."""
    front = []  # what stands before the first paragraph
    for box in boxes:
        if box.kind == "prose" and is_paragraph(box):
            break
        front.append(box)
    parts = _find_title(boxes, front, body, metadata_title)
    if not parts:
        return boxes
    has_text = any(box.kind in ("prose", "item") for box in boxes)
    for box in front:
        is_name = count_words(box.text) <= _MAX_PLAIN_HEADING_WORDS and box.text.endswith((" Ltd.", " Inc.", " Co."))
        if is_name or (
            box.kind == "possible_heading" and (is_authors(box.text) or box.top < parts[0].top or not has_text)
        ):
            box.kind = "label"
    title = Box([line for part in parts for line in part.lines], parts[0].page, kind="title")
    return [title, *(box for box in boxes if box not in parts)]


def _find_title(boxes: list[Box], front: list[Box], body: BodyStyle, metadata_title: str) -> list[Box]:
    """Return the boxes of the largest heading. The metadata is often stale, so it only chooses among printed ones."""
    for name, explanation in pairwise(boxes):
        if explanation.text.lower().startswith("(exact name of registrant") and name.kind != "contents":
            return [name]  # a company's filing, whose largest heading is the name of the form
    candidates = [
        box
        for box in boxes
        if (box.size >= _TITLE_SIZE * body.size or (box in front and box.kind in ("heading", "possible_heading")))
        and box.kind not in ("table", "caption", "contents")
        and sum(map(str.isalpha, box.text)) >= 3
        and box.size > 0.9 * body.size
        and not (box.text.endswith(":") and box.size < _TITLE_SIZE * body.size)
        and count_words(box.text) <= _MAX_TITLE_WORDS
    ]
    if not candidates:
        return []
    largest = max(box.size for box in candidates)
    for box in candidates:
        if _letters(box.text) == _letters(metadata_title) and box.size > 0.6 * largest and count_words(box.text) > 3:
            return [box]
    tied = [box for box in candidates if is_same_size(box.size, largest)]
    parts = [max(tied, key=lambda box: (box in front, box.main_line.font.is_bold))]
    if is_generic(parts[0].text):
        return []
    for box in boxes[boxes.index(parts[0]) + 1 :]:  # wide spaces between its lines make several boxes of a title
        is_alike = box in tied and box.main_line.font == parts[0].main_line.font and box.kind != "heading"
        if not (is_alike and largest >= _TITLE_SIZE * body.size and parts[-1].is_just_above(box, 1.2)):
            break
        parts.append(box)
    return parts


def is_paragraph(box: Box) -> bool:
    """Tell whether a box has so many words, in sentences, that it is prose wherever it stands."""
    return count_words(box.text) >= _PARAGRAPH_WORDS and "." in box.text and not is_mostly_names(box.text)


def is_mostly_names(text: str) -> bool:
    """Tell whether most of the words have capitals, as in a title, an address or a list of authors."""
    words = [word for word in _WORD.findall(text) if word not in ("and", "the", "for", "of")]
    return sum(word[0].isupper() for word in words) > 0.6 * len(words)


def is_authors(text: str) -> bool:
    """Tell whether a text lists people or their addresses."""
    return bool(_AUTHORS.search(text)) and is_mostly_names(text) and not text.isupper()


def _is_sentence(text: str) -> bool:
    is_long = count_words(text) > _MAX_PLAIN_HEADING_WORDS
    return is_long and text.endswith((".", ":")) and not is_mostly_names(text)


def _is_name(text: str) -> bool:
    """Tell a short heading with a full stop, such as "Training details.", from a short sentence."""
    word_count = count_words(text)
    return word_count <= 3 or (word_count <= 6 and is_mostly_names(text))


def _plain_name(heading: str) -> str:
    return without_number(heading).lower().rstrip(":.")


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
