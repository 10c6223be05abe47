"""Release b582bf1's files open whole. README.md describes them."""

import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

import qgcore
from jobs.cli import main
from jobs.run.config import read_config
from jobs.transfer.config import read_transfer_config
from qgcore.reader.settings import DEFAULT_EPOCHS, DEFAULT_SYNTHETIC_EPOCHS
from tests.jobs.conftest import dump_site  # noqa: F401
from tests.releases.conftest import as_far_as, contents, copy_release, relocate

FIXTURES = Path(__file__).parent / "b582bf1"
RECORDED = json.loads((FIXTURES / "recorded.json").read_text())
GENERATE = RECORDED["commands"]["corpus"]["command"].removesuffix(" --output corpus").split()
COUNTS = RECORDED["commands"]["corpus"]["result"]


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_release(tmp_path / "data", "b582bf1"))
    return tmp_path / "data"


def agreement(now, then):
    """Another processor rounds otherwise, which may change a tiny model's choice now and then."""
    return sum(new == old for new, old in zip(now, then, strict=True)) / len(then)


@pytest.mark.parametrize("name", ["verify", "report", *(n for n in RECORDED["commands"] if n.startswith("export"))])
def test_its_corpus_verifies_reports_and_exports(repeat, name):
    now, then = repeat(name)
    assert as_far_as(now, then) == then


def test_an_export_holds_its_rows(cli, rows_of):
    cli("export", "corpus", "--format", "jsonl", "--output", "pairs.jsonl")
    exported, stored = list(map(json.loads, Path("pairs.jsonl").read_text().splitlines())), rows_of("corpus", "pairs")
    assert as_far_as(exported, stored) == stored


def test_the_report_of_its_corpus_shows_every_pair(cli):
    os.remove("corpus/report.html")
    cli("report", "corpus")
    assert Path("corpus/report.html").read_text().count("<mark>") == sum(COUNTS["pairs"].values())


def test_its_reader_trains_on_its_corpus(cli):
    done = cli("reader", "train", "--model", "./reader", "--synthetic", "corpus", "--output", "trained")
    assert done.result["stages"]["synthetic"]["questions"] == COUNTS["pairs"]["kept"]


def test_the_same_command_finds_its_corpus_finished(repeat):
    before = contents("corpus", "*/*.parquet") | contents("corpus", "manifest.json")
    now, then = repeat("corpus")
    assert as_far_as(now, then) == then
    assert contents("corpus", "*/*.parquet") | contents("corpus", "manifest.json") == before


def test_previous_writes_no_question_again(cli, rows_of):
    done = cli(*GENERATE, "--output", "next", "--previous", "corpus", "--max-new-paragraphs", 0)
    assert done.status == 0, done.log
    assert (done.result["reuse"]["reused"], done.result["reuse"]["new"]) == (COUNTS["paragraphs"]["kept"], 0)
    for table in ("pairs", "rejected"):
        now, then = (sorted(rows_of(name, table), key=lambda row: row["id"]) for name in ("next", "corpus"))
        assert as_far_as(now, then) == then


def test_previous_runs_only_a_new_scorer_on_its_questions(cli, rows_of, monkeypatch):
    for unused in ("writers.pivot.PivotWriter.__init__", "filters.round_trip.ReaderScorer.score"):
        monkeypatch.setattr(f"qgcore.pairs.{unused}", None)
    filters = "--filters", "given_away,round_trip,standalone,duplicate", "--gate", "./gate", "--min-standalone", 0
    done = cli(*GENERATE, *filters, "--output", "next", "--previous", "corpus")
    assert done.status == 0, done.log
    now, then = ({row["id"]: row["scores"] for row in rows_of(name, "pairs")} for name in ("next", "corpus"))
    assert {id_: s["round_trip"] for id_, s in now.items()} == {id_: s["round_trip"] for id_, s in then.items()}
    assert all(scores["standalone"] is not None for scores in now.values())


def test_its_killed_job_keeps_its_committed_pairs(cli, rows_of):
    done = cli(*GENERATE, "--output", "unfinished")
    assert done.status == 0, done.log
    assert done.result["reuse"] == {"reused": 6, "new": 6, "dropped": 0}
    assert cli("verify", "unfinished").status == 0
    now, then = (sorted(row["id"] for row in rows_of(name, "paragraphs")) for name in ("unfinished", "corpus"))
    assert now == then


@pytest.mark.parametrize("name", ["generator", "paper-generator"])
def test_its_generator_asks_the_same_questions(repeat, data, name):
    relocate(data / name / "pivot.json", data)
    repeat(name)
    now = list(map(json.loads, Path("questions.jsonl").read_text().splitlines()))
    assert agreement(*([row["question"] for row in rows] for rows in (now, RECORDED[name]))) >= 0.8


