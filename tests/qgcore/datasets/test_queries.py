import pytest

from qgcore import InputError
from qgcore.datasets.queries import Query, read_labels, read_queries


@pytest.fixture
def labels_of(tmp_path):
    def read(name, text, known=()):
        (tmp_path / name).write_bytes(text.encode())
        return [(row.query.text, row.answerable) for row in read_labels(str(tmp_path / name), known)]

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'query,answerable\n"one, two",1\nit,0\n'),
        ("a.CSV", "\ufeffMy labels\r\n\r\nQuestion;Label\r\none, two;Yes\r\n;\r\n it ;NO\r\n"),
        ("a.tsv", "Answerability\tQuery\nAnswerable\tone, two\nnot answerable\tit\n"),
        ("a.jsonl", '{"query": "one, two", "answerable": true}\n\n{"Query": "it", "label": 0}\n'),
    ],
)
def test_labels_read_as_people_save_them(labels_of, name, text):
    assert labels_of(name, text) == [("one, two", True), ("it", False)]


def test_labels_may_give_only_ids(labels_of):
    known = [Query("one", id="7"), Query("it", id="9")]
    assert labels_of("a.csv", "query_id,answerable\n9,0\n7,1\n", known) == [("it", False), ("one", True)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("query,label\na,1\nb,1\n", "only answerable queries"),
        ("query,label\na,1\nb,perhaps\n", "line 3: the label"),
        ("query,label\na,1\nb,\n", "line 3: the label"),
        ("query_id,label\n7,1\n", "has only the id 7"),
        (f"query,label\n{'a' * 1001},1\n", "over 1,000 characters"),
    ],
)
def test_bad_labels_are_refused(labels_of, text, message):
    with pytest.raises(InputError, match=message):
        labels_of("a.csv", text)


def test_raw_json_is_not_taken_for_queries(tmp_path):
    (tmp_path / "queries.json").write_text('[\n"who built it"\n]')
    with pytest.raises(InputError, match=r"name the file \.jsonl"):
        read_queries(str(tmp_path / "queries.json"))
