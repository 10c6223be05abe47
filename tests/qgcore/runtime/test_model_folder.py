import json
from itertools import count, product
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from qgcore.errors import InputError
from qgcore.runtime.model_folder import GATE, GENERATOR, READER, ModelFolder
from qgcore.storage import files

KINDS = [READER, GENERATOR, GATE]


class Killed(BaseException):
    pass


def train(url, kind, seed=0, *, overwrite=False, inputs=()):
    """Write a model whose files all name their run, and tell whether there was anything to do."""
    folder = ModelFolder(str(url), kind, {"seed": seed}, inputs=map(str, inputs), overwrite=overwrite)
    if folder.finished is not None:
        return False
    folder.start()
    for name in kind.file_names - {kind.checkpoint}:
        files.write_json(f"{folder.staging}/{name}", {"training": {"fingerprint": folder.fingerprint}})
    folder.publish()
    return True


def write(folder, *names):
    for name in names:
        files.write_bytes(str(folder / name), b"theirs")


def write_checkpoint(folder, kind, seed):
    save_file({"weight": np.zeros(1)}, folder / kind.checkpoint, {"state": json.dumps({"run": {"seed": seed}})})


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(("old", "new"), list(product(KINDS, KINDS)), ids=lambda kind: kind.name)
def test_another_model_is_replaced_only_with_overwrite_and_then_wholly(tmp_path, old, new):
    output = tmp_path / "output"
    train(output, old, seed=1)
    write(output, "notes.txt", "README.md")
    before = contents(output)
    with pytest.raises(InputError, match=f"holds a {old.name} from another.*--overwrite"):
        train(output, new)
    assert contents(output) == before
    train(output, new, overwrite=True)
    train(tmp_path / "fresh", new)
    assert contents(output) == contents(tmp_path / "fresh") | {"notes.txt": b"theirs", "README.md": b"theirs"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_finished_run_has_nothing_to_do(tmp_path, overwrite):
    assert train(tmp_path, GATE)
    assert not train(tmp_path, GATE, overwrite=overwrite)


def test_a_checkpoint_is_kept_for_its_run_and_dropped_only_with_overwrite(tmp_path):
    write_checkpoint(tmp_path, READER, seed=1)
    with pytest.raises(InputError, match="seed was 1 and is now 0"):
        train(tmp_path, READER)
    with pytest.raises(InputError, match="an unfinished reader"):
        train(tmp_path, GATE)
    ModelFolder(str(tmp_path), READER, {"seed": 1}, inputs=[], overwrite=True).start()
    assert (tmp_path / READER.checkpoint).exists()
    ModelFolder(str(tmp_path), READER, {"seed": 0}, inputs=[], overwrite=True).start()
    assert contents(tmp_path) == {}
    write(tmp_path, READER.checkpoint)
    with pytest.raises(InputError, match="a damaged checkpoint"):
        train(tmp_path, READER)


def test_a_corpus_is_replaced_only_with_overwrite(tmp_path):
    write(tmp_path, "manifest.json", "paragraphs/0.parquet", "pairs/0.parquet", "pairs/notes.txt", ".pivotqa/run.json")
    with pytest.raises(InputError, match="holds a corpus"):
        train(tmp_path, GATE)
    train(tmp_path, GATE, overwrite=True)
    assert set(contents(tmp_path)) == GATE.file_names | {"pairs/notes.txt"}


def test_no_file_of_a_strangers_model_is_removed_or_left_in_the_new_one(tmp_path):
    write(tmp_path, "config.json", "model.safetensors")
    for kind in KINDS:
        with pytest.raises(InputError, match=r"pivotqa did not write.*--overwrite"):
            train(tmp_path, kind)
    write(tmp_path, "added_tokens.json")
    with pytest.raises(InputError, match=r"added_tokens\.json would be left"):
        train(tmp_path, READER, overwrite=True)
    (tmp_path / "added_tokens.json").unlink()
    train(tmp_path, READER, overwrite=True)
    assert b"theirs" not in contents(tmp_path).values()


def test_an_input_is_never_the_output_or_one_of_its_files(tmp_path):
    output = tmp_path / "output"
    train(output, READER, seed=1)
    (tmp_path / "link").symlink_to(output)
    for source in (tmp_path / "link", output / "tokenizer.json"):
        with pytest.raises(InputError, match="both an input and an output"):
            train(output, GATE, overwrite=True, inputs=[source])


def test_a_kill_at_any_write_leaves_a_whole_model_that_the_same_command_completes(tmp_path, monkeypatch):
    train(tmp_path / "old", GENERATOR, seed=1)
    train(tmp_path / "new", READER)
    old = contents(tmp_path / "old")
    new = contents(tmp_path / "new")
    for survived in count():
        output = tmp_path / str(survived)
        train(output, GENERATOR, seed=1)
        calls = count()

        def killing(operation, calls=calls, survived=survived):
            def run(*arguments):
                if next(calls) == survived:
                    raise Killed
                operation(*arguments)

            return run

        with monkeypatch.context() as patch:
            for name in ("write_json", "remove", "move_once"):
                patch.setattr(files, name, killing(getattr(files, name)))
            try:
                train(output, READER, overwrite=True)
                break
            except Killed:
                pass
        visible = {name: data for name, data in contents(output).items() if not name.startswith(".")}
        assert visible in (old, new) or not {GENERATOR.metadata, READER.metadata} & set(visible)
        train(output, READER, overwrite=True)
        assert contents(output) == new
    assert survived > 2 * len(new)


def test_resuming_does_not_remove_a_corpus_that_has_come_since_nor_an_input_within_it(tmp_path):
    write_checkpoint(tmp_path, READER, seed=0)
    write(tmp_path, "manifest.json", "paragraphs/0.parquet", "pairs/0.parquet")
    with pytest.raises(InputError, match="holds a corpus"):
        train(tmp_path, READER)
    with pytest.raises(InputError, match="holds an input"):
        train(tmp_path, READER, overwrite=True, inputs=[tmp_path / "pairs/0.parquet"])


def test_a_model_is_replaced_in_an_object_store():
    train("memory://models/output", GENERATOR)
    train("memory://models/output/", READER, overwrite=True)
    names = {url.partition("output/")[2] for url in files.walk("memory://models/output", hidden=True)}
    assert names == READER.file_names - {READER.checkpoint}
    files.remove("memory://models")
