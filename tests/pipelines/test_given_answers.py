import json

import pytest

from qgcore.pairs.generation import pin_models
from qgcore.pairs.maker import PairMaker
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writers.pivot import PivotWriter
from qgcore.paragraph import Paragraph
from qgcore.text import word_spans

MILL = "Ann built the red mill at Perth in 1902, and Bob sold it to Cy for ++ coins. Ann left."
MANY = ["the red mill", "red mill", "mill at Perth", "Perth", "1902,", "Bob", "Cy", "sold", "coins", "built"]
ROWS = [
    {"text": MILL, "answers": MANY[:6]},
    {"text": "Dee sang in Oslo.", "answers": ["Oslo", "Bergen"]},
    {"text": f" {MILL}", "answers": [*MANY[5:], "Ann", "++"]},
    {"text": "Eve swam.", "answers": None},
    {"text": "Flo ran home.", "answers": "Flo"},
    {"text": "Gus hid.", "answers": "Gus"},
]


@pytest.fixture
def ask(generate, write_jsonl):
    def run(output, *options, rows=ROWS):
        if not (source := sources.get(key := json.dumps(rows))):
            source = sources[key] = write_jsonl(rows, f"{len(sources)}.jsonl")
        common = "--answers-column", "answers", "--filters", "none", "--workers", 1, "--min-words", 3, "--beams", 1
        return generate(output, *common, "--shard-size", 1, *options, source=source)

    sources = {}
    return run


@pytest.fixture
def answers_of(rows_of, tmp_path):
    def read(name):
        rows = rows_of(tmp_path / name, "pairs") + rows_of(tmp_path / name, "rejected")
        return sorted(row["answers"]["text"][0] for row in rows)

    return read


def test_every_answer_is_asked_about_as_given_or_is_counted(ask, answers_of, cli, tmp_path):
    run = ask("out")
    assert answers_of("out") == sorted([*MANY, "++", "Oslo", "Flo"])
    assert run.result["answers"] == {
        "asked": 13,
        "ambiguous": 1,
        "not_in_text": 1,
        "paragraph_left_out": 1,
        "repeated": 1,
    }
    assert run.result["paragraphs"] == {"kept": 3, "duplicate": 1, "no_answer": 1, "too_short": 1}
    assert run.result["pairs"]["no_word"] == 1
    assert ("line 2: 'Bergen'" in run.log, "line 3: 'Ann'" in run.log) == (True, True)
    assert "The answers are the input's own" in (tmp_path / "out/DATACARD.md").read_text()
    assert cli("verify", tmp_path / "out").status == 0


def test_a_run_resumes_and_only_a_paragraph_whose_answers_changed_is_written_again(
    ask, answers_of, tmp_path, monkeypatch
):
    write, written = PivotWriter.write, []

    def interrupted(writer, paragraphs):
        written.extend(paragraph.text[:3] for paragraph in paragraphs)
        if written == ["Ann", "Dee"]:
            raise OSError("the machine went away")
        return write(writer, paragraphs)

    monkeypatch.setattr(PivotWriter, "write", interrupted)
    assert (ask("old").status, ask("old").status, written.count("Ann")) == (1, 0, 1)
    assert answers_of("old") == sorted([*MANY, "++", "Oslo", "Flo"])

    changed = [{"text": "Dee sang in Oslo.", "answers": "Dee"}, ROWS[4], ROWS[2], ROWS[0]]
    assert ask("new", "--previous", tmp_path / "old", "--dry-run", rows=changed).result["new_paragraphs"] == 1
    reuse = ask("new", "--previous", tmp_path / "old", rows=changed).result["reuse"]
    assert (reuse["new"], reuse["reused"]) == (1, 2)
    assert answers_of("new") == sorted([*MANY, "++", "Dee", "Flo"])


def test_what_cannot_apply_to_given_answers_is_refused(ask, generate, sample):
    assert "leave out per_paragraph" in ask("out", "--per-paragraph", 2).error
    assert "leave out tagger" in ask("out", "--tagger", "any").error
    assert "only a table" in generate("out", "--answers-column", "answers", source=sample / "dump.xml").error
    wrong = ask("out", rows=[{"text": MILL, "answers": "Who built it?"}])
    assert (wrong.status, "1 of 1 answers" in wrong.error) == (2, True)


def test_answers_in_every_window_and_across_them_get_a_question(tiny_generator, texts):
    text = " ".join(texts[:8])
    words = word_spans(text)
    spans = tuple((first[0], last[1]) for first, last in zip(words[::20], words[21::20], strict=False))
    settings = GenerateSettings(beams=1, model=tiny_generator, filters=(), device="cpu", given_answers=True)
    (found,) = PairMaker(pin_models(settings)).candidates([Paragraph("", text, "", 0, "", answers=spans)])
    assert sorted((one.start, one.end) for one in found if not one.fault) == list(spans)


def test_one_writer_takes_paragraphs_with_and_without_answers_in_their_order(tiny_generator, texts):
    maker = PairMaker(pin_models(GenerateSettings(beams=1, model=tiny_generator, filters=(), device="cpu")))
    paragraphs = [Paragraph("", MILL, "", 0, "", answers=((0, 3),)), Paragraph("", texts[0], "", 0, "")]
    given, chosen = maker.candidates(paragraphs)
    assert [pair.answer for pair in given] == ["Ann"]
    assert [pair.paragraph for pair in chosen] == [paragraphs[1]] * 4
