import textwrap

import pytest

from tests.qgcore.inputs.documents.pdf.builder import LOCK, WEIR, line, paragraph, show

TEXT = f"{LOCK} {WEIR}"
FIRST_HALF = TEXT[: TEXT.index(" by a foot")]
SECOND_HALF = TEXT[len(FIRST_HALF) :]


@pytest.mark.parametrize(
    ("drawing", "kind"),
    [
        (lambda number: line(40, str(number), x=300), "page_number"),
        (lambda number: line(40, f"Page {number} of 2"), "page_number"),
        (lambda number: line(760, "i" * number), "page_number"),
        (lambda number: line(700, str(211 + number), "bold", 14, x=540), "page_number"),
        (lambda number: line(760, f"Canal Times, {number}", "bold"), "running_head"),
        (lambda number: line(760, f"{number + 40}  {['Locks', 'Mara Quill'][number - 1]}"), "running_head"),
        (lambda number: line(30, "This copy is for the use of members only.", size=8), "running_head"),
        (lambda number: f"/Artifact BMC {line(760, ['Locks', 'Weirs'][number - 1])} EMC", "running_head"),
        (lambda number: f"BT /body 20 Tf 0 1 -1 0 30 300 Tm {show('preprint 12 March')} ET", "stamp"),
        (lambda number: f"BT /bold 60 Tf 0.7 0.7 -0.7 0.7 150 300 Tm {show('DRAFT')} ET", "stamp"),
        (lambda number: f"0.85 g {line(400, ['DRAFT', 'COPY'][number - 1], 'bold', 60)}", "stamp"),
        (lambda number: line(400, "DRAFT", "bold", 60), "stamp"),
    ],
)
def test_a_sentence_runs_on_past_what_stands_in_the_margins(paragraphs_of, left_out, drawing, kind):
    paragraphs = paragraphs_of(paragraph(700, FIRST_HALF) + drawing(1), paragraph(700, SECOND_HALF) + drawing(2))
    assert [(p.title, p.section, p.text) for p in paragraphs] == [("a", "", TEXT)]
    assert left_out == {kind: 2}


def test_pages_of_one_line_each_are_no_running_heads(prose_of):
    texts = ["The lock was rebuilt in 1902.", "The lock was rebuilt in 1910."]
    assert prose_of(*(line(700, text) for text in texts)) == texts


@pytest.mark.parametrize(
    ("x", "step", "is_drawn_first"), [(50, 1, False), (50, 1, True), (400, 1, False), (50, 5, False)]
)
def test_line_numbers_are_left_out(prose_of, left_out, x, step, is_drawn_first):
    text = " ".join([TEXT] * 3)
    numbers = []
    lines = []
    for number, each in enumerate(textwrap.wrap(text, 60), 1):
        numbers.append("" if number % step else line(700 - 12 * number, str(number), x=x))
        lines.append(line(700 - 12 * number, each))
    parts = numbers + lines if is_drawn_first else map("".join, zip(numbers, lines, strict=True))
    assert prose_of("".join(parts)) == [text]
    assert left_out == {"line_number": len(lines) // step}


def test_numbers_that_open_sentences_are_no_line_numbers(prose_of):
    texts = [f"{count} boats passed the lock on that day." for count in (3, 4, 5)]
    assert " ".join(prose_of("".join(line(700 - 12 * number, text) for number, text in enumerate(texts)))) == " ".join(
        texts
    )


@pytest.mark.parametrize("x", [25, 560])
def test_a_page_number_level_with_a_line_stays_out_of_it(prose_of, left_out, x):
    first, second = textwrap.wrap(LOCK, 90)
    pieces = sorted([(x, line(688, "213", x=x)), (72, line(688, second))])
    assert prose_of(line(700, first) + "".join(piece for _, piece in pieces) + paragraph(660, WEIR)) == [LOCK, WEIR]
    assert left_out == {"page_number": 1}
