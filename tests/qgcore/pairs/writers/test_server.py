import json
import pickle
import re
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from qgcore.errors import InputError, StoreError
from qgcore.pairs import chat
from qgcore.pairs.generation import differ_by_release, pin_models
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writers.server import REQUESTS_AT_ONCE, question_in
from qgcore.paragraph import Paragraph
from qgcore.pivot import metadata

KEY = "dummy-0123456789/key"


def completion(text, finish="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}


def echo(prompt):
    return completion(f"Which is {re.search('^Answer: (.*)', prompt, re.MULTILINE)[1]} here?")


@pytest.fixture
def server(monkeypatch, tiny_generator):
    """`respond` maps a prompt to a status, a body and maybe headers. `asked` lists the requests."""
    mock = SimpleNamespace(asked=[], respond=echo)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            mock.asked.append(asked | {"path": self.path, "key": self.headers["Authorization"]})
            status, body, *headers = mock.respond(asked["messages"][0]["content"])
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv(chat.KEY, KEY)
    monkeypatch.setitem(metadata.SHIPPED_FOLDERS, "shipped", tiny_generator)
    monkeypatch.setattr(ThreadingHTTPServer, "request_queue_size", 64)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        mock.url = f"http://127.0.0.1:{httpd.server_port}/v1"
        yield mock
        httpd.shutdown()


@pytest.fixture
def write(generate, server, cli, tmp_path):
    common = "--writer-url", server.url, "--model", "large", "--filters", "none", "--workers", 1

    def run(output, *options, source=tmp_path / "input.jsonl"):
        defaults = dict(zip(common[::2], common[1::2], strict=True)) | {"--shard-size": 4, "--device": "cpu"}
        words = [word for flag, value in defaults.items() if flag not in options for word in (flag, value)]
        return cli("generate", source, "--output", tmp_path / output, *words, *options)

    return run


@pytest.fixture
def ask(server, texts):
    """The candidates of some paragraphs, without a job."""

    def run(count):
        writer = pin_models(GenerateSettings(model="large", writer_url=server.url, filters=())).writer.load("cpu")
        return list(writer.write([Paragraph("", text, "", 0, "") for text in texts[:count]]))

    return run


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_the_server_words_questions_for_the_generators_pivots(write, generate, server, cli, tmp_path, rows_of):
    run = write("out", "--verbose")
    generate("own", "--filters", "none", "--workers", 1)
    theirs, own = (rows_of(tmp_path / name, "pairs") + rows_of(tmp_path / name, "rejected") for name in ("out", "own"))
    assert sorted(str(row["answers"]) for row in theirs) == sorted(str(row["answers"]) for row in own)
    assert all(row["question"] == f"Which is {row['answers']['text'][0]} here?" for row in theirs)
    assert (run.result["requests"], run.result["tokens"]) == ({"answered": 48}, {"prompt": 4800, "completion": 336})
    sent = {(asked["path"], asked["model"], asked["key"], asked["temperature"]) for asked in server.asked}
    assert sent == {("/v1/chat/completions", "large", f"Bearer {KEY}", 0)}
    assert cli("verify", tmp_path / "out").status == 0
    assert KEY.encode() not in stored_bytes(tmp_path / "out") + run.log.encode()


def test_a_pickled_job_has_no_key_and_others_questions_have_their_own_threshold(server, tiny_bert):
    settings = GenerateSettings(model="large", writer_url=server.url, reader=tiny_bert)
    generation = pin_models(settings)
    assert KEY.encode() not in pickle.dumps(generation)
    assert "127.0.0.1" not in json.dumps(generation.recipe())
    assert generation.selection.thresholds["min_quality"] == 0.5


def test_an_outage_costs_no_finished_shard_and_reuse_asks_nothing(write, server, tmp_path):
    server.respond = lambda prompt: echo(prompt) if len(server.asked) <= 16 else (503, b"")
    failed = write("out")
    assert (failed.status, "HTTP 503" in failed.error) == (1, True)
    committed = len(list((tmp_path / "out/paragraphs").iterdir()))
    server.respond, server.asked = echo, []
    assert write("out").result["requests"] == {"answered": 48}
    assert write("again", "--previous", tmp_path / "out").result["pairs"] == {"kept": 48}
    assert (committed, len(server.asked)) == (1, 32)
    assert "server_model was 'large'" in write("other", "--previous", tmp_path / "out", "--model", "larger").error


def test_bad_replies_are_counted_named_and_stay_so_when_reused(write, server, texts, tmp_path):
    bad = {texts[0]: (400, {"error": f"too long for {KEY}"}), texts[1]: (200, b"<html>"), texts[5]: completion(None)}
    server.respond = lambda prompt: next((bad[text] for text in bad if text in prompt), None) or echo(prompt)
    run = write("out")
    assert run.result["pairs"] == {"kept": 36, "bad_reply": 8, "refused": 4}
    assert run.result["requests"] == {"answered": 36, "bad_reply": 8, "refused": 4, "trial": 2}
    assert run.result["tokens"]["prompt"] == 4200
    assert "too long for" in run.log
    assert KEY.encode() not in stored_bytes(tmp_path / "out") + run.log.encode()
    assert write("again", "--previous", tmp_path / "out").result["pairs"] == run.result["pairs"]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((401, {"error": f"wrong key {KEY[:8]}"}), chat.KEY),
        ((404, json.dumps({"error": f"no such model for {KEY}"}).replace("/", r"\/").encode()), "no such model"),
        ((400, {"error": "no credit"}), "no credit"),
        ((307, b"", ("Location", "/elsewhere")), "HTTP 307"),
        (completion("<think>Hmm", "length"), "thinks first"),
    ],
)
def test_a_server_that_writes_nothing_is_named_without_the_key(ask, server, response, cause):
    server.respond = lambda _: response
    with pytest.raises(InputError, match=cause) as failure:
        ask(1)
    assert KEY[:8] not in "".join(traceback.format_exception(failure.value))
    assert {asked["path"] for asked in server.asked} == {"/v1/chat/completions"}


