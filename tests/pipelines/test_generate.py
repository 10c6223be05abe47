import json
import shutil
from pathlib import Path

import pytest

from qgcore.build.phases import generate as generating
from qgcore.corpus import schema

UNFILTERED = ("--filters", "none", "--workers", 1)


def test_candidates_are_kept_or_rejected_with_right_offsets(generate, cli, tiny_reader, tmp_path, rows_of):
    options = ["--reader", tiny_reader, "--filters", "round_trip", "--min-round-trip", 0.01, "--workers", 1]
    counts = generate("out", *options).result["pairs"]
    kept, rejected = rows_of(tmp_path / "out", "pairs"), rows_of(tmp_path / "out", "rejected")
    assert (len(kept), len(kept) + len(rejected), sum(counts.values())) == (counts["kept"], 48, 48)
    assert all(row["scores"]["round_trip"] >= 0.01 for row in kept)
    assert {row["scores"]["round_trip"] for row in rejected if row["reason"] == "round_trip"} == {0.0}
    for row in kept + rejected:
        (text,), (start,) = row["answers"].values()
        assert row["context"][start : start + len(text)] == text
    assert cli("verify", tmp_path / "out").result["rejected"] == len(rejected)


def test_two_workers_give_the_rows_of_one(generate, tmp_path, rows_of):
    assert generate("one", *UNFILTERED).status == generate("two", "--filters", "none", "--workers", 2).status == 0
    one, two = ([row["id"] for row in rows_of(tmp_path / name, "pairs")] for name in ("one", "two"))
    assert one == two
    assert one


def test_a_failed_run_resumes_without_redoing_a_shard(generate, tmp_path, rows_of, monkeypatch):
    generate("unbroken", *UNFILTERED)
    read, seen = generating.read_shard, []

    def fail_once(store, shard):
        seen.append(shard.name)
        if len(seen) == 3:
            raise PermissionError("the disk went away")
        return read(store, shard)

    monkeypatch.setattr(generating, "read_shard", fail_once)
    failed = generate("broken", *UNFILTERED)
    assert (failed.status, "the disk went away" in failed.error) == (1, True)
    assert "in fail_once" in Path(failed.error.rpartition("The traceback is in ")[2]).read_text()
    assert not (tmp_path / "broken" / "manifest.json").exists()
    committed = {path.stem for path in (tmp_path / "broken" / "paragraphs").iterdir()}
    assert generate("broken", *UNFILTERED).status == 0
    assert sorted(seen[3:]) == sorted(set(seen[:3]) - committed)
    assert rows_of(tmp_path / "broken", "pairs") == rows_of(tmp_path / "unbroken", "pairs")


def test_a_dump_and_its_extracted_folder_give_the_same_pairs(generate, cli, sample, tmp_path, rows_of):
    cli("extract", sample / "dump.xml", "--output", tmp_path / "extracted")
    generate("a", *UNFILTERED, "--sample", 5, source=sample / "dump.xml")
    generate("b", *UNFILTERED, "--sample", 5, source=tmp_path / "extracted")
    assert rows_of(tmp_path / "a", "pairs") == rows_of(tmp_path / "b", "pairs")
    assert "oldid=" in rows_of(tmp_path / "a", "pairs")[0]["url"]


def test_an_empty_input_gives_a_manifest(generate, write_jsonl):
    assert generate("out", *UNFILTERED, source=write_jsonl([], "empty.jsonl")).result["pairs"] == {"kept": 0}


@pytest.mark.parametrize("workers", [1, 2])
def test_a_workers_refusal_reaches_the_user_in_one_line(generate, tiny_bert, workers):
    failed = generate("out", "--reader", tiny_bert, "--workers", workers)
    assert (failed.status, "has not been trained to answer questions" in failed.error) == (2, True)


