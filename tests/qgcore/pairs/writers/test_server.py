"""Whole jobs with the user's own model."""

import json
import pickle
import subprocess
import sys

import pytest

from qgcore.api import Generator
from qgcore.pairs.filters import foreign
from qgcore.pairs.generation import differ_by_release, pin_models
from qgcore.pairs.server.tokens import read_spent
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writers.server import locate_answer
from qgcore.paragraph import Paragraph
from qgcore.pivot import metadata
from qgcore.storage import hub

GERMAN = "Die Mühle wurde 1902 von Anna Weber am Ufer des Flusses gebaut und war bis zum Ende des Krieges in Betrieb."
CHINESE = "中国的首都是北京。上海是中国最大的城市。"
PAIRS = {
    GERMAN: {"Wer baute die Mühle?": "Anna Weber", "Wann brannte die Mühle ab?": "1902", "Wo steht die Mühle?": "Köln"},
    CHINESE: {"中国的首都是哪座城市？": "北京", "上海是哪个国家最大的城市？": "中国"},
}


@pytest.fixture(autouse=True)
def tiny_shipped_generator(monkeypatch, tiny_generator):
    monkeypatch.setitem(metadata.SHIPPED_FOLDERS, "small", tiny_generator)


@pytest.fixture
def write(generate, server, cli, tmp_path):
    defaults = {"--writer-url": server.url, "--model": "large", "--filters": "none", "--workers": 1, "--shard-size": 4}

    def run(output, *options, source=tmp_path / "input.jsonl"):
        words = [word for flag, value in defaults.items() if flag not in options for word in (flag, value)]
        return cli("generate", source, "--output", tmp_path / output, "--device", "cpu", *words, *options)

    return run


@pytest.fixture
def polyglot(server):
    """Has the server write PAIRS, and answer their questions, but for the one that the paragraph does not answer."""

    def respond(request):
        prompt = request["prompt"]
        pairs = next((pairs for text, pairs in PAIRS.items() if text in prompt), None)
        if '"pairs"' in prompt:
            return server.completion({"pairs": [{"question": q, "answer": a} for q, a in pairs.items()]})
        if '{"answer"' in prompt:
            answer = next(answer for question, answer in pairs.items() if question in prompt)
            return server.completion({"answer": "" if "brannte" in prompt else answer})
        return server.echo(request)

    server.respond = respond


@pytest.fixture
def english_reader(monkeypatch, tiny_reader):
    """A tiny reader that passes for one of the defaults."""
    monkeypatch.setitem(hub.DEFAULT_REVISIONS, "a/default", hub.pin(tiny_reader).revision)
    return tiny_reader


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_the_server_words_questions_for_the_generators_pivots(write, generate, server, cli, tmp_path, rows_of):
    run = write("out", "--verbose", "--writer-option", "top_p=0.5")
    generate("own", "--filters", "none", "--workers", 1)
    theirs, own = (rows_of(tmp_path / name, "pairs") + rows_of(tmp_path / name, "rejected") for name in ("out", "own"))
    assert sorted(str(row["answers"]) for row in theirs) == sorted(str(row["answers"]) for row in own)
    assert all(row["question"] == f"Which is {row['answers']['text'][0]} here?" for row in theirs)
    assert (run.result["requests"], run.result["tokens"]) == ({"answered": 48}, {"prompt": 4800, "completion": 336})
    sent = {
        (asked["path"], asked["model"], asked["headers"]["Authorization"], asked["top_p"]) for asked in server.asked
    }
    assert sent == {("/v1/chat/completions", "large", f"Bearer {server.key}", 0.5)}
    assert cli("verify", tmp_path / "out").status == 0
    assert "4,800" in (tmp_path / "out/report.html").read_text()
    assert server.key.encode() not in stored_bytes(tmp_path / "out") + run.log.encode()
    assert not list((tmp_path / "out/.pivotqa").glob("replies/*"))


def test_a_pickled_job_has_no_key_and_others_questions_have_their_own_threshold(server, tiny_bert):
    generation = pin_models(GenerateSettings(model="large", writer_url=server.url, reader=tiny_bert))
    assert server.key.encode() not in pickle.dumps(generation)
    assert "127.0.0.1" not in json.dumps(generation.recipe())
    assert generation.selection.thresholds["min_quality"] == 0.35


