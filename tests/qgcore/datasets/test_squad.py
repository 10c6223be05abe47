import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qgcore.datasets.squad import Answer, drop_wrong_offsets, read_questions, subset
from qgcore.datasets.titles import title_key
from qgcore.errors import InputError


def test_every_layout_gives_the_same_questions(questions, sample, write_jsonl, tmp_path):
    rows = [
        {
            "id": q.id,
            "title": q.title,
            "context": q.context,
            "question": q.text,
            "answers": {"text": [a.text for a in q.answers], "answer_start": [a.start for a in q.answers]},
        }
        for q in questions
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "hf.parquet")
    windows = b"\xef\xbb\xbf" + (sample / "train.json").read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "SAVED.JSON.xz").write_bytes(lzma.compress(windows))
    for path in (write_jsonl(rows), tmp_path / "hf.parquet", tmp_path / "SAVED.JSON.xz"):
        assert read_questions(str(path)) == questions


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b"", "line 1 is not valid JSON"),
        ("a.json", b'{"data": []}', "holds no questions"),
        ("a.json", b'{"version": "1.1"}', "the field 'data' is missing"),
        ("a.json", b"[1]", "wrong type"),
        ("a.json", json.dumps({"data": []}).encode("utf-16"), "save it as UTF-8"),
        ("a.json.xz", lzma.compress(b"{}")[:-8], "cannot be read"),
        ("a.json.gz", b"{}", "cannot be read"),
        ("a.parquet", b"{}", "not a whole Parquet file"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_questions(str(tmp_path / name))


def test_wrong_offsets_are_left_out_and_reported_by_id(questions, monkeypatch):
    warnings = []
    monkeypatch.setattr("qgcore.datasets.squad.log.warning", lambda text, *values: warnings.append(text % values))
    answer = questions[0].answers[0]
    moved = questions[0]._replace(answers=(Answer(answer.text, answer.start + 1),))
    assert drop_wrong_offsets([moved, *questions[1:]], "gold") == questions[1:]
    assert moved.id in warnings[0]
    with pytest.raises(InputError, match=moved.id):
        drop_wrong_offsets([moved], "gold")


def test_subsets_are_seeded_and_nested(questions):
    assert set(subset(questions, 5, seed=1)) < set(subset(questions, 20, seed=1))
    assert subset(questions, 5, seed=1) != subset(questions, 5, seed=2)
    assert subset(questions, None, seed=1) == questions


def test_titles_match_across_spellings():
    assert title_key("Bill_%26_Melinda_Gates") == title_key(" bill & melinda GATES")
    assert title_key("Beyonc%C3%A9") == title_key("Beyonce\u0301") != title_key("Beyonce")


def test_an_offset_may_be_spelt_as_tables_spell_it(write_jsonl):
    def read(start):
        row = {"id": "q", "context": "In 1901.", "question": "When?"}
        return read_questions(str(write_jsonl([row | {"answers": {"text": ["1901"], "answer_start": [start]}}])))

    assert read(3.0)[0].answers == read("3")[0].answers == (Answer("1901", 3),)
    with pytest.raises(InputError, match=r"question q has the answer_start 3\.5"):
        read(3.5)


def test_half_of_an_emoji_gets_a_stand_in_that_keeps_the_offsets(write_jsonl):
    answers = {"text": ["1902"], "answer_start": [5]}
    path = write_jsonl([])
    path.write_text(json.dumps({"id": "a", "context": "\ud83d In 1902.", "question": "When?", "answers": answers}))
    (question,) = read_questions(str(path))
    assert (question.context, question.answers) == ("\ufffd In 1902.", (("1902", 5),))


def test_a_bad_question_is_placed_by_the_one_before(write_jsonl):
    row = {"id": "a", "context": "In 1902.", "question": "When?", "answers": {"text": [], "answer_start": []}}
    with pytest.raises(InputError, match="wrong type, after question 'a'"):
        read_questions(str(write_jsonl([row, row | {"id": "b", "context": None}])))


def test_an_answer_typed_in_a_sheet_matches_the_contexts_own_spaces(tmp_path):
    (tmp_path / "a.csv").write_text("question,answer,context\nHow far?,5 km,It is 5\xa0km.\n", encoding="utf-8")
    assert read_questions(str(tmp_path / "a.csv"))[0].answers == (("5\xa0km", 6),)
