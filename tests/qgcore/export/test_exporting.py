import csv
import json
import statistics

import pytest

from jobs.cli import main
from qgcore.datasets.squad import question_from_row, read_questions
from qgcore.errors import InputError


@pytest.fixture(scope="module")
def build(tmp_path_factory, sample, tiny_generator, tiny_reader):
    def corpus(threshold, *more):
        folder = tmp_path_factory.mktemp("corpus")
        options = [
            "--model",
            tiny_generator,
            "--reader",
            tiny_reader,
            "--filters",
            "round_trip,unsure,duplicate",
            *more,
        ]
        options += ["--min-round-trip", threshold, "--beams", 1, "--workers", 1, "--shard-size", 9]
        assert main(list(map(str, ["generate", sample / "train.json", "--output", folder, *options]))) == 0
        return folder

    return corpus


@pytest.fixture(scope="module")
def corpus(build):
    return build(0)


@pytest.fixture
def export(cli, corpus, tmp_path):
    return lambda kind, name, *options: cli("export", corpus, "--format", kind, "--output", tmp_path / name, *options)


@pytest.mark.parametrize(("kind", "name"), [("squad", "a.json"), ("jsonl", "a.jsonl.gz")])
def test_an_export_reads_back_as_the_pairs(export, corpus, rows_of, tmp_path, kind, name):
    export(kind, name)
    assert read_questions(str(tmp_path / name)) == list(map(question_from_row, rows_of(corpus, "pairs")))


def test_another_threshold_selects_what_a_run_at_it_would_keep(export, build, corpus, rows_of, tmp_path):
    export("jsonl", "a.jsonl", "--min-round-trip", 0.01)
    selected = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert selected == rows_of(build(0.01), "pairs") != rows_of(corpus, "pairs")
    assert selected


def test_so_does_a_limit_on_the_questions_score(export, build, corpus, rows_of, tmp_path):
    least = statistics.median(row["scores"]["question"] for row in rows_of(corpus, "pairs"))
    export("jsonl", "a.jsonl", "--min-question-score", least)
    selected = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert selected == rows_of(build(0, "--min-question-score", least), "pairs") != rows_of(corpus, "pairs")
    assert selected


@pytest.mark.parametrize(
    ("flag", "cause"), [("--min-question-score", "0 or less"), ("--min-standalone", "without the standalone filter")]
)
def test_a_threshold_that_cannot_apply_is_refused(export, flag, cause):
    assert cause in export("jsonl", "a.jsonl", flag, 0.5).error


def test_held_out_pairs_share_no_document_with_the_rest(export, corpus, rows_of, tmp_path):
    export("squad", "a.json.xz", "--hold-out", 0.5)
    rest, held = (read_questions(str(tmp_path / name)) for name in ("a.json.xz", "a-held-out.json.xz"))
    assert len(rest) + len(held) == len(rows_of(corpus, "pairs"))
    assert not {q.title for q in rest} & {q.title for q in held}


def test_beirs_layout_joins_each_query_to_its_paragraph(export, corpus, rows_of, tmp_path):
    export("beir", "beir", "--hold-out", 0.5)
    passages, queries = (
        {row["_id"]: row["text"] for row in map(json.loads, (tmp_path / f"beir/{name}.jsonl").read_text().splitlines())}
        for name in ("corpus", "queries")
    )
    lines = [(tmp_path / f"beir/qrels/{part}.tsv").read_text().splitlines() for part in ("train", "test")]
    links = [row for own in lines for row in csv.DictReader(own, delimiter="\t")]
    joined = sorted((queries[row["query-id"]], passages[row["corpus-id"]]) for row in links)
    assert joined == sorted((row["question"], row["context"]) for row in rows_of(corpus, "pairs"))


def test_a_marked_and_mended_review_sheet_loads_as_gold(export, corpus, rows_of, tmp_path):
    export("csv", "review.csv", "--sample", 4)
    with pytest.raises(InputError, match="no row is marked"):
        read_questions(str(tmp_path / "review.csv"))
    with open(tmp_path / "review.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    last_word = rows[1]["context"].split()[-1]
    for row, marks in zip(rows, [{"keep": "Yes"}, {"keep": "y", "answer": last_word}, {"keep": "NO"}, {}], strict=True):
        row |= marks
    with open(tmp_path / "marked.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    kept, mended = read_questions(str(tmp_path / "marked.csv"))
    assert kept in map(question_from_row, rows_of(corpus, "pairs"))
    assert mended.context[mended.answers[0].start : mended.answers[0].end] == last_word
    assert "may hold someone's marks" in export("csv", "review.csv").error


def test_an_answer_that_is_not_in_its_context_is_refused_by_line(tmp_path):
    (tmp_path / "gold.csv").write_text("question,answer,context\nWhen?,5-May,It was May 5.\n")
    with pytest.raises(InputError, match="line 2: the answer '5-May' is not in the context"):
        read_questions(str(tmp_path / "gold.csv"))


def test_an_export_cannot_land_in_the_corpus(cli, corpus):
    run = cli("export", corpus, "--format", "jsonl", "--output", corpus / "pairs/all.jsonl")
    assert (run.status, "is part of the corpus" in run.error) == (2, True)


@pytest.mark.parametrize(
    ("layout", "output", "held_out"), [("beir", "beir", "beir/qrels/test.tsv"), ("squad", "a.json", "a-held-out.json")]
)
def test_an_earlier_exports_test_set_does_not_outlive_it(generate, cli, tmp_path, layout, output, held_out):
    generate("out", "--filters", "none", "--workers", 1)
    command = "export", tmp_path / "out", "--format", layout, "--output", tmp_path / output
    cli(*command, "--hold-out", 0.5)
    earlier = (tmp_path / held_out).read_bytes()
    assert held_out in cli(*command).log
    assert (not (tmp_path / held_out).exists(), (tmp_path / f"{held_out}.old").read_bytes()) == (True, earlier)