def test_datasets_loads_the_pairs(generate, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    from datasets import Dataset

    kept = generate("out", *UNFILTERED).result["pairs"]["kept"]
    loaded = Dataset.from_parquet(str(tmp_path / "out/pairs/*.parquet"), cache_dir=str(tmp_path / "cache"))
    assert (len(loaded), loaded.column_names) == (kept, schema.pairs([]).names)
    assert loaded.column_names[:5] == ["id", "title", "context", "question", "answers"]


def test_verify_names_the_faulty_file(generate, cli, tmp_path):
    generate("out", *UNFILTERED)

    def miscount(path):
        manifest = json.loads(path.read_text())
        manifest["counts"]["pairs"]["kept"] += 1
        path.write_text(json.dumps(manifest))

    harms = {
        "does not match its checksum": ("pairs/shard-000001.parquet", lambda path: path.write_bytes(b"PAR1")),
        "is missing": ("pairs/shard-000002.parquet", lambda path: path.unlink()),
        "is not in the manifest": ("pairs/extra.parquet", lambda path: path.touch()),
        "miscounts the pairs": ("manifest.json", miscount),
    }
    for index, (fault, (name, harm)) in enumerate(harms.items()):
        copy = shutil.copytree(tmp_path / "out", tmp_path / f"copy{index}")
        harm(copy / name)
        failed = cli("verify", copy)
        assert (failed.status, failed.error.startswith(f"pivotqa: {copy / name}: {fault}")) == (1, True)


def test_workers_that_are_threads_share_one_model(generate, tmp_path, rows_of, monkeypatch):
    from pipelines import inference

    generate("one", *UNFILTERED)
    made, maker = [], inference.PairMaker.__init__
    monkeypatch.setattr(inference.PairMaker, "__init__", lambda *args: made.append(maker(*args)))
    generate("threads", "--filters", "none", "--workers", 3, "--direct_running_mode=multi_threading")
    assert [row["id"] for row in rows_of(tmp_path / "threads", "pairs")] == [
        row["id"] for row in rows_of(tmp_path / "one", "pairs")
    ]
    assert len(made) == 1


def fail_on(monkeypatch, texts):
    from qgcore.pivot.model import windows

    split = windows.sentence_starts
    monkeypatch.setattr(windows, "sentence_starts", lambda text: 1 / 0 if text in texts else split(text))


def test_a_paragraph_on_which_the_model_raises_costs_only_itself(generate, texts, tmp_path, rows_of, monkeypatch):
    with monkeypatch.context() as patch:
        fail_on(patch, [texts[5]])
        run = generate("first", *UNFILTERED)
    assert (run.result["coverage"]["failed"], "T2: ZeroDivisionError" in run.log) == (1, True)
    asked = {row["context"] for table in ("pairs", "rejected") for row in rows_of(tmp_path / "first", table)}
    assert asked == set(texts[:12]) - {texts[5]}
    assert generate("next", *UNFILTERED, "--previous", tmp_path / "first").result["reuse"]["new"] == 1


def test_too_many_failing_paragraphs_fail_the_job(generate, texts, tmp_path, monkeypatch):
    fail_on(monkeypatch, texts[4:6])
    run = generate("out", *UNFILTERED)
    assert (run.status, "shard-000001: the model failed on over 1%" in run.error) == (1, True)
    assert not (tmp_path / "out/manifest.json").exists()


def test_a_dry_run_foretells_the_corpus_and_writes_nothing(generate, write_jsonl, texts, tmp_path):
    made = generate("first", *UNFILTERED, source=write_jsonl([{"text": text} for text in texts[:9]], "old.jsonl"))
    told = generate("next", *UNFILTERED, "--previous", tmp_path / "first", "--dry-run").result
    assert (told["paragraphs"], told["new_paragraphs"], (tmp_path / "next").exists()) == (12, 3, False)
    assert told["pairs"] == pytest.approx(made.result["pairs"]["kept"] * 12 / 9, rel=0.2)
    assert min(told["bytes"], told["worker_hours"]["generating"]) > 0


def test_a_corpus_is_never_its_own_input_nor_its_report_a_document(generate, texts, tmp_path, rows_of):
    generate("docs/old", *UNFILTERED)
    refused = generate("docs/old", *UNFILTERED, "--overwrite", source=tmp_path / "docs/old/paragraphs/*.parquet")
    assert (refused.status, "is part of the output" in refused.error) == (2, True)
    (tmp_path / "docs/notes.txt").write_text(texts[0])
    generate("new", *UNFILTERED, source=tmp_path / "docs")
    assert [row["text"] for row in rows_of(tmp_path / "new", "paragraphs")] == texts[:1]


def test_a_finished_corpus_takes_a_licence(generate, cli, tmp_path):
    generate("out", *UNFILTERED)
    assert "already finished" in generate("out", *UNFILTERED, "--licence", "CC0 1.0").log
    assert all("CC0 1.0" in (tmp_path / "out" / name).read_text() for name in ("manifest.json", "DATACARD.md"))
    assert cli("verify", tmp_path / "out").status == 0


def test_a_misspelt_runner_is_refused(generate):
    assert "--runner Dataflw: cannot be loaded" in generate("out", "--filters", "none", "--runner", "Dataflw").error


def test_running_out_of_memory_is_no_paragraphs_fault(generate, texts, monkeypatch):
    import torch

    from qgcore.pivot.model import windows

    split = windows.sentence_starts
    monkeypatch.setattr(
        windows, "sentence_starts", lambda text: torch.empty(1 << 55) if text == texts[5] else split(text)
    )
    failed = generate("out", *UNFILTERED)
    assert (failed.status, "the machine ran out of memory" in failed.error) == (1, True)


def test_a_table_of_mostly_bad_rows_fails_the_job(generate, write_jsonl, texts):
    source = write_jsonl([{"text": texts[0]}, *[{"body": text} for text in texts[1:4]]], "rows.jsonl")
    failed = generate("out", *UNFILTERED, source=source)
    assert (failed.status, f"{source}, line 2" in failed.error, "3 of 4 rows" in failed.error) == (2, True, True)
    assert generate("out", *UNFILTERED, "--allow-partial", source=source).result["paragraphs"]["bad_row"] == 3


def test_a_resume_keeps_the_revisions_that_its_run_began_with(generate, tiny_reader, monkeypatch):
    from qgcore.storage import hub

    newest, fetch = ["first"], hub.fetch
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file, revision: f"/{revision or newest[0]}/a")
    monkeypatch.setattr(hub, "fetch", lambda model: Path(tiny_reader) if model.name == "a/reader" else fetch(model))
    options = "--filters", "round_trip", "--workers", 1, "--reader"
    assert generate("out", *options, "a/reader").status == 0
    newest[0] = "edited"
    assert "already finished" in generate("out", *options, "a/reader").log
    assert "revision was 'first' and is now 'v2'" in generate("out", *options, "a/reader@v2").error