def test_requests_run_side_by_side_up_to_the_bound(ask, server):
    together, lock, running = threading.Barrier(REQUESTS_AT_ONCE), threading.Lock(), [0]

    def respond(prompt):
        with lock:
            running.append(running[-1] + 1)
        together.wait(60)
        with lock:
            running.append(running[-1] - 1)
        return echo(prompt)

    server.respond = respond
    ask(4)
    assert max(running) == REQUESTS_AT_ONCE


def test_a_dry_run_scales_the_tokens_of_a_few_requests(write, server, write_jsonl, texts):
    source = write_jsonl([{"text": f"{texts[0]} It is number {number}."} for number in range(30)], "more.jsonl")
    found = write("out", "--dry-run", source=source).result
    assert (found["requests"], found["tokens"]) == ({"answered": 120}, {"prompt": 12_000, "completion": 840})
    assert len(server.asked) == 48


def test_a_request_is_tried_again_after_the_wait_that_the_server_asks_for(server, monkeypatch):
    waits = []
    responses = [(429, b"", ("Retry-After", 7)), (200, b"{", ("Content-Length", 9)), completion("Who?")]
    monkeypatch.setattr(chat.time, "sleep", waits.append)
    server.respond = lambda _: responses.pop(0)
    assert chat.Chat(server.url, "large").reply("Ask").text == "Who?"
    assert max(waits) == 7
    server.respond = lambda _: (500, KEY.encode())
    with pytest.raises(StoreError, match="HTTP 500; 4 tries"):
        chat.Chat(server.url, "large").reply("Ask")


