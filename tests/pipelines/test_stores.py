"""Input, output and model on real object-store servers."""

import os
import subprocess
import sys

import pytest

from qgcore.counters import Counters
from qgcore.storage import files, text_files
from qgcore.storage.web import RemoteFile
from qgcore.wiki.articles import read_paragraphs
from qgcore.wiki.dump.splits import plan_splits

UNFILTERED = ("--filters", "none", "--workers", 1)


@pytest.fixture(params=["s3_bucket", "gcs_bucket"])
def bucket(request):
    return request.getfixturevalue(request.param)


def test_a_corpus_is_built_reused_and_exported_in_a_bucket(
    bucket, cli, generate, sample, tiny_generator, tmp_path, rows_of
):
    fs, path = files.locate(bucket)
    fs.put(str(sample / "dump.xml"), f"{path}/dump.xml")
    for name in ("pivot.json", "weights.safetensors", "backbone.path"):
        fs.put(f"{tiny_generator}/{name}", f"{path}/model/{name}")
    options = *UNFILTERED, "--sample", 6, "--shard-size", 4, "--beams", 2
    command = "generate", f"{bucket}/dump.xml", *options, "--model", f"{bucket}/model", "--output"
    first = cli(*command, f"{bucket}/first")
    assert first.status == 0, first.log
    assert cli(*command, f"{bucket}/next", "--previous", f"{bucket}/first").result["reuse"]["reused"] == 6
    assert cli("verify", f"{bucket}/next/").result["paragraphs"] == 6
    cli("export", f"{bucket}/next", "--format", "jsonl", "--output", f"{bucket}/pairs.jsonl.gz")
    generate("local", *options, source=sample / "dump.xml")
    assert [row for _, row in text_files.read_json_lines(f"{bucket}/pairs.jsonl.gz")] == rows_of(
        tmp_path / "local", "pairs"
    )


def test_a_split_fetches_its_own_range_and_not_the_whole_dump(bucket, write_dump, articles, monkeypatch):
    dump = write_dump({f"{title} {copy}": text for copy in range(100) for title, text in articles.items()})
    fs, path = files.locate(f"{bucket}/dump.xml")
    fs.put(str(dump), path)
    monkeypatch.setattr("qgcore.wiki.dump.streams._FETCH_BYTES", 1 << 12)
    split, fetched, fetch = plan_splits(f"{bucket}/dump.xml", 1 << 16)[9], [], RemoteFile._take
    monkeypatch.setattr(RemoteFile, "_take", lambda *a: fetched.append(fetch(*a)) or fetched[-1])
    assert len(list(read_paragraphs(split, Counters()))) > 100
    assert 1 << 16 <= sum(map(len, fetched)) < dump.stat().st_size / 5


def test_users_get_the_gcs_client_that_these_tests_run():
    program = "from qgcore.storage.locations import _filesystem_class; print(_filesystem_class('gs').__module__)"
    environment = {name: value for name, value in os.environ.items() if "HNS_SUPPORT" not in name}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "gcsfs.core\n"
