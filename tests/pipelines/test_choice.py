"""--include and --category."""

import json

import pytest

from jobs.run.config import read_config
from qgcore.wiki import articles as wiki_articles

MILLS = {"Article 1", "Article 30"}  # they lie in different files


@pytest.fixture
def dumps(write_dump, articles, tmp_path):
    pages = list((articles | {name: f"{articles[name]}\n[[Category:Old mills|*]]" for name in MILLS}).items())
    for number in range(2):
        write_dump(dict(pages[20 * number :][:20]), f"part{number}.xml")
    return tmp_path / "part*"


@pytest.fixture
def titles(tmp_path):
    (tmp_path / "titles.txt").write_bytes("\ufeffarticle_2\r\n\r\nArticle 30 \r\nNowhere\r\n".encode())
    return tmp_path / "titles.txt"


@pytest.fixture
def extract(cli, dumps, tmp_path):
    def run(*options, source=dumps, output="out"):
        return cli("extract", source, "--output", tmp_path / output, "--workers", 1, *options)

    return run


@pytest.fixture
def kept(rows_of, tmp_path):
    return lambda: {row["title"] for row in rows_of(tmp_path / "out", "paragraphs")}


def test_an_article_is_taken_by_its_title_or_its_category_and_no_other_is_cleaned(
    extract, titles, kept, tmp_path, monkeypatch
):
    cleaned, clean = [], wiki_articles.clean
    monkeypatch.setattr(wiki_articles, "clean", lambda *page: cleaned.append(page) or clean(*page))
    done = extract("--include", titles, "--category", "Old mills", "--category", "Weirs")
    assert (kept(), len(cleaned)) == ({"Article 2", *MILLS}, 3)
    assert done.result["pages"] == {"article": 3, "not_chosen": 37}
    assert done.result["unmatched"] == {"titles": 1, "categories": 1}
    assert ("such as: nowhere\n" in done.log, "such as: Weirs\n" in done.log) == (True, True)
    assert not [group for group in done.result if group.startswith("matched")]
    card = (tmp_path / "out/DATACARD.md").read_text()
    for row in ("| category | Old mills, Weirs |", "| include | titles.txt at", "| not_chosen | 37 |"):
        assert row in card


def test_a_category_as_it_is_typed_or_pasted_makes_the_same_run(extract, kept):
    extract("--category", "Old mills")
    for name in ("category:old_mills", " [[:Category: Old  mills]] "):
        assert "is already finished" in extract("--category", name).log
    assert kept() == MILLS
    assert "extraction.category was" in extract().error


def test_a_recipe_names_neither_unless_it_is_used(extract, titles, tmp_path):
    assert "unmatched" not in extract().result
    recipe = json.loads((tmp_path / "out/manifest.json").read_text())["recipe"]["extraction"]
    assert not recipe.keys() & {"include", "category"}
    assert "extraction.include was None" in extract("--include", titles).error


def test_a_run_that_chooses_nothing_is_refused_and_gives_way_to_the_mended_one(extract, kept):
    refused = extract("--category", "Old mill", "--allow-partial")
    assert (refused.status, "no article was chosen by 'Old mill'" in refused.error) == (2, True)
    assert (extract("--category", "Old mills").status, kept()) == (0, MILLS)


def test_an_extracted_folder_is_chosen_from_by_title_but_has_no_categories(extract, titles, kept, tmp_path):
    extract(output="all")
    assert "only a dump has categories" in extract("--category", "Old mills", source=tmp_path / "all").error
    assert extract("--include", titles, source=tmp_path / "all").result["paragraphs"] == {"kept": 4, "not_chosen": 76}
    assert kept() == {"Article 2", "Article 30"}


def test_an_empty_choice_is_refused_before_anything_is_read(extract, write_jsonl, titles, tmp_path):
    titles.write_text("\n")
    untitled = write_jsonl([{"id": "1", "context": "Ab", "question": "?", "answers": {"text": [], "answer_start": []}}])
    for path in (titles, untitled):
        assert "lists no title" in extract("--include", path).error
    assert "give a category's name" in extract("--category", "Category: ").error
    assert not (tmp_path / "out").exists()


def test_a_config_has_both_keys(tmp_path):
    corpus = 'inputs = ["a.xml"]\ninclude = ["titles.txt"]\ncategory = ["Category:Mills"]'
    (tmp_path / "run.toml").write_text(f'output = "out"\n[corpus]\n{corpus}')
    extraction = read_config(str(tmp_path / "run.toml")).extraction
    assert (extraction.include, extraction.category) == ((f"{tmp_path}/titles.txt",), ("Mills",))
