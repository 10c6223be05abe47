"""A grid's partial results, its chosen cells, the weights that it keeps, and its stored labels."""

import json
import shutil
import time
from pathlib import Path

import pytest

from jobs.planning import records
from jobs.transfer import running
from qgcore.storage import files

GRID = "pairs = 4\ngold = 4\nequal_steps = false"  # gold alone; the pairs; the pairs and then gold


def results_in(tmp_path):
    return json.loads((tmp_path / "out/results.json").read_text())


def with_weights(tmp_path):
    folders = {str(path.parent.relative_to(tmp_path / "out")) for path in tmp_path.glob("out/readers/*/*.safetensors")}
    return [cell["arm"] for cell in results_in(tmp_path)["cells"] if cell["reader"] in folders]


def test_a_grid_that_is_stopped_has_the_table_of_its_finished_cells(transfer, cli, tmp_path, monkeypatch):
    fit = running.fit

    def stop_at_the_last(reader, name, *rest):
        if "then" in name:
            raise KeyboardInterrupt
        return fit(reader, name, *rest)

    monkeypatch.setattr(running, "fit", stop_at_the_last)
    monkeypatch.setattr("jobs.transfer.results._REDRAW_SECONDS", 0)
    assert transfer(GRID, "--keep-weights", "none").status == 130
    assert [row["arm"] for row in results_in(tmp_path)["tables"]["dev.json"]] == ["4 own pairs", "4 gold"]
    assert "1 of 3 cells are yet to be scored" in (tmp_path / "out/report.html").read_text()
    assert cli("status", tmp_path / "out").result["cells"] == {"done": 2, "total": 3}
    assert with_weights(tmp_path) == ["4 own pairs"]  # the last cell starts from them


def test_two_machines_cells_add_up_to_the_whole_grid(transfer, trained, tmp_path):
    assert len(transfer(GRID, "--cells", "1").result["unfinished"]) == 2
    shutil.move(tmp_path / "out", tmp_path / "first")
    transfer(GRID, "--cells", "3")
    shutil.copytree(tmp_path / "first/readers", tmp_path / "out/readers", dirs_exist_ok=True)
    merged = transfer(GRID).result
    assert [name.partition(", seed")[0] for name in trained] == ["4 gold", "4 own pairs", "4 own pairs, then 4 gold"]
    assert list(merged["scores"]["dev.json"]["4 own pairs, then 4 gold"]["gain_over"]) == ["gold_alone"]
    best = max(results_in(tmp_path)["cells"], key=lambda cell: cell["scores"]["dev.json"]["f1"])
    assert (with_weights(tmp_path), "unfinished" in merged) == ([best["arm"]], False)
    assert not (tmp_path / "out/earlier-results").exists()


def test_a_cell_that_another_machine_has_is_left_until_it_stops(transfer, trained, tmp_path, monkeypatch):
    (folder,) = transfer(GRID, "--cells", "1").result["weights"]
    shutil.rmtree(tmp_path / "out")
    record = f"{folder}/.pivotqa-status-other"
    files.write_json(record, {"state": "running", "host": "another", "pid": 1, "time": time.time()})
    trained.clear()
    monkeypatch.setattr(records.time, "sleep", lambda _: (trained.append("waited"), Path(record).unlink()))
    transfer(GRID)
    order = ["4 own pairs", "4 own pairs, then 4 gold", "waited", "4 gold"]
    assert [name.partition(", seed")[0] for name in trained] == order


def test_weights_that_were_ever_asked_for_or_are_an_earlier_releases_stay(transfer, trained, tmp_path):
    transfer(GRID, "--keep-weights", "none")
    assert with_weights(tmp_path) == []
    trained.clear()
    transfer(GRID, "--keep-weights", "1,3")
    assert (len(trained), with_weights(tmp_path)) == (3, ["4 gold", "4 own pairs, then 4 gold"])

    (path,) = tmp_path.glob("out/readers/4-gold-*/cell.json")
    record = json.loads(path.read_text())
    del record["temporary_weights"]  # as release d85ef33 wrote it
    path.write_text(json.dumps(record))
    transfer(GRID, "--keep-weights", "none")
    assert (len(trained), with_weights(tmp_path)) == (3, ["4 gold", "4 own pairs, then 4 gold"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cells", "4"], "names cell 4, and there are 3"),
        (["--cells", "3-1"], "such as 2,5-7"),
        (["--cells", ""], "such as 2,5-7"),
        (["--cells", "0"], "such as 2,5-7"),
        (["--keep-weights", "last"], "give best, all, none or the numbers"),
    ],
)
def test_a_choice_of_no_cell_is_refused_before_any_work(transfer, tmp_path, flags, message):
    failed = transfer(GRID, *flags)
    assert (failed.status, message in failed.error, (tmp_path / "out").exists()) == (2, True, False)
