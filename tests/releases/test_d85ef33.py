"""Release d85ef33's files open whole. README.md describes them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.jobs.conftest import dump_site  # noqa: F401
from tests.releases.conftest import as_far_as, contents, copy_release

SHARED = ("generator", "paper-generator", "t5", "reader", "inputs", "site", "scheduled.toml", "experiment.toml")
CORPORA = ("corpus", "documents", "rescored", "unanswerable")


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_release(tmp_path / "data", "d85ef33", SHARED))
    return tmp_path / "data"


@pytest.mark.parametrize("name", CORPORA)
def test_its_corpus_verifies_exports_and_reports(repeat, cli, name):
    for command in ("verify", "export"):
        now, then = repeat(f"{command} {name}")
        assert as_far_as(now, then) == then
    assert cli("report", name).status == 0
    assert cli("status", name).result["state"] == "finished"


@pytest.mark.parametrize("name", ["documents", "rescored", "unanswerable"])
def test_the_same_command_finds_its_corpus_finished(repeat, name):
    before = contents(name, "*/*.parquet") | contents(name, "[!.]*.*")
    now, then = repeat(name)
    assert as_far_as(now, then) == then
    assert contents(name, "*/*.parquet") | contents(name, "[!.]*.*") == before


def test_its_reader_gives_the_same_answers(repeat):
    then = json.loads(Path("answers.json").read_text())
    Path("answers.json").unlink()
    repeat("eval")
    now = json.loads(Path("answers.json").read_text())
    assert sum(now[id_] == answer for id_, answer in then.items()) >= 0.8 * len(then)


def test_its_adapted_reader_is_not_trained_again(repeat):
    before = contents("adapted", "reader/*") | contents("adapted", "corpus/*/*.parquet")
    now, then = repeat("adapted")
    assert (now["pairs"], now["verdict"]) == (then["pairs"], then["verdict"])
    assert contents("adapted", "reader/*") | contents("adapted", "corpus/*/*.parquet") == before


def test_its_experiment_is_not_trained_again(repeat):
    cells = contents("experiment", "readers/*/*.json")
    now, then = repeat("experiment")
    assert as_far_as(now["scores"], then["scores"]) == then["scores"]
    assert contents("experiment", "readers/*/*.json") == cells


def test_its_ratings_sheet_is_read_with_its_key(repeat):
    now, then = repeat("ratings")
    assert as_far_as(now, then) == then


def test_its_scheduled_run_builds_the_next_date_on_its_latest(repeat, dump_site, data, tmp_path, texts):  # noqa: F811
    shutil.copytree(data / "site", tmp_path / "site")
    Path("scheduled.toml").write_text(Path("scheduled.toml").read_text().replace("MIRROR", dump_site.url))
    now, then = repeat("scheduled")
    assert as_far_as(now, then) == then
    assert dump_site.fetched == []

    dump_site.publish("20260201", {f"Article {number}": texts[number - 1] for number in range(1, 6)})
    assert repeat("scheduled")[0]["counts"]["reuse"] == {"reused": 4, "new": 1, "dropped": 0}
    assert json.loads(Path("scheduled/latest.json").read_text())["corpus"] == "20260201"
