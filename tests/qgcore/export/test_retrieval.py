import csv
import json
import shutil
from pathlib import Path

import pytest

from qgcore.datasets.squad import read_questions
from qgcore.export.retrieval import NegativeMiner
from qgcore.metrics.copying import overlap

RELEASE = Path(__file__).parents[2] / "releases/b582bf1"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def corpus(tmp_path):
    return shutil.copytree(RELEASE / "corpus", tmp_path / "corpus")


@pytest.fixture
def export(cli, corpus, tmp_path):
    def run(kind, name, *options, source=corpus):
        return cli("export", source, "--format", kind, "--output", tmp_path / name, *options)

    return run


def test_a_sample_is_called_partial_until_the_whole_collection_is_given(export, cli, generate, tmp_path, rows_of):
    cli("extract", RELEASE / "inputs/dump.xml", "--output", tmp_path / "all", "--workers", 1)
    generate("some", "--sample", 2, "--filters", "none", "--workers", 1, source=tmp_path / "all")
    cli("rescore", tmp_path / "some", "--output", tmp_path / "rescored", "--filters", "none", "--workers", 1)
    done = export("beir", "beir", source=tmp_path / "rescored")
    assert (done.result["collection"]["partial"], "the collection is partial" in done.log) == (True, True)
    assert json.loads((tmp_path / "beir/collection.json").read_text()) == done.result["collection"]

    done = export("beir", "beir", "--collection", tmp_path / "all", "--overwrite", source=tmp_path / "rescored")
    whole = [row["id"] for row in rows_of(tmp_path / "all", "paragraphs")]
    assert [row["_id"] for row in lines(tmp_path / "beir/corpus.jsonl")] == whole
    assert done.result["collection"] == {"passages": len(whole), "partial": False, "reason": None}


def test_a_passage_that_the_collection_lacks_is_added(export, corpus, write_jsonl, tmp_path, rows_of):
    gold = write_jsonl([{"context": "Ann built it.", "question": "Who?", "answers": ["Ann"]}])
    assert "lacks 1 of the passages" in export("beir", "beir", "--collection", corpus, source=gold).log
    texts = [row["text"] for row in lines(tmp_path / "beir/corpus.jsonl")]
    assert texts == [*(row["text"] for row in rows_of(corpus, "paragraphs")), "Ann built it."]


def test_overlap_selects_and_counts_each_pair_once(export, write_jsonl, tmp_path):
    asked = ["Who built the mill?", "Who erected the mill?", "Who erected the factory?"]
    assert [overlap(question, "Ann built the mill.") for question in asked] == [1, 0.5, 0]
    gold = write_jsonl({"context": "Ann built the mill.", "question": one, "answers": ["Ann"]} for one in asked)
    assert export("beir", "beir", "--max-overlap", 0.5, source=gold).result["left_out"] == {"overlap": 1}
    assert [row["text"] for row in lines(tmp_path / "beir/queries.jsonl")] == asked[1:]


def test_negatives_are_ranked_by_rare_words_and_never_hold_the_answer():
    texts = {
        "own": "The Orvale mill was built by Ann Quill.",
        "also answers": "ANN QUILL built the Orvale mill and a barn.",
        "common word": "A wall was built here.",
        "rare word": "Orvale lies beside a river.",
        "both": "The Orvale bridge was built later.",
        "no word": "Barley grows well.",
        **{f"filler {at}": f"Another wall, with a long gate, was built by farmer number {at}." for at in range(4)},
    }
    miner = NegativeMiner({"title": "", "text": text, "document_id": name} for name, text in texts.items())
    pair = {"question": "Who built the Orvale mill?", "answers": {"text": ["Ann Quill"]}}
    (mined,) = miner.mine([pair], 9, lambda document, _: not document.startswith("filler"))
    assert mined["negatives"] == [texts[name] for name in ("both", "rare word", "common word", "no word")]


