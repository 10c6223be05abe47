import json
import shutil
from functools import partial
from pathlib import Path

import pytest
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from jobs.formatting import format_experiment
from jobs.transfer.report import curves
from qgcore.counters import Counters
from qgcore.datasets import splits
from qgcore.datasets.squad import read_questions, read_rows
from qgcore.reader import fitting

GRID = "pairs = [0, 8]\ngold = [0, 8]\nseeds = [0, 1]"
ONE_CELL = "pairs = 0\ngold = 4"
KEEP_ALL = ("--keep-weights", "all")
WHOLE = "dev.json"
HALF = "dev.json, reporting half"


def results_of(run):
    return json.loads(Path(run.result["outputs"]["results"]).read_text())


def test_a_grid_gets_its_controls_and_shares_its_first_stage(transfer, trained, tmp_path):
    results = results_of(transfer(GRID, *KEEP_ALL))
    rows = {row["arm"]: row for row in results["tables"][WHOLE]}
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
    assert len(cell["predictions"][WHOLE]) == results["questions"][WHOLE]
    assert AutoModelForQuestionAnswering.from_pretrained(tmp_path / "out" / cell["reader"]).config.hidden_size == 32
    assert AutoTokenizer.from_pretrained(tmp_path / "out" / cell["reader"]).cls_token == "[CLS]"
    assert "8 own pairs, then 8 gold" in (tmp_path / "out/report.html").read_text()


def test_a_killed_grid_resumes_to_the_same_results(transfer, trained, tmp_path):
    whole = results_of(transfer(GRID, *KEEP_ALL))
    for record in (tmp_path / "out/readers").glob("8-own-pairs-then-8-gold-seed-1-*/cell.json"):
        record.unlink()
    trained.clear()
    unfinished = [row["cell"] for row in transfer(GRID, "--dry-run").result["cells"] if not row["finished"]]
    assert [name.partition(", rate")[0] for name in unfinished] == ["8 own pairs, then 8 gold, seed 1"]
    trained.clear()
    assert results_of(transfer(GRID))["tables"] == whole["tables"]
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


def test_every_arm_gains_over_a_trained_starting_reader(transfer, tiny_reader, tmp_path):
    run = transfer("pairs = 8\ngold = [0, 8]", reader="learning_rate = 0.05", model=tiny_reader)
    *arms, start = results_of(run)["tables"]["dev.json"]
    assert (start["arm"], len(arms)) == ("starting reader", 4)
    assert any(row["f1"] != start["f1"] for row in arms)
    page, console = (tmp_path / "out/report.html").read_text(), format_experiment(run.result)
    for row in arms:
        gain = row["gain_over"]["starting_reader"]["f1"]
        assert gain["mean"] == pytest.approx(row["f1"]["mean"] - start["f1"]["mean"], abs=0.011)
        assert f"f1 over starting reader: {gain['mean']:+.1f} ({gain['low']:+.1f} to {gain['high']:+.1f})" in console
        assert f"{gain['low']:+.1f} to {gain['high']:+.1f}" in page


def test_fixed_steps_are_filled_with_gold_questions_that_do_not_repeat(transfer, monkeypatch):
    seen, labelled = [], fitting._with_windows
    monkeypatch.setattr(fitting, "_with_windows", lambda reader, pool: seen.append(pool) or labelled(reader, pool))
    rows = results_of(transfer("pairs = 6\ngold = 40\nschedules = ['mixed', 'sequential']\nsteps = 5"))["tables"][WHOLE]
    assert {row["arm"]: (row["steps"], list(row["gain_over"])) for row in rows} == {
        "6 own pairs": (2, []),
        "40 gold for 5 steps": (5, []),
        "6 own pairs mixed with 40 gold for 5 steps": (5, ["equal_steps"]),
        "6 own pairs, then 40 gold for 5 steps": (5, ["equal_steps"]),
    }
    mixed, control, first, second = seen
    assert (len(mixed), len(set(control)), len(first), len(second)) == (20, 20, 6, 12)
    line = curves(rows)["own pairs mixed with 40 gold for 5 steps"]
    assert (line[0]["arm"], list(line)) == ("40 gold for 5 steps", [0, 6])


def test_grids_whose_steps_grow_with_their_pairs_are_one_curve(transfer):
    grid = "pairs = {}\ngold = 40\nschedules = 'mixed'\nsteps = {}\n"
    rows = results_of(transfer(grid.format(3, 1) + "[[grid]]\n" + grid.format(6, 2)))["tables"][WHOLE]
    steps = {label: {pairs: row["steps"] for pairs, row in line.items()} for label, line in curves(rows).items()}
    assert steps == {"own pairs mixed with 40 gold": {3: 1, 6: 2}, "40 gold alone, for as many steps": {3: 1, 6: 2}}


def test_the_choosing_half_can_be_scored_without_the_reporting_half(transfer, sample):
    (cell,) = results_of(transfer(ONE_CELL, reader='test_half = "choose"'))["cells"]
    questions = splits.half(read_questions(str(sample / "dev.json")), "choose")
    answered = {name: set(answers) for name, answers in cell["predictions"].items()}
    assert answered == {"dev.json, choosing half": {question.id for question in questions}}


def test_with_nothing_to_choose_only_the_whole_set_is_scored(transfer, sample):
    (cell,) = results_of(transfer(ONE_CELL))["cells"]
    questions = read_questions(str(sample / "dev.json"))
    assert {name: len(answers) for name, answers in cell["predictions"].items()} == {WHOLE: len(questions)}


