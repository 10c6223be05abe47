import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from qgcore.errors import InputError
from qgcore.pivot import metadata
from qgcore.pivot.checkpoints import load_model
from qgcore.pivot.train import fitting
from qgcore.pivot.train.examples import build_examples
from qgcore.pivot.train.losses import losses
from qgcore.storage import hub


@pytest.fixture
def train(cli, sample, tiny_t5):
    def run(output, *args):
        return cli("model", "train", sample / "train.json", "--backbone", tiny_t5, "--output", output, *args)

    return run


def test_training_lowers_every_loss(untrained, tiny_generator, questions):
    examples = build_examples(questions, untrained.tokenizer, untrained.shape)
    before, after = losses(untrained, examples), losses(load_model(tiny_generator), examples)
    assert all(new < 0.9 * old for old, new in zip(before.values(), after.values(), strict=True))


def test_an_interrupted_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    whole = train(tmp_path / "whole", "--epochs", 2, "--device", "cpu").result
    calls = []

    def interrupted(*args):
        calls.append(args)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return losses(*args)

    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fitting, "losses", interrupted)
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


def test_another_run_in_the_same_folder_is_refused(train, tmp_path):
    train(tmp_path, "--epochs", 1, "--gold-limit", 4)
    run = train(tmp_path, "--epochs", 1, "--gold-limit", 4, "--seed", 5)
    assert (run.status, "seed was 0 and is now 5" in run.error) == (2, True)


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


@pytest.mark.parametrize(("name", "size"), [("shipped", "small"), ("base", "base")])
def test_a_shipped_adapter_is_small_and_names_its_backbone_and_no_path(name, size):
    folder = metadata.folder_of(name)
    about = metadata.read_metadata(folder)
    assert Path(folder, metadata.WEIGHTS).stat().st_size <= 12e6
    assert (about.backbone.name, len(about.backbone.revision)) == (f"google/flan-t5-{size}", 40)
    assert "/" not in about.training["settings"]["start"]


def test_training_goes_on_from_a_trained_model(cli, sample, tiny_generator, untrained, questions, tmp_path):
    options = "--start", tiny_generator, "--epochs", 1, "--gold-limit", 4
    assert cli("model", "train", sample / "dev.json", *options, "--output", tmp_path).status == 0
    examples = build_examples(questions, untrained.tokenizer, untrained.shape)
    start, further = (losses(load_model(str(at)), examples)["question"].item() for at in (tiny_generator, tmp_path))
    assert further != start
    about = metadata.read_metadata(str(tmp_path))
    assert about.training["settings"]["backbone"] == about.backbone.name
    assert further == pytest.approx(start, rel=0.05)


def test_further_training_drops_the_scale_of_the_question_scores(cli, sample, tiny_generator, tmp_path):
    start = str(shutil.copytree(tiny_generator, tmp_path / "start"))
    about = metadata.read_metadata(start)
    metadata.write_metadata(start, replace(about, shape=replace(about.shape, score_scale=2.5)))
    options = "--start", start, "--epochs", 1, "--gold-limit", 4, "--output", tmp_path / "further"
    assert cli("model", "train", sample / "dev.json", *options).status == 0
    assert metadata.read_metadata(str(tmp_path / "further")).shape == about.shape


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
