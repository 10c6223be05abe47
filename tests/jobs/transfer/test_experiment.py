import json
import shutil
from pathlib import Path

import pytest
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from jobs.transfer import running
from qgcore.reader import fitting

GRID = "pairs = [0, 8]\ngold = [0, 8]\nseeds = [0, 1]"


@pytest.fixture
def transfer(cli, tmp_path, sample, tiny_bert):
    """SQuAD-format pairs stand in for a corpus."""
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)

    def run(grid=GRID, *flags, reader="", corpus="train.json"):
        (tmp_path / "grid.toml").write_text(f"""
            output = "out"
            [reader]
            model = "{tiny_bert}"
            gold = "train.json"
            test = "dev.json"
            batch_size = 4
            {reader}
            [corpora]
            own = "{corpus}"
            [[grid]]
            {grid}
        """)
        return cli("transfer", tmp_path / "grid.toml", *flags)

    return run


@pytest.fixture
def trained(monkeypatch):
    """The names of the cells that have been trained."""
    names, fit = [], running.fit
    monkeypatch.setattr(running, "fit", lambda reader, name, *rest: (fit(reader, name, *rest), names.append(name))[0])
    return names


def results_of(run):
    return json.loads(Path(run.result["outputs"]["results"]).read_text())


def test_a_grid_gets_its_controls_and_shares_its_first_stage(transfer, trained, tmp_path):
    results = results_of(transfer())
    rows = {row["arm"]: row for row in results["tables"]["dev.json, reporting half"]}
    assert {name: row["steps"] for name, row in rows.items()} == {
        "8 own pairs": 2,
        "8 gold": 4,
        "8 gold for 6 steps": 6,
        "8 own pairs, then 8 gold": 6,
    }
    assert len(trained) == len(set(trained)) == 8
    both = rows["8 own pairs, then 8 gold"]
    for control, arm in {"gold_alone": "8 gold", "equal_steps": "8 gold for 6 steps"}.items():
        gain = both["f1"]["mean"] - rows[arm]["f1"]["mean"]
        assert both["gain_over"][control]["f1"]["mean"] == pytest.approx(gain, abs=0.011)
    cell = results["cells"][0]
    assert len(cell["predictions"]["dev.json, reporting half"]) == results["questions"]["dev.json, reporting half"]
    assert AutoModelForQuestionAnswering.from_pretrained(tmp_path / "out" / cell["reader"]).config.hidden_size == 32
    assert AutoTokenizer.from_pretrained(tmp_path / "out" / cell["reader"]).cls_token == "[CLS]"
    assert "8 own pairs, then 8 gold" in (tmp_path / "out/report.html").read_text()


def test_a_killed_grid_resumes_to_the_same_results(transfer, trained, tmp_path):
    whole = results_of(transfer())
    for record in (tmp_path / "out/readers").glob("8-own-pairs-then-8-gold-seed-1-*/cell.json"):
        record.unlink()
    trained.clear()
    unfinished = [row["cell"] for row in transfer(GRID, "--dry-run").result["cells"] if not row["finished"]]
    assert unfinished == ["8 own pairs, then 8 gold, seed 1, rate 3e-05"]
    trained.clear()
    assert results_of(transfer())["tables"] == whole["tables"]
    assert trained == unfinished


def test_an_interrupted_cell_goes_on_from_its_last_step(transfer, tmp_path, monkeypatch):
    grid, readers = "pairs = 0\ngold = 8", tmp_path / "out/readers"
    transfer(grid)
    (weights,) = readers.glob("*/model.safetensors")
    whole, calls, backward = weights.read_bytes(), [], fitting._backward
    shutil.rmtree(readers)

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return backward(*arguments)

    monkeypatch.setattr(fitting, "_backward", interrupted)
    assert transfer(grid).status == 130
    assert "resuming at step 2" in transfer(grid).log
    assert (len(calls), weights.read_bytes(), list(readers.glob("*/*.checkpoint"))) == (4 + 1, whole, [])


def test_a_changed_setting_never_meets_an_old_reader(transfer, trained):
    transfer("pairs = 0\ngold = 8")
    transfer("pairs = 0\ngold = 8", reader="epochs = 1")
    assert len(trained) == 2


def test_a_dry_run_writes_nothing(transfer, tmp_path):
    cells = transfer("pairs = 8\ngold = 8\nschedules = 'mixed'\nequal_steps = false", "--dry-run").result["cells"]
    assert [(row["cell"].partition(", seed")[0], row["steps"]) for row in cells] == [
        ("8 gold", 4),
        ("8 own pairs mixed with 8 gold", 6),
    ]
    assert not (tmp_path / "out").exists()


def test_the_rate_is_chosen_on_one_half_and_reported_on_the_other(transfer, tiny_reader):
    more = f'learning_rate = [1e-9, 1e-2]\nbaselines = "{tiny_reader}"'
    results = results_of(transfer("pairs = 0\ngold = 40", reader=more))
    best = max(results["cells"], key=lambda cell: cell["scores"]["choosing half"]["f1"])
    own, baseline = results["tables"]["dev.json, reporting half"]
    assert own["learning_rate"] == best["learning_rate"]
    assert own["f1"]["mean"] == pytest.approx(best["scores"]["dev.json, reporting half"]["f1"], abs=0.01)
    assert baseline["arm"] == tiny_reader
    choosing, reporting = (set(best["predictions"][name]) for name in ("choosing half", "dev.json, reporting half"))
    assert choosing - reporting == choosing != set()


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        (GRID, {"corpus": "dev.json"}, "shares the article"),
        (GRID, {"reader": 'further_tests = "train.json"'}, "shares the article"),
        ("pairs = 100000", {}, "grid.pairs asks for 100,000"),
        ("gold = 'some'", {}, "give a whole number or 'all'"),
        ("schedules = 'both'", {}, "sequential"),
        ("corpora = 'other'", {}, "add it to [corpora]"),
    ],
)
def test_a_bad_experiment_is_refused_before_any_training(transfer, tmp_path, grid, options, message):
    failed = transfer(grid, **options)
    assert (failed.status, (tmp_path / "out").exists()) == (2, False)
    assert message in failed.error