@pytest.mark.parametrize(("half", "table"), [("report", HALF), ("all", "dev.json")])
def test_one_part_can_be_asked_for_with_a_limit(transfer, half, table):
    results = results_of(transfer(ONE_CELL, reader=f'test_half = "{half}"\ntest_limit = 5'))
    assert (results["questions"], list(results["tables"])) == ({table: 5}, [table])


def test_a_further_test_may_have_the_name_of_the_first(transfer):
    scores = transfer(ONE_CELL, reader='further_tests = "dev.json"').result["scores"]
    assert list(scores) == ["dev.json, whole", "dev.json"]


def test_a_deleted_reader_is_trained_again_only_for_a_new_test_set(transfer, trained, tmp_path):
    before = transfer(ONE_CELL, reader='test_half = "report"').result | {"weights": []}
    next(tmp_path.glob("out/readers/*/model.safetensors")).unlink()
    assert (transfer(ONE_CELL, reader='test_half = "report"').result, len(trained)) == (before, 1)
    assert (list(transfer(ONE_CELL).result["scores"]), len(trained)) == ([WHOLE], 2)


@pytest.mark.parametrize("name", ["results.json", "report.html", "curves.png"])
def test_a_file_that_no_experiment_wrote_is_replaced_only_with_overwrite(transfer, trained, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("{}")
    failed = transfer(ONE_CELL)
    assert (failed.status, name in failed.error, trained, (tmp_path / "out" / name).read_text()) == (2, True, [], "{}")
    assert transfer(ONE_CELL, "--overwrite").status == 0
    assert (tmp_path / "out" / name).read_bytes() != b"{}"


def test_an_input_in_the_place_of_the_results_is_never_replaced(transfer, tmp_path):
    (tmp_path / "out").mkdir()
    shutil.copy(tmp_path / "dev.json", tmp_path / "out/results.json")
    assert "both an input and an output" in transfer(ONE_CELL, "--overwrite", test="out/results.json").error


def test_results_are_kept_when_another_experiment_replaces_them_and_not_when_it_extends_them(transfer, tmp_path):
    transfer(ONE_CELL)
    extended = results_of(transfer("pairs = 0\ngold = [4, 8]"))
    assert not (tmp_path / "out/earlier-results").exists()
    transfer(ONE_CELL)
    assert [json.loads(path.read_text()) for path in tmp_path.glob("out/earlier-results/*")] == [extended]


def test_a_test_passage_within_a_merged_one_is_a_leak(transfer, sample, write_jsonl, texts):
    leak = read_questions(str(sample / "dev.json"))[0].context
    answers = [{"text": texts[0][:3], "answer_start": 0}]
    write_jsonl([{"context": " ".join([*texts[:4], leak]), "question": "What?", "answers": answers}], "merged.jsonl")
    assert "shares passages" in transfer(GRID, corpus="merged.jsonl").error


def test_a_baseline_that_trained_on_the_test_set_is_refused(transfer, tiny_reader):
    assert (
        "shares passages"
        in transfer(GRID, reader=f'baselines = "{tiny_reader}"', gold="dev.json", test="train.json").error
    )


def test_held_out_questions_choose_each_readers_threshold(transfer, sample, write_jsonl, tmp_path):
    rows = list(read_rows(str(sample / "dev.json"), Counters()))
    for name, title in (("held-out", rows[0]["title"]), ("test", rows[-1]["title"])):
        first, *others = (row for row in rows if row["title"] == title)
        write_jsonl([first | {"answers": [], "is_impossible": True}, *others], f"{name}.jsonl")
    assert "shares passages" in transfer(ONE_CELL, reader='held_out = "held-out.jsonl"').error
    (cell,) = results_of(transfer(ONE_CELL, reader='held_out = "held-out.jsonl"', test="test.jsonl"))["cells"]
    assert json.loads((tmp_path / "out" / cell["reader"] / "reader.json").read_text())["no_answer_threshold"] != 0


def test_a_single_title_is_no_leak_and_is_halved_only_for_a_choice(transfer, sample, write_jsonl):
    for name in ("train", "dev"):
        rows = read_rows(str(sample / f"{name}.json"), Counters())
        write_jsonl([row | {"title": "Comments"} for row in rows], f"{name}.jsonl")
    run = partial(transfer, "pairs = 4\ngold = 0", corpus="train.jsonl", test="dev.jsonl")
    whole = results_of(run())["questions"]
    halves = results_of(run(reader="learning_rate = [1e-3, 1e-4]"))["questions"]
    assert list(halves) == ["dev.jsonl, reporting half", "choosing half"]
    assert whole == {"dev.jsonl": sum(halves.values())}
    assert "shares passages" in run(corpus="dev.jsonl").error


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        (GRID, {"corpus": "dev.json"}, "shares passages"),
        (GRID, {"reader": 'further_tests = "train.json"'}, "shares passages"),
        (GRID, {"gold": "dev.json"}, "shares passages"),
        (ONE_CELL, {"reader": 'teacher = "any"'}, "no grid has any"),
        (GRID, {"reader": 'test_half = "first"'}, "reader.test_half"),
        (GRID, {"reader": 'test_half = "choose"\nlearning_rate = [1e-3, 1e-4]'}, "no half to choose a rate on"),
        (GRID, {"reader": 'test_half = "all"\nlearning_rate = [1e-3, 1e-4]'}, "no half to choose a rate on"),
        ("pairs = 8\nsteps = 2", {}, "which 8 pairs fill"),
        ("gold = 0\nsteps = 2", {}, "grid.gold is 0"),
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
