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
    [("approved", "yes", "no"), ("", "1", "0"), ("reject", "", "x"), ("don't keep", "", "wrong"), ("ok", "y", "")],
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
