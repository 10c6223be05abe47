"""The words, lines and pages of a PDF. Lengths are in points, from the top left corner of the upright page."""

from dataclasses import dataclass
from typing import NamedTuple

Rectangle = tuple[float, float, float, float]  # left, top, right, bottom


class Font(NamedTuple):
    """A typeface, with what its name says of it."""

    name: str
    is_bold: bool = False
    is_italic: bool = False
    is_fixed_width: bool = False
    is_math: bool = False


OCR_FONT = Font("OCR")  # the fonts, sizes and baselines of an OCR layer are guesses


@dataclass(slots=True)
class Word:
    """Characters without a space between them, in one font."""

    text: str
    index: int  # of its first character on the page
    left: float
    right: float
    baseline: float
    size: float
    font: Font
    role: str  # "", the kind of block that the file's tags state, "artifact", "stamp", "hidden" or "redacted"
    follows_space: bool

    @property
    def is_hidden(self) -> bool:
        return self.role in ("hidden", "redacted")


class Line(NamedTuple):
    """The words on one baseline of one column."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    font: Font  # of most of its text; bold, italic or fixed-width only if all of it is
    role: str
    cell_gaps: int  # gaps as wide as those between the cells of a table
    math_share: float  # of its characters, those in a mathematical font, raised or lowered
    lead: str  # its opening words, if they are bold, italic or fixed-width and the rest is not
    has_note_mark: bool  # whether it opens as a footnote does


class Rule(NamedTuple):
    """A level or an upright line."""

    position: float  # its height if it is level
    start: float
    end: float


class Drawing(NamedTuple):
    """The lines and rectangles that set some of a page's text apart."""

    rules: list[Rule]  # the level ones, from the top
    grids: list[Rectangle]  # of ruled tables
    panels: list[Rectangle]  # framed or shaded, as a sidebar is


@dataclass
class Page:
    """The visible lines of one page."""

    number: int  # from 1
    height: float
    lines: list[Line]  # in the order in which they are drawn
    left_out: list[str]  # a kind of block for each thing that was removed
    bookmarks: list[str]  # the titles in the file's outline that point here
    is_picture: bool  # whether pictures cover nearly all of it
    drawing: Drawing
