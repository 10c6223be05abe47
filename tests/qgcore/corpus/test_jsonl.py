import pytest

from qgcore.corpus.jsonl import read_paragraphs
from qgcore.errors import InputError
from qgcore.tally import Tally


def test_rows_as_people_save_them_read_alike(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        '{"text": "One.", "title": "A", "id": 7}\n{"text": "Two.", "title": "A", "id": 7}'
    )
    (tmp_path / "b.jsonl").write_bytes(
        b'\xef\xbb\xbf{"Text": "One.", "TITLE": "A", "id": "7"}\r\n\r\n{"context": "Two.", "title": "A", "id": 7}\r\n'
    )
    clean, saved = (list(read_paragraphs(str(tmp_path / name), Tally())) for name in ("a.jsonl", "b.jsonl"))
    assert clean == saved
    assert [(p.document_id, p.position) for p in clean] == [("7", 0), ("7", 1)]


def test_a_bad_row_is_counted_with_its_line(tmp_path):
    path, tally = tmp_path / "a.jsonl", Tally()
    path.write_text('{"text": "One."}\n{"text": \n[1]\n{"title": "A"}\n{"text": "\\ud800"}\n')
    assert [p.text for p in read_paragraphs(str(path), tally)] == ["One."]
    assert [example.split(", ")[1][:6] for example in tally.examples["paragraphs/bad_row"]] == [
        f"line {number}" for number in (2, 3, 4, 5)
    ]


def test_a_file_with_no_usable_row_is_refused(write_jsonl):
    with pytest.raises(InputError, match='line 1: no text in a "text" or "context" field'):
        list(read_paragraphs(str(write_jsonl([{"body": "One."}])), Tally()))
