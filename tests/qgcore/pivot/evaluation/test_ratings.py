import csv
import json
import os

import pytest

from qgcore.errors import InputError
from qgcore.pivot.evaluation.ratings import summarise, write_sheet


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


@pytest.fixture
def systems(sheet, tmp_path):
    return [str(tmp_path / "first.jsonl"), str(tmp_path / "second.jsonl")]


@pytest.fixture
def filled(sheet, tmp_path):
    return str(fill(tmp_path / "sheet.csv", [sheet[0], *([*row[:3], "3", "3", "3"] for row in sheet[1:])]))


def test_a_filled_sheet_is_replaced_only_with_overwrite(systems, filled, tmp_path):
    new_key = tmp_path / "new.json"
    with pytest.raises(InputError, match="--overwrite"):
        write_sheet(systems, filled, str(new_key), 10)
    assert not new_key.exists()
    write_sheet(systems, filled, str(new_key), 10, overwrite=True)
    assert write_sheet(systems, filled, str(new_key), 10)["items"] == 20  # the same call again does nothing


@pytest.mark.parametrize(("output", "key"), [("same", "x/../same"), ("first.jsonl", "key"), ("sheet", "second.jsonl")])
def test_the_sheet_the_key_and_the_predictions_must_be_different_files(systems, tmp_path, output, key):
    with pytest.raises(InputError, match=r"two outputs|both an input and an output"):
        write_sheet(systems, f"{tmp_path}/{output}", f"{tmp_path}/{key}", 10, overwrite=True)


def without_digests(key):
    stored = json.loads(key.read_text())
    for item in stored["items"].values():
        del item["digest"]
    key.write_text(json.dumps(stored))


@pytest.mark.parametrize("is_old", [False, True])
def test_another_sheets_key_is_refused(systems, filled, tmp_path, is_old):
    write_sheet(systems[::-1], str(tmp_path / "other.csv"), str(tmp_path / "other.json"), 10)
    if is_old:
        without_digests(tmp_path / "key.json")
        without_digests(tmp_path / "other.json")
    assert summarise([filled], str(tmp_path / "key.json"))[systems[0]]["ratings"] == 30
    with pytest.raises(InputError, match="line 2: is not the question"):
        summarise([filled], str(tmp_path / "other.json"))


def test_an_old_key_without_its_predictions_is_checked_by_the_contexts(sheet, systems, filled, tmp_path):
    without_digests(tmp_path / "key.json")
    for system in systems:
        os.remove(system)
    assert summarise([filled], str(tmp_path / "key.json")).keys() == set(systems)
    fill(filled, [sheet[0], *([row[0], f"Text {row[0]}", row[2], "3", "3", "3"] for row in sheet[1:])])
    with pytest.raises(InputError, match="is not the question"):
        summarise([filled], str(tmp_path / "key.json"))
