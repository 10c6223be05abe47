"""A release that ships other weights for the generator costs its users no stored question."""

import json
import shutil

import pytest

from qgcore.pairs.generation import differ_by_release, fingerprints, pin_models
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writers.pivot import pin_pivot
from qgcore.pivot import metadata

UNNAMED = ("--model", "shipped", "--filters", "none", "--workers", 1)


@pytest.fixture
def upgrade(tiny_generator, tmp_path, monkeypatch):
    """The tiny generator is the shipped one, and calling this gives it another revision."""
    folder = shutil.copytree(tiny_generator, tmp_path / "shipped")
    monkeypatch.setitem(metadata.SHIPPED_FOLDERS, "shipped", str(folder))
    return lambda: (folder / "notes.txt").write_text("another revision")


def manifest(folder):
    return json.loads((folder / "manifest.json").read_text())


def test_previous_keeps_the_earlier_questions_and_says_so(generate, upgrade, tmp_path, rows_of):
    generate("old", *UNNAMED)
    upgrade()
    done = generate("new", *UNNAMED, "--previous", tmp_path / "old", "--max-new-paragraphs", 0)
    assert (done.status, "another release wrote its questions" in done.log) == (0, True)
    assert rows_of(tmp_path / "new", "pairs") == rows_of(tmp_path / "old", "pairs")
    earlier = manifest(tmp_path / "old")["recipe"]["generation"]["fingerprint"]
    assert manifest(tmp_path / "new")["previous"]["other_recipes"] == [earlier]


@pytest.mark.parametrize("beams", [5, 2])
def test_an_earlier_releases_beams_are_no_other_decoding(generate, upgrade, tmp_path, rows_of, beams):
    generate("old", *UNNAMED, "--beams", beams)
    begun = manifest(tmp_path / "old")
    upgrade()
    default = (*UNNAMED, "--beams", metadata.SHIPPED_BEAMS["shipped"])
    assert (generate("old", *default).status, manifest(tmp_path / "old")) == (0, begun)
    assert generate("new", *default, "--previous", tmp_path / "old", "--max-new-paragraphs", 0).status == 0
    assert rows_of(tmp_path / "new", "pairs") == rows_of(tmp_path / "old", "pairs")


@pytest.mark.parametrize(
    ("given", "beams"),
    [({}, 1), ({"model": "small"}, 2), ({"model": "base"}, 5), ({"beams": 4}, 4), ({"standalone": True}, 1)],
)
def test_each_shipped_generator_has_its_own_beams(given, beams):
    assert pin_pivot(GenerateSettings(**given), {}).recipe()["beams"] == beams


@pytest.mark.parametrize(
    ("given", "count", "threshold"),
    [({}, 6, 0.9), ({"model": "small"}, 4, 0.85), ({"model": "base"}, 4, 0.85), ({"standalone": True}, 6, 0.8)],
)
def test_the_default_generator_asks_more_and_keeps_only_its_surest(given, count, threshold):
    generation = pin_models(GenerateSettings(**given))
    assert generation.recipe()["per_paragraph"] == count
    assert generation.selection.thresholds["min_quality"] == threshold


def test_the_default_may_move_to_another_backbone_and_small_has_the_earlier_ones_recipe():
    small, default = (pin_pivot(GenerateSettings(model=name), {}).recipe() for name in ("small", "shipped"))
    earlier = small | {"model": small["model"] | {"name": "shipped"}}
    assert earlier["backbone"] != default["backbone"]
    assert differ_by_release(earlier, default)
    assert not differ_by_release(small, default)
    assert fingerprints(earlier) == fingerprints(small)


def test_an_earlier_releases_questions_a_paragraph_are_no_other_decoding():
    default, eight = (pin_pivot(GenerateSettings(per_paragraph=count), {}).recipe() for count in (None, 8))
    earlier = default | {"model": default["model"] | {"revision": "earlier"}, "per_paragraph": 4}
    assert default["per_paragraph"] == 6
    assert differ_by_release(earlier, default)
    assert not differ_by_release(earlier, eight)
    assert not differ_by_release(earlier | {"per_paragraph": 3}, default)


def test_other_decoding_is_still_refused(generate, upgrade, tmp_path):
    generate("old", *UNNAMED, "--beams", 3)
    upgrade()
    refused = generate("new", *UNNAMED, "--previous", tmp_path / "old")
    assert (refused.status, "--force-previous" in refused.error) == (2, True)


def test_a_finished_folder_stays_finished(generate, upgrade, tmp_path):
    generate("out", *UNNAMED)
    before = manifest(tmp_path / "out")
    upgrade()
    assert (generate("out", *UNNAMED).status, manifest(tmp_path / "out")) == (0, before)


def test_a_stopped_run_keeps_its_committed_pairs_and_names_both_generators(generate, upgrade, tmp_path, cli):
    generate("out", *UNNAMED)
    begun = manifest(tmp_path / "out")["recipe"]["generation"]
    for name in ("manifest.json", "pairs/shard-000001.parquet"):
        (tmp_path / "out" / name).unlink()
    upgrade()
    reuse = generate("out", *UNNAMED).result["reuse"]
    assert reuse == {"reused": 8, "new": 4, "dropped": 0, "damaged_shards": 1}
    ended = manifest(tmp_path / "out")
    assert ended["salvaged"]["other_recipes"] == [begun["fingerprint"]]
    assert ended["recipe"]["generation"]["model"]["revision"] != begun["model"]["revision"]
    assert cli("verify", tmp_path / "out").status == 0


def test_base_keeps_its_name_unless_the_user_has_a_generator_of_that_name(tiny_generator, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base").mkdir()
    assert pin_pivot(GenerateSettings(model="base"), {}).model.name == "base"
    shutil.copytree(tiny_generator, tmp_path / "base", dirs_exist_ok=True)
    assert pin_pivot(GenerateSettings(model="base"), {}).model.name == str(tmp_path / "base")
