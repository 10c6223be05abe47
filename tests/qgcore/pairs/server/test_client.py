"""How each kind of server is served at the defaults, and whose fault a failure is."""

import threading
import traceback

import pytest

from qgcore.errors import InputError, StoreError
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.server import client
from qgcore.pairs.server.endpoint import Endpoint
from qgcore.pairs.server.parsing import question_in
from qgcore.pairs.server.pool import RequestPool
from qgcore.pairs.server.prompts import Prompt
from qgcore.pairs.server.session import Session
from qgcore.pairs.server.settings import KEY_VARIABLE
from qgcore.paragraph import Paragraph

QUESTIONS = [f"Which is {number} here?" for number in range(10, 22)]


@pytest.fixture
def ask(server):
    """Asks about the numbers from 10 on, and gives each reply's question, or else its outcome."""

    def run(count=12, session=None, **endpoint):
        paragraphs = [Paragraph("", f"{number} mills stood there.", "", 0, "") for number in range(10, 10 + count)]
        requests = [Prompt().for_question(Candidate(paragraph, 0, 2, "")) for paragraph in paragraphs]
        replies = RequestPool(Endpoint(server.url, "large", **endpoint)).replies(requests, session or Session())
        return [question_in(reply.text) if reply.outcome == "answered" else reply.outcome for reply in replies]

    return run


def fields(request):
    return {name: request[name] for name in request.keys() - {"model", "messages", "prompt", "path", "headers"}}


def test_a_server_that_takes_every_field_gets_one_structured_request_for_each_answer(ask, server):
    assert ask() == QUESTIONS
    sent = fields(server.asked[0])
    assert sent.pop("response_format")["json_schema"]["schema"]["required"] == ["question"]
    assert (len(server.asked), sent) == (12, {"max_tokens": 256, "temperature": 0, "reasoning_effort": "none"})


@pytest.fixture
def openai_reasoning_model(server):
    def respond(request):
        if "max_tokens" in request:
            return server.error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if request.get("temperature", 1) != 1:
            return server.error(400, "Unsupported value: 'temperature'. Only the default (1) value is supported.")
        if request.get("reasoning_effort") == "none":
            return server.error(400, "Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
        if request.get("max_completion_tokens", 10_000) < 1000:
            return server.completion("", "length")
        return server.echo(request)

    server.respond = respond


def test_openais_reasoning_models_work_at_the_defaults(ask, server, openai_reasoning_model):
    session = Session()
    assert ask(session=session) == QUESTIONS
    sent = fields(server.asked[-1])
    assert sent.pop("response_format")
    assert sent == {"max_completion_tokens": client.REASONING_TOKENS, "reasoning_effort": "low"}
    assert session.counters.counts["requests_without"] == {"max_tokens": 12, "temperature": 12}


def test_what_the_user_asked_for_is_never_dropped(ask, openai_reasoning_model):
    with pytest.raises(InputError, match="Unsupported value: 'temperature'"):
        ask(temperature=0.7)
    assert ask(temperature=0.7, requires_temperature=False) == QUESTIONS
    with pytest.raises(InputError, match="used all of its tokens on reasoning"):
        ask(options={"max_completion_tokens": 50})


def test_ollamas_thinking_is_turned_off(ask, server):
    thinking = server.completion("", "length", reasoning="Hmm, what is asked?")
    server.respond = lambda request: server.echo(request) if request.get("reasoning_effort") == "none" else thinking
    assert (ask(), len(server.asked)) == (QUESTIONS, 12)


@pytest.mark.parametrize("reasoning", ["<think>Is it a mill?</think>", "What is wanted? A question.\n"])
def test_a_model_that_reasons_whatever_it_is_told_gets_room_for_it(ask, server, reasoning):
    def respond(request):
        if request["max_tokens"] < 1000:
            return server.completion(reasoning[:20], "length")
        return server.completion(reasoning + server.echo(request)[1]["choices"][0]["message"]["content"])

    server.respond = respond
    assert (ask(concurrency=1), len(server.asked)) == (QUESTIONS, 13)


def test_a_model_that_loops_within_its_reply_gets_no_more_room(ask, server):
    server.respond = lambda _: server.completion('{"question": "Who who who', "length")
    ask(1)
    assert len(server.asked) == 1


@pytest.mark.parametrize("status", [400, 422, 500])
def test_only_the_field_that_a_server_refuses_is_dropped_though_it_names_none(ask, server, status):
    server.respond = lambda request: (status, b"no") if "response_format" in request else server.echo(request)
    assert ask() == QUESTIONS
    assert fields(server.asked[-1]).keys() == {"max_tokens", "temperature", "reasoning_effort"}


def test_options_add_replace_and_remove_fields(ask, server):
    ask(1, options={"top_k": 5, "reasoning_effort": "high", "max_completion_tokens": 900, "response_format": None})
    expected = {"top_k": 5, "reasoning_effort": "high", "max_completion_tokens": 900, "temperature": 0}
    assert fields(server.asked[0]) == expected


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        ((500, {"error": {"message": "invalid UTF-8"}}), "server_error"),
        ((200, b"{", ("Content-Length", 9)), "server_error"),
        ((400, {"error": "max_tokens is too large for this prompt"}), "refused"),
        ((403, {"error": "flagged"}), "refused"),
        ((200, b"<html>"), "bad_reply"),
    ],
)
def test_a_prompt_that_always_fails_costs_only_itself(ask, server, response, outcome):
    server.respond = lambda request: response if "Answer: 11" in request["prompt"] else server.echo(request)
    assert ask() == [QUESTIONS[0], outcome, *QUESTIONS[2:]]
    assert all("max_tokens" in request for request in server.asked)


