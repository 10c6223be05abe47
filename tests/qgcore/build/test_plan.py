"""The phases from extraction to the plan, called directly."""

import pytest

from qgcore.build.buckets import BUCKETS
from qgcore.build.claim import claim
from qgcore.build.job import prepare
from qgcore.build.phases import extract, generate, plan, select
from qgcore.build.settings import ExtractSettings, RunChecks
from qgcore.corpus import ids

TEXTS = [f"Mill {number} was built." for number in range(30)]


@pytest.fixture
def planned_texts(write_jsonl, tmp_path):
    def run(texts, **settings):
        source = write_jsonl({"text": text, "id": number} for number, text in enumerate(texts))
        job = prepare([str(source)], str(tmp_path / "out"), ExtractSettings(**settings), None, RunChecks())
        splits = job.splits()
        job = claim(job, len(splits), overwrite=False).job
        for split in splits:
            extract.extract_split(job, split)
        extract.summarise(job, extract.split_keys(job, splits))
        for bucket in range(BUCKETS):
            select.select_bucket(job, bucket)
        plan.commit_plan(job)
        return [generate.read_shard(job, shard).paragraphs["text"].to_pylist() for shard in plan.planned_shards(job)]

    return run


def test_shards_hold_the_first_of_each_text_in_input_order(planned_texts):
    assert planned_texts([*TEXTS, *TEXTS[::-1]], shard_size=13) == [TEXTS[:13], TEXTS[13:26], TEXTS[26:]]


def test_a_sample_is_the_lowest_ranks_over_all_buckets(planned_texts):
    lowest = sorted(TEXTS, key=lambda text: ids.sample_rank(7, ids.paragraph_id(text)))[:5]
    assert planned_texts(TEXTS, sample=5, seed=7) == [[text for text in TEXTS if text in lowest]]
