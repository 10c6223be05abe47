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


@pytest.fixture
def generate(cli, recorded):
    """Run the command of `corpus`, without the two filters that it named and that had no limit then."""
    command = recorded["commands"]["corpus"]["command"].replace("round_trip,unsure,", "").removesuffix("corpus")
    return lambda *options: cli(*command.split(), *options)


def test_its_corpus_stays_finished_and_is_reused_without_a_model(generate, rows_of, monkeypatch):
    assert "is already finished" in generate("corpus").log
    monkeypatch.setattr("qgcore.pairs.maker.PairMaker.score", None)
    assert generate("next", "--previous", "corpus").result["reuse"] == {"reused": 9, "new": 0, "dropped": 0}
    assert as_far_as(rows_of("next", "pairs"), rows_of("corpus", "pairs")) == rows_of("corpus", "pairs")


def test_its_corpus_is_rescored_with_its_own_reader_and_share(cli, monkeypatch):
    monkeypatch.setattr("qgcore.pairs.maker.PairMaker.__init__", None)
    done = cli("rescore", "unanswerable", "--output", "again", "--workers", 1)
    assert done.result["unanswerable"] == {"kept": 3, "answerable": 8}
    assert str(Path.cwd()) not in Path("again/manifest.json").read_text()


@pytest.mark.parametrize("cut_short", [None, "qgcore.build.claim._new_run", "qgcore.build.phases.finish.assemble"])
def test_its_killed_job_keeps_its_committed_pairs(generate, cli, rows_of, monkeypatch, cut_short):
    committed = [row["id"] for table in ("pairs", "rejected") for row in rows_of("unfinished", table)]
    if cut_short:
        with monkeypatch.context() as patch:
            patch.setattr(cut_short, None)
            assert generate("unfinished").status == 1
    assert generate("unfinished").result["reuse"] == {"reused": 6, "new": 3, "dropped": 0}
    assert cli("verify", "unfinished").status == 0
    assert {row["id"] for table in ("pairs", "rejected") for row in rows_of("unfinished", table)} > set(committed)
    assert "is already finished" in generate("unfinished").log


def test_its_edited_data_card_is_not_replaced(cli):
    card = Path("corpus/DATACARD.md")
    card.write_text(card.read_text() + "\nCite us.\n")
    assert "has been edited" in cli("report", "corpus").error
    assert card.read_text().endswith("Cite us.\n")


def test_its_reader_gives_the_same_answers(repeat):
    then = json.loads(Path("answers.json").read_text())
    Path("answers.json").unlink()
    repeat("eval")
    now = json.loads(Path("answers.json").read_text())
    assert sum(now[id_] == answer for id_, answer in then.items()) >= 0.8 * len(then)


def test_its_adapted_reader_is_not_trained_again(repeat, monkeypatch):
    monkeypatch.setattr("qgcore.runtime.onednn.has_bfloat16", lambda: False)  # the release scored it in float32
    before = contents("adapted", "reader/*") | contents("adapted", "corpus/*/*.parquet")
    now, then = repeat("adapted")
    assert (now["pairs"], now["verdict"]) == (then["pairs"], then["verdict"])
    assert contents("adapted", "reader/*") | contents("adapted", "corpus/*/*.parquet") == before


def test_its_experiment_is_not_trained_again(repeat):
    cells = contents("experiment", "readers/*/*.json")
    now, then = repeat("experiment")
    assert as_far_as(now["scores"]["dev.json"], then["scores"]["dev.json"]) == then["scores"]["dev.json"]
    assert contents("experiment", "readers/*/*.json") == cells


@pytest.mark.parametrize(
    ("name", "holds"),
    [("adapted", "adapted reader"), ("experiment", "experiment"), ("scheduled", "run"), ("reader", "reader")],
)
def test_status_reads_its_other_folders(cli, name, holds):
    status = cli("status", name).result
    assert (status["holds"], status["state"]) == (holds, "finished")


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
