import copy

import pytest

from qgcore.build import identity
from qgcore.build.job import prepare
from qgcore.build.settings import ExtractSettings, RunChecks
from qgcore.corpus.manifest import FORMAT_VERSION
from qgcore.pairs.settings import GenerateSettings


@pytest.fixture
def make_job(tmp_path):
    for name in ("a.md", "b.md", "c.md"):
        (tmp_path / name).write_text(f"The text of {name}")

    def make(names=("a.md", "b.md"), settings=None, **extraction):
        inputs = [str(tmp_path / name) for name in names]
        job = prepare(inputs, str(tmp_path / "out"), ExtractSettings(**extraction), settings, RunChecks())
        return identity.with_checksums(job)

    return make


def run_of(job):
    return {"format_version": FORMAT_VERSION, **copy.deepcopy(job.identity())}


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({}, None),
        ({"licence": "CC0 1.0", "shard_size": 3}, None),
        ({"seed": 1}, "extraction.seed was 0 and is now 1"),
        ({"passage_words": 50}, "reading.passage_words was 120 and is now 50"),
        ({"names": ["a.md"]}, "the input b.md is gone"),
        ({"names": ["a.md", "c.md", "b.md"]}, "the input c.md is new"),
        ({"names": ["b.md", "a.md"]}, "the inputs were in another order"),
        ({"settings": GenerateSettings(filters=())}, "it has only paragraphs"),
    ],
)
def test_the_first_difference_is_named(make_job, change, difference):
    assert identity.difference(run_of(make_job()), make_job(**change)) == difference


@pytest.mark.parametrize(
    "upgrade",
    [
        lambda run: run["recipe"]["extraction"].update(version=0),
        lambda run: run["inputs"][0]["reading"].update(version=0),
        lambda run: run["recipe"]["generation"]["model"].update(revision="older"),
        lambda run: run.update(format_version=1),
    ],
)
def test_what_a_release_chooses_makes_no_other_job_but_cannot_be_continued(make_job, upgrade):
    job = make_job(settings=GenerateSettings(filters=()))
    run = run_of(job)
    assert identity.is_same_release(run, job)
    upgrade(run)
    assert identity.difference(run, job) is None
    assert not identity.is_same_release(run, job)


@pytest.mark.hub
@pytest.mark.parametrize("were_defaults", [True, False])
def test_another_releases_default_filters_are_the_same_request(make_job, were_defaults):
    run = run_of(make_job(settings=GenerateSettings(filters=["malformed"]))) | {"default_filters": were_defaults}
    assert (identity.difference(run, make_job(settings=GenerateSettings())) is None) == were_defaults
