import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from qgcore.errors import InputError
from qgcore.pivot import metadata
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.settings import TrainSettings
from qgcore.pivot.train import fitting
from qgcore.pivot.train.examples import build_examples
from qgcore.pivot.train.losses import compute_losses
from qgcore.pivot.train.training import train_generator
from qgcore.runtime.checkpoint import read_tensors, save_checkpoint
from qgcore.storage import hub


@pytest.fixture
def train(cli, sample, tiny_t5):
    def run(output, *args):
        return cli("model", "train", sample / "train.json", "--backbone", tiny_t5, "--output", output, *args)

    return run


def test_training_lowers_every_loss(untrained, tiny_generator, questions):
    examples = build_examples(questions, untrained.tokenizer, untrained.shape)
    before, after = compute_losses(untrained, examples), compute_losses(load_model(tiny_generator), examples)
    assert all(new < 0.9 * old for old, new in zip(before.values(), after.values(), strict=True))


def test_an_interrupted_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    whole = train(tmp_path / "whole", "--epochs", 2, "--device", "cpu").result
    calls = []

    def interrupted(*args):
        calls.append(args)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return compute_losses(*args)

    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fitting, "compute_losses", interrupted)
    assert train(tmp_path / "broken", "--epochs", 2, "--device", "cpu").status == 130
    assert not (tmp_path / "broken" / metadata.METADATA).exists()
    assert "resuming at step 2" in train(tmp_path / "broken", "--epochs", 2, "--device", "cpu").log
    assert len(calls) == whole["steps"] + 1
    weights = [load_file(tmp_path / name / metadata.WEIGHTS) for name in ("whole", "broken")]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_losses_that_are_read_late_give_the_same_means(train, tmp_path, monkeypatch):
    def means(seconds):
        monkeypatch.setattr(fitting, "_READ_SECONDS", seconds)
        return train(tmp_path / str(seconds), "--epochs", 3, "--gold-limit", 8, "--device", "cpu").result["losses"]

    assert means(0) == means(1e9) != {}


