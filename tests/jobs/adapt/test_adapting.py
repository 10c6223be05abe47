import json
from pathlib import Path

import pytest
from safetensors.torch import load_file

from jobs.adapt import comparison
from jobs.adapt.settings import AdaptSettings
from jobs.formatting import format_adaptation
from qgcore.datasets.squad import read_questions
from qgcore.pairs.settings import TRAINING_RECIPE
from qgcore.pairs.writers.pivot import PivotWriter
from qgcore.reader import fitting


@pytest.fixture
def adapt(cli, tiny_reader, tiny_generator, texts, sample, write_jsonl, tmp_path, monkeypatch):
    """Its text holds one of the test's paragraphs. The tiny generator's questions would pass no filter."""
    monkeypatch.setattr("jobs.adapt.settings.FILTERS", ())
    leak = read_questions(str(sample / "dev.json"))[0].context
    source = write_jsonl({"text": text} for text in [*texts[:6], leak])

    def run(*options, model=tiny_reader):
        models = "--model", model, "--teacher", tiny_reader, "--generator", tiny_generator
        return cli(
            "adapt", source, *models, "--per-paragraph", 3, "--workers", 1, "--output", tmp_path / "out", *options
        )

    return run


def test_it_trains_compares_and_then_finds_all_of_it_done(adapt, cli, sample, tiny_reader, tmp_path, monkeypatch):
    options = "--test", sample / "dev.json", "--gold", sample / "train.json"
    result = adapt(*options).result
    scores = result["scores"]
    assert (result["paragraphs"], result["reader"]) == (6, str(tmp_path / "out/reader"))
    assert json.loads((tmp_path / "out/reader/reader.json").read_text())["training"]["stored_labels"].keys() == {
        "synthetic"
    }
    for role, model in (("starting_reader", tiny_reader), ("adapted_reader", result["reader"])):
        evaluated = cli("reader", "eval", model, sample / "dev.json").result
        assert scores[role]["f1"]["mean"] == pytest.approx(evaluated["f1"], abs=0.01)
    for control in ("starting_reader", "gold_alone"):
        gain = scores["adapted_reader"]["f1"]["mean"] - scores[control]["f1"]["mean"]
        assert scores["adapted_reader"]["gain_over"][control]["f1"]["mean"] == pytest.approx(gain, abs=0.02)
    assert scores["teacher"]["gain_over"]["starting_reader"]["f1"] == {"mean": 0, "low": 0, "high": 0}
    assert json.loads((tmp_path / "out/results.json").read_text())["scores"] == scores
    assert format_adaptation(result).endswith(f"verdict: {result['verdict']}")

    for owner, name in ((PivotWriter, "write"), (fitting, "_backward"), (comparison, "answer_all")):
        monkeypatch.setattr(owner, name, None)
    assert adapt(*options).result == result


def test_without_a_test_it_claims_nothing(adapt):
    result = adapt().result
    assert (result["verdict"].startswith("Not measured"), "scores" in result) == (True, False)


def test_what_cannot_work_is_refused_before_any_work(adapt, tiny_bert, sample, tmp_path):
    assert "has not been trained" in adapt(model=tiny_bert).error
    assert "split by paragraph" in adapt("--gold", sample / "dev.json", "--test", sample / "dev.json").error
    assert adapt("--test", tmp_path / "absent.json").status == 2
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("low", "high", "start"), [(0.1, 2, "Better than"), (-0.1, 2, "No gain is shown"), (-2, -0.1, "Worse than")]
)
def test_a_gain_is_claimed_only_if_its_interval_excludes_zero(low, high, start):
    assert comparison.verdict({"starting_reader": {"f1": {"mean": 1, "low": low, "high": high}}}).startswith(start)


def test_its_corpus_is_that_of_generate_for_training():
    generation, training = AdaptSettings(model="reader", seed=3).recipe()
    assert (generation.purpose, generation.teacher, generation.seed) == ("training", TRAINING_RECIPE["teacher"], 3)
    assert (training.seed, training.model, training.teacher) == (3, "reader", None)


def test_the_adapted_weights_keep_a_share_of_the_starting_reader(adapt, tiny_reader):
    def change(*options):
        adapted = Path(adapt("--overwrite", *options).result["reader"])
        after, before = (load_file(Path(folder, "model.safetensors")) for folder in (adapted, tiny_reader))
        return after["qa_outputs.weight"] - before["qa_outputs.weight"]

    whole = change("--keep-start", 0)
    assert whole.abs().max() > 1e-4
    assert change() == pytest.approx(0.7 * whole, abs=1e-6)


def test_results_that_it_did_not_write_are_kept(adapt, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.json").write_text('{"format_version": 1, "tables": {}}')
    failed = adapt()
    assert (failed.status, "--overwrite" in failed.error) == (2, True)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["results.json"]


def test_gold_that_holds_a_test_passage_within_a_longer_one_is_refused(adapt, sample, write_jsonl):
    leak = read_questions(str(sample / "dev.json"))[0].context
    row = {
        "context": f"Preface. {leak} The end.",
        "question": "What?",
        "answers": [{"text": "Preface", "answer_start": 0}],
    }
    assert "shares passages" in adapt("--gold", write_jsonl([row], "gold.jsonl"), "--test", sample / "dev.json").error


def test_a_starting_reader_that_trained_on_the_test_set_is_refused(adapt, sample):
    assert "shares passages" in adapt("--test", sample / "train.json").error