def test_a_passing_failure_costs_nothing_and_the_servers_wait_is_kept(ask, server, monkeypatch):
    waits = []
    responses = [(429, b"", ("Retry-After", 7)), (503, b""), *[(500, b"")] * 6]
    monkeypatch.setattr(client.time, "sleep", waits.append)
    server.respond = lambda request: responses.pop(0) if responses else server.echo(request)
    assert (ask(1), max(waits)) == (QUESTIONS[:1], 7)


@pytest.mark.parametrize("status", [429, 500, 503])
def test_an_outage_stops_the_job_and_rejects_nothing(ask, server, status):
    server.respond = lambda _: server.error(status, f"down for {server.key}")
    with pytest.raises(StoreError, match=f"HTTP {status}: down for …; 4 tries"):
        ask()


@pytest.mark.parametrize(
    ("status", "error", "cause", "requests"),
    [
        (401, {"message": "Incorrect API key provided: dumm********/key"}, f"refused the key .*{KEY_VARIABLE}", 1),
        (429, {"message": "You exceeded your quota", "code": "insufficient_quota"}, "no credit .*exceeded your", 1),
        (402, {"message": "Insufficient Balance"}, "no credit", 1),
        (400, {"message": "Your credit balance is too low"}, "credit balance", 3),
        (404, {"message": "no such model for dummy-0123456789/key"}, "no such model", 3),
        (307, {"message": "moved"}, "HTTP 307", 3),
    ],
)
def test_a_bad_key_account_or_address_stops_at_once_and_says_why(ask, server, status, error, cause, requests):
    server.respond = lambda _: (status, {"error": error}, ("Location", "/elsewhere"))
    with pytest.raises(InputError, match=cause) as failure:
        ask(concurrency=1)
    shown = "".join(traceback.format_exception(failure.value))
    assert ("dumm" in shown, "9/key" in shown) == (False, False)
    assert [request["path"] for request in server.asked] == ["/v1/chat/completions"] * requests


@pytest.mark.parametrize("key", ["", "ours"])
def test_no_variable_that_is_meant_for_openai_reaches_the_server(ask, server, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "theirs")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/theirs")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: theirs\nAuthorization: Bearer theirs")
    monkeypatch.setenv(KEY_VARIABLE, key)
    ask(1)
    assert "theirs" not in str(server.asked)
    assert server.asked[0]["headers"].get("Authorization") == (f"Bearer {key}" if key else None)


def test_requests_run_side_by_side_up_to_the_concurrency(ask, server):
    together = threading.Barrier(3)
    lock = threading.Lock()
    running = [0]

    def respond(request):
        with lock:
            running.append(running[-1] + 1)
        together.wait(60)
        with lock:
            running.append(running[-1] - 1)
        return server.echo(request)

    server.respond = respond
    assert (ask(concurrency=3), max(running)) == (QUESTIONS, 3)


def test_a_budget_holds_over_launches_and_no_reply_is_paid_for_twice(ask, server, tmp_path):
    def launch(budget):
        return ask(session=Session(work_folder=str(tmp_path), shard="one"), concurrency=1, token_budget=budget)

    for _ in range(2):
        with pytest.raises(InputError, match="used 535 tokens, and token_budget is 500"):
            launch(500)
    assert len(server.asked) == 5
    assert (launch(5000), len(server.asked)) == (QUESTIONS, 12)


def test_a_budget_is_refused_where_the_server_counts_nothing(ask, server):
    server.respond = lambda request: (200, {"choices": server.echo(request)[1]["choices"]})
    assert ask() == QUESTIONS
    with pytest.raises(InputError, match="does not count its tokens"):
        ask(token_budget=10_000)
