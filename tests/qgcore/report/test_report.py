import html
import json
import re
import shutil
from pathlib import Path

from markdown_it import MarkdownIt

from qgcore.pairs.filters import table
from qgcore.report.corpus import most_doubtful

UNFILTERED = ("--filters", "none", "--workers", 1)


def test_a_users_text_stays_text_in_the_report_and_the_card(generate, write_jsonl, texts, tmp_path):
    markup = "<img src=x onerror=alert(1)> </script> {{ 7 * 7 }} [a](http://a.example) | *b*"
    source = write_jsonl([{"text": f"{markup} {texts[0]}", "title": markup, "url": "javascript:alert(1)"}], "<b>.jsonl")
    generate("out", *UNFILTERED, "--licence", markup, source=source)
    page = (tmp_path / "out/report.html").read_text()
    assert ("<img" in page, page.count("</script>"), "href" in page, "{{ 7 * 7 }}" in page) == (False, 1, False, True)
    card = MarkdownIt().enable("table").render((tmp_path / "out/DATACARD.md").read_text())
    assert not re.search("<(img|a|b|em)[ >]", card)
    assert "[a](http://a.example) | *b*" in card


def test_the_report_has_the_funnel_the_answers_and_the_gold_set(generate, cli, sample, tmp_path, rows_of):
    counts = generate("out", *UNFILTERED, "--sample", 4, source=sample / "dump.xml").result
    cli("report", tmp_path / "out", "--gold", sample / "dev.json")
    page = (tmp_path / "out/report.html").read_text()
    for reason, count in counts["paragraphs"].items():
        assert re.search(rf'<td>{reason}</td>.*"count">{count}</td>', page)
    assert (page.count("<mark>"), "dev.json" in page) == (sum(counts["pairs"].values()), True)
    assert not re.search(r"\bsrc=|<link", page)
    assert "were kept" not in page


def test_wikipedias_licence_follows_its_text_through_an_extracted_folder(generate, cli, write_dump, articles, tmp_path):
    cli("extract", write_dump(articles), "--sample", 2, "--output", tmp_path / "extracted")
    generate("wiki", *UNFILTERED, source=tmp_path / "extracted")
    generate("own", *UNFILTERED, "--sample", 1)
    assert "Licence: CC BY-SA 4.0." in (tmp_path / "wiki/DATACARD.md").read_text()
    assert "Licence: not stated" in (tmp_path / "own/DATACARD.md").read_text()


def test_a_users_own_report_is_not_overwritten(generate, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("mine")
    assert generate("out", *UNFILTERED, "--overwrite").status == 2
    assert (tmp_path / "out/report.html").read_text() == "mine"


def test_the_card_keeps_its_words_and_paragraphs_apart(generate, texts, tmp_path):
    (tmp_path / "notes").mkdir()
    for number, text in enumerate(texts[:12]):
        (tmp_path / f"notes/{number:02}.md").write_text(text)
    generate("out", *UNFILTERED, "--sample", 1, source=tmp_path / "notes")
    card = MarkdownIt().render((tmp_path / "out/DATACARD.md").read_text())
    assert "09.md and 2 more.</p>" in card
    assert "<p>Built on" in card


def test_the_report_explains_each_reason_and_score_and_warns_of_a_low_keep_rate(cli, tmp_path):
    corpus = shutil.copytree(Path(__file__).parents[2] / "releases/b582bf1/corpus", tmp_path / "corpus")
    cli("report", corpus)
    page = html.unescape((corpus / "report.html").read_text())
    counts = json.loads((corpus / "manifest.json").read_text())["counts"]
    assert page.count('<tr class="meaning">') == sum(len(counts[stage]) for stage in ("pages", "paragraphs", "pairs"))
    assert table.reason_meanings()["round_trip"] in page
    assert re.findall("<dt>(.*)</dt>", page) == ["pivot", "question", "round_trip", "reader_confidence"]
    assert table.score_meanings()["reader_confidence"] in page
    assert re.search(r"Only 15% of the candidate pairs were kept.*\n.*<code>round_trip</code>", page)


def test_rescored_pairs_are_not_called_a_models(cli, sample, tmp_path):
    assert cli("rescore", sample / "dev.json", "--output", tmp_path, *UNFILTERED).status == 0
    assert "40 rescored pairs" in (tmp_path / "report.html").read_text()
    assert "A model wrote" not in (tmp_path / "DATACARD.md").read_text()


def test_the_report_shows_how_each_file_was_read_with_the_doubtful_first(cli, texts, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a.md").write_text(f"# The <b>mill</b> & weir\n\n## History\n\n{texts[0]}\n\n```\ncode\n```\n")
    (tmp_path / "docs/z.md").write_text("| a | b |\n|---|---|\n| 1 | 2 |\n")
    assert cli("extract", tmp_path / "docs", "--output", tmp_path / "out", "--workers", 1).status == 0
    (tmp_path / "out/report.html").unlink()
    cli("report", tmp_path / "out")
    empty, sound = (tmp_path / "out/report.html").read_text().split('<details class="document"')[1:]
    assert all(words in empty for words in ("z.md", "no text", "Left out: table"))
    assert all(words in sound for words in ("a.md", "The mill &amp; weir", "History", "Left out: code"))
    assert texts[0][:100] in html.unescape(sound)


def test_only_so_many_documents_are_listed():
    def summary(number, **losses):
        return {"id": number, "passages": 10, "headings": ["A"] * 100, "left_out": losses, "pages_without_text": []}

    listed = most_doubtful([*map(summary, range(1000)), summary("torn", hole=3)])
    assert (len(listed), listed[0]["id"], len(listed[0]["headings"])) == (200, "torn", 20)
