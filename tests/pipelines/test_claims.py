"""Which run a folder belongs to."""

import json
import os
import time

import pytest

from qgcore.build.phases import extract, select
from qgcore.storage import files


@pytest.fixture
def run(cli, write_dump, articles, tmp_path):
    items = list(articles.items())
    for number in range(2):
        write_dump(dict(items[20 * number :][:20]), f"part{number}.xml")
    return lambda *options: cli("extract", tmp_path / "part*", "--output", tmp_path / "out", "--workers", 1, *options)


@pytest.fixture
def meanwhile(monkeypatch):
    """Calls `other` just before the first call of a function, and gives a list that will hold its result."""

    def arrange(module, name, other):
        usual, results = getattr(module, name), []

        def interrupted(*args, **kwargs):
            monkeypatch.setattr(module, name, usual)
            results.append(other())
            return usual(*args, **kwargs)

        monkeypatch.setattr(module, name, interrupted)
        return results

    return arrange


MOMENTS = [(extract, "extract_split"), (extract, "summarise"), (select, "commits")]


@pytest.mark.parametrize("moment", MOMENTS)
def test_another_run_is_refused_at_any_moment(run, meanwhile, moment):
    second = meanwhile(*moment, lambda: run("--sample", 5))
    assert run().result["paragraphs"] == {"kept": 80}
    assert (second[0].status, "sample was None and is now 5" in second[0].error) == (2, True)


def test_of_two_runs_that_both_find_the_folder_empty_one_is_refused(run, meanwhile):
    second = meanwhile(files, "write_once", lambda: run("--sample", 5))
    first = run()
    assert (first.status, "sample was 5 and is now None" in first.error) == (2, True)
    assert second[0].result["paragraphs"]["kept"] == 5


@pytest.mark.parametrize("moment", [(files, "write_once"), *MOMENTS])
def test_an_identical_run_that_overtakes_leaves_one_sound_corpus(run, cli, meanwhile, tmp_path, moment):
    second = meanwhile(*moment, run)
    assert run().result["paragraphs"] == second[0].result["paragraphs"] == {"kept": 80}
    assert cli("verify", tmp_path / "out").status == 0


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_run_that_is_overwritten_stops_and_adds_nothing(run, cli, meanwhile, tmp_path, moment):
    meanwhile(*moment, lambda: run("--sample", 5, "--overwrite"))
    first = run()
    assert (first.status, "taken over by another run" in first.error) == (2, True)
    assert cli("verify", tmp_path / "out").result["paragraphs"] == 5


def test_a_run_goes_on_once_its_bad_file_is_mended(run, cli, tmp_path):
    whole, kept = (bad := tmp_path / "part1.xml").read_bytes(), tmp_path / "out/.pivotqa/extract/000000.json"
    bad.write_bytes(whole[:-500])
    assert (run().status, cli("status", tmp_path / "out").result["state"]) == (2, "failed")
    before = kept.read_bytes()
    bad.write_bytes(whole)
    assert (run().result["paragraphs"], kept.read_bytes()) == ({"kept": 80}, before)


def test_a_touched_input_is_the_same_and_a_changed_one_is_named(run, tmp_path):
    first, part = run(), tmp_path / "part1.xml"
    os.utime(part, (1, 1))
    again = run()
    assert (again.result, "already finished" in again.log) == (first.result, True)
    part.write_bytes(part.read_bytes().replace(b"The ", b"Our "))
    assert f"(the input {part.name} has changed)" in run().error
    part.unlink()
    assert f"(the input {part.name} is gone)" in run().error


def test_a_refusal_is_short_however_much_differs(run, tmp_path):
    run()
    manifest = json.loads((path := tmp_path / "out/manifest.json").read_text())
    manifest["recipe"]["extraction"]["exclude"] = [{"name": "a" * 1000, "revision": n} for n in range(1000)]
    path.write_text(json.dumps(manifest))
    assert "extraction.exclude[0] was" in (error := run().error)
    assert len(error) < 500


def test_status_follows_a_job(run, cli, meanwhile, tmp_path, monkeypatch):
    def status():
        return cli("status", tmp_path / "out").result

    def interrupt():
        raise KeyboardInterrupt

    assert cli("status", tmp_path).status == 2
    meanwhile(extract, "summarise", interrupt)
    assert (run().status, status()["state"], status()["splits"]) == (130, "stopped", {"done": 2, "total": 2})
    seen = meanwhile(select, "commits", status)
    run()
    assert (seen[0]["state"], seen[0]["phase"]) == ("running", "select")
    assert (status()["state"], status()["paragraphs"]) == ("finished", {"kept": 80})


def test_a_job_with_no_launcher_has_the_rate_of_its_shards_under_way(run, cli, tmp_path):
    run()
    work = tmp_path / "out/.pivotqa"
    for path in [tmp_path / "out/manifest.json", *work.glob("shards/*")]:
        path.unlink()
    token = json.loads((work / "run.json").read_text())["token"]
    for number in range(2):
        beat = {"key": token, "done": 4, "seconds": 8, "time": time.time(), "host": f"worker-{number}", "pid": 1}
        files.write_json(f"{work}/launch/shards/shard-{number:06}.json", beat)
    status = cli("status", tmp_path / "out").result
    assert (status["state"], status["per_second"], status["seconds_left"]) == ("running", 1, 80 - 8)


@pytest.mark.parametrize(("silence", "state"), [(60, "running"), (3600, "stopped")])
def test_a_job_on_other_machines_runs_while_it_has_a_recent_heartbeat(run, cli, tmp_path, silence, state):
    run()
    (tmp_path / "out/manifest.json").unlink()
    token = json.loads((tmp_path / "out/.pivotqa/run.json").read_text())["token"]
    beat = {"key": token, "done": 0, "time": time.time() - silence, "host": "another", "pid": 1}
    files.write_json(f"{tmp_path}/out/.pivotqa/launch/job/job.json", beat)
    assert cli("status", tmp_path / "out").result["state"] == state
