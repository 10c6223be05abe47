import pytest

FIRST = "The mill was built in 1802 by Ann and Bo."


def test_long_lines_with_no_blank_line_between_them_are_paragraphs(read):
    line = " ".join([FIRST] * 6)
    found = read("notes.txt", f"{line}\nLater years\n{line}\n")
    assert [(p.title, p.section, p.text) for p in found] == [("notes", "", line), ("notes", "Later years", line)]


def test_a_short_last_line_with_no_stop_is_not_lost_as_a_heading(texts_of):
    last = "It closed in 1901 after a fire"
    assert texts_of("notes.txt", f"The Mill\n\n{FIRST}\n\n{last}\n") == [FIRST, last]


@pytest.mark.parametrize("count", [1, 2, 3])
def test_short_sentences_with_no_stop_are_not_lost_as_headings(read, count):
    rules = ["The lock opens at six in summer", "The weir is closed to all boats", "Dogs must be kept on a lead"][
        :count
    ]
    found = read("a.txt", "\n\n".join(["Rules", *rules, FIRST]))
    assert [(p.title, p.text) for p in found] == [("Rules", text) for text in [*rules, FIRST]]


def test_a_list_loses_its_bullets_and_a_wrapped_dash_opens_none(texts_of):
    text = "The mill ground:\n- barley\n- winter\n  wheat\n\n"
    text += "It was sold in 1902 and pulled down by its buyer, who was a smith\n- or so it is said."
    assert texts_of("a.txt", text, 120)[0].split("\n") == [
        "The mill ground: barley; winter wheat.",
        "It was sold in 1902 and pulled down by its buyer, who was a smith - or so it is said.",
    ]


@pytest.mark.parametrize(
    "word",
    ["con|struction", "Scar|borough", "water-|driven", "Anglo-|Saxon", "Oxford-|based", "pre- |and", "COVID-|19"],
)
def test_a_word_that_a_line_break_cut_is_made_whole(texts_of, word):
    first, second = word.split("|")
    assert texts_of("a.txt", f"It is {first.rstrip('- ')}-\n{second} work.") == [f"It is {first}{second} work."]


def test_a_terminals_colour_codes_are_no_text(read):
    (paragraph,) = read("a.txt", "\x1b[32mThe lock was rebuilt in stone.\x1b[0m")
    assert paragraph.text == "The lock was rebuilt in stone."
