import json
import shutil
from pathlib import Path

import pytest

from jobs.run.config import read_config
from jobs.transfer import config as transfer_config
from jobs.transfer import running


@pytest.fixture
def write_config(tmp_path, sample, tiny_generator, tiny_bert):
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)

    def write(old="", new=""):
        text = f"""
            output = "out"
            [corpus]
            inputs = "dump.xml"
            model = "{tiny_generator}"
            filters = "none"
            sample = 6
            [reader]
            model = "{tiny_bert}"
            gold = "train.json"
            test = "dev.json"
            epochs = 1
        """
        (tmp_path / "run.toml").write_text(text.replace(old.format(bert=tiny_bert), new.format(t5=tiny_generator)))
        return tmp_path / "run.toml"

    return write


def test_the_chain_runs_and_is_not_done_twice(cli, write_config, tmp_path, questions, monkeypatch):
    result = cli("run", write_config(), "--workers", 1).result
    cells = json.loads((tmp_path / "out/results.json").read_text())["cells"]
    kept, gold = result["counts"]["pairs"]["kept"], len(questions)
    assert {cell["arm"]: cell["training"]["questions"] for cell in cells if "steps" not in cell["arm"]} == {
        f"{gold} gold": gold,
        f"{kept} generated pairs": kept,
        f"{kept} generated pairs, then {gold} gold": gold,
    }
    monkeypatch.setattr(running, "fit", None)
    assert cli("run", write_config(), "--workers", 1).result == result


def test_the_gold_and_test_sets_are_always_excluded(write_config, tmp_path):
    assert read_config(str(write_config())).extraction.exclude == (f"{tmp_path}/train.json", f"{tmp_path}/dev.json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sample =", "smaple =", "corpus.smaple is not a setting; did you mean corpus.sample?"),
        ("[reader]", "[Reader]", "did you mean reader?"),
        ("sample = 6", 'sample = "6"', "corpus.sample is '6'; give a whole number"),
        ("sample = 6", "sample = true", "corpus.sample is True; give a whole number"),
        ("sample = 6", "sample = 6.0", "corpus.sample is 6.0; give a whole number"),
        ("sample = 6", "min_round_trip = true", "corpus.min_round_trip is True; give a number"),
        ("sample = 6", "allow_partial = 1", "corpus.allow_partial is 1; give true or false"),
        ("sample = 6", 'exclude = ["a", 7]', "corpus.exclude is 7; give a string"),
        ("sample = 6", "key_0 = 1", "corpus.key_0 is not a setting; the keys here are inputs, "),
        ('output = "out"', 'outptu = "out"', "run.toml: outptu is not a setting; did you mean output?"),
        ('output = "out"', "", "run.toml: output is missing; add it"),
        ('output = "out"', 'output = "out"\nchecks = 3', "checks is 3; give a table"),
        ("epochs = 1", '[[grid]]\npairs = [5, "Most"]', "grid.pairs is 'Most'; give a whole number or 'all'"),
        ("epochs = 1", "[corpora]\ncopy = 1", "corpora.copy is 1; give a string"),
        ("sample = 6", "sample 6", "is not valid TOML"),
        ('inputs = "dump.xml"', "", "give exactly one"),
        ("[reader]", "[checks]\nleast_keep_rate = 50\n[reader]", "least_keep_rate is 50.0; give a number between"),
        ("dev.json", "gone.json", "gone.json: no such file"),
        ("dump.xml", "gone.xml", "gone.xml: no such file"),
        ("{bert}", "./gone", "no such model folder"),
        ("{bert}", "{t5}", "does not load as a reader"),
        ('output = "out"', 'output = "out"\nformat_version = 99', "upgrade pivotqa"),
    ],
)
def test_a_bad_config_is_refused_before_any_work(cli, write_config, tmp_path, old, new, message):
    failed = cli("run", write_config(old, new))
    assert (failed.status, (tmp_path / "out").exists()) == (2, False)
    assert message in failed.error


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[3] / "examples").glob("*.toml")), ids=lambda p: p.name)
def test_the_example_configs_read(path, monkeypatch):
    monkeypatch.setattr(transfer_config, "squad_file", str)
    builds = "[corpus]" in path.read_text()
    output = read_config(str(path)).output if builds else transfer_config.read_transfer_config(str(path))[0]
    assert output == str(path.with_suffix(""))
