import csv
import json

import pytest


@pytest.fixture
def sheet(cli, write_jsonl, tmp_path):
    """The rows of a sheet of two systems; the first one's questions start with an equals sign."""
    paths = [
        write_jsonl([{"id": n, "context": "Text.", "question": f"{start}{n}?"} for n in range(20)], f"{name}.jsonl")
        for name, start in (("first", "=A"), ("second", "Why "))
    ]
    cli("model", "sheet", *paths, "--output", tmp_path / "sheet.csv", "--key", tmp_path / "key.json", "--sample", 10)
    with open(tmp_path / "sheet.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def fill(path, rows, separator=","):
    with open(path, "w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return path


def test_the_sheet_is_blind_shuffled_and_runs_no_formula(sheet, tmp_path):
    assert sheet[0] == ["item", "context", "question", "fluency", "answerable", "significance"]
    owners = [item["system"] for item in json.loads((tmp_path / "key.json").read_text())["items"].values()]
    assert (len(owners), owners != sorted(owners), owners[::2] != owners[:1] * 10) == (20, True, True)
    assert "jsonl" not in str(sheet)
    assert sum(row[2].startswith("'=A") for row in sheet) == 10


def test_ratings_go_to_their_systems_whatever_the_order_and_separator(cli, sheet, tmp_path):
    rows = [[*row[:3], *(["5", "4", ""] if "=A" in row[2] else ["1", "2", "1,5"])] for row in sheet[1:]]
    path = fill(tmp_path / "filled.csv", [["Rater 1"], sheet[0], *rows[::-1]], ";")
    first, second = cli("model", "ratings", path, "--key", tmp_path / "key.json").result.values()
    assert first == {"fluency": 5, "answerable": 4, "average": 4.5, "ratings": 20}
    assert second == {"fluency": 1, "answerable": 2, "significance": 1.5, "average": 1.5, "ratings": 30}


def test_a_rating_off_the_scale_is_refused_with_its_line(cli, sheet, tmp_path):
    path = fill(tmp_path / "filled.csv", [sheet[0], sheet[1], [*sheet[2][:3], "7", "", ""]])
    run = cli("model", "ratings", path, "--key", tmp_path / "key.json")
    assert (run.status, "line 3: fluency is '7'" in run.error) == (2, True)


def test_a_sheet_is_never_overwritten(cli, sheet, tmp_path):
    run = cli("model", "sheet", tmp_path / "first.jsonl", "--output", tmp_path / "sheet.csv", "--key", tmp_path / "new")
    assert (run.status, "exists" in run.error) == (2, True)
