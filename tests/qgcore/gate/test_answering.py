import json
import shutil
from functools import partial

import pytest

import qgcore
from qgcore.datasets.marco import read_records

QUERY = "Who built the Elm Grove bridge?"


@pytest.fixture
def answer(tiny_reader, tiny_gate):
    return partial(qgcore.answer, reader=tiny_reader, gate=tiny_gate, min_confidence=0)


def test_an_answer_comes_with_its_place(answer, texts):
    result = answer(QUERY, texts[:3])
    assert result["passage"] == texts[result["passage_index"]]
    assert result["answer"] == result["passage"][result["answer_start"] :][: len(result["answer"])] != ""
    assert answer(QUERY, texts[2::-1])["answer"] == result["answer"]


def test_no_answer_comes_with_its_reason(answer, texts):
    result = [
        answer("when was its mill built", texts[:1]),
        answer(QUERY, [" "]),
        answer(QUERY, texts[0], min_confidence=1),
    ]
    assert [(item["answer"], item["reason"]) for item in result] == [
        (None, "unanswerable_query"),
        (None, "no_passages"),
        (None, "low_confidence"),
    ]


@pytest.mark.parametrize(
    ("name", "form"), [("p.txt", "{}\r\n{}\r\n"), ("p.txt", "{}\n\n{}"), ("p.tsv", "id\tPassage\n1\t{}\n2\t{}\n")]
)
def test_the_command_gives_what_python_does(cli, answer, texts, tmp_path, name, form):
    (tmp_path / name).write_bytes(form.format(*texts[:2]).encode())
    flags = [part for key, value in answer.keywords.items() for part in (f"--{key.replace('_', '-')}", value)]
    assert cli("answer", QUERY, "--passages", tmp_path / name, *flags).result == answer(QUERY, texts[:2])


def test_records_are_answered_and_scored_in_bulk(cli, answer, texts, write_jsonl, tiny_reader, tiny_gate, tmp_path):
    said = answer(QUERY, texts[:1])["answer"]
    passages = [{"passage_text": texts[0], "is_selected": 1}]
    records = write_jsonl(
        {"query_id": index, "query": query, "passages": passages, "answers": [gold]}
        for index, (query, gold) in enumerate(
            [(QUERY, said), (QUERY, "zzz"), ("when was its mill built", "No Answer Present.")]
        )
    )
    flags = "--reader", tiny_reader, "--gate", tiny_gate, "--min-confidence", 0, "--predictions", tmp_path / "p.jsonl"
    assert cli("answer", "--records", records, *flags).result == {
        "queries": 3,
        "answered": 2,
        "unanswerable_query": 1,
        "judged_unanswerable": {"queries": 1, "answered": 0},
        "exact_match": 50,
        "f1": 50,
        "in_a_selected_passage": 100,
    }
    assert [json.loads(line)["answer"] for line in (tmp_path / "p.jsonl").read_text().splitlines()] == [
        said,
        said,
        None,
    ]


def test_a_selection_mark_saved_as_text_keeps_its_meaning(write_jsonl):
    passages = [{"passage_text": "One.", "is_selected": mark} for mark in ("0", "1", 0, None)]
    (record,) = read_records(str(write_jsonl([{"query": QUERY, "passages": passages}])))
    assert record.selected == [False, True, False, False]


@pytest.mark.hub
def test_the_default_reader_abstains_where_the_passage_has_no_answer():
    passage = "The Eiffel Tower was completed in 1889. It was built by the firm of Gustave Eiffel."
    result = [
        qgcore.answer(f"When was the Eiffel Tower {verb}?", passage, gate="none") for verb in ("completed", "sold")
    ]
    assert [(item["answer"], item["reason"]) for item in result] == [("1889", None), (None, "no_answer")]


def test_the_end_of_a_long_query_is_read(tiny_reader, texts, tmp_path):
    reader = shutil.copytree(tiny_reader, tmp_path / "reader", ignore=shutil.ignore_patterns("reader.json"))
    ask = partial(qgcore.answer, passages=texts[:1], reader=str(reader), gate="none", min_confidence=0)
    assert ask("the " * 70 + "who")["confidence"] != ask("the " * 70 + "when")["confidence"]
