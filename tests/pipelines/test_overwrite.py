"""What a corpus job may replace, and when."""

import json
from pathlib import Path

import pytest

from qgcore.build.phases import commit, finish
from qgcore.storage import files


@pytest.fixture
def extract(cli, write_jsonl, texts, tmp_path):
    source = write_jsonl({"text": text} for text in texts[:8])

    def run(*options, source=source, output=tmp_path / "out"):
        return cli("extract", source, "--output", output, "--shard-size", 2, "--workers", 1, *options)

    return run


def published(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".pivotqa" not in path.parts)
    return {path: path.read_bytes() for path in paths}


def fail_at_call(patch, owner, name, number):
    usual = getattr(owner, name)
    calls = []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == number:
            raise PermissionError("the disk went away")
        return usual(*arguments)

    patch.setattr(owner, name, failing)
    return calls


def test_an_unreadable_input_leaves_the_old_corpus_whole(extract, cli, tmp_path):
    extract()
    before = published(tmp_path / "out")
    (tmp_path / "bad.xml").write_text("<mediawiki><page><title>Cut")
    assert extract("--overwrite", source=tmp_path / "bad.xml").status == 2
    assert published(tmp_path / "out") == before
    status = cli("status", tmp_path / "out").result
    assert (status["state"], status["replacement"]["state"]) == ("finished", "failed")
    assert "already finished" in extract().log


@pytest.mark.parametrize("flag", [["--overwrite"], []])
def test_a_failed_overwrite_keeps_the_old_corpus_and_resumes(extract, cli, tmp_path, monkeypatch, flag):
    extract()
    before = published(tmp_path / "out")
    calls = fail_at_call(monkeypatch, commit, "commit_shard", 3)
    assert extract("--sample", 5, "--overwrite").status == 1
    assert published(tmp_path / "out") == before
    assert extract("--sample", 5, *flag).status == 0
    assert len(calls) == 4  # the two committed shards are not made again
    assert cli("verify", tmp_path / "out").result == {"shards": 3, "paragraphs": 5, "pairs": 0, "rejected": 0}


@pytest.mark.parametrize(("owner", "name", "call"), [(files, "move_once", 2), (finish.report, "write_report", 1)])
def test_a_swap_that_is_cut_short_is_finished_by_the_same_command(
    extract, cli, tmp_path, monkeypatch, owner, name, call
):
    extract()
    fail_at_call(monkeypatch, owner, name, call)
    assert extract("--sample", 5, "--overwrite").status == 1
    monkeypatch.setattr(commit, "commit_shard", None)
    assert extract("--sample", 5, "--overwrite").status == 0
    assert cli("verify", tmp_path / "out").result["paragraphs"] == 5


def test_a_corpus_in_a_bucket_is_replaced_only_once_the_new_one_is_complete(extract, cli, s3_bucket, monkeypatch):
    output = f"{s3_bucket}/out"
    extract(output=output)
    fail_at_call(monkeypatch, commit, "commit_shard", 2)
    assert extract("--sample", 3, "--overwrite", output=output).status == 1
    assert cli("verify", output).result["paragraphs"] == 8
    assert extract("--sample", 3, "--overwrite", output=output).status == 0
    assert cli("verify", output).result["paragraphs"] == 3


def test_only_pivotqas_own_files_are_removed(extract, tmp_path):
    extract()
    notes = [tmp_path / "out/notes.txt", tmp_path / "out/paragraphs/mine.parquet"]
    for path in notes:
        path.write_text("mine")
    assert extract("--sample", 1, "--overwrite").status == 0
    assert [path.read_text() for path in notes] == ["mine", "mine"]


@pytest.mark.parametrize("name", ["manifest.json", "DATACARD.md", "model.safetensors", "results.json", "pairs/a.csv"])
def test_a_corpus_is_not_written_over_other_work(extract, tmp_path, name):
    path = tmp_path / "out" / name
    path.parent.mkdir(parents=True)
    path.write_text('{"name": "mine"}')
    assert extract("--overwrite").status == 2
    assert [file for file in (tmp_path / "out").rglob("*") if file.is_file()] == [path]


def test_an_input_is_never_the_output_under_another_name(generate, cli, tmp_path):
    options = "--filters", "none", "--workers", 1, "--overwrite"
    corpus = tmp_path / "out"
    generate("out", *options)
    before = published(corpus)
    link = tmp_path / "link"
    link.symlink_to(corpus)
    (tmp_path / "latest.json").write_text(json.dumps({"format_version": 1, "corpus": "link", "finished": "2026"}))
    for refused in (
        cli("rescore", link, "--output", corpus, *options),
        cli("rescore", corpus, "--output", link / "pairs", *options),
        generate("out", *options, "--previous", link),
        generate("out", *options, "--previous", tmp_path / "latest.json"),
        generate("out", *options, "--latest", link / "manifest.json"),
        generate("out", *options, source=link / "paragraphs/*.parquet"),
        generate("out", *options, source=link / "DATACARD.md"),
    ):
        assert refused.status == 2
    assert published(corpus) == before


def test_a_replacement_that_fails_its_checks_keeps_the_old_corpus(generate, tmp_path):
    options = "--filters", "none", "--workers", 1, "--latest", tmp_path / "latest.json"
    generate("out", *options)
    before = published(tmp_path / "out")
    failed = generate("out", *options, "--overwrite", "--sample", 1)
    assert (failed.status, "loses half or more" in failed.error) == (1, True)
    assert published(tmp_path / "out") == before


@pytest.mark.parametrize("name", ["DATACARD.md", "report.html"])
def test_an_edited_page_is_replaced_only_with_overwrite(extract, cli, tmp_path, name):
    extract()
    page = Path(tmp_path, "out", name)
    edited = page.read_text().replace("Licence", "Our licence")
    page.write_text(edited)
    assert cli("report", tmp_path / "out").status == 2
    assert f"{name}: is your own" in extract("--licence", "CC0 1.0").log
    (tmp_path / "out/paragraphs/shard-000000.parquet").unlink()
    assert extract().status == 0
    assert page.read_text() == edited
    assert cli("report", tmp_path / "out", "--overwrite").status == 0
    assert "Our licence" not in page.read_text()
