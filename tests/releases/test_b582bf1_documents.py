"""Release b582bf1 cut documents otherwise, and its corpora of them still open whole."""

from pathlib import Path

import pytest

from tests.releases.conftest import contents
from tests.releases.test_b582bf1 import data  # noqa: F401

OPTIONS = "--model ../generator --backbone ../t5 --filters none --beams 1 --shard-size 2 --workers 1"


@pytest.fixture
def generate(cli, monkeypatch):
    monkeypatch.chdir("documents")
    return lambda output, *options: cli("generate", "docs", *OPTIONS.split(), "--output", output, *options)


def test_the_same_command_finds_its_corpus_finished(generate):
    before = contents("corpus", "*/*.parquet")
    done = generate("corpus")
    assert (done.result["paragraphs"]["kept"], "already finished" in done.log) == (4, True)
    assert contents("corpus", "*/*.parquet") == before
    assert "holds another run" in generate("corpus", "--passage-words", 50).error
    Path("docs/new.rst").write_text("The mill was built in 1821.")
    assert "docs/new.rst is new" in generate("corpus").error


def test_its_killed_job_keeps_its_pairs_where_nothing_is_merged(generate, cli):
    assert generate("unfinished", "--passage-words", 0).result["reuse"]["reused"] == 2
    assert cli("verify", "unfinished").status == 0


def test_previous_reuses_its_pairs_where_nothing_is_merged(generate):
    reuse = generate("next", "--previous", "corpus", "--passage-words", 0).result["reuse"]
    assert (reuse["reused"], reuse["new"]) == (4, 1)  # the admonition, which it lost


def test_its_damaged_shard_is_not_made_again_from_other_paragraphs(generate):
    Path("corpus/paragraphs/shard-000001.parquet").write_text("")
    assert "cannot be made again" in generate("corpus").error
    assert Path("corpus/manifest.json").exists()
