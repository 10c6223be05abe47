import json
import random
import shutil

import pytest

from qgcore.pairs.filters.round_trip import ReaderScorer
from qgcore.pivot.decode import generation

UNFILTERED = ("--filters", "none", "--workers", 1)


@pytest.fixture
def asked(monkeypatch):
    """The paragraphs that the model has been given."""
    seen, generate = [], generation.generate

    def watched(model, texts, *more, **options):
        seen.extend(texts)
        return generate(model, texts, *more, **options)

    monkeypatch.setattr(generation, "generate", watched)
    return seen


def test_unchanged_paragraphs_keep_their_pairs_however_the_shards_fall(
    generate, cli, write_jsonl, texts, tmp_path, rows_of, asked
):
    old = [*texts[:11], "?! …"]  # the last gives no pair
    generate("old", *UNFILTERED, source=write_jsonl([{"text": text, "id": "old"} for text in old], "old.jsonl"))
    rows = [
        {"text": text, "id": "new", "title": "Moved", "url": "https://a.example"} for text in [*old[2:], *texts[11:14]]
    ]
    random.Random(0).shuffle(rows)
    asked.clear()
    options = "--previous", tmp_path / "old", "--shard-size", 3
    result = generate("new", *UNFILTERED, *options, source=write_jsonl(rows, "new.jsonl")).result
    assert (result["reuse"], sorted(asked)) == ({"reused": 10, "new": 3, "dropped": 2}, sorted(texts[11:14]))
    before, after = ({row["id"]: row for row in rows_of(tmp_path / name, "pairs")} for name in ("old", "new"))
    moved = {"document_id": "new", "title": "Moved", "url": "https://a.example"}
    expected = {id_: row | moved for id_, row in before.items() if row["context"] in old[2:]}
    assert {id_: row for id_, row in after.items() if row["context"] in old} == expected
    assert cli("verify", tmp_path / "new").status == 0


def test_a_new_threshold_needs_no_inference(generate, tiny_reader, tmp_path, rows_of, asked):
    options = "--reader", tiny_reader, "--filters", "round_trip", "--workers", 1, "--min-round-trip"
    assert generate("strict", *options, 1).result["pairs"] != generate("fresh", *options, 0.01).result["pairs"]
    asked.clear()
    generate("again", *options, 0.01, "--previous", tmp_path / "strict", "--max-new-paragraphs", 0)
    assert (rows_of(tmp_path / "again", "pairs"), asked) == (rows_of(tmp_path / "fresh", "pairs"), [])


def test_pairs_generated_otherwise_are_reused_only_on_insistence(generate, tmp_path):
    generate("old", *UNFILTERED, "--per-paragraph", 1)
    refused = generate("new", *UNFILTERED, "--previous", tmp_path / "old")
    assert (refused.status, "per_paragraph was 1 and is now 4" in refused.error) == (2, True)
    assert generate("new", *UNFILTERED, "--previous", tmp_path / "old", "--force-previous").result["reuse"]["new"] == 0
    generate("later", *UNFILTERED, "--previous", tmp_path / "new")
    assert len(json.loads((tmp_path / "later/manifest.json").read_text())["previous"]["other_recipes"]) == 1


def test_too_many_new_paragraphs_stop_the_run_before_inference(generate, asked):
    stopped = generate("out", *UNFILTERED, "--max-new-paragraphs", 11)
    assert (stopped.status, "12 paragraphs are new" in stopped.error, asked) == (1, True, [])
    assert generate("out", *UNFILTERED, "--max-new-paragraphs", 12).status == 0


def test_only_a_new_or_changed_scorer_runs(generate, tiny_reader, tmp_path, rows_of, asked, monkeypatch):
    def run(name, previous, *options):
        scored.clear()
        assert generate(name, "--workers", 1, "--previous", tmp_path / previous, *options).status == 0
        rows = rows_of(tmp_path / name, "pairs")
        return len(scored), sum(row["scores"]["round_trip"] is not None for row in rows)

    scored, score = [], ReaderScorer.score
    monkeypatch.setattr(ReaderScorer, "score", lambda self, some: scored.extend(some) or score(self, some))
    kept = generate("plain", *UNFILTERED).result["pairs"]["kept"]
    asked.clear()
    moved, changed = (shutil.copytree(tiny_reader, tmp_path / name) for name in ("moved", "changed"))
    (changed / "notes.txt").write_text("another revision")
    reading = "--filters", "round_trip", "--min-round-trip", 0, "--reader"
    assert run("added", "plain", *reading, tiny_reader) == (kept, kept)
    assert run("same", "added", *reading, moved) == (0, kept)
    assert run("other", "same", *reading, changed) == (kept, kept)
    assert run("dropped", "other", "--filters", "none") == (0, 0)
    assert asked == []
    first, last = (json.loads((tmp_path / name / "manifest.json").read_text()) for name in ("added", "other"))
    assert [first["fingerprints"][part] == last["fingerprints"][part] for part in ("writer", "reader")] == [True, False]
    assert all(shard["precision"][0].startswith("cpu ") for shard in last["shards"])


def test_a_corpus_without_the_quality_filter_is_verified_when_built_on(generate, tiny_reader, tmp_path, rows_of, asked):
    options = "--reader", tiny_reader, "--workers", 1
    generate("old", *options, "--filters", "malformed,given_away,round_trip,unsure,duplicate")
    asked.clear()
    assert "holds another run (selection.filters was" in generate("old", *options).error
    done = generate("new", *options, "--previous", tmp_path / "old")
    assert ("its questions are kept, and scored anew by the verifier" in done.log, asked) == (True, [])
    old, new = (rows_of(tmp_path / name, "pairs") + rows_of(tmp_path / name, "rejected") for name in ("old", "new"))
    read = {row["id"] for row in old if row["scores"]["round_trip"] is not None}
    assert {row["id"] for row in new if row["scores"]["quality"] is not None} == read != set()