def test_after_an_outage_no_reply_is_paid_for_twice_and_reuse_asks_nothing(write, server, tmp_path):
    server.respond = lambda request: server.echo(request) if server.asked.index(request) < 21 else (503, b"")
    failed = write("out")
    assert (failed.status, "HTTP 503" in failed.error) == (1, True)
    assert read_spent(str(tmp_path / "out/.pivotqa")) == {"prompt": 2100, "completion": 147}
    server.respond = server.echo
    server.asked = []
    assert write("out").result["tokens"] == {"prompt": 4800, "completion": 336}
    assert write("again", "--previous", tmp_path / "out").result["pairs"] == {"kept": 48}
    assert len(server.asked) == 48 - 21
    assert "server_model was 'large'" in write("other", "--previous", tmp_path / "out", "--model", "larger").error


def test_a_budget_stops_the_job_and_a_higher_one_resumes_it(write, server, cli, tmp_path):
    stopped = write("out", "--token-budget", 2000, "--writer-concurrency", 1)
    assert (stopped.status, "has used 2,033 tokens" in stopped.error) == (2, True)
    assert cli("status", tmp_path / "out").result["tokens"] == {"prompt": 1900, "completion": 133}
    assert (write("out", "--token-budget", 6000).result["pairs"], len(server.asked)) == ({"kept": 48}, 48)


def test_failed_requests_are_rejected_with_the_servers_message_and_stay_so(write, server, texts, tmp_path):
    bad = {
        texts[0]: server.error(400, f"too long for {server.key}"),
        texts[1]: (200, b"<html>"),
        texts[5]: server.completion(None),
        texts[6]: server.error(500, "invalid UTF-8"),
    }
    server.respond = lambda request: next(
        (bad[text] for text in bad if text in request["prompt"]), server.echo(request)
    )
    run = write("out")
    assert run.result["pairs"] == {"kept": 32, "bad_reply": 8, "refused": 4, "server_error": 4}
    assert ("too long for" in run.log, "HTTP 500: invalid UTF-8" in run.log) == (True, True)
    assert server.key.encode() not in stored_bytes(tmp_path / "out") + run.log.encode()
    assert write("again", "--previous", tmp_path / "out").result["pairs"] == run.result["pairs"]


def test_too_many_server_errors_stop_the_job_unless_the_user_allows_them(write, server):
    server.respond = lambda request: server.echo(request) if "Tay" in request["prompt"] else server.error(500, "oops")
    assert "HTTP 500: oops; repair the server, or raise max_failed_share" in write("out", "--sample", 4).error
    assert write("out", "--sample", 4, "--max-failed-share", 1).result["pairs"] == {"server_error": 16, "kept": 0}


def test_a_shard_is_large_enough_to_use_the_concurrency(cli, generate, server, tmp_path):
    options = "--writer-url", server.url, "--model", "large", "--filters", "none", "--writer-concurrency", 12
    run = cli("generate", tmp_path / "input.jsonl", "--output", tmp_path / "out", "--workers", 1, *options)
    assert (run.result["paragraphs"]["kept"], run.result["shards"]) == (12, 1)


def test_a_dry_run_scales_the_tokens_of_a_few_requests(write, server, write_jsonl, texts, tmp_path):
    source = write_jsonl([{"text": f"{texts[0]} It is number {number}."} for number in range(30)], "more.jsonl")
    told = write("out", "--dry-run", "--token-budget", 10_000, source=source)
    found = told.result
    spent = {"requests": {"answered": 48}, "tokens": {"prompt": 4800, "completion": 336}}
    assert (found["spent_by_this_dry_run"], "which it may charge for" in told.log) == (spent, True)
    assert "needs about 12,840 tokens, so it would stop at token_budget" in told.log
    assert (found["requests"], found["tokens"]) == ({"answered": 120}, {"prompt": 12_000, "completion": 840})
    assert (len(server.asked), (tmp_path / "out").exists()) == (48, False)


def test_the_server_asks_about_given_answers_in_their_own_sentences(write, server, write_jsonl, monkeypatch):
    monkeypatch.setitem(metadata.SHIPPED_FOLDERS, "small", "is not needed")
    english = {"text": "Ann built it. Bob paid Ann.", "answers": {"text": ["Ann"], "answer_start": [23]}}
    source = write_jsonl([english, {"text": CHINESE, "answers": "北京"}], "answers.jsonl")
    run = write("out", "--answers-column", "answers", source=source)
    sent = "".join(server.prompts())
    assert "Sentence: Bob paid Ann.\nAnswer: Ann\n" in sent
    assert "Sentence: 中国的首都是北京。\nAnswer: 北京\n" in sent
    assert (run.result["answers"], run.result["pairs"]) == ({"asked": 2}, {"kept": 2})


