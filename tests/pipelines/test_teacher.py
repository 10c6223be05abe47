"""A teacher's labels in a corpus, and the recipe for training."""

import json
import shutil

import pytest

from qgcore.corpus import teacher_spans
from qgcore.pairs.filters.teacher import Teacher
from qgcore.pairs.settings import TRAINING_RECIPE
from qgcore.pairs.stored import takes_teacher_answers, with_teacher_answer
from qgcore.reader.teacher import label_questions, load_teacher
from qgcore.storage import hub


@pytest.fixture
def rescore(cli, tmp_path):
    def run(source, output, *options):
        return cli("rescore", source, "--output", tmp_path / output, "--workers", 1, "--device", "cpu", *options)

    return run


@pytest.fixture
def labels_of(rows_of, tmp_path):
    return lambda name: {row["id"]: row["teacher_spans"] for row in rows_of(tmp_path / name, "pairs")}


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def test_a_corpus_for_training_has_the_teachers_labels_and_says_so(generate, cli, tiny_reader, tmp_path, rows_of):
    options = "--for", "training", "--teacher", tiny_reader, "--filters", "none", "--temperature", 0.5, "--workers", 1
    assert generate("out", *options).status == cli("verify", tmp_path / "out").status == 0
    manifest = manifest_of(tmp_path / "out")
    assert (manifest["purpose"], manifest["verified"], takes_teacher_answers(manifest)) == ("training", False, True)
    assert list(manifest["fingerprints"]) == ["writer", "teacher"]
    assert "unverified, and meant for training" in (tmp_path / "out/DATACARD.md").read_text()
    assert "The teacher answers" in (tmp_path / "out/report.html").read_text()

    rows = rows_of(tmp_path / "out", "pairs")
    teacher = load_teacher(hub.pin(tiny_reader), "cpu")
    expected = label_questions(teacher, [(row["question"], row["context"]) for row in rows])
    for row, (label, margin) in zip(rows, expected, strict=True):
        start, end, probability = teacher_spans.from_row(row)[0]
        assert (probability, row["scores"]["teacher_margin"]) == pytest.approx((label[0].probability, margin), abs=0.2)
        assert with_teacher_answer(row)["answers"] == {"text": [row["context"][start:end]], "answer_start": [start]}


def test_labels_are_reused_until_the_teacher_changes(generate, rescore, labels_of, tiny_reader, tmp_path, monkeypatch):
    plain = "--filters", "none", "--workers", 1
    generate("plain", *plain)
    assert rescore(tmp_path / "plain", "labelled", "--teacher", tiny_reader).status == 0
    labels = labels_of("labelled")
    assert (labels.keys(), all(labels.values())) == (labels_of("plain").keys(), True)

    with monkeypatch.context() as patch:
        patch.setattr(Teacher, "__init__", None)
        generate("next", *plain, "--teacher", tiny_reader, "--previous", tmp_path / "labelled")
        assert labels_of("next") == labels
        strict = rescore(tmp_path / "labelled", "strict", "--min-teacher-margin", 1000)
        assert strict.result["pairs"]["abstained"] == len(labels)
        assert "labels are left out" in generate("without", *plain, "--previous", tmp_path / "labelled").log
        assert not any(labels_of("without").values())

    other = shutil.copytree(tiny_reader, tmp_path / "other")
    metadata = json.loads((other / "reader.json").read_text())
    metadata["windowing"]["answer_tokens"] = 1
    (other / "reader.json").write_text(json.dumps(metadata))
    rescore(tmp_path / "labelled", "relabelled", "--teacher", other)
    assert labels_of("relabelled").keys() == labels.keys()
    assert labels_of("relabelled") != labels


def test_what_is_too_easy_to_train_on_is_labelled_only_once_it_is_wanted(
    generate, rescore, tiny_reader, tmp_path, rows_of
):
    generate("hard", "--for", "training", "--teacher", tiny_reader, "--filters", "easy", "--workers", 1)
    easy = [row for row in rows_of(tmp_path / "hard", "rejected") if row["reason"] in ("easy", "unlikely_answer")]
    assert (len(easy) > 0, any(row["teacher_spans"] for row in easy)) == (True, False)
    rescore(tmp_path / "hard", "all", "--filters", "none")
    labelled = {row["id"] for row in rows_of(tmp_path / "all", "pairs") if row["teacher_spans"]}
    assert labelled >= {row["id"] for row in easy}


def test_a_labelled_gold_file_keeps_every_question_and_answer(
    rescore, cli, write_jsonl, tiny_reader, tmp_path, rows_of
):
    mill = "Ann Lee built the mill in 1902."
    given = [
        (mill, "Who built it?", ["Ann Lee", "Ann", "Ann Lee"]),
        (mill, "Who built it?", ["Ann Lee"]),
        (mill, "1902", ["1902"]),
        (mill, "?", ["mill"]),
        (mill, "Why?", []),
        (mill + " It stood." * 2100, "When?", ["1902"]),
    ]
    source = write_jsonl(
        {"context": context, "question": question, "answers": answers, "is_impossible": not answers}
        for context, question, answers in given
    )
    assert rescore(source, "gold", "--teacher", tiny_reader).result["pairs"] == {"kept": len(given)}
    rescore(tmp_path / "gold", "again")
    for name in ("gold", "again"):
        rows = rows_of(tmp_path / name, "pairs")
        assert sorted((row["context"], row["question"], row["answers"]["text"]) for row in rows) == sorted(given)
        assert all(bool(row["teacher_spans"]) == bool(row["answers"]["text"]) for row in rows)
        assert cli("verify", tmp_path / name).status == 0
    assert not takes_teacher_answers(manifest_of(tmp_path / "gold"))

    filtered = rescore(tmp_path / "gold", "filtered", "--filters", "duplicate")
    assert filtered.result["pairs"] == {"kept": 4, "duplicate": 1, "empty": 1}
    assert cli("verify", tmp_path / "filtered").status == 0


@pytest.mark.hub
def test_the_recipe_for_training_runs_with_its_own_models(cli, write_jsonl, tmp_path, rows_of):
    source = write_jsonl([{"text": "The mill at Leith was built in 1902 by Ann Lee, and it burned down in 1950."}])
    assert cli("generate", source, "--for", "training", "--output", tmp_path / "out", "--workers", 1).status == 0
    assert manifest_of(tmp_path / "out")["recipe"]["generation"]["teacher"]["name"] == TRAINING_RECIPE["teacher"]
    answers = {with_teacher_answer(row)["answers"]["text"][0] for row in rows_of(tmp_path / "out", "pairs")}
    assert answers & {"1902", "1950", "Ann Lee"}
