import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs import rows
from qgcore.text import count_words


def read_paragraphs(url, counters, column=None):
    return rows.read_paragraphs(url, "name", rows.TableOptions(column), counters)


def test_rows_as_people_save_them_read_alike(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        '{"text": "One.", "title": "A", "id": 7}\n{"text": "Two.", "title": "A", "id": 7}'
    )
    (tmp_path / "b.jsonl").write_bytes(
        b'\xef\xbb\xbf{"Text": "One.", "TITLE": "A", "id": "7"}\r\n\r\n{"context": "Two.", "title": "A", "id": 7}\r\n'
    )
    clean, saved = (list(read_paragraphs(str(tmp_path / name), Counters())) for name in ("a.jsonl", "b.jsonl"))
    assert clean == saved
    assert [(p.document_id, p.position) for p in clean] == [("7", 0), ("7", 1)]


def test_a_bad_row_is_counted_with_its_line(tmp_path):
    path, counters = tmp_path / "a.jsonl", Counters()
    path.write_text('{"text": "One."}\n{"text": \n[1]\n{"title": "A"}\n{"text": "\\ud800"}\n' + "[" * 2000 + "]" * 2000)
    assert [p.text for p in read_paragraphs(str(path), counters)] == ["One."]
    assert [example.split(", ")[1][:6] for example in counters.examples["paragraphs/bad_row"]] == [
        f"line {number}" for number in (2, 3, 4, 5, 6)
    ]


def test_a_file_with_no_usable_row_is_refused(write_jsonl):
    with pytest.raises(InputError, match="line 1: no text in a text or context field"):
        list(read_paragraphs(str(write_jsonl([{"body": "One."}])), Counters()))


def test_every_kind_of_table_gives_the_same_paragraphs(tmp_path):
    table = [{"title": "A", "context": "One, two."}, {"title": "A", "context": 'Say "three".'}]
    (tmp_path / "a.csv").write_bytes(b'Export\r\nTitle;Context\r\nA;One, two. \r\n;\r\nA;"Say ""three""."\r\n')
    (tmp_path / "a.tsv").write_text('title\ttext\nA\tOne, two.\nA\tSay "three".\n')
    (tmp_path / "list.json").write_text(json.dumps(table))
    (tmp_path / "squad.json").write_text(json.dumps({"data": [{"title": "A", "paragraphs": table}]}))
    pq.write_table(pa.Table.from_pylist(table), tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        found = [(p.text, p.document_id, p.position) for p in read_paragraphs(str(path), Counters())]
        assert found == [("One, two.", "A", 0), ('Say "three".', "A", 1)], path


def test_the_text_column_can_be_named_and_a_bare_row_is_known_by_its_line(tmp_path):
    (tmp_path / "a.csv").write_text("text,Body Text\nno,One.\nno,\nno,Two.\n")
    counters = Counters()
    found = list(read_paragraphs(str(tmp_path / "a.csv"), counters, "body-text"))
    assert [(p.text, p.document_id) for p in found] == [("One.", "name:2"), ("Two.", "name:4")]
    assert "line 3: no text in a body_text field" in counters.examples["paragraphs/empty_text"][0]


@pytest.mark.parametrize(("name", "text"), [("a.jsonl", ""), ("a.csv", "id,text\n"), ("a.json", "[]")])
def test_a_table_with_no_rows_is_counted_by_name(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert list(read_paragraphs(str(tmp_path / name), counters := Counters())) == []
    assert counters.examples["pages/empty"] == [str(tmp_path / name)]


def test_a_json_list_named_as_json_lines_is_told_its_name(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps([{"text": "One."}], indent=1))
    with pytest.raises(InputError, match=r"name a JSON list \.json"):
        list(read_paragraphs(str(tmp_path / "a.jsonl"), Counters()))


def test_ids_and_titles_as_beir_pandas_and_mongodb_write_them(write_jsonl):
    nan = float("nan")
    table = [
        {"_id": "d0", "title": "Valley"},
        {"id": nan, "title": nan, "url": nan},
        {"id": 2.0, "title": ["Mill", "Weir"]},
        {"_id": {"$oid": "5f"}},
    ]
    found = read_paragraphs(str(write_jsonl(row | {"text": "One."} for row in table)), Counters())
    assert [(p.document_id, p.title, p.url) for p in found] == [
        ("d0", "Valley", None),
        ("name:2", "", None),
        ("2", "Mill, Weir", None),
        ("5f", "", None),
    ]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json", "a.parquet"])
def test_a_table_without_a_text_column_lists_its_columns(tmp_path, name):
    row = {"Key": "1", "Body": "One."}
    (tmp_path / "a.csv").write_text("Export\nKey;Body\n1;One.\n")
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    (tmp_path / "a.json").write_text(json.dumps([row]))
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"'Key', 'Body'.*--text-column"):
        list(read_paragraphs(str(tmp_path / name), Counters()))


def test_blank_text_is_counted_apart_from_bad_rows(write_jsonl):
    counters = Counters()
    path = write_jsonl({"text": text} for text in ("One.", "", " ", None, float("nan"), 7))
    assert len(list(read_paragraphs(str(path), counters))) == 1
    assert counters.counts["paragraphs"] == {"empty_text": 4, "bad_row": 1}


def test_a_rows_links_lose_their_secrets(write_jsonl):
    path = write_jsonl([{"text": "One.", "id": "https://me:pw@host/a", "url": "https://host/a?sig=1"}])
    (paragraph,) = read_paragraphs(str(path), Counters())
    assert paragraph.document_id == paragraph.url == "https://host/a"


GATES = " ".join(f"Gate {number} was hung in oak by the canal company." for number in range(600))


@pytest.mark.parametrize(
    "text",
    [
        GATES,
        GATES.replace("0 was hung", "0.\n\nIt hung"),
        GATES.replace(".", ""),
        "水車小屋は建てられた。" * 2000,
        "a" * 50_000,
    ],
    ids=["sentences", "paragraphs", "no stops", "no spaces", "one word"],
)
def test_a_long_row_becomes_passages_that_lose_nothing(write_jsonl, text):
    counters = Counters()
    passages = list(
        read_paragraphs(str(write_jsonl([{"id": "a", "text": text}, {"id": "a", "text": "End."}])), counters)
    )
    assert "".join("".join(p.text for p in passages).split()) == "".join(text.split()) + "End."
    assert [p.position for p in passages] == list(range(len(passages)))
    assert all(count_words(p.text) <= 240 and len(p.text) <= 20_000 for p in passages)
    assert counters.counts["split"] == {"long_row": 1}


def test_a_long_rows_answers_go_with_their_passages(write_jsonl):
    answers = [f"company. Gate {number} was" for number in range(1, 600, 3)]
    path = write_jsonl([{"text": f"  {GATES}", "answers": answers}])
    passages = list(rows.read_paragraphs(str(path), "name", rows.TableOptions(answers_column="answers"), Counters()))
    assert [p.text[start:end] for p in passages for start, end in p.answers] == answers
    assert len(passages) > 20
