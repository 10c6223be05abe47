"""A seeded sample of `pivotqa bench faults`: the job on a store that fails below the file layer."""

import random

import pytest

from benchmarks.faults.run import first_of_each_kind
from benchmarks.faults.store import ERROR, LOST_REPLY, OUTAGE
from benchmarks.faults.trials import Trials
from qgcore.storage import files


@pytest.fixture(scope="module")
def trials(tmp_path_factory, tiny_generator):
    return Trials(tmp_path_factory.mktemp("store"), tiny_generator)


@pytest.mark.parametrize("start", ["fresh", "resumed"])
@pytest.mark.parametrize("fault", [ERROR, LOST_REPLY])
def test_a_passing_fault_of_every_kind_of_request_changes_nothing(trials, start, fault):
    kinds, before = first_of_each_kind(trials.requests[start]), trials.struck[fault]
    assert trials.run(start, [dict.fromkeys(kinds, fault)]) is None
    assert trials.struck[fault] - before == len(kinds) > 30


@pytest.mark.parametrize("start", ["fresh", "resumed"])
def test_an_outage_is_named_and_the_next_launch_redoes_no_shard(trials, start):
    for request in random.Random(0).sample(first_of_each_kind(trials.requests[start]), 4):
        assert trials.run(start, [{request: OUTAGE}]) is None, request


def test_the_trials_catch_an_error_that_is_read_as_absence(trials, monkeypatch):
    def careless(url, request):
        try:
            return request()
        except OSError as error:
            raise FileNotFoundError(url) from error

    monkeypatch.setattr(files, "retried", careless)
    lookups = [r for r in trials.requests["resumed"] if r.kind == "read out/.pivotqa/shards/shard-N.json"]
    assert trials.run("resumed", [dict.fromkeys(lookups, ERROR)]) is not None