def test_its_generator_proposes_the_same_answers_from_python(data, rows_of):
    relocate(data / "generator/pivot.json", data)
    texts = [row["text"] for row in rows_of("corpus", "paragraphs")]
    made = qgcore.Generator(model="./generator", filters="none", beams=2, device="cpu").pairs(texts)
    now, then = (
        {(row["paragraph_id"], row["answers"]["text"][0]) for row in rows}
        for rows in (made, rows_of("corpus", "pairs") + rows_of("corpus", "rejected"))
    )
    assert len(now & then) >= 0.7 * len(then)


def test_its_checkpoint_resumes(cli):
    then = RECORDED["commands"]["checkpoint"]
    done = cli(*then["command"].split())
    assert "resuming at step 3" in done.log
    assert done.result["questions_seen"] == then["result"]["questions_seen"]
    assert done.result["losses"] == pytest.approx(then["result"]["losses"], rel=0.1)


def test_its_reader_gives_the_same_answers(repeat):
    repeat("reader", "--max-answer-tokens", 30)  # that release's limit
    now = json.loads(Path("answers.json").read_text())
    assert agreement(map(now.get, RECORDED["reader"]), RECORDED["reader"].values()) >= 0.8


@pytest.mark.parametrize("name", ["gate", "xgboost-gate"])
def test_its_gate_gives_the_same_scores(capsys, name):
    then = RECORDED["commands"][name]
    assert main(then["command"].split()) == 0
    now = [json.loads(line)["score"] for line in capsys.readouterr().out.splitlines()]
    assert agreement(now, [pytest.approx(row["score"], abs=0.03) for row in then["result"]]) >= 0.9


def test_its_gate_and_reader_answer_from_python():
    then = RECORDED["answer"]
    now = qgcore.answer(then["query"], then["passages"], reader="./reader", gate="./gate", min_confidence=0)
    assert now.keys() >= then["result"].keys()
    assert now["answer"] == then["result"]["answer"]


def test_its_experiment_is_not_trained_again(repeat):
    config = Path("experiment.toml")  # that release scored only this half of the test set
    config.write_text(config.read_text().replace("[reader]", '[reader]\ntest_half = "report"'))
    before, cells = json.loads(Path("experiment/results.json").read_text()), contents("experiment", "readers/*/*.json")
    now, then = repeat("experiment")
    assert as_far_as(now, then) == then
    assert contents("experiment", "readers/*/*.json") == cells
    after = json.loads(Path("experiment/results.json").read_text())
    assert as_far_as(after["cells"], before["cells"]) == before["cells"]


def test_its_scheduled_run_builds_the_next_date_on_its_latest(cli, repeat, dump_site, data, tmp_path, texts):  # noqa: F811
    shutil.copytree(data / "site", tmp_path / "site")
    Path("scheduled.toml").write_text(Path("scheduled.toml").read_text().replace("MIRROR", dump_site.url))
    now, then = repeat("scheduled")
    assert (as_far_as(now, then), dump_site.fetched) == (then, [])

    dump_site.publish("20260201", {f"Article {number}": texts[number - 1] for number in range(2, 6)})
    reuse = repeat("scheduled")[0]["counts"]["reuse"]
    assert [reuse[name] for name in ("reused", "new", "dropped")] == [3, 1, 1]
    assert json.loads(Path("scheduled/latest.json").read_text())["corpus"] == "20260201"
    assert cli("verify", "scheduled/20260201").status == 0


def settings_in(value, name=""):
    """Each setting's name and value, whichever class holds it."""
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in settings_in(item, key)}
    if isinstance(value, list | tuple) and value and isinstance(value[0], dict):
        return {(at, *found) for at, item in enumerate(value) for found in settings_in(item)}
    return {(name, json.dumps(value))} if value is not None else set()


@pytest.mark.parametrize("name", ["run", "dataflow", "transfer"])
def test_its_configs_give_the_same_values(recorded, name):
    then = recorded["configs"][name]
    if name == "transfer":
        config = read_transfer_config("configs/transfer.toml")
        now = {"output": config.output, **asdict(config.experiment)}
        now["learning_rates"] = now.pop("learning_rate")
        then["reader"]["learning_rate"] = None  # a cell takes it from `learning_rates`
    else:
        now = asdict(read_config(f"configs/{name}.toml"))
    if name == "run":  # the reader's defaults are now filled in when it trains
        experiment = now["experiment"]
        experiment["learning_rates"] = experiment.pop("learning_rate")
        experiment["reader"] |= {"epochs": DEFAULT_EPOCHS, "synthetic_epochs": DEFAULT_SYNTHETIC_EPOCHS}
        then["experiment"]["reader"]["learning_rate"] = None  # a cell takes it from `learning_rates`
    if name == "dataflow":  # it leaves these to their defaults, which are no part of the config
        then = then | {"extraction": None, "generation": {"filters": []}}
    assert settings_in(then) - settings_in(now) == set()
