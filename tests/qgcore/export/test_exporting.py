import csv
import json
import statistics
from pathlib import Path

import pytest

from jobs.cli import main
from qgcore.counters import Counters
from qgcore.datasets.squad import question_from_row, read_questions, read_rows
from qgcore.errors import InputError
from qgcore.export import exporting
from qgcore.export.formats import FORMATS, Format
from qgcore.export.settings import ExportSettings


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
            "round_trip,duplicate",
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


def test_only_a_training_corpus_gets_the_teachers_answers(cli, corpus, gold, tiny_reader, rows_of, tmp_path):
    def export_labelled(source, purpose, *options):
        folder = tmp_path / Path(source).stem
        if not folder.exists():
            cli("rescore", source, "--teacher", tiny_reader, "--workers", 1, "--output", folder)
        manifest = json.loads((folder / "manifest.json").read_text())
        (folder / "manifest.json").write_text(json.dumps(manifest | {"purpose": purpose}))
        cli("export", folder, "--format", "squad", "--output", tmp_path / "a.json", "--overwrite", *options)
        return rows_of(folder, "pairs"), read_questions(str(tmp_path / "a.json"))

    for options in ([], ["--min-round-trip", 0]):
        rows, exported = export_labelled(corpus, "training", *options)
        best = [(row["id"], row["teacher_spans"][0]["start"], row["teacher_spans"][0]["end"]) for row in rows]
        assert [(pair.id, pair.answers[0].start, pair.answers[0].end) for pair in exported] == best
        assert exported != list(map(question_from_row, rows))
    for source, purpose in ((corpus, None), (gold, "training")):
        rows, exported = export_labelled(source, purpose)
        assert exported == list(map(question_from_row, rows))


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
    assert "pass --overwrite" in export("csv", "review.csv").error


def test_an_answer_that_is_not_in_its_context_is_refused_by_row(tmp_path):
    (tmp_path / "gold.csv").write_text("question,answer,context\nWhen?,5-May,It was May 5.\n")
    with pytest.raises(InputError, match=r"row 2 \('5-May'\): the answer is not in the context"):
        read_questions(str(tmp_path / "gold.csv"))


def test_an_export_cannot_land_in_the_corpus_through_any_link(cli, corpus, tmp_path):
    (tmp_path / "link").symlink_to(corpus)
    (tmp_path / "hard.jsonl").hardlink_to(next(corpus.glob("pairs/*")))
    for output in (corpus / "pairs/all.jsonl", tmp_path / "link/DATACARD.md", tmp_path / "hard.jsonl"):
        run = cli("export", corpus, "--format", "jsonl", "--output", output, "--overwrite")
        assert (run.status, "is part of the corpus" in run.error) == (2, True)


@pytest.fixture
def gold(write_jsonl):
    rows = [
        {"context": f'"Mill" é{number} burnt.', "question": f"What é {number}?", "answers": [f"é{number}"], "page": 7}
        for number in range(6)
    ]
    return write_jsonl(rows, "gold.jsonl")


def export_gold(gold, name, kind="jsonl", overwrite=False, **settings):
    return exporting.export(
        str(gold), str(gold.parent / name), ExportSettings(format=kind, **settings), overwrite=overwrite
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", FORMATS)
def test_only_overwrite_replaces_a_file_and_a_rerun_does_nothing(gold, tmp_path, kind):
    first = export_gold(gold, "out", kind, hold_out=0.5)
    before = contents(tmp_path)
    assert export_gold(gold, "out", kind, hold_out=0.5) == first
    with pytest.raises(InputError, match="pass --overwrite"):
        export_gold(gold, "out", kind, hold_out=0.3)
    assert contents(tmp_path) == before
    export_gold(gold, "out", kind, hold_out=0.3, overwrite=True)
    assert contents(tmp_path) != before


@pytest.mark.parametrize("kind", FORMATS)
def test_an_earlier_exports_test_set_does_not_outlive_it(gold, tmp_path, kind):
    *_, train, test = map(Path, export_gold(gold, "out", kind, hold_out=0.5)["pairs"])
    earlier = test.read_bytes()
    train.unlink()
    with pytest.raises(InputError, match="an earlier export's test pairs"):
        export_gold(gold, "out", kind)
    Path(f"{test}.old").write_text("mine")
    export_gold(gold, "out", kind, overwrite=True)
    assert not test.exists()
    assert (Path(f"{test}.old").read_text(), Path(f"{test}.old2").read_bytes()) == ("mine", earlier)


def test_an_unrelated_held_out_file_stays_and_is_mentioned(gold, tmp_path, caplog):
    (tmp_path / "a-held-out.jsonl").write_text("mine")
    export_gold(gold, "a.jsonl", overwrite=True)
    assert (tmp_path / "a-held-out.jsonl").read_text() == "mine"
    assert "a-held-out.jsonl: is not a part of this export" in caplog.text


def test_the_input_is_neither_moved_nor_replaced_as_a_held_out_file(gold, tmp_path):
    (tmp_path / "a-held-out.jsonl").symlink_to(gold)
    export_gold(gold, "a.jsonl", overwrite=True)
    with pytest.raises(InputError, match="both an input and an output"):
        export_gold(gold, "a.jsonl", hold_out=0.5, overwrite=True)


@pytest.mark.parametrize(("kind", "name"), [("squad", "a.json"), ("jsonl", "a.jsonl"), ("csv", "a.csv")])
def test_the_page_of_a_passage_is_exported(gold, tmp_path, kind, name):
    export_gold(gold, name, kind)
    assert {row["page"] for row in read_rows(str(tmp_path / name), Counters())} == {7}


def test_a_gold_files_unanswerable_questions_stay_where_the_format_holds_them(write_jsonl, tmp_path):
    asked = {"context": "Ann built it.", "question": "Who?"}
    gold = write_jsonl([asked | {"answers": ["Ann"]}] * 20 + [asked | {"is_impossible": True}])
    for kind, name in (("squad", "a.json"), ("jsonl", "a.jsonl")):
        export_gold(gold, name, kind)
        assert read_questions(str(tmp_path / name)) == read_questions(str(gold))
    assert export_gold(gold, "a.csv", "csv")["left_out"] == {"unanswerable": 1}


def test_a_format_is_added_by_one_entry_in_the_table(gold, tmp_path, monkeypatch):
    def questions(pairs, source):
        for pair in pairs:
            yield f"{pair['question']}\n".encode()

    monkeypatch.setitem(FORMATS, "questions", Format(questions))
    assert list(export_gold(gold, "a.txt", "questions", hold_out=0.5)["pairs"].values()) == [3, 3]
    assert (tmp_path / "a-held-out.txt").read_text().startswith("What é")
