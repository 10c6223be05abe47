import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from jobs.cli import main
from qgcore.gate import training
from qgcore.gate.model import make_predictor, to_arrays
from qgcore.gate.search import Search, threshold_catching, threshold_for
from qgcore.gate.settings import CLASSIFIERS, GateSettings
from qgcore.metrics.classification import classification_scores


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_stored_classifier_gives_its_librarys_scores(kind):
    x = np.random.default_rng(0).normal(size=(300, 6)).astype(np.float32)
    search = Search(x[:200], 2, x[:200, 0] + x[:200, 3] > 0, GateSettings(classifier=kind, trials=2))
    fitted = search.fit(search.best())
    expected = fitted.predict_proba(x[200:])[:, 1]
    np.testing.assert_allclose(make_predictor(kind, to_arrays(kind, fitted))(x[200:]), expected, atol=1e-5)
    assert np.ptp(expected) > 0.3


def test_scores_against_values_worked_out():
    result = classification_scores(np.array([1, 1, 1, 0, 0], bool), np.array([0.9, 0.8, 0.3, 0.6, 0.1]), 0.5)
    names = "accuracy", "precision", "recall", "roc_auc", "unanswerable_recall"
    assert [result[name] for name in names] == [0.6, 0.6667, 0.6667, 0.8333, 0.5]
    assert [result["majority_baseline"][name] for name in names] == [0.6, 0.6, 1, 0.5, 0]
    assert result["confusion"]["answerable"] == {"stopped": 1, "passed": 2}


def test_the_threshold_is_the_lowest_with_the_wanted_precision():
    labels = [True, True, True, False, False]
    scores = np.array([0.9, 0.8, 0.3, 0.6, 0.1])
    assert [threshold_for(precision, labels, scores) for precision in (0.75, 0.9)] == [0.3, 0.8]


def test_the_threshold_stops_the_wanted_share_of_the_unanswerable():
    labels = np.array([0, 1, 0, 1, 0], bool)
    scores = np.array([0.5, 0.6, 0.7, 0.8, 0.9])
    assert [threshold_catching(share, labels, scores) for share in (1 / 3, 0.5, 1)] == pytest.approx([0.55, 0.75, 0.95])


def test_the_papers_preset_stops_a_third_unless_told_otherwise(train_gate):
    preset = "--preset", "paper-forest", "--classifier", "logistic"
    assert train_gate(*preset).result["cross_validation"]["unanswerable_recall"] == pytest.approx(1 / 3, abs=0.01)
    assert train_gate(*preset, "--caught", 0, output="second").result["threshold"] == 0.5
    assert train_gate(*preset, "--precision", 1, output="third").result["cross_validation"]["precision"] == 1


def test_a_gate_that_cannot_tell_queries_apart_does_not_stop_them_all(train_gate, write_jsonl, labelled):
    labels = write_jsonl(row for index, row in enumerate(labelled) if row["answerable"] or index < 8)
    result = train_gate("--preset", "paper-xgboost", labels=labels, trials=0).result
    assert (result["threshold"], result["cross_validation"]["recall"]) == (0.5, 1)


def test_a_gate_trains_scores_and_predicts(cli, tiny_gate, tmp_path, capsys):
    result = cli(
        "gate", "eval", tmp_path / "labels.jsonl", "--model", tiny_gate, "--picture", tmp_path / "m.png"
    ).result
    assert (result["accuracy"], result["majority_baseline"]["accuracy"], list(result["groups"])) == (
        1,
        0.5,
        ["even", "odd"],
    )
    assert (tmp_path / "m.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "queries.txt").write_text("Who built the Elm Grove inn?\n\nwhen was its inn built\n")
    main(["gate", "predict", str(tmp_path / "queries.txt"), "--model", tiny_gate])
    assert [json.loads(line)["answerable"] for line in capsys.readouterr().out.splitlines()] == [True, False]


def test_a_gate_with_passages_says_when_they_are_missing(cli, train_gate, write_jsonl, labelled, tmp_path):
    (tmp_path / "glove.txt").write_text("who 1 0\nwhen 0 1\n")
    labels = write_jsonl(row | {"passages": ["A bridge."]} for row in labelled)
    gate = train_gate(
        "--preset", "paper-forest", "--vectors", tmp_path / "glove.txt", labels=labels, trials=0, encoder=None
    )
    (tmp_path / "glove.txt").unlink()
    assert cli("gate", "eval", labels, "--model", gate.result["gate"]).result["accuracy"] == 1
    bare = write_jsonl(labelled, "bare.jsonl")
    assert "was trained with passages" in cli("gate", "predict", bare, "--model", gate.result["gate"]).error


def test_a_gate_of_a_later_release_is_refused(cli, tiny_gate, tmp_path):
    record = tmp_path / "gate/gate.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    assert "upgrade pivotqa" in cli("gate", "predict", tmp_path / "labels.jsonl", "--model", tiny_gate).error


def test_generate_scores_and_filters_by_the_gate(cli, generate, tiny_gate, tmp_path, rows_of):
    generate("all", "--filters", "standalone", "--gate", tiny_gate, "--min-standalone", 0, "--workers", 1)
    scores = sorted(row["scores"]["standalone"] for row in rows_of(tmp_path / "all", "pairs"))
    threshold = float(np.mean([scores[0], scores[-1]]))
    result = generate(
        "some", "--filters", "standalone", "--gate", tiny_gate, "--min-standalone", threshold, "--workers", 1
    )
    assert 0 < result.result["pairs"]["standalone"] == sum(score < threshold for score in scores)
    cli(
        "export", tmp_path / "all", "--format", "jsonl", "--min-standalone", threshold, "--output", tmp_path / "x.jsonl"
    )
    assert len((tmp_path / "x.jsonl").read_text().splitlines()) == result.result["pairs"]["kept"]


def test_the_rest_of_the_product_loads_without_the_gates_libraries():
    code = "import sys, jobs.cli, pipelines.launch, qgcore.api; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"sklearn", "xgboost", "hyperopt", "simplemma", "matplotlib"}.isdisjoint(loaded)


def test_a_gate_is_not_trained_again_and_other_settings_or_labels_do_not_replace_it(train_gate, write_jsonl, labelled):
    first = train_gate()
    again = train_gate()
    assert (again.result, "already trained" in again.log) == (first.result, True)
    assert "--overwrite" in train_gate("--seed", 1).error
    assert "--overwrite" in train_gate(labels=write_jsonl(labelled[2:], "labels.jsonl")).error


def test_a_gate_names_no_local_path_and_needs_no_other_folder(cli, train_gate, tiny_bert, tmp_path):
    encoder = shutil.copytree(tiny_bert, tmp_path / "my-encoder")
    settings = GateSettings(encoder=str(encoder), trials=0)
    train_gate()
    training.train_gate(str(tmp_path / "labels.jsonl"), str(tmp_path / "gate"), settings, overwrite=True)
    shutil.rmtree(encoder)
    moved = (tmp_path / "gate").rename(tmp_path / "moved")
    assert str(tmp_path) not in (moved / "gate.json").read_text()
    assert cli("gate", "eval", tmp_path / "labels.jsonl", "--model", moved).result["roc_auc"] == 1


def test_vectors_or_an_encoder_that_no_query_uses_are_refused(train_gate, tmp_path):
    (tmp_path / "glove.txt").write_text("moulin 1 0\npont 0 1\n")
    assert "holds no word of the labelled queries" in train_gate("--vectors", tmp_path / "glove.txt").error
    assert "use no encoder" in train_gate("--features", "paper", "--vectors", tmp_path / "glove.txt").error
