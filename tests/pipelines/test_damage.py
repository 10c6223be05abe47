"""Files that are lost or damaged after they were committed."""

import json
import shutil

import pytest

from qgcore.build.phases import extract, finish, select
from qgcore.build.phases import generate as generating

UNFILTERED = ("--filters", "none", "--workers", 1)
SHARD = "pairs/shard-000001.parquet"
HARMS = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "replaced": lambda path: shutil.copy(path.with_name("shard-000000.parquet"), path),
}


@pytest.fixture
def made(monkeypatch):
    """The shards that the models have been given."""
    names, usual = [], generating.with_scored_candidates
    monkeypatch.setattr(
        generating, "with_scored_candidates", lambda c, *rest: names.append(c.shard.name) or usual(c, *rest)
    )
    return names


@pytest.fixture
def stop_before(generate, monkeypatch):
    def run(module, name):
        with monkeypatch.context() as patch:
            patch.setattr(module, name, lambda *_: 1 / 0)
            assert generate("out", *UNFILTERED).status == 1

    return run


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("harm", HARMS)
def test_the_same_command_makes_a_damaged_shard_again(
    generate, cli, stop_before, made, tmp_path, rows_of, harm, finished
):
    generate("out", *UNFILTERED) if finished else stop_before(finish, "assemble")
    rows = rows_of(tmp_path / "out", "pairs")
    HARMS[harm](tmp_path / "out" / SHARD)
    made.clear()
    assert generate("out", *UNFILTERED).status == cli("verify", tmp_path / "out").status == 0
    assert (rows_of(tmp_path / "out", "pairs"), made) == (rows, ["shard-000001"])


def test_without_its_records_a_damaged_corpus_is_refused_by_name(generate, tmp_path):
    generate("out", *UNFILTERED)
    shutil.rmtree(tmp_path / "out/.pivotqa")
    assert generate("out", *UNFILTERED).status == 0
    (tmp_path / "out" / SHARD).unlink()
    refused = generate("out", *UNFILTERED)
    assert (refused.status, f"{SHARD}: is missing" in refused.error) == (2, True)
    assert (tmp_path / "out/manifest.json").exists()


@pytest.mark.parametrize("harm", HARMS)
def test_whatever_reads_a_damaged_corpus_names_the_shard(generate, cli, tiny_bert, tmp_path, harm):
    generate("out", *UNFILTERED)
    HARMS[harm]((corpus := tmp_path / "out") / SHARD)
    for command in (
        ["export", corpus, "--format", "beir", "--output", tmp_path / "export"],
        ["report", corpus],
        ["rescore", corpus, *UNFILTERED, "--output", tmp_path / "rescored"],
        ["reader", "train", "--model", tiny_bert, "--synthetic", corpus, "--output", tmp_path / "reader"],
    ):
        refused = cli(*command)
        assert (refused.status, f"{corpus / SHARD}: " in refused.error) == (2, True), command
    assert not (tmp_path / "export").exists()
    HARMS[harm](corpus / "paragraphs/shard-000001.parquet")
    assert "paragraphs/shard-000001.parquet: " in generate("next", *UNFILTERED, source=corpus).error


def test_previous_generates_a_damaged_shards_paragraphs_anew_and_says_so(generate, cli, tmp_path, rows_of):
    generate("old", *UNFILTERED)
    rows = rows_of(tmp_path / "old", "pairs")
    HARMS["replaced"](tmp_path / "old" / SHARD)
    done = generate("new", *UNFILTERED, "--previous", tmp_path / "old")
    assert (done.result["reuse"]["new"], f"{SHARD}: does not match" in done.log) == (4, True)
    assert {row["id"] for row in rows_of(tmp_path / "new", "pairs")} == {row["id"] for row in rows}
    assert cli("verify", tmp_path / "new").status == 0


@pytest.mark.parametrize("pattern", ["staged/*", "*/*.json"])
def test_a_resume_trusts_no_staged_file_or_record(generate, stop_before, tmp_path, rows_of, pattern):
    generate("unbroken", *UNFILTERED)
    stop_before(finish, "assemble")
    for path in (tmp_path / "out/.pivotqa").glob(pattern):
        path.write_bytes(bytes(path.stat().st_size))
    assert generate("out", *UNFILTERED).status == 0
    assert rows_of(tmp_path / "out", "pairs") == rows_of(tmp_path / "unbroken", "pairs")


@pytest.mark.parametrize(
    ("module", "step", "record"),
    [
        (extract, "summarise", "extract/000000"),
        (select, "commits", "select/003"),
        (finish, "assemble", "shards/shard-000002"),
    ],
)
def test_a_phase_does_not_build_on_one_that_is_not_whole(generate, tmp_path, monkeypatch, module, step, record):
    usual, path = getattr(module, step), tmp_path / f"out/.pivotqa/{record}.json"
    with monkeypatch.context() as patch:
        patch.setattr(module, step, lambda *args: path.unlink() or usual(*args))
        failed = generate("out", *UNFILTERED)
    assert (failed.status, f"{path}: is missing" in failed.error) == (1, True)
    assert generate("out", *UNFILTERED).result["paragraphs"] == {"kept": 12}


def test_rows_that_a_phase_loses_stop_the_job(generate, monkeypatch):
    usual = select.parquet.to_bytes
    monkeypatch.setattr(select.parquet, "to_bytes", lambda table: usual(table[1:]))
    assert "the plan does not balance (12 extracted" in generate("out", *UNFILTERED).error


def test_verify_finds_a_shard_that_was_dropped_with_its_counts(generate, cli, tmp_path):
    generate("out", *UNFILTERED)
    manifest = json.loads((path := tmp_path / "out/manifest.json").read_text())
    shard = manifest["shards"].pop()
    for table in ("paragraphs", "pairs", "rejected"):
        if table in shard:
            (tmp_path / "out" / shard[table]["path"]).unlink()
    manifest["counts"]["paragraphs"]["kept"] -= shard["paragraphs"]["rows"]
    manifest["counts"]["pairs"]["kept"] -= shard["pairs"]["rows"]
    path.write_text(json.dumps(manifest))
    failed = cli("verify", tmp_path / "out")
    assert (failed.status, "(8 counted, 12 read from the input)" in failed.error) == (1, True)
