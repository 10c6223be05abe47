import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs.answers import locate_answers
from qgcore.inputs.rows import TableOptions, read_paragraphs

TEXT = "  Ann built the mill in 1950 [1]. Ann sold it to Bob\u00a0Ross, Jr., for $5."


@pytest.mark.parametrize(
    ("cell", "spans", "outcomes"),
    [
        ("the mill", [(10, 18)], ["found"]),
        (" Bob Ross, Jr. ", [(47, 60)], ["found"]),
        (1950.0, [(22, 26)], ["found"]),
        ("5", [(67, 68)], ["found"]),
        ("[1]", [(27, 30)], ["found"]),
        ('["mill", 1950, null]', [(14, 18), (22, 26)], ["found", "found"]),
        ("['mill', 'barn']", [(14, 18)], ["found", "not_in_text"]),
        ({"text": ["Ann", "Ann"], "answer_start": [2, 34]}, [(0, 3), (32, 35)], ["found", "found"]),
        ('{"text": ["Ann"], "answer_start": [32]}', [(32, 35)], ["repaired"]),
        ([{"text": " mill", "answer_start": "15"}], [(14, 18)], ["found"]),
        ([{"question": "What?", "answers": [{"text": "mill", "answer_start": 900}]}], [(14, 18)], ["repaired"]),
        ("Ann", [], ["ambiguous"]),
        ({"text": "Ann", "answer_start": 20}, [], ["ambiguous"]),
        ("mil", [], ["not_in_text"]),
        ("mill " * 100, [], ["too_long"]),
        ('["mill"', [], ["unreadable"]),
        ("[" * 200_000, [], ["unreadable"]),
        ({"value": "mill"}, [], ["unreadable"]),
        ({"text": ["mill"], "answer_start": ["soon"]}, [], ["unreadable"]),
        *[(empty, [], []) for empty in (None, "", "[]", float("nan"), {"text": [], "answer_start": []})],
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_answer_of_a_cell_has_one_place_or_is_counted(cell, spans, outcomes):
    located = locate_answers(cell, TEXT)
    assert [answer.span for answer in located if answer.span] == spans
    assert ["repaired" if answer.was_repaired else answer.outcome for answer in located] == outcomes


@pytest.fixture(params=["csv", "jsonl", "json", "parquet"])
def table(request, tmp_path):
    rows = [{"Text": TEXT, "id": "a", "My Answers": answers} for answers in (["barn"], ["mill", "1950"])]
    path = tmp_path / f"table.{request.param}"
    if request.param == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif request.param == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=";").writerows([list(rows[0]), *(row.values() for row in rows)])
    else:
        path.write_text(json.dumps(rows) if request.param == "json" else "\n".join(map(json.dumps, rows)))
    return str(path)


def test_every_kind_of_table_gives_its_answers_and_names_the_lost_ones(table):
    (paragraph,) = read_paragraphs(table, "table", TableOptions(answers_column="my answers"), counters := Counters())
    assert ([paragraph.text[start:end] for start, end in paragraph.answers], paragraph.position) == (
        ["mill", "1950"],
        1,
    )
    assert counters.counts == {"answers": {"found": 2, "not_in_text": 1}, "paragraphs": {"no_answer": 1}}
    (example,) = counters.examples["answers/not_in_text"]
    assert example.removeprefix(f"{table}, ") in ("row 1: 'barn'", "line 1: 'barn'", "line 2: 'barn'")


def test_a_table_without_the_column_is_refused_with_its_columns(table):
    with pytest.raises(InputError, match=r"My Answers.*--answers-column"):
        list(read_paragraphs(table, "table", TableOptions(answers_column="labels"), Counters()))
