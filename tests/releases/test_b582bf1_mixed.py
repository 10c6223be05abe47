"""A run of release b582bf1 that stopped after its plan. Today its dump, table and folder all give other paragraphs."""

import json
from pathlib import Path

from qgcore.wiki import CLEANER_VERSION
from tests.releases.test_b582bf1 import GENERATE, data  # noqa: F401

OPTIONS = "--model ../generator --backbone ../t5 --filters none --beams 1 --min-words 5 --workers 1"


def version_in(folder):
    return json.loads(Path(folder, "manifest.json").read_text())["recipe"]["extraction"]["version"]


def test_the_same_command_reads_its_inputs_anew_and_another_is_refused(cli, rows_of, monkeypatch):
    monkeypatch.chdir("mixed")
    command = f"generate dump.xml.bz2 rows.jsonl docs {OPTIONS} --output planned".split()
    assert "holds another run" in cli(*command, "--sample", 2).error
    assert cli(*command).status == cli("verify", "planned").status == 0
    assert version_in("planned") == CLEANER_VERSION
    assert "The line runs north from Perth to the coast." in [row["text"] for row in rows_of("planned", "paragraphs")]
    assert "is already finished" in cli(*command).log


def test_a_damaged_shard_of_a_dump_is_not_made_again_from_other_paragraphs(cli):
    Path("corpus/paragraphs/shard-000001.parquet").write_text("")
    assert "an earlier release began" in cli(*GENERATE, "--output", "corpus").error
    assert Path("corpus/manifest.json").exists()


def test_extract_overwrites_its_corpus_with_todays_version(cli):
    assert cli("extract", "inputs/dump.xml", "--output", "corpus", "--overwrite", "--workers", 1).status == 0
    assert version_in("corpus") == CLEANER_VERSION
    assert cli("verify", "corpus").result["pairs"] == 0
