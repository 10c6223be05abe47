"""The rules of every long command. They run over the table of commands, so that a new one cannot miss them."""

import shutil
from pathlib import Path

import pytest

from jobs.commands import COMMANDS
from jobs.formatting import format_result
from jobs.planning import disk
from jobs.planning.status import status
from qgcore import progress
from qgcore.build.phases import extract
from qgcore.errors import InputError
from qgcore.runtime import workload
from qgcore.stages import Timeline

EXPERIMENT = """
    [reader]
    model = "{bert}"
    gold = "train.json"
    test = "dev.json"
    test_limit = 8
    epochs = 1
    [[grid]]
    gold = 8
    pairs = 4
    equal_steps = false
"""
CONFIGS = {
    "transfer.toml": 'output = "out"\n[corpora]\nown = "train.json"' + EXPERIMENT,
    "run.toml": 'output = "out"\n[corpus]\ninputs = "dump.xml"\nsample = 4\n'
    + 'model = "{generator}"\nfilters = "none"'
    + EXPERIMENT,
}
LONG_COMMANDS = {
    "extract": "text.jsonl --output out --workers 1",
    "generate": "text.jsonl --model {generator} --filters none --output out --workers 1",
    "rescore": "dev.json --teacher {reader} --output out --workers 1",
    "reader train": "--model {bert} --synthetic dev.json --gold train.json --gold-limit 20 --output out",
    "model train": "train.json --backbone {t5} --gold-limit 20 --epochs 1 --output out",
    "adapt": "text.jsonl --model {reader} --teacher {reader} --generator {generator} --per-paragraph 2 "
    "--gold train.json --test dev.json --test-limit 8 --output out --workers 1",
    "transfer": "transfer.toml",
    "run": "run.toml --workers 1",
}
QUICK_COMMANDS = {"demo", "gate train"}  # they write a folder too


@pytest.fixture
def call(cli, tmp_path, sample, texts, write_jsonl, tiny_bert, tiny_t5, tiny_reader, tiny_generator, monkeypatch):
    """Runs a long command on tiny models, with `out` as its folder."""
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workload, "TIMED_SECONDS", 1e-6)
    monkeypatch.setattr("jobs.adapt.settings.FILTERS", ())  # the tiny generator's questions would pass none
    write_jsonl([{"text": text} for text in texts[:4]], "text.jsonl")
    models = {"bert": tiny_bert, "t5": tiny_t5, "reader": tiny_reader, "generator": tiny_generator}
    for name, text in CONFIGS.items():
        Path(name).write_text(text.format(**models))
    return lambda name, *flags: cli(*name.split(), *LONG_COMMANDS[name].format(**models).split(), *flags)


def test_every_command_that_fills_a_folder_is_in_the_table():
    def fills_a_folder(command):
        output = command.parameters.get("output")
        return (output and output.setting.metavar == "DIR") or command.name in ("transfer", "run")

    assert {name for name, command in COMMANDS.items() if fills_a_folder(command)} == {*LONG_COMMANDS, *QUICK_COMMANDS}


@pytest.mark.parametrize("name", LONG_COMMANDS)
def test_a_long_command_is_planned_refused_followed_and_finished(call, name, monkeypatch):
    """One test has all of the steps, since each needs what the one before it found."""
    before = sorted(Path().rglob("*"))
    with monkeypatch.context() as patch:
        usage = shutil.disk_usage(".")
        patch.setattr(disk.shutil, "disk_usage", lambda _: usage._replace(free=500))
        told = call(name, "--dry-run")
        refused = call(name)
    assert "a real run would be refused" in told.log
    assert (refused.status, "its disk has 500 bytes free" in refused.error) == (2, True)
    assert sorted(Path().rglob("*")) == before
    planned = {row["stage"]: row for row in told.result["stages"][1:]}
    assert told.result["hours"] == pytest.approx(sum(row["hours"] for row in told.result["stages"]))
    assert min(row["hours"] for row in planned.values()) > 0
    assert "\ndisk: " in COMMANDS[name].format(told.result)

    seen = []

    def look_and_interrupt(*_):
        seen.append(status("out"))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(extract, "summarise", look_and_interrupt)
        patch.setattr(progress.Progress, "finish", look_and_interrupt)
        assert call(name).status == 130
    assert (seen[0]["state"], seen[0]["stage"], seen[0]["seconds_left"] > 0) == ("running", next(iter(planned)), True)
    assert "time_left: " in format_result(seen[0])
    assert (status("out")["state"], "seconds_left" in status("out")) == ("stopped", False)

    reports = []
    with progress.listening(reports.append):
        assert call(name).status == 0
    assert list(dict.fromkeys(report.stage for report in reports)) == list(planned)
    counted = {report.stage: report.total for report in reports if report.unit != "kB"}
    assert counted == {stage: row["amount"] for stage, row in planned.items() if stage != "reading"}
    assert (status("out")["state"], list(Path().rglob(".pivotqa-status*"))) == ("finished", [])
    assert told.result["disk_bytes"] > sum(path.stat().st_size for path in Path("out").rglob("*.safetensors"))


