"""How a corpus knows its inputs again, and what it tells others about them."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from qgcore.corpus.manifest import why_partial


@pytest.fixture
def extract(cli, tmp_path):
    return lambda *arguments, output="out": cli("extract", *arguments, "--output", tmp_path / output, "--workers", 1)


@pytest.fixture
def server():
    """A server that sends `body` for any path, with no ETag and no Last-Modified."""
    site = SimpleNamespace(body=b"")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", len(site.body))
            self.end_headers()
            self.wfile.write(site.body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        site.host = f"127.0.0.1:{httpd.server_port}"
        yield site
        httpd.shutdown()


def files_that_hold(text, folder, rows_of):
    holders = [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
    return holders + [table for table in ("paragraphs", "pairs") if text in str(rows_of(folder, table))]


def test_a_file_that_changes_and_keeps_its_size_and_time_is_another_input(extract, write_jsonl):
    source = write_jsonl([{"text": "The mill was built in 1902."}])
    os.utime(source, (1, 1))
    extract(source)
    write_jsonl([{"text": "The mill was built in 1903."}])
    os.utime(source, (1, 1))
    assert "input.jsonl has changed" in extract(source).error


def test_a_moved_input_is_the_same_input(extract, write_jsonl, tmp_path):
    source = write_jsonl([{"text": "The mill was built in 1902."}])
    extract(source)
    (tmp_path / "moved").mkdir()
    assert "already finished" in extract(source.rename(tmp_path / "moved" / source.name)).log


def test_a_urls_secrets_are_stored_nowhere_and_its_content_decides(extract, server, tmp_path, rows_of):
    server.body = b'{"text": "The mill was built in 1902."}\n' * 3 + b"{broken\n"
    url = f"http://ann:SECRET@{server.host}/rows.jsonl?signature=SECRET"
    done = extract(url)
    assert done.status == 0
    assert "SECRET" not in done.log
    assert not files_that_hold("SECRET", tmp_path / "out", rows_of)
    assert "already finished" in extract(f"{url}-refreshed").log
    server.body = server.body.replace(b"1902", b"1903")
    assert "rows.jsonl has changed" in extract(url).error

    server.body = b"{broken\n" * 10
    assert extract(url, output="failed").status == 2
    assert not files_that_hold("SECRET", tmp_path / "failed", rows_of)


def test_no_published_file_holds_a_local_path(
    generate, tiny_reader, texts, sample, tmp_path, tmp_path_factory, rows_of
):
    docs = tmp_path / "docs"
    docs.mkdir()
    (docs / "mill.md").write_text(texts[0])
    (docs / "rows.jsonl").write_text(json.dumps({"text": texts[1]}) + "\n" + json.dumps({"text": texts[2]}) + "\n{\n")
    (docs / "wheel.png").touch()
    options = "--filters", "round_trip", "--reader", tiny_reader, "--exclude", sample / "dev.json", "--workers", 1
    generate("old", *options, source=docs)
    (tmp_path / "old/paragraphs/shard-000000.parquet").unlink()
    assert generate("new", *options, "--previous", tmp_path / "old", source=docs).status == 0
    (tmp_path / "new/.pivotqa").rename(tmp_path / "bookkeeping")
    for folder in (tmp_path_factory.getbasetemp(), sample):
        assert not files_that_hold(str(folder), tmp_path / "new", rows_of)
    manifest = json.loads((tmp_path / "new/manifest.json").read_text())
    assert [source["url"] for source in manifest["inputs"]] == ["docs/mill.md", "docs/rows.jsonl"]
    assert manifest["examples"]["pages/not_text"] == ["docs/wheel.png"]


def test_a_corpus_remembers_that_its_input_was_a_sample(extract, sample, tmp_path):
    extract(sample / "dump.xml", "--sample", 3, output="first")
    extract(tmp_path / "first", output="second")
    (tmp_path / "first").rename(tmp_path / "gone")
    assert why_partial(str(tmp_path / "second")).startswith("was built from first, which is a sample")


def test_bad_rows_are_in_the_last_line_of_every_run(extract, write_jsonl, texts):
    source = write_jsonl([*({"text": text} for text in texts[:4]), {"body": "no text"}])
    for _ in range(2):
        assert extract(source).error.startswith("1 bad rows were left out, such as: input.jsonl, line 5")


@pytest.mark.parametrize(
    "options",
    [
        ["--force-previous"],
        ["--most-change", 0.1],
        ["--most-change", 10],
        ["--encoding", "cp1252"],
        ["--text-column", "body"],
        ["--passage-words", 50],
        ["--dry_run=true"],
        ["--workers", 1, "--direct_num_workers=2"],
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(generate, sample, tmp_path, options):
    assert generate("out", "--filters", "none", *options, source=sample / "dump.xml").status == 2
    assert not (tmp_path / "out").exists()
