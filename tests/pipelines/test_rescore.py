import json
import shutil

import pytest

from qgcore.pairs.filters import round_trip
from qgcore.pairs.writers.pivot import PivotWriter


@pytest.fixture
def rescore(cli, tmp_path, monkeypatch):
    def run(source, output, *options):
        with monkeypatch.context() as patch:
            patch.setattr(PivotWriter, "__init__", None)
            return cli("rescore", source, "--output", tmp_path / output, "--workers", 1, "--device", "cpu", *options)

    return run


@pytest.fixture
def scored(rows_of, tmp_path):
    def read(name):
        rows = (row for table in ("pairs", "rejected") for row in rows_of(tmp_path / name, table))
        return {row["id"]: (row.get("reason"), pytest.approx(row["scores"], abs=0.02)) for row in rows}

    return read


def test_a_rescored_corpus_equals_one_generated_with_those_filters(
    generate, rescore, cli, tiny_reader, tmp_path, rows_of, monkeypatch
):
    filters = "--filters", "given_away,round_trip", "--reader", tiny_reader, "--min-round-trip", 0
    generate("plain", "--filters", "none", "--workers", 1)
    generate("filtered", *filters, "--workers", 1)
    assert rescore(tmp_path / "plain", "rescored", *filters).status == cli("verify", tmp_path / "rescored").status == 0
    now, then = (sorted(rows_of(tmp_path / name, "pairs"), key=str) for name in ("rescored", "filtered"))
    assert [(row["id"], row["scores"]["question"]) for row in now] == [(r["id"], r["scores"]["question"]) for r in then]
    assert all(row["scores"]["round_trip"] is not None for row in now)
    assert len(list((tmp_path / "rescored/paragraphs").iterdir())) == 2  # so that workers can share the scoring

    monkeypatch.setattr(round_trip.ReaderScorer, "score", None)  # it stands in for the corpus that it came from
    again = generate("next", *filters, "--workers", 1, "--previous", tmp_path / "rescored")
    assert again.result["reuse"] == {"reused": 12, "new": 0, "dropped": 0}


def test_anyones_pairs_are_kept_rejected_or_counted(rescore, cli, write_jsonl, tmp_path, rows_of):
    context = " 😀nn built the mill in 1902."

    def pair(question, answer, start, context=context):
        answers = {"text": [answer] if answer else [], "answer_start": [start] if answer else []}
        return {"id": question, "title": "Mill", "context": context, "question": question, "answers": answers}

    write_jsonl([pair("Who built the mill?", "😀nn", 1), pair("Was it built in 1902?", "1902", 23)], "a.jsonl")
    others = [pair("Who built the mill?", "😀nn", 1), pair("When was it built?", "1902", 23), pair("Why?", "", 0)]
    write_jsonl([*others, pair("What was built?", "mill", 3)], "b.jsonl")
    done = rescore(tmp_path / "*.jsonl", "out", "--filters", "given_away")
    assert done.result["questions"] == {"usable": 4, "repeated": 1, "wrong_offset": 1}
    assert (done.result["pairs"], "question What was built?" in done.log) == ({"kept": 3, "given_away": 1}, True)
    assert [row["question"] for row in rows_of(tmp_path / "out", "pairs")] == [
        "Who built the mill?",
        "When was it built?",
        "Why?",
    ]
    assert done.result["unanswerable"] == {"given": 1}
    assert rescore(tmp_path / "out", "again").result["unanswerable"] == {"given": 1}
    assert cli("verify", tmp_path / "out").status == 0


@pytest.mark.hub
def test_the_generator_scores_given_questions(rescore, write_jsonl, tmp_path, rows_of):
    context = "The mill was built in 1902 by Ann Lee."
    asked = "When was the mill built?", "Which purple river swims sideways?"
    answers = {"text": ["1902"], "answer_start": [22]}
    source = write_jsonl({"id": text, "context": context, "question": text, "answers": answers} for text in asked)
    assert rescore(source, "all", "--filters", "unsure", "--min-question-score", -99).result["pairs"] == {"kept": 2}
    scores = [row["scores"]["question"] for row in rows_of(tmp_path / "all", "pairs")]
    rescore(tmp_path / "all", "sure", "--filters", "unsure", "--min-question-score", sum(scores) / 2)
    (kept,) = rows_of(tmp_path / "sure", "pairs")
    assert (kept["question"], kept["scores"]["pivot"] > 0.05) == (asked[0], True)
    assert json.loads((tmp_path / "sure/manifest.json").read_text())["previous"]["scorers_to_run"] == []


def test_paragraphs_alone_are_refused(rescore, cli, sample, tmp_path):
    cli("extract", sample / "dump.xml", "--output", tmp_path / "paragraphs", "--workers", 1)
    refused = rescore(tmp_path / "paragraphs", "out")
    assert (refused.status, "holds only paragraphs" in refused.error) == (2, True)


def test_a_corpus_passes_on_its_filters_thresholds_and_reader(generate, rescore, tiny_reader, tmp_path, monkeypatch):
    def selection(name):
        recipe = json.loads((tmp_path / name / "manifest.json").read_text())["recipe"]["selection"]
        return recipe["filters"], recipe["min_round_trip"]

    reader = shutil.copytree(tiny_reader, tmp_path / "reader")
    filters = "--filters", "malformed,round_trip", "--min-round-trip", 0.3
    first = generate("first", *filters, "--reader", reader, "--workers", 1)
    assert rescore(tmp_path / "first", "more", "--filters", "round_trip").status == 0  # the reader has more to score
    assert selection("more") == (["round_trip"], 0.3)

    shutil.rmtree(reader)
    assert rescore(tmp_path / "first", "same").result["pairs"] == first.result["pairs"]
    assert rescore(tmp_path / "same", "looser", "--min-round-trip", 0).status == 0
    assert selection("looser") == (["malformed", "round_trip"], 0)
    assert "give it or another model with --reader" in rescore(tmp_path / "same", "x", "--filters", "round_trip").error


def test_given_answers_are_never_reused_as_the_generators_own(generate, rescore, sample, tmp_path):
    rescore(sample / "dev.json", "gold", "--filters", "none")
    refused = generate("out", "--filters", "none", "--previous", tmp_path / "gold", "--force-previous")
    assert "its answers are its input's own" in refused.error