def test_in_other_languages_the_server_chooses_and_checks_the_answers(
    write, polyglot, english_reader, write_jsonl, texts, cli, tmp_path, rows_of
):
    source = write_jsonl([{"text": text} for text in (GERMAN, CHINESE, texts[0])], "mixed.jsonl")
    filters = "--filters", "malformed,quality", "--reader", english_reader
    run = write("out", *filters, source=source)
    rows = rows_of(tmp_path / "out", "pairs") + rows_of(tmp_path / "out", "rejected")
    others = {row["question"]: row for row in rows if row["context"] in PAIRS}
    assert {question: (row.get("reason"), row["answers"]["answer_start"]) for question, row in others.items()} == {
        "Wer baute die Mühle?": (None, [25]),
        "Wann brannte die Mühle ab?": ("quality", [16]),
        "Wo steht die Mühle?": ("not_in_text", []),
        "中国的首都是哪座城市？": (None, [6]),
        "上海是哪个国家最大的城市？": (None, [12]),
    }
    assert all((row["scores"]["quality"] is None) == (row["context"] in PAIRS) for row in rows)
    assert (run.result["foreign_checked_by"], "unanswerable" in run.result) == ({"server": 4}, False)
    assert ("checked by server: 4" in run.log, "half English" in run.log) == (True, False)
    assert cli("verify", tmp_path / "out").status == 0
    rescored = cli("rescore", tmp_path / "out", "--output", tmp_path / "again", "--workers", 1)
    assert rescored.result["pairs"] == run.result["pairs"]


def test_a_reader_that_the_user_names_checks_other_languages_in_the_servers_place(server, polyglot, tiny_reader):
    generator = Generator(writer_url=server.url, model="large", reader=tiny_reader, answers_by="server")
    rows = generator.pairs([CHINESE], include_rejected=True)
    assert [row["scores"]["quality"] is not None for row in rows] == [True, True]
    assert len(server.asked) == 1


def test_without_a_server_foreign_pairs_are_kept_and_said_to_be_unchecked(cli, english_reader, write_jsonl, tmp_path):
    pair = {"context": GERMAN, "question": "Wer baute die Mühle?", "answers": {"text": ["Anna"], "answer_start": [25]}}
    options = "--output", tmp_path / "out", "--reader", english_reader, "--min-quality", 1, "--workers", 1
    run = cli("rescore", write_jsonl([pair]), *options)
    assert (run.result["pairs"], run.result["foreign_checked_by"]) == ({"kept": 1}, {"nothing": 1})
    assert "give a --reader that knows their language" in run.log
    assert json.loads((tmp_path / "out/manifest.json").read_text())["verified"] is False


def test_the_default_models_know_only_english():
    models = (hub.ModelRef(name, "any") for name in ("deepset/tinyroberta-squad2", "shipped-pairs", "a/multilingual"))
    assert list(map(foreign.knows_only_english, models)) == [True, True, False]


def test_a_prompt_about_one_answer_words_the_answers_that_the_server_chose(server, polyglot, tmp_path):
    (tmp_path / "prompt.txt").write_text("{passage}\nAnswer: {answer}\nAsk.")
    generator = Generator(writer_url=server.url, model="large", prompt=tmp_path / "prompt.txt", filters=["none"])
    assert [row["question"] for row in generator.pairs([CHINESE])] == ["Which is 北京 here?", "Which is 中国 here?"]


@pytest.mark.parametrize(
    ("answer", "found"),
    [("the old mill.", "The Old  Mill"), ('"1950"', "1950"), ("U.S.", "U.S."), ("195", ""), ("", ""), ("x" * 401, "")],
)
def test_an_answer_is_taken_as_the_paragraph_spells_it(answer, found):
    candidate = locate_answer(Paragraph("", "The Old  Mill left the U.S. in 1950.", "", 0, ""), "Why?", answer)
    assert (candidate.answer, bool(candidate.fault)) == (found, not found)


def test_paid_questions_are_kept_when_a_release_ships_other_weights_or_another_prompt(server):
    recipe = pin_models(GenerateSettings(model="large", writer_url=server.url, filters=())).recipe()
    begun = recipe | {"pivots": {"name": "shipped", "revision": "earlier"}}
    assert differ_by_release(begun, recipe)
    assert differ_by_release(recipe | {"version": 1}, recipe)
    assert not differ_by_release(begun | {"server_model": "small"}, recipe)


def test_the_openai_package_loads_only_with_a_server():
    script = "import sys, jobs.parser, qgcore.build.job, qgcore.pairs.writers.server; sys.exit('openai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
