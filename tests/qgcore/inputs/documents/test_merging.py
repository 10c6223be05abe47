import pytest

from qgcore.inputs.documents.paragraphs import body
from qgcore.text import MAX_NAME_CHARACTERS, sentence_starts

SAID = "The lock was rebuilt in stone after the flood."
CODE = "\n\n```\nturn()\n```\n\n"


def numbered(count):
    return [f"Gate {number} was hung in oak by the canal company." for number in range(count)]  # of 10 words


@pytest.mark.parametrize(
    ("opening", "line"),
    [
        ("# Locks\n## Hours\n", "Locks: Hours\n"),
        ("# Locks\n## LOCKS\n", "Locks\n"),
        ("Hi\n## Hours\n", "Hours\n"),
        ("", ""),
    ],
)
def test_a_passage_opens_with_the_names_that_it_has(read, opening, line):
    (passage,) = read("index.md", opening + SAID, 120)
    assert (passage.text, body(passage)) == (line + SAID, SAID)
    assert sentence_starts(passage.text)[-1] == len(line)


def test_long_names_are_cut_so_that_their_line_is_still_a_sentence(read):
    (passage,) = read("a.md", f"# {'Lock ' * 90}\n## {'Weir ' * 90}\n{SAID}", 120)
    assert sentence_starts(passage.text)[-1] == passage.text.index(SAID) <= MAX_NAME_CHARACTERS + 1


@pytest.mark.parametrize("between", ["\n\n", " "])
def test_a_section_is_cut_near_the_target_and_loses_nothing(read, between):
    found = read("a.md", f"# Locks\n{between.join(numbered(13))}\n## Hours\n{SAID}", 50)
    assert [(p.section, len(body(p).split())) for p in found] == [("", 50), ("", 50), ("", 30), ("Hours", 9)]
    assert " ".join(" ".join(body(p).split()) for p in found) == " ".join([*numbered(13), SAID])


def test_a_list_stays_with_its_lead_in(texts_of):
    source = f"{' '.join(numbered(5))}\n\nThe mill was made to grind three kinds of grain for sale:"
    source += "\n\n- barley\n- rye\n- oats"
    assert texts_of("a.md", source, 50)[1].endswith("three kinds of grain for sale: barley; rye; oats.")


def test_each_part_of_a_long_list_repeats_its_lead_in(texts_of):
    found = texts_of("a.md", "It is old. It has gates:\n\n- " + "\n- ".join(numbered(15)), 50)
    assert [text.partition(" Gate")[0] for text in found] == [
        "It is old. It has gates:",
        "It has gates:",
        "It has gates:",
    ]


@pytest.mark.parametrize(
    ("lead_in", "left"),
    [
        ("For example:", ""),
        ("To open the upper gate from a script, run:", ""),
        ("The following call turns the wheel of the mill:", ""),
        ("Then call", ""),
        ("To open the upper gate, use the following command.", ""),
        ("Or if you just want a single turn:", ""),
        ("The turn function moves the wheel once, like this:", " The turn function moves the wheel once."),
    ],
)
def test_a_lead_in_to_code_goes_with_it_unless_it_states_something(texts_of, counters, lead_in, left):
    assert texts_of("a.md", f"{SAID} {lead_in}{CODE}which turns it. It is loud.", 120) == [f"{SAID}{left}\nIt is loud."]
    assert (counters.counts["left_out"], counters.counts["paragraphs"]) == ({"code": 1}, {"fragment": 1 if left else 2})


def test_a_menu_of_links_is_counted_and_left_out(texts_of, counters):
    assert texts_of("a.md", f"{SAID}\n\n- [How to open the upper gate](a)\n- [Hours](b)", 120) == [SAID]
    assert counters.counts["paragraphs"] == {"too_short": 2}


def test_with_no_target_each_block_is_a_paragraph(texts_of):
    assert texts_of("a.md", f"# Locks\nRun this:{CODE}- rye\n- oats") == ["Run this:", "rye", "oats"]


def test_a_transcript_without_full_stops_is_cut_between_words(read):
    passages = read("talk.txt", "and so we went on " * 200, passage_words=100)
    assert [len(passage.text.split()) for passage in passages] == [100] * 10
