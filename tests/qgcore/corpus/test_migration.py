import json
import shutil
from pathlib import Path

import pytest

from qgcore.corpus import migration
from qgcore.corpus.manifest import read_manifest, why_partial
from qgcore.errors import InputError

RELEASES = Path(__file__).parents[2] / "releases"
FIRST_FILTERS = ["malformed", "given_away", "round_trip", "unsure", "duplicate"]


def stored(corpus):
    return json.loads((RELEASES / corpus / "manifest.json").read_text())


def test_filters_that_had_no_limit_are_off():
    recipe = read_manifest(str(RELEASES / "d85ef33/corpus"))["recipe"]
    assert recipe["selection"].keys() == {"filters", "min_quality", "fingerprint"}
    assert recipe["selection"]["filters"] == ["given_away", "quality", "duplicate"]
    assert recipe["generation"].keys().isdisjoint({"reader", "gate"})


def test_a_filter_that_had_a_limit_keeps_it_and_its_reader():
    recipe = read_manifest(str(RELEASES / "b582bf1/corpus"))["recipe"]
    assert recipe["selection"]["filters"] == ["given_away", "round_trip", "duplicate"]
    assert recipe["selection"]["min_round_trip"] == 0.1
    assert recipe["generation"]["reader"] == stored("b582bf1/corpus")["recipe"]["generation"]["reader"]


@pytest.mark.parametrize(("threshold", "is_default"), [(0.8, True), (0.9, False)])
def test_the_first_releases_default_filters_are_known_as_defaults(threshold, is_default):
    manifest = stored("b582bf1/corpus")
    manifest["recipe"]["selection"] |= {"filters": FIRST_FILTERS, "min_round_trip": threshold}
    manifest["recipe"]["generation"]["reader"]["name"] = "distilbert/distilbert-base-cased-distilled-squad"
    assert migration.convert_manifest(manifest)["default_filters"] is is_default


def test_inputs_and_examples_get_their_public_names():
    manifest = read_manifest(str(RELEASES / "d85ef33/documents"))
    assert [source["url"] for source in manifest["inputs"]] == ["docs/lock.md", "docs/weir.txt"]
    assert manifest["examples"] == {"pages/not_text": ["docs/wheel.png"]}


def test_an_input_that_was_known_only_by_its_size_never_counts_as_unchanged():
    source = {"url": "https://a:b@host/x.xml?sig=1", "kind": "dump", "stamp": "10 bytes, version None"}
    (converted,) = migration.convert_run({"format_version": 1, "inputs": [source]})["inputs"]
    assert (converted["url"], converted["stamp"]) == ("https://host/x.xml", "unknown")


def test_an_old_corpus_is_whole_only_while_its_input_corpus_shows_that(tmp_path):
    for name in ("rescored", "unanswerable"):
        path = shutil.copytree(RELEASES / "d85ef33" / name, tmp_path / name) / "manifest.json"
        path.write_text(path.read_text().replace('"/data/', f'"{tmp_path}/'))
    assert why_partial(str(tmp_path / "unanswerable")) is None
    shutil.rmtree(tmp_path / "rescored")
    assert "rescored, which may have been a sample" in why_partial(str(tmp_path / "unanswerable"))


@pytest.mark.parametrize(("change", "cause"), [({"format_version": 99}, "upgrade"), ({"inputs": [{}]}, "not in")])
def test_a_newer_or_broken_manifest_is_refused(tmp_path, change, cause):
    (tmp_path / "manifest.json").write_text(json.dumps(stored("d85ef33/corpus") | change))
    with pytest.raises(InputError, match=cause):
        read_manifest(str(tmp_path))
