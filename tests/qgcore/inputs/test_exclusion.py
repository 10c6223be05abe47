import pytest

from qgcore.datasets.titles import read_articles, title_key
from qgcore.errors import InputError
from qgcore.inputs.exclusion import Exclusions, read_exclusions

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
        read_articles(str(tmp_path / "titles.txt"))
