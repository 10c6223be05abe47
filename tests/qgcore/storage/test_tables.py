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
        ("id,body\n1,a\n", r"no header row that names text or context \(its columns seem to be 'id', 'body'\)"),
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


def test_between_tabs_a_quote_within_one_line_is_text(tmp_path):
    rows = read(tmp_path, 'id\ttext\n1\t"Weird Al" sang.\n2\t"Two\nlines."\n3\tLast.\n', "a.tsv")
    assert [(line, row["text"]) for line, row in rows] == [(2, '"Weird Al" sang.'), (3, "Two\nlines."), (5, "Last.")]


@pytest.mark.parametrize("row", ['2,"Weird Al" sang.', '2,"We shall fight.', '2\t"We shall\nfight.'])
def test_a_stray_quote_is_refused_even_where_bad_rows_are_counted(tmp_path, row):
    (tmp_path / "a.csv").write_text(f'id,text\n1,First.\n{row}\n3,"Third."\n'.replace(",", row[1]))
    with pytest.raises(InputError, match=r"a\.csv: line 3: its quotes do not pair up"):
        list(tables.read_rows(str(tmp_path / "a.csv"), [["text"]]))


def test_a_quote_that_a_row_leaves_open_between_tabs_swallows_no_row(tmp_path):
    texts = ['"Locks is a song.', '"So is Weirs.', "Plain.", 'It was a single of 12"', '"Last.']
    rows = read(tmp_path, "id\ttext\n" + "".join(f"{at}\t{text}\n" for at, text in enumerate(texts)), "a.tsv")
    assert [(line, row["text"]) for line, row in rows] == list(enumerate(texts, 2))


def test_a_first_line_past_the_limit_of_a_cell_is_no_header(tmp_path):
    with pytest.raises(InputError, match="no header row"):
        read(tmp_path, "x" * 5_000_000)


@pytest.mark.parametrize(
    "rows",
    [
        "1,text,The mill was built in 1871.\n2,note,It shut.\n",
        "a,note,Hello\nb,Text,Goodbye\n",
        "\n1,text,Hello\n\n2,text,Goodbye\n",
        'a,note,"First line\ncontext\nlast line"\n',
        'a,note,"one; text; two"\n',
    ],
)
def test_a_row_of_data_is_never_the_header(tmp_path, rows):
    with pytest.raises(InputError, match=r"no header row .* 'id', 'type', 'body'"):
        read(tmp_path, "My chat\nid,type,body\n" + rows)


def test_a_table_without_a_header_has_none(tmp_path):
    with pytest.raises(InputError, match="no header row"):
        read(tmp_path, "1,text,The mill was built in 1871.\n2,text,It shut in the spring.\n")


@pytest.mark.parametrize("notes", ["Author:,Ann\n", "Exported,2024-05-01\n", "Author,Ann\nTeam,Docs\n\n", "Mills,\n"])
def test_notes_above_the_header_are_no_table(tmp_path, notes):
    assert [row for _, row in read(tmp_path, notes + "id,text\n1,One.\n")] == [{"id": "1", "text": "One."}]


def test_a_row_of_many_lines_has_the_limit_of_a_line(tmp_path, monkeypatch):
    monkeypatch.setattr("qgcore.storage.text_files.MAX_ROW_CHARACTERS", 100)
    with pytest.raises(InputError, match="has a row of over 100"):
        read(tmp_path, "text\n" + '"a\n",' * 100)