@pytest.mark.parametrize(("count", "names"), [(0, []), (1, ["negative"]), (2, ["negative_1", "negative_2"])])
def test_training_rows_have_their_columns_in_order(export, corpus, rows_of, tmp_path, count, names):
    done = export("sentence-transformers", "a.jsonl", "--negatives", count)
    rows = lines(tmp_path / "a.jsonl")
    assert {tuple(row) for row in rows} == {("anchor", "positive", *names)}
    assert all(len(set(row.values())) == len(row) for row in rows)
    assert len(rows) + done.result.get("left_out", {}).get("too_few_negatives", 0) == len(rows_of(corpus, "pairs"))


def test_a_pair_with_too_few_negatives_is_counted(export, write_jsonl):
    gold = write_jsonl([{"context": "Ann built it.", "question": "Who?", "answers": ["Ann"]}])
    assert export("sentence-transformers", "a.jsonl", source=gold).result["left_out"] == {"too_few_negatives": 1}


def test_no_held_out_passage_is_trained_on(export, write_jsonl, tmp_path):
    mills = ({"context": f"The mill is a{at}z.", "question": "Which mill?", "answers": [f"a{at}z"]} for at in range(20))
    export("sentence-transformers", "a.jsonl", "--negatives", 3, "--hold-out", 0.5, source=write_jsonl(mills))
    trained = {text for row in lines(tmp_path / "a.jsonl") for text in row.values()}
    held = {row["positive"] for row in lines(tmp_path / "a-held-out.jsonl")}
    assert (len(trained) > 3, len(held) > 3, trained & held) == (True, True, set())


def test_too_many_passages_are_refused_before_any_is_indexed(export, corpus, tmp_path):
    manifest = json.loads((corpus / "manifest.json").read_text())
    manifest["counts"]["paragraphs"]["kept"] = 1_000_001
    (corpus / "manifest.json").write_text(json.dumps(manifest))
    assert "at most 1,000,000" in export("sentence-transformers", "a.jsonl").error
    assert not (tmp_path / "a.jsonl").exists()


@pytest.mark.parametrize("flag", ["--negatives", "--collection"])
def test_a_flag_that_the_format_cannot_use_is_refused(export, flag):
    assert "the squad format holds no" in export("squad", "a.json", flag, 2).error


@pytest.fixture
def reviewed(export, tmp_path):
    export("csv", "sheet.csv", "--sample", 3)
    with open(tmp_path / "sheet.csv", encoding="utf-8-sig", newline="") as file:
        kept, mended, dropped = csv.DictReader(file)
    with open(tmp_path / "reviewed.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(kept))
        writer.writeheader()
        writer.writerows([kept | {"keep": "y"}, mended | {"keep": "y", "question": "Why?"}, dropped | {"keep": "n"}])
    return tmp_path / "reviewed.csv"


@pytest.mark.parametrize(("kind", "name"), [("squad", "a.json"), ("jsonl", "a.jsonl"), ("csv", "a.csv")])
def test_a_reviewed_sheet_exports_as_its_marked_rows(export, reviewed, tmp_path, kind, name):
    export(kind, name, source=reviewed)
    assert read_questions(str(tmp_path / name)) == read_questions(str(reviewed))


def test_a_reviewed_sheet_keeps_the_corpus_ids(export, reviewed, corpus, rows_of, tmp_path):
    export("jsonl", "a.jsonl", source=reviewed)
    export("beir", "beir", source=reviewed)
    rows, stored = lines(tmp_path / "a.jsonl"), {row["id"]: row for row in rows_of(corpus, "pairs")}
    for name in ("paragraph_id", "document_id", "url"):
        assert [row[name] for row in rows] == [stored[row["id"]][name] for row in rows]
    assert (len(rows), rows[1]["question"]) == (2, "Why?")
    qrels = (tmp_path / "beir/qrels/train.tsv").read_text().splitlines()[1:]
    assert qrels == [f"{row['id']}\t{row['paragraph_id']}\t1" for row in rows]


def test_a_gold_file_is_neither_replaced_nor_given_thresholds(export, write_jsonl):
    gold = write_jsonl([{"context": "Ann built it.", "question": "Who?", "answers": ["Ann"]}], "gold.jsonl")
    assert "both an input and an output" in export("jsonl", "gold.jsonl", source=gold).error
    assert "holds no scores" in export("jsonl", "a.jsonl", "--min-quality", 0.9, source=gold).error
