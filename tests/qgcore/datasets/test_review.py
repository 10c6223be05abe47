import re

import pytest

from qgcore.datasets.squad import read_questions
from qgcore.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read_sheet(heading, first_mark, second_mark):
        rows = [
            f"{heading},question,answer,context",
            f"{first_mark},When?,1871,In 1871.",
            f"{second_mark},Who?,In,In 1871.",
        ]
        (tmp_path / "sheet.csv").write_text("\n".join(rows))
        return [question.text for question in read_questions(str(tmp_path / "sheet.csv"))]

    return read_sheet


@pytest.mark.parametrize("heading", ["keep", "keep?", " Keep (Y/N) ", "KEEP THIS ROW?", "*keep:"])
def test_the_keep_column_is_found_under_an_edited_heading(read, heading):
    assert read(heading, "yes", "no") == ["When?"]


@pytest.mark.parametrize(
    "column",
    [
        ("approved", "yes", "no"),
        ("", "1", "0"),
        ("reject", "", "x"),
        ("don't keep", "", "wrong"),
        ("ok", "y", ""),
        ("quality", "good", "bad"),
    ],
)
def test_marks_under_another_heading_are_refused(read, column):
    with pytest.raises(InputError, match=f"has no keep column, but its column .*{column[0][-4:]}"):
        read(*column)


def test_two_keep_columns_are_refused(read):
    with pytest.raises(InputError, match="has 2 keep columns"):
        read("keep,keep", "yes,yes", "no,yes")


@pytest.mark.parametrize("column", [("notes", "easy", ""), ("", "0", "1"), ("round", "1", "2"), ("notes", "", "")])
def test_a_sheet_without_marks_is_read_whole(read, column):
    assert read(*column) == ["When?", "Who?"]


HEADER = "keep,id,question,answer,context\n"


def test_all_bad_rows_are_named_at_once_as_a_spreadsheet_numbers_them(tmp_path):
    rows = [
        "Round 1\n\n",
        HEADER,
        'yes,a,When?,1871,"The mill\nwas built\nin 1871."\n',
        "maybe,b,When?,1871,In 1871.\n",
        "\n",
        "yes,c,When?,1872,In 1871.\n",
        "no,d,,1872,In 1871.\n",
        "yes,e,,1871,In 1871.\n",
        "yes,f,When?,1871,In 1871, they say.\n",
        "yes,g,When?,1873,In 1871.\n",
    ]
    (tmp_path / "a.csv").write_text("".join(rows))
    (tmp_path / "b.csv").write_text(HEADER + "no,a,When?,1871,The mill was built in 1871.\n")
    with pytest.raises(InputError) as refusal:
        read_questions(str(tmp_path / "*.csv"))
    first, second = str(refusal.value).split("b.csv: ")
    assert sorted(map(int, re.findall(r"row (\d+)", first))) == [5, 7, 9, 10, 11]
    assert second.startswith("row 2 (row 4 of a.csv): another row with the same id")


def test_sheets_merge_whether_given_apart_or_pasted_together(tmp_path):
    first = HEADER + "yes,a,When?,1871,In 1871.\n,b,Who?,Ann,Ann did.\n"
    second = HEADER + "y,a,When? ,«1871»,In 1871.\nyes,b,Who did?,Ann,Ann did.\nyes,,What?,it,Ann did it.\n"
    for name, text in {"round-1.csv": first, "round-2.csv": second, "pasted.csv": first + second}.items():
        (tmp_path / name).write_text(text)
    for pattern in ("round-*.csv", "pasted.csv"):
        assert [question.text for question in read_questions(str(tmp_path / pattern))] == ["When?", "Who did?", "What?"]


def test_tables_that_are_not_for_review_may_repeat_an_id(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"id,question,answer,context\n1,When {name}?,1871,In 1871.\n")
    assert len(read_questions(str(tmp_path / "*.csv"))) == 2
