"""A scorer and its filter, added in one place, reach everything that derives from the filter table."""

import json

import pytest

from qgcore.pairs.filters import table
from qgcore.pairs.filters.filter import Filter, Threshold
from qgcore.pairs.scorer import ScorerSpec
from qgcore.storage.hub import ModelRef


class Ruler:
    def __init__(self, model, device, recipe):
        self.scale = float(model.name)

    def score(self, candidates):
        return [{"earliness": 1 / (1 + candidate.start / self.scale)} for candidate in candidates]


@pytest.fixture(autouse=True)
def late(monkeypatch):
    meanings = {"earliness": "How near the answer is to the opening"}
    ruler = ScorerSpec("ruler", meanings, "100", Ruler, "its scale", lambda name, _: ModelRef(name, name), lambda _: [])
    threshold = Threshold("min_earliness", "earliness", "the least earliness", default=0.5)
    added = Filter("late", {"late": "The answer comes too far down"}, ruler, threshold, by_default=False)
    monkeypatch.setattr(table, "FILTERS", [*table.FILTERS, added])


def starts(rows):
    return [row["answers"]["answer_start"][0] for row in rows]


def test_it_is_in_the_flags_the_manifest_export_and_the_report(generate, cli, tmp_path, rows_of):
    done = generate("out", "--filters", "late", "--ruler", 200, "--min-earliness", 0.8, "--workers", 1)
    kept, rejected = (rows_of(tmp_path / "out", name) for name in ("pairs", "rejected"))
    late = [row for row in rejected if row["reason"] == "late"]
    assert max(starts(kept)) <= 50 < min(starts(late))
    assert (done.result["pairs"]["late"], cli("verify", tmp_path / "out").status) == (len(late), 0)

    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert manifest["recipe"]["generation"]["ruler"] == {"name": "200", "revision": "200"}
    assert (manifest["recipe"]["selection"]["min_earliness"], list(manifest["fingerprints"])) == (
        0.8,
        ["writer", "ruler"],
    )

    cli("export", tmp_path / "out", "--format", "jsonl", "--min-earliness", 0.5, "--output", tmp_path / "pairs.jsonl")
    exported = list(map(json.loads, (tmp_path / "pairs.jsonl").read_text().splitlines()))
    assert sorted(starts(exported)) == sorted(start for start in starts(kept + late) if start <= 200)

    report = (tmp_path / "out/report.html").read_text()
    assert "The answer comes too far down" in report
    assert "How near the answer is to the opening" in report


def test_it_is_in_the_config(cli, generate, tiny_generator, tmp_path, rows_of):
    corpus = f'inputs = "input.jsonl"\nmodel = "{tiny_generator}"\nbeams = 1\nfilters = "late"\nruler = "40"'
    (tmp_path / "run.toml").write_text(f'output = "out"\n[corpus]\n{corpus}\nmin_earliness = 0.4')
    assert cli("run", tmp_path / "run.toml", "--workers", 1).result["counts"]["pairs"]["late"]
    assert max(starts(rows_of(tmp_path / "out/corpus", "pairs"))) <= 60


def test_its_settings_are_refused_while_it_is_off(generate):
    assert "min_earliness is a setting of the late filter" in generate("out", "--min-earliness", 0.1).error