@pytest.mark.parametrize(
    "url",
    [
        "http://me:secret@127.0.0.1/v1",
        "http://secret@127.0.0.1/v1",
        "http://me:secret/x@127.0.0.1/v1",
        "http://127.0.0.1/v1?api_key=secret",
        "http://127.0.0.1/v1#secret",
        "http://127.0.0.1/sk-secret/v1",
        "http://127.0.0.1/secret0123456789abcdef/v1",
        "http://127.0.0.1/my-secret/v1",
        "http://127.0.0.1/v1 secret",
        "secret",
    ],
)
def test_a_url_that_may_hold_a_key_is_refused_unseen(cli, url, monkeypatch, tmp_path):
    monkeypatch.setenv(chat.KEY, "my-secret")
    run = cli("generate", "in.txt", "--output", tmp_path, "--writer-url", url, "--model", "large", "--verbose")
    assert (run.status, "writer_url" in run.error, "secret" in run.log) == (2, True, False)


def test_a_key_that_no_header_can_hold_is_refused_unseen(monkeypatch):
    monkeypatch.setenv(chat.KEY, "my\nsecret")
    with pytest.raises(InputError, match=f"^{chat.KEY} has a space or a character outside ASCII; [a-z ]+$"):
        chat.Chat("http://127.0.0.1/v1", "large")


@pytest.mark.parametrize("path", ["", "/", "/v1/", "/v1/chat/completions"])
def test_the_url_may_be_typed_as_servers_print_it(path):
    assert chat.checked_url(f"http://127.0.0.1:8000{path}") == "http://127.0.0.1:8000/v1"


def test_a_server_needs_a_models_name():
    with pytest.raises(InputError, match="needs a model"):
        GenerateSettings(writer_url="http://127.0.0.1/v1")


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ('"Who built it?"', "Who built it?"),
        ("**Question:** Who built it?\n\nAnswer: Ann", "Who built it?"),
        ("Here is one:\n\n1. **Who built it?**", "Who built it?"),
        ("Q: Who built it? A: Ann", "Who built it?"),
        ("<think>Is it Ann?</think>\nWho built it?", "Who built it?"),
        ('Who sang "Why?"', 'Who sang "Why?"'),
        ('"Why?" was whose song?', '"Why?" was whose song?'),
        ("-5 is the root of what?", "-5 is the root of what?"),
        ("Ann built\nit.", "Ann built it."),
        ("Who built \ud83d?", "Who built \ufffd?"),
    ],
)
def test_the_question_is_taken_from_what_surrounds_it(server, text, question):
    server.respond = lambda _: completion(text)
    assert question_in(chat.Chat(server.url, "large").reply("Ask")) == (question, True)


def test_only_a_reply_that_ends_before_its_question_mark_is_cut_off():
    assert question_in(chat.Reply(chat.ANSWERED, "Who built", finished=False)) == ("Who built", False)
    assert question_in(chat.Reply(chat.ANSWERED, "Who built it? It was", finished=False)) == ("Who built it?", True)


def test_the_server_asks_about_given_answers_in_their_own_sentences(write, server, write_jsonl, monkeypatch):
    monkeypatch.setitem(metadata.SHIPPED_FOLDERS, "shipped", "is not needed")
    row = {"text": "Ann built it. Bob paid Ann.", "answers": {"text": ["Ann"], "answer_start": [23]}}
    run = write("out", "--answers-column", "answers", source=write_jsonl([row], "answers.jsonl"))
    (asked,) = server.asked
    assert "Sentence: Bob paid Ann.\nAnswer: Ann\n" in asked["messages"][0]["content"]
    assert (run.result["answers"], run.result["pairs"]) == ({"asked": 1}, {"kept": 1})


def test_paid_questions_are_kept_when_a_release_ships_other_weights(server):
    generation = pin_models(GenerateSettings(model="large", writer_url=server.url, filters=()))
    begun = generation.recipe() | {"pivots": {"name": "shipped", "revision": "earlier"}}
    assert differ_by_release(begun, generation.recipe())
    assert not differ_by_release(begun | {"server_model": "small"}, generation.recipe())
