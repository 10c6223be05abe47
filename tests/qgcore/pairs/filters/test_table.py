"""A scorer and its filter, added to the table, reach everything that derives from it."""

import json

import pytest

from qgcore.pairs.filters import table
from qgcore.pairs.filters.filter import Filter, ScorerSpec, Threshold
from qgcore.pairs.settings import FilterSettings, Thresholds
from qgcore.settings import parameters_of
from qgcore.storage.hub import ModelRef


class Ruler:
    def __init__(self, model, device, recipe):
        self.scale = float(model.name)

    def score(self, candidates):
        return [pair.with_scores(earliness=1 / (1 + pair.start / self.scale)) for pair in candidates]


@pytest.fixture
def late_filter(monkeypatch):
    meanings = {"earliness": "How near the answer is to the opening"}
    ruler = ScorerSpec(
        "ruler", meanings, "200", Ruler, pin=lambda name, _: ModelRef(name, name), downloads=lambda _: []
    )
    added = Filter(
        "late", {"late": "The answer comes too far down"}, ruler, Threshold("min_earliness", "earliness", 0.8)
    )
    monkeypatch.setattr(table, "FILTERS", [*table.FILTERS, added])


def starts(rows):
    return [row["answers"]["answer_start"][0] for row in rows]


def test_a_new_filter_judges_and_is_in_the_manifest_and_the_report(late_filter, generate, cli, tmp_path, rows_of):
    done = generate("out", "--filters", "late", "--workers", 1)
    kept, rejected = (rows_of(tmp_path / "out", name) for name in ("pairs", "rejected"))
    late = [row for row in rejected if row["reason"] == "late"]
    assert max(starts(kept)) <= 50 < min(starts(late))
    assert done.result["pairs"]["late"] == len(late)
    assert cli("verify", tmp_path / "out").status == 0

    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert manifest["recipe"]["generation"]["ruler"] == {"name": "200", "revision": "200"}
    assert manifest["recipe"]["selection"]["min_earliness"] == 0.8
    assert list(manifest["fingerprints"]) == ["writer", "ruler"]

    report = (tmp_path / "out/report.html").read_text()
    assert "The answer comes too far down" in report
    assert "How near the answer is to the opening" in report


def test_every_threshold_and_scorer_setting_of_the_table_is_declared():
    assert table.thresholds().keys() == parameters_of(Thresholds).keys()
    settings = {scorer.setting for scorer in table.scorers().values()} - {None}
    assert settings <= parameters_of(FilterSettings).keys()
