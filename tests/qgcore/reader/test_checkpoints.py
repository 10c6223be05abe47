import json
from pathlib import Path

import pytest

from qgcore.reader import fitting
from qgcore.reader.checkpoints import CHECKPOINT
from qgcore.storage import files

STEPS = 5 + 6  # on the generated pairs, and on the gold questions


class Killed(BaseException):
    """Nothing catches it, so nothing is saved on the way out."""


@pytest.fixture
def train(cli, tiny_bert, sample, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_POOL_BATCHES", 2)  # so that a resumed run skips whole pools, and part of one
    data = "--synthetic", sample / "dev.json", "--synthetic-limit", 10, "--gold-limit", 6

    def run(output, *more, gold=sample / "train.json", model=tiny_bert):
        options = "--batch-size", 2, "--learning-rate", 0.01, "--device", "cpu", "--output", tmp_path / output
        return cli("reader", "train", "--model", model, "--gold", gold, *data, *options, *more)

    return run


@pytest.fixture
def stop_at(monkeypatch):
    """Raise an error in one step, and return the list of the steps that are begun from then on."""

    def arrange(step, error):
        calls = []
        backward = fitting._backward

        def stopping(*arguments):
            loss = backward(*arguments)  # its dropout has drawn random numbers
            calls.append(loss)
            if len(calls) == step + 1:
                raise error
            return loss

        monkeypatch.setattr(fitting, "_backward", stopping)
        return calls

    return arrange


def contents(folder):
    saved = {path.name: path.read_bytes() for path in folder.iterdir()}
    stages = json.loads(saved["reader.json"])["training"]["stages"]
    return saved | {"reader.json": {name: stage | {"minutes": None} for name, stage in stages.items()}}


@pytest.mark.parametrize("step", [0, 3, 5, 8])
@pytest.mark.parametrize("error", [KeyboardInterrupt, Killed])
def test_a_stopped_run_goes_on_to_the_reader_of_an_unbroken_one(train, stop_at, tmp_path, monkeypatch, step, error):
    train("whole")
    calls = stop_at(step, error)
    if error is Killed:
        monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
        with pytest.raises(Killed):
            train("broken")
    else:
        assert train("broken").status == 130
    assert not (tmp_path / "broken/reader.json").exists()
    assert train("broken").status == 0
    assert len(calls) == STEPS + 1
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")
    assert CHECKPOINT not in contents(tmp_path / "whole")


@pytest.mark.parametrize("step", [3, 8])
def test_so_does_one_with_a_teacher_and_adapters(train, stop_at, tiny_reader, tmp_path, step):
    options = "--teacher", tiny_reader, "--rank", 2
    train("whole", *options, model=tiny_reader)
    stop_at(step, KeyboardInterrupt)
    assert [train("broken", *options, model=tiny_reader).status for _ in range(2)] == [130, 0]
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


def test_a_finished_run_is_not_trained_again(train, stop_at):
    first = train("out").result
    calls = stop_at(0, Killed)
    assert (train("out").result, calls) == (first, [])


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "reader.json"])
def test_a_reader_killed_while_it_is_saved_shows_no_metadata_and_is_not_trained_again(
    train, stop_at, tmp_path, monkeypatch, name
):
    train("whole")

    def stopping(write):
        def stop(url, data):
            if Path(url).name == name:
                raise Killed
            write(url, data)

        return stop

    with monkeypatch.context() as patch:
        for writer in ("write_bytes", "write_json"):
            patch.setattr(files, writer, stopping(getattr(files, writer)))
        with pytest.raises(Killed):
            train("broken")
    assert not (tmp_path / "broken/reader.json").exists()
    calls = stop_at(0, Killed)
    assert (train("broken").status, calls) == (0, [])
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


def test_another_runs_checkpoint_or_a_damaged_one_is_refused_and_kept(train, stop_at, sample, tmp_path):
    stop_at(2, KeyboardInterrupt)
    train("reader")
    checkpoint = tmp_path / "reader" / CHECKPOINT
    stored = checkpoint.read_bytes()
    refusals = {
        "epochs was 2 and is now 3": train("reader", "--epochs", 3),
        "gold_data was": train("reader", gold=sample / "dev.json"),
    }
    assert checkpoint.read_bytes() == stored
    checkpoint.write_bytes(stored[:-9])
    refusals["delete it to train from the start"] = train("reader")
    checkpoint.write_bytes(stored.replace(b'format_version\\": 1', b'format_version\\": 9'))
    refusals["upgrade pivotqa"] = train("reader")
    for message, run in refusals.items():
        assert (run.status, message in run.error) == (2, True)
