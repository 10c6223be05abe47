"""A real server. Set PIVOTQA_LLAMA_SERVER to llama.cpp's `llama-server`, and PIVOTQA_LLAMA_MODEL to a chat model."""

import os
import socket
import subprocess
import time

import httpx
import pytest

from qgcore.pairs.server.settings import KEY_VARIABLE

BINARY = os.environ.get("PIVOTQA_LLAMA_SERVER")
MODEL = os.environ.get("PIVOTQA_LLAMA_MODEL")
KEY = "dummy-0123456789-key"
ROWS = [
    {"text": "The mill was built in 1902 by Ann Weber. It ground corn until the war.", "answers": ["1902", "corn"]},
    {"text": "The bridge carries the road from Perth to Dundee.", "answers": ["Dundee"]},
]

pytestmark = pytest.mark.skipif(not (BINARY and MODEL), reason="PIVOTQA_LLAMA_SERVER and _MODEL name no server")


@pytest.fixture(scope="module")
def llama_url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"--model": MODEL, "--host": "127.0.0.1", "--port": port, "--api-key": KEY, "--ctx-size": 2048}
    options |= {"--parallel": 1, "--threads": 1}
    command = [BINARY, *(str(word) for option in options.items() for word in option)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_ready(f"http://127.0.0.1:{port}/health"):
                assert process.poll() is None, "the server did not start"
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def is_ready(url):
    try:
        return httpx.get(url, trust_env=False).status_code == 200
    except httpx.TransportError:
        return False


@pytest.fixture
def write(cli, llama_url, write_jsonl, tmp_path, monkeypatch):
    def run(rows, *options, key=KEY):
        monkeypatch.setenv(KEY_VARIABLE, key)
        common = "--writer-url", llama_url, "--model", "small", "--filters", "none", "--workers", 1
        return cli("generate", write_jsonl(rows), "--output", tmp_path / "out", *common, *options)

    return run


def test_it_takes_every_default_field_and_refuses_only_a_prompt_that_is_too_long(write, rows_of, tmp_path):
    too_long = {"text": f"Ann wrote {'7' * 2500}.", "answers": ["Ann"]}
    run = write([*ROWS, too_long], "--answers-column", "answers")
    assert (run.result["requests"], "requests_without" in run.result) == ({"answered": 3, "refused": 1}, False)
    assert "context size" in run.log
    assert run.result["tokens"]["prompt"] > run.result["tokens"]["completion"] > 0
    assert [row["question"].startswith("{") for row in rows_of(tmp_path / "out", "pairs")] == [False] * 3


def test_it_chooses_answers_that_are_found_or_rejected(write, cli, tmp_path):
    run = write(ROWS, "--answers-by", "server", "--per-paragraph", 2)
    assert run.result["requests"] == {"answered": 2}
    assert "no_pair_in_reply" not in run.result["server_pairs"]
    assert cli("verify", tmp_path / "out").status == 0


def test_a_wrong_key_stops_the_job(write):
    assert "refused the key (HTTP 401" in write(ROWS, "--answers-by", "server", key="wrong").error
