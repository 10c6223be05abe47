import pytest

from qgcore.errors import InputError
from qgcore.storage import tables


def read(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return list(tables.read_table(str(tmp_path / name), [["text", "context"]]))


@pytest.mark.parametrize(
    "text",
    [
        'id,text\n1,"a, b"\n',
        "\ufeffID;Text\r\n\r\n1;a, b\r\n;\r\n",
        "My table\n\n id \t TEXT \n1\ta, b",
        'sep=;\r"id";"text"\r"1";"a, b"\r',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert [row for _, row in read(tmp_path, text)] == [{"id": "1", "text": "a, b"}]


def test_a_row_is_numbered_by_its_first_line(tmp_path):
    assert [line for line, _ in read(tmp_path, 'Title\ntext\n"a\nb"\nc\n')] == [3, 5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,body\n1,a\n", "no header row that names text or context"),
        ("text,Text\na,b\n", "two columns named text"),
        ("id,text\n1,a, b\n", "line 2: it has 3 cells under 2 headings"),
        ('id,text\n1,"a\n2,b\n', "line 2: its quotes do not pair up"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-5 degrees", "@home", " =A1", "'quoted'"])
def test_a_cell_that_could_run_is_written_as_text_and_read_back(tmp_path, cell):
    ((_, row),) = read(tmp_path, b"".join(tables.csv_lines([["text", "id"], [cell, 1]])).decode())
    assert (row["text"], tables.plain_cell(row["text"])) == (f"'{cell}", cell)


@pytest.mark.parametrize("first", ['"We shall fight, he said.', '"Weird Al" sang.'])
def test_a_stray_quote_costs_no_other_row(tmp_path, first):
    rest = [(3, "Second."), (4, "Two\nlines."), (6, "Last.")]
    table = f'id\ttext\n1\t{first}\n2\tSecond.\n3\t"Two\nlines."\n4\tLast.\n'
    assert [(line, row["text"]) for line, row in read(tmp_path, table, "a.tsv")] == [(2, first), *rest]
    (tmp_path / "a.csv").write_text(table.replace("\t", ","))
    bad = []
    rows = tables.read_table(str(tmp_path / "a.csv"), [["text"]], lambda line, _: bad.append(line))
    assert ([(line, row["text"]) for line, row in rows], bad) == (rest, [2])
