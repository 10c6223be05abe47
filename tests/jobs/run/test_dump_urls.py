"""Dumps read straight from a site that behaves as Wikimedia's does."""

import subprocess
import sys

import pytest

READ = """
import sys
from concurrent.futures import ThreadPoolExecutor
from qgcore.storage import files

print(flush=True)
sys.stdin.read()
with ThreadPoolExecutor(4) as pool:
    assert len(set(pool.map(files.read_bytes, [sys.argv[1]] * 12))) == 1
"""


@pytest.fixture
def folder(dump_site, articles, monkeypatch):
    monkeypatch.setenv("PIVOTQA_CONTACT_HOST", dump_site.url.partition("://")[2])  # it stands in for Wikimedia's host
    dump_site.export("2026-01-01", articles)
    dump_site.strict = True
    return f"{dump_site.url}/other/mediawiki_content_current/testwiki/2026-01-01/xml/bzip2"


def test_a_refusal_asks_for_a_contact_which_every_request_then_carries(cli, folder, dump_site, tmp_path, monkeypatch):
    command = "extract", f"{folder}/*.xml.bz2", "--output", tmp_path / "out", "--workers", 1
    assert "HTTP 403" in (error := cli(*command).error)
    assert "set PIVOTQA_CONTACT" in error
    dump_site.agents.clear()
    monkeypatch.setenv("PIVOTQA_CONTACT", "corpora@example.org")
    assert cli(*command).result["paragraphs"] == {"kept": 80}
    assert [(agent[:8], agent.partition(" ")[2]) for agent in dump_site.agents] == [
        ("pivotqa/", "(corpora@example.org)")
    ]


@pytest.mark.parametrize("contact", ["a@example.org\nb@example.org", "zoë@example.org"])
def test_a_contact_that_no_header_can_hold_is_refused(cli, folder, tmp_path, monkeypatch, contact):
    monkeypatch.setenv("PIVOTQA_CONTACT", contact)
    refused = cli("extract", f"{folder}/*.xml.bz2", "--output", tmp_path / "out")
    assert (refused.status, "in ASCII and on one line" in refused.error) == (2, True)


def test_many_processes_and_threads_keep_within_the_sites_connections(folder, dump_site, monkeypatch):
    monkeypatch.setenv("PIVOTQA_CONTACT", "corpora@example.org")
    command = [sys.executable, "-c", READ, f"{folder}/testwiki-2026-01-01-p1p9.xml.bz2"]
    readers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for reader in readers:
        with reader.stdout:
            reader.stdout.readline()
    for reader in readers:  # all start together
        reader.stdin.close()
    assert [reader.wait() for reader in readers] == [0, 0, 0]
    assert dump_site.most_connections <= 3