def test_the_time_left_of_a_first_stage_covers_the_whole_chain(call, monkeypatch):
    later = []
    begin = Timeline.begin
    monkeypatch.setattr(Timeline, "begin", lambda self, task: begin(self, task) or later.append(len(self.later)))
    call("run")
    assert later == [7, 6, 5, 4, 3, 2, 1, 0]  # reading and generating, and then three cells to train and to score


def test_a_failure_is_kept_for_status_until_the_work_is_done(call, monkeypatch):
    def fail(_):
        raise OSError("the disk broke")

    with monkeypatch.context() as patch:
        patch.setattr(progress.Progress, "finish", fail)
        call("model train")
    assert (status("out")["state"], "the disk broke" in status("out")["failure"]) == ("failed", True)
    assert [row["amount"] for row in call("model train", "--dry-run").result["stages"]] == [0, 0]  # only saving is left
    call("model train")
    assert status("out") == {"folder": str(Path("out").absolute()), "holds": "generator", "state": "finished"}
    assert [row["stage"] for row in call("model train", "--dry-run").result["stages"]] == ["starting"]


def test_a_command_shows_as_running_before_its_first_stage_and_leaves_nothing_if_it_fails_there(call, monkeypatch):
    seen = []

    def refuse(*_):
        seen.append(status("out"))
        raise InputError("no good")

    monkeypatch.setattr("qgcore.reader.fitting._survey", refuse)
    assert call("reader train").status == 2
    assert (seen[0]["state"], seen[0]["stage"], Path("out").exists()) == ("running", "starting", False)


def test_a_corpus_that_is_not_built_yet_needs_only_its_size(cli, call, tiny_bert):
    train = "reader", "train", "--model", tiny_bert, "--synthetic", "later", "--output", "out", "--dry-run"
    assert "give its size with --synthetic-limit" in cli(*train).error
    assert cli(*train, "--synthetic-limit", 5000).result["stages"][1]["amount"] == 5000

    config = Path("transfer.toml").read_text().replace('own = "train.json"', 'own = "later"')
    Path("transfer.toml").write_text(config.replace("pairs = 4", "pairs = 5000"))
    assert 5000 in [row["amount"] for row in call("transfer", "--dry-run").result["stages"]]
    assert call("transfer").status == 2
    Path("transfer.toml").write_text(config.replace("pairs = 4", "pairs = 'all'"))
    assert "give grid.pairs as numbers" in call("transfer", "--dry-run").error


def test_a_rescoring_that_needs_no_model_is_estimated_without_one(cli, call, monkeypatch):
    kept = call("generate").result["pairs"]["kept"]
    monkeypatch.setattr("qgcore.pairs.maker.PairMaker.__init__", None)
    assert cli("rescore", "out", "--output", "again", "--dry-run").result["pairs"] == kept


def test_a_gold_file_is_sized_by_its_questions(cli, write_jsonl, tmp_path):
    contexts = [f"Mill {number} stood{' and stood' * number}." for number in range(96)]
    rows = [
        {"context": context, "question": f"What stood, for the time number {time}?", "answers": ["Mill"]}
        for number, context in enumerate(contexts)
        for time in range(1 if number % 2 else 9)  # the 48 that are timed have one question each
    ]
    told = cli("rescore", write_jsonl(rows), "--filters", "none", "--output", tmp_path / "out", "--dry-run")
    assert told.result["pairs"] == len(rows)


def test_a_folder_with_no_job_is_named_as_such(cli, tmp_path):
    (tmp_path / "results.json").write_text("someone else's")
    for folder in (tmp_path, tmp_path / "absent", tmp_path / "results.json"):
        assert "holds no job" in cli("status", folder).error
