import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qgcore.datasets.squad import read_questions, read_test_set
from qgcore.errors import InputError

CONTEXT = "The ferry to Tessen first ran in 1874."
ASKED = {"id": "a", "question": "When did it first run?"}
OBJECTS, LISTS = [{"text": "1874", "answer_start": 33}], {"text": ["1874"], "answer_start": [33]}
FLAT = ASKED | {"context": CONTEXT, "answers": LISTS}
PARAGRAPH = {"context": CONTEXT, "qas": [ASKED | {"answers": OBJECTS}]}
MRQA = {"qid": "a", "question": ASKED["question"], "answers": ["1874"]}


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        if path.suffix == ".parquet":
            pq.write_table(pa.Table.from_pylist(content), path)
        else:
            path.write_text(json.dumps(content, indent=1) if path.suffix == ".json" else _lines(content))
        return str(path)

    return write


def _lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run_qa.json", {"version": "1", "data": [FLAT]}),
        ("records.json", [FLAT]),
        ("articles.json", [{"paragraphs": [PARAGRAPH]}]),
        ("articles.jsonl", [{"paragraphs": [PARAGRAPH]}]),
        ("simpletransformers.json", [PARAGRAPH]),
        ("objects.jsonl", [FLAT | {"answers": OBJECTS}]),
        ("objects.parquet", [FLAT | {"answers": OBJECTS}]),
        ("object.jsonl", [FLAT | {"answers": {"text": 1874, "answer_start": 33}}]),
        ("texts.jsonl", [FLAT | {"answers": ["1874"]}]),
        ("string.jsonl", [FLAT | {"is_impossible": "False"}]),
        (
            "mrqa.jsonl",
            [
                {"header": {"split": "dev"}},
                PARAGRAPH | {"qas": [MRQA | {"detected_answers": [{"text": "1874", "char_spans": [[33, 36]]}]}]},
            ],
        ),
        (
            "mrqa.parquet",
            [
                MRQA
                | {"context": CONTEXT}
                | {"detected_answers": {"text": ["1874"], "char_spans": [{"start": [33], "end": [36]}]}}
            ],
        ),
    ],
)
def test_each_layout_gives_the_same_question(save, name, content):
    assert read_questions(save(name, content)) == [("a", "", CONTEXT, ASKED["question"], (("1874", 33),))]


def test_mrqa_trains_on_the_contexts_spelling_and_scores_every_accepted_answer(save):
    qa = MRQA | {"answers": ["TESSEN", "the town"], "detected_answers": [{"text": "TESSEN", "char_spans": [[13, 18]]}]}
    (question,) = read_questions(save("a.jsonl", [PARAGRAPH | {"qas": [qa]}]))
    assert question.answers[0] == ("Tessen", 13)
    assert "the town" in [answer.text for answer in question.answers]


@pytest.mark.parametrize(
    "fields",
    [
        {"is_impossible": True},
        {"is_impossible": "true", "answers": OBJECTS},
        {"is_impossible": 1, "answers": None},
        {"answers": [{"text": "", "answer_start": -1}]},
        {"answers": {"text": [""], "answer_start": [0]}},
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.parquet"])
def test_each_way_to_say_unanswerable_is_understood(save, name, fields):
    assert read_questions(save(name, [ASKED | {"context": CONTEXT} | fields]))[0].answers == ()


def gold_set(answered, unanswered, fields):
    rows = [FLAT | {"id": f"q{number}"} for number in range(answered)]
    return rows + [FLAT | {"id": f"slip{number}"} | fields for number in range(unanswered)]


BLANK, EMPTY = {"answers": [{"text": " ", "answer_start": 0}]}, {"answers": []}


@pytest.mark.parametrize(
    "content",
    [
        gold_set(2, 1, BLANK),
        gold_set(50, 4, BLANK),
        gold_set(20, 1, EMPTY),
        gold_set(1, 1, EMPTY | {"is_impossible": False}),
        {"version": "1.1", "data": gold_set(2, 1, EMPTY)},
    ],
)
def test_a_stray_missing_answer_is_named_and_makes_no_squad_2(save, content):
    url = save("a.json", content)
    with pytest.raises(InputError, match=r"a\.json: question 'slip0' has no answer.*is_impossible"):
        read_test_set(url)
    assert read_questions(url, need_answers=False)[-1].answers == ()


@pytest.mark.parametrize(
    "content",
    [
        gold_set(50, 1, {"is_impossible": True}),
        gold_set(50, 1, EMPTY | {"paragraph_id": "p"}),
        gold_set(4, 2, EMPTY),
        gold_set(6, 3, BLANK),
        gold_set(400, 20, EMPTY),
        {"version": "v2.0", "data": gold_set(50, 1, EMPTY)},
    ],
)
def test_unanswerable_questions_that_are_meant_are_read(save, content):
    assert read_test_set(save("a.json", content))[-1].answers == ()


def test_questions_without_ids_are_numbered_across_files(save, tmp_path):
    for name in ("a.json", "b.jsonl"):
        save(name, [{key: value for key, value in FLAT.items() if key != "id"}])
    assert [question.id for question in read_test_set(f"{tmp_path}/*")] == ["question-1", "question-2"]


@pytest.mark.parametrize(
    ("name", "place"), [("a.jsonl", "line 2"), ("a.json", "line 15")], ids=["json lines", "indented"]
)
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (ASKED | {"answers": LISTS}, "'context' is missing"),
        (ASKED | {"context": CONTEXT}, "'answers' is missing"),
        ({"context": CONTEXT, "query": "When?"}, "'question' is missing"),
        (FLAT | {"answers": "1874"}, "'answers' has the wrong type"),
        (FLAT | {"answers": [{"text": "1874"}]}, "'answer_start' is missing"),
        (FLAT | {"is_impossible": "perhaps"}, "'is_impossible' is 'perhaps'"),
    ],
)
def test_a_refusal_names_the_field_and_the_line(save, name, place, row, cause):
    with pytest.raises(InputError, match=f"{name}: {place}: the field {cause}"):
        read_questions(save(name, [FLAT, row]))


def test_a_refusal_finds_the_line_of_a_nested_question(save, tmp_path):
    paragraph = PARAGRAPH | {"qas": [*PARAGRAPH["qas"], {"id": "bad"}]}
    url = save("a.json", {"version": "2", "data": [{"paragraphs": [PARAGRAPH]}, {"paragraphs": [paragraph]}]})
    brace = next(at for at, line in enumerate((tmp_path / "a.json").read_text().splitlines()) if "bad" in line)
    with pytest.raises(InputError, match=f"line {brace}: the field 'question' is missing"):
        read_questions(url)