def test_the_time_budget_ends_training(train, tmp_path, monkeypatch):
    clock = iter(range(0, 10**6, 10))
    monkeypatch.setattr(fitting, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    assert train(tmp_path, "--epochs", 50, "--minutes", 0.5).result["steps"] == 3


@pytest.fixture
def quick(sample, tiny_t5):
    """Train for one step, from Python."""

    def run(output, gold=sample / "train.json", exclude=(), overwrite=False, **changes):
        defaults = {"epochs": 1, "gold_limit": 4} | ({} if "start" in changes else {"backbone": tiny_t5})
        settings = TrainSettings(**defaults | changes)
        return train_generator(str(gold), str(output), settings, exclude, "cpu", overwrite=overwrite)

    return run


@pytest.fixture
def interrupt(quick, monkeypatch):
    def fail(*_):
        raise KeyboardInterrupt

    def run(output, **changes):
        with monkeypatch.context() as patch:
            patch.setattr(fitting, "compute_losses", fail)
            with pytest.raises(KeyboardInterrupt):
                quick(output, **changes)

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_another_runs_checkpoint_is_refused(quick, interrupt, tmp_path):
    interrupt(tmp_path)
    with pytest.raises(InputError, match="seed was 0 and is now 5"):
        quick(tmp_path, seed=5)


def test_a_finished_model_is_kept_until_overwrite_has_a_new_one(quick, interrupt, tmp_path):
    first = quick(tmp_path)
    finished = contents(tmp_path)
    assert quick(tmp_path) == first
    with pytest.raises(InputError, match="--overwrite"):
        quick(tmp_path, seed=5)
    assert contents(tmp_path) == finished
    interrupt(tmp_path, seed=5, overwrite=True)
    assert finished.items() <= contents(tmp_path).items()
    quick(tmp_path, seed=5, overwrite=True)
    assert contents(tmp_path)[metadata.WEIGHTS] != finished[metadata.WEIGHTS]


def test_a_gate_is_not_replaced(quick, tmp_path):
    (tmp_path / "gate.json").write_text("{}")
    (tmp_path / metadata.WEIGHTS).write_text("the gate's")
    with pytest.raises(InputError, match="a gate"):
        quick(tmp_path)
    assert (tmp_path / metadata.WEIGHTS).read_text() == "the gate's"


def test_the_starting_model_is_never_the_output(quick, tiny_generator, tmp_path):
    start = shutil.copytree(tiny_generator, tmp_path / "start")
    with pytest.raises(InputError, match="both an input and an output"):
        quick(start, start=str(start), overwrite=True)


def test_a_run_resumes_only_from_the_same_starting_model(quick, interrupt, tiny_generator, tmp_path):
    start = shutil.copytree(tiny_generator, tmp_path / "start")
    interrupt(tmp_path / "model", start=str(start))
    quick(start, overwrite=True)
    with pytest.raises(InputError, match=r"start\.revision was"):
        quick(tmp_path / "model", start=str(start))
    assert quick(tmp_path / "model", start=tiny_generator)["steps"] == 1


def test_a_checkpoint_that_knows_its_starting_model_only_by_name_resumes(quick, interrupt, tiny_generator, tmp_path):
    interrupt(tmp_path, start=tiny_generator)
    url = str(tmp_path / "training.checkpoint")
    tensors, header = read_tensors(url, "")
    state = json.loads(header["state"]) | {"seen": 1000}
    state["run"]["start"] = tiny_generator
    save_checkpoint(url, state, tensors)
    assert quick(tmp_path, start=tiny_generator)["questions_seen"] == 1004


def test_the_metadata_holds_no_local_path(quick, tiny_generator, tiny_t5, sample, tmp_path):
    quick(tmp_path, start=tiny_generator, exclude=[str(sample / "dev.json")])
    assert re.findall(r"(?<!\.)/", (tmp_path / metadata.METADATA).read_text()) == []
    assert metadata.read_metadata(str(tmp_path)).backbone.name == tiny_t5
    (tmp_path / metadata.BACKBONE_PATH).unlink()
    with pytest.raises(InputError, match="--backbone"):
        load_model(str(tmp_path))
    assert load_model(str(tmp_path), hub.pin(tiny_t5)).shape.variant == "spans"


def test_a_models_public_name_holds_no_secret():
    assert metadata.public_name("https://ann:secret@models.test/t5?token=secret") == "https://models.test/t5"


@pytest.mark.parametrize(
    "changes",
    [
        {"layers": 2},
        {"dropout": 0.1},
        {"backbone": "paper", "rank": 4},
        {"auxiliary_weight": 1.0},
        {"variant": "latent", "token_weight": 2.0},
        {"variant": "supervised", "span_weight": 2.0},
        {"variant": "tagger", "role_learning_rate": 0.1},
        {"start": "shipped", "variant": "supervised"},
        {"start": "shipped", "rank": 4},
        {"start": "shipped", "backbone": "paper"},
        {"start": "small", "backbone": "google/flan-t5-base"},
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(quick, tmp_path, changes):
    with pytest.raises(InputError, match=f"--{list(changes)[-1].replace('_', '-')} .*leave it out"):
        quick(tmp_path / "model", **changes)
    assert not (tmp_path / "model").exists()


def test_a_test_passage_within_a_longer_context_is_excluded_and_counted(quick, questions, write_jsonl, tmp_path):
    def row(question, context):
        answers = {"text": [question.answers[0].text], "answer_start": [question.answers[0].start]}
        return {"question": question.text, "context": context, "answers": answers}

    leaked = questions[0]
    kept = questions[-1]
    gold = write_jsonl([row(leaked, f"{leaked.context} And more."), row(kept, kept.context)], "gold.jsonl")
    test = write_jsonl([row(leaked, leaked.context)], "test.jsonl")
    summary = quick(tmp_path / "model", gold, [str(test)])
    assert (summary["questions"], summary["questions_left_out"]) == (1, {"excluded_text": 1})


def test_excluded_titles_are_not_trained_on(train, tmp_path, questions):
    titles = sorted({question.title for question in questions})
    (tmp_path / "titles.txt").write_text("\r\n".join(title.upper().replace(" ", "_") for title in titles[1:]))
    result = train(tmp_path / "model", "--epochs", 1, "--exclude", tmp_path / "titles.txt").result
    assert 0 < result["questions"] <= sum(question.title == titles[0] for question in questions)


def test_an_adapter_loads_on_a_copy_of_its_backbone_and_on_no_other(tiny_generator, tiny_t5, make_t5, tmp_path):
    copy = shutil.copytree(tiny_t5, tmp_path / "copy")
    assert load_model(tiny_generator, hub.pin(str(copy))).role_table.equal(load_model(tiny_generator).role_table)
    with pytest.raises(InputError, match="is not the backbone that"):
        load_model(tiny_generator, hub.pin(make_t5(seed=1)))


def test_a_damaged_or_newer_model_is_refused(tiny_generator, tmp_path):
    folder = shutil.copytree(tiny_generator, tmp_path / "model")
    (folder / metadata.WEIGHTS).write_bytes((folder / metadata.WEIGHTS).read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        load_model(str(folder))
    (folder / metadata.METADATA).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="upgrade pivotqa"):
        load_model(str(folder))


@pytest.mark.parametrize(("name", "size"), [("small", "small"), ("shipped", "base")])
def test_a_shipped_adapter_is_small_and_names_its_backbone_and_no_path(name, size):
    folder = metadata.folder_of(name)
    stored = metadata.read_metadata(folder)
    assert Path(folder, metadata.WEIGHTS).stat().st_size <= 12e6
    assert (stored.backbone.name, len(stored.backbone.revision)) == (f"google/flan-t5-{size}", 40)
    assert "/" not in stored.training["settings"]["start"]


def test_training_goes_on_from_a_trained_model(cli, sample, tiny_generator, untrained, questions, tmp_path):
    options = "--start", tiny_generator, "--epochs", 1, "--gold-limit", 4
    assert cli("model", "train", sample / "dev.json", *options, "--output", tmp_path).status == 0
    examples = build_examples(questions, untrained.tokenizer, untrained.shape)
    start, further = (
        compute_losses(load_model(str(folder)), examples)["question"].item() for folder in (tiny_generator, tmp_path)
    )
    assert further != start
    stored = metadata.read_metadata(str(tmp_path))
    assert stored.training["settings"]["backbone"] == metadata.public_name(stored.backbone.name)
    assert further == pytest.approx(start, rel=0.05)


def test_further_training_drops_the_scale_of_the_question_scores(cli, sample, tiny_generator, tmp_path):
    start = str(shutil.copytree(tiny_generator, tmp_path / "start"))
    stored = metadata.read_metadata(start)
    metadata.write_metadata(start, replace(stored, shape=replace(stored.shape, score_scale=2.5)))
    options = "--start", start, "--epochs", 1, "--gold-limit", 4, "--output", tmp_path / "further"
    assert cli("model", "train", sample / "dev.json", *options).status == 0
    assert metadata.read_metadata(str(tmp_path / "further")).shape == stored.shape


def test_a_latent_pivot_trains_on_a_table_without_answers(train, cli, tiny_t5, questions, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [{"context": question.context, "question": question.text} for question in questions[:6]]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "pairs.parquet")
    options = "--backbone", tiny_t5, "--epochs", 1, "--output", tmp_path / "model"
    assert "is missing" in cli("model", "train", tmp_path / "pairs.parquet", *options).error
    assert cli("model", "train", tmp_path / "pairs.parquet", "--variant", "latent", *options).result["questions"] > 0


def test_the_rank_decides_the_adapters_size(train, tmp_path):
    assert train(tmp_path / "narrow", "--rank", 3, "--epochs", 1).status == 0
    weights = load_file(tmp_path / "narrow" / metadata.WEIGHTS)
    assert {len(weight) for name, weight in weights.items() if name.endswith(".down")} == {3}
    assert load_model(str(tmp_path / "narrow")).shape.rank == 3
