import textwrap

import pytest

from tests.qgcore.inputs.documents.pdf.builder import LOCK, WEIR, line, paragraph, pdf_file, row, scripted

SALE = "After two bad harvests the mill and all of its land were sold to the harbour company of"
BUYER = "Tessen in 1871, which used the pond to scour its channel."
TABLE = row(500, "Year", "Barley", "Wheat", font="bold") + row(488, "1820", "140", "35") + row(476, "1840", "165", "48")


def test_lines_become_paragraphs_less_what_only_a_page_needs(read, left_out):
    first = [
        (760, "Canal Times, 1"),
        (720, "The Upper Lock", "bold", 18),
        (690, "History . . . . . . . . . . 1"),
        (660, "1.1 History", "bold", 13),
        (640, "The lock was rebuilt in stone after the flood, and its con-"),
        (628, "struction took two years."),
        (616, "Boats paid a toll of one penny to the keeper until 1920."),
        (590, "The keeper lived in a cottage beside the lock, which was"),
        (60, "The toll was doubled on Sundays.", "body", 8),
    ]
    second = [
        (760, "Canal Times, 2"),
        (720, "sold in 1954."),
        (700, "open --gate upper", "code"),
        (680, "Visiting", "bold"),
        (660, "Visitors may bring:"),
        (648, "- dogs"),
        (636, "- small boats"),
    ]
    pages = ["".join(line(*each) for each in page) for page in (first, [], second)]
    assert [p.text.split("\n") for p in read("a.pdf", pdf_file(*pages), 120)] == [
        [
            "The Upper Lock: History",
            "The lock was rebuilt in stone after the flood, and its construction took two years.",
            "Boats paid a toll of one penny to the keeper until 1920.",
            "The keeper lived in a cottage beside the lock, which was sold in 1954.",
            "The toll was doubled on Sundays.",
        ],
        ["The Upper Lock: Visiting", "Visitors may bring: dogs; small boats."],
    ]
    assert left_out == {"page_without_text": 1, "contents": 1, "code": 1, "running_head": 2}


@pytest.mark.parametrize("order", ["by column", "right column first", "by row"])
def test_columns_are_read_one_after_the_other(prose_of, order):
    lines = textwrap.wrap(f"{LOCK} {WEIR}", 45)
    half = len(lines) // 2
    left = [line(700 - 12 * number, text) for number, text in enumerate(lines[:half])]
    right = [line(700 - 12 * number, text, x=320) for number, text in enumerate(lines[half:])]
    rows = [*map("".join, zip(left, right, strict=False)), *right[half:]]
    drawn = {"by column": left + right, "right column first": right + left, "by row": rows}[order]
    assert " ".join(prose_of("".join(drawn))) == f"{LOCK} {WEIR}"


@pytest.mark.parametrize(
    ("interruption", "kind"),
    [
        (line(80, "1 See the ledgers, p. 12.", size=8), "footnote"),
        (scripted(80, "^{1}See the ledgers of the company, p. 12."), "footnote"),
        (TABLE, "table"),
        (line(400, "Figure 2-1 Section through the wheel pit"), "caption"),
        (
            line(500, "Inflow", "bold", 12) + line(450, "the sluice is open.", "sans") + line(400, "Fig. 3. The pit."),
            "figure",
        ),
    ],
)
def test_a_sentence_runs_on_past_what_interrupts_it(paragraphs_of, left_out, interruption, kind):
    page = paragraph(700, f"{LOCK} {SALE}", width=45) + interruption + paragraph(700, BUYER, x=340, width=45)
    assert [(p.section, p.text) for p in paragraphs_of(page)] == [("", f"{LOCK} {SALE} {BUYER}")]
    assert left_out[kind] == 1


def test_a_sidebar_follows_the_paragraph_that_it_interrupts(prose_of):
    first = paragraph(700, f"{LOCK} {SALE}", width=45) + paragraph(700, WEIR, "sans", 11, x=320, width=40)
    assert prose_of(first, paragraph(700, f"{BUYER} {LOCK}", width=45)) == [f"{LOCK} {SALE} {BUYER} {LOCK}", WEIR]


@pytest.mark.parametrize(
    ("matrix", "rotation"),
    [("1 0 0 1 0 0", 90), ("0 1 -1 0 800 0", 90), ("0 -1 1 0 -300 700", 0), ("-1 0 0 -1 612 792", 180)],
)
def test_a_turned_page_is_read_upright(prose_of, matrix, rotation):
    assert prose_of(f"{matrix} cm {paragraph(700, LOCK)}{paragraph(660, WEIR)}", page=f"/Rotate {rotation}") == [
        LOCK,
        WEIR,
    ]


def test_a_sentence_that_holds_a_formula_is_a_hole(prose_of, counters):
    page = paragraph(700, f"{LOCK} The flow is given by") + line(655, "Q = A v / 2", "italic", x=200)
    assert prose_of(page + paragraph(630, f"where v is the speed. {WEIR}")) == [LOCK, WEIR]
    assert (counters.counts["left_out"], counters.counts["paragraphs"]) == ({"formula": 1}, {"hole": 2})


def test_the_cut_sentences_of_an_excerpt_are_holes(prose_of, counters):
    assert prose_of(paragraph(700, f"and so it stayed. {LOCK} {SALE}")) == [LOCK]
    assert counters.counts["paragraphs"]["hole"] == 1


def test_a_drop_capital_opens_its_word(prose_of):
    lines = textwrap.wrap(LOCK[1:], 60)
    page = line(688, "T", size=30) + "".join(
        line(700 - 12 * n, text, x=91 if n < 2 else 72) for n, text in enumerate(lines)
    )
    assert prose_of(page) == [LOCK]


def test_a_sentence_goes_on_in_a_column_that_a_figure_narrows(prose_of):
    lines = ["A ladder for the fish", "was built by Messrs", "Harrow and Quill in", "the same year."]
    narrow = "".join(line(660 - 12 * number, text) for number, text in enumerate(lines))
    assert prose_of(paragraph(700, LOCK) + narrow) == [LOCK, " ".join(lines)]
