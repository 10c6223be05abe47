import json
import textwrap

import pytest

from qgcore.counters import Counters
from qgcore.datasets.titles import title_key
from qgcore.errors import InputError
from qgcore.inputs.exclusion import Exclusions, read_exclusions
from qgcore.inputs.finding import find_inputs
from qgcore.inputs.reading import ReadOptions, SplitReader
from qgcore.inputs.splits import split_inputs

TEXT = "The river rises in the northern hills and flows south for ninety miles, past three old towns, to the grey sea."


@pytest.mark.parametrize("title", ["Sky (United Kingdom)", "sky_(united_kingdom)", "Sky_%28United_Kingdom%29"])
def test_titles_match_however_they_are_spelt(title):
    assert Exclusions([title_key("Sky_(United_Kingdom)")], []).reason(title, "Any text.") == "excluded_title"


def test_a_reworded_paragraph_is_caught_under_another_title():
    exclusions = Exclusions([], [TEXT])
    assert exclusions.reason("Renamed", TEXT.replace("ninety", "about 90")) == "excluded_text"
    assert exclusions.reason("Other", "The river rises in spring, when the snow on the high ground has melted.") is None


@pytest.mark.parametrize(("single_titles", "reason"), [(True, "excluded_title"), (False, None)])
def test_a_single_title_may_name_a_collection_unless_it_is_listed(write_jsonl, tmp_path, single_titles, reason):
    path = write_jsonl([{"title": "Comments", "context": TEXT, "question": "Where to?", "answers": ["sea"]}])
    exclusions = read_exclusions([str(path)], single_titles=single_titles)
    assert exclusions.reason("Comments", "Another paragraph.") == reason
    assert exclusions.reason("Comments", TEXT) == (reason or "excluded_text")
    (tmp_path / "titles.txt").write_text("Comments")
    listed = read_exclusions([str(tmp_path / "titles.txt")], single_titles=single_titles)
    assert listed.reason("Comments", "Another paragraph.") == "excluded_title"


def test_an_empty_list_of_titles_is_refused(tmp_path):
    (tmp_path / "titles.txt").write_text("\n")
    with pytest.raises(InputError, match="lists no title"):
        read_exclusions([str(tmp_path / "titles.txt")])


def test_a_single_title_excludes_an_article_wherever_it_is_read_from(write_jsonl):
    path = write_jsonl([{"title": "Tay", "context": TEXT, "question": "Where to?", "answers": ["sea"]}])
    assert read_exclusions([str(path)]).reason("Tay", "Another paragraph.", is_article=True) == "excluded_title"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", f"{TEXT}\nAnother paragraph stands on a line of its own."),
        ("a.txt", f"A heading\n\n{textwrap.fill(TEXT, 40)}\n"),
        ("a.txt", TEXT.rstrip(".")),
        ("a.md", f"# Rivers\n\n{TEXT}"),
        ("a.jsonl", json.dumps({"text": TEXT})),
        ("a.json", json.dumps([TEXT])),
        ("a.csv", f'id,context\n1,"{TEXT}"'),
    ],
)
def test_a_file_of_paragraphs_excludes_by_its_text(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_exclusions([str(tmp_path / name)]).reason("Other", f"It is long. {TEXT}") == "excluded_text"


def test_a_listed_title_does_not_exclude_text_that_mentions_it(tmp_path):
    (tmp_path / "a.txt").write_text("Oslo\nThe Rise and Fall of the Old Mill\nApple Inc.\n")
    exclusions = read_exclusions([str(tmp_path / "a.txt")])
    assert exclusions.reason("Ann", "She wrote The Rise and Fall of the Old Mill.") is None
    assert exclusions.reason("Apple Inc.", "Any text.") == "excluded_title"


@pytest.mark.parametrize("sentences_before", range(4, 14))
def test_a_test_paragraph_is_left_out_wherever_a_long_row_is_cut(write_jsonl, sentences_before):
    halves = ["Staff get twenty days of paid leave in each year.", "They must book it through the portal weeks ahead."]
    gates = [f"Gate {number} was hung in oak by the canal company." for number in range(600)]
    path = write_jsonl([{"text": " ".join([*gates[:sentences_before], *halves, *gates[sentences_before:]])}])
    (split,) = split_inputs(find_inputs([str(path)], "/out"), None)
    options = ReadOptions(exclusions=Exclusions([], [" ".join(halves)]))
    kept = " ".join(paragraph.text for paragraph in SplitReader(split, options, Counters(), print).paragraphs())
    assert ("Gate 30 " in kept, halves[0] in kept, halves[1] in kept) == (True, False, False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '["Bell Rock", "Tay"]'),
        ("a.json", '["Bell Rock"]'),
        ("a.md", "# Test articles\n\n- Bell Rock\n- Tay\n"),
        ("a.txt", "1. Bell Rock\n2. Tay\n"),
        ("a.txt", "https://en.wikipedia.org/wiki/Bell_Rock#History\n"),
    ],
)
def test_titles_may_be_listed_as_people_list_them(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    exclusions = read_exclusions([str(tmp_path / name)])
    assert [exclusions.reason(title, "Any text.") for title in ("Bell Rock", "Forth")] == ["excluded_title", None]


def test_a_context_is_excluded_beside_a_text(write_jsonl):
    path = write_jsonl([{"text": "Where does the river rise?", "context": TEXT}])
    assert read_exclusions([str(path)]).reason("", TEXT) == "excluded_text"
