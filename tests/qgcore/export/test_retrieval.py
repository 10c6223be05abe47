import csv
import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from qgcore.counters import Counters
from qgcore.datasets.squad import read_questions
from qgcore.export import bm25
from qgcore.export.retrieval import PassageSearch
from qgcore.export.verifier import PassageVerifier, Reading
from qgcore.inputs.exclusion import exclusion_digest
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


@pytest.fixture
def mine():
    def run(texts, count, may_use=lambda *_: True):
        passages = ({"id": name, "title": "", "text": text, "document_id": name} for name, text in texts.items())
        counters = Counters()
        search = PassageSearch(bm25.BM25Index(passages), PassageVerifier(None, "cpu"), counters)
        pair = {"question": "Who built the Orvale mill?", "context": "Ann Quill.", "answers": {"text": ["Ann Quill"]}}
        (mined,) = search.with_negatives([pair], count, may_use)
        return mined["negatives"], counters.to_json()["counts"]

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


def test_negatives_are_ranked_by_rare_words_and_never_hold_the_answer(mine):
    texts = {
        "own": "The Orvale mill was built by Ann Quill.",
        "also answers": "ANN QUILL built the Orvale mill and a barn.",
        "common word": "A wall was built here.",
        "rare word": "Orvale lies beside a river.",
        "both": "The Orvale bridge was built later.",
        "no word": "Barley grows well.",
        **{f"filler {at}": f"Another wall, with a long gate, was built by farmer number {at}." for at in range(4)},
    }
    negatives, _ = mine(texts, 9, lambda document, _: not document.startswith("filler"))
    assert negatives == [texts[name] for name in ("both", "rare word", "common word", "no word")]


def test_a_passage_that_answers_in_other_words_is_no_negative(mine, readings):
    texts = {"answers": "Mrs Quill built the Orvale mill.", "hard": "The Orvale mill burnt.", "easy": "A mill."}
    readings["Mrs Quill built"] = Reading("Mrs Quill", 0.5)
    assert mine(texts, 2) == ([texts["hard"], texts["easy"]], {"negatives": {"passed_over_as_answering": 1}})


@pytest.fixture
def mill(write_jsonl, cli, tmp_path):
    """Exports one question with some other passages, and returns the run and the texts that are marked relevant."""

    def run(others, *options, context="The Orvale mill was built by Ann Quill."):
        asked = {"id": "q", "context": context, "question": "Who built the Orvale mill?", "answers": ["Ann Quill"]}
        gold = write_jsonl([asked, *({"context": text, "question": "?", "is_impossible": True} for text in others)])
        done = cli("export", gold, "--format", "beir", "--output", tmp_path / "beir", "--overwrite", *options)
        texts = {row["_id"]: row["text"] for row in lines(tmp_path / "beir/corpus.jsonl")}
        qrels = (tmp_path / "beir/qrels/train.tsv").read_text().splitlines()[1:]
        return done, [texts[line.split("\t")[1]] for line in qrels]

    return run


def test_only_a_passage_that_surely_gives_the_same_answer_is_also_relevant(mill, readings):
    readings |= {
        "Ann Quill built the mill.": Reading("Ann Quill", 9),
        "Ann Quill sold the Orvale mill.": Reading("Ann Quill", 2),
        "Ann Quill is a name. The Orvale mill was built.": Reading("Ann Quill", 9),  # not worth reading
        "Bo built a mill for Ann Quill.": Reading("Bo", 9),
    }
    done, relevant = mill(readings)
    assert relevant == ["The Orvale mill was built by Ann Quill.", "Ann Quill built the mill."]
    assert done.result["also_relevant"] == {"passages": 1, "questions": 1}
    assert (done.result["pairs"].popitem()[1], done.result["bm25"]["train"]["recall@1"]) == (1, 0.5)
    assert mill(readings, "--reader", "none")[1] == relevant[:1]


def test_every_copy_of_a_repeated_fact_is_found(mill, readings):
    readings["Ann Quill built"] = Reading("Ann Quill", 9)
    _, relevant = mill([f"Ann Quill built the mill, says book {number}." for number in range(17)])
    assert len(set(relevant)) == len(relevant) == 18


def test_the_english_reader_does_not_judge_another_language(mill, readings):
    readings["Ann Quill built"] = Reading("Ann Quill", 9)
    done, relevant = mill(["Ann Quill built the mill."], context="Мельницу в Орвале построила Ann Quill.")
    assert (len(relevant), done.result["unchecked"], "--reader" in done.log) == (1, {"not_english": 1}, True)


def test_no_held_out_passage_is_relevant_to_a_training_question(export, write_jsonl, readings, tmp_path):
    readings["Ann"] = Reading("Ann", 9)
    rows = ({"context": f"Ann built mill {name}.", "question": "Who built it?", "answers": ["Ann"]} for name in "wxyz")
    export("beir", "beir", "--hold-out", 0.5, source=write_jsonl(rows))
    train, test = (
        {line.split("\t")[1] for line in (tmp_path / f"beir/qrels/{part}.tsv").read_text().splitlines()[1:]}
        for part in ("train", "test")
    )
    assert (len(train), len(test)) == (2, 4)


@pytest.mark.hub
def test_the_default_reader_tells_an_answer_from_a_mention(mill):
    others = ["In 1790, Ann Quill built the Orvale mill.", "Ann Quill never saw a mill, and lived in Leeds."]
    assert mill(others)[1][1:] == others[:1]


def test_recall_and_ndcg_are_trec_evals():
    ranked = ["x", "a", *(f"y{rank}" for rank in range(9)), "b"]
    expected = {"recall@1": 0, "recall@10": 1 / 3, "recall@100": 2 / 3, "ndcg@10": 0.29608}
    assert bm25.ranking_measures(ranked, {"a", "b", "c"}) == pytest.approx(expected, abs=1e-5)


def test_a_collection_too_large_to_search_is_still_exported(export, monkeypatch):
    monkeypatch.setattr(bm25, "MAX_PASSAGES", 1)
    done = export("beir", "beir")
    assert (done.status, "bm25" in done.result, "BM25 is not scored" in done.log) == (0, False, True)
    assert "leave out reader" in export("beir", "beir", "--reader", "any").error


@pytest.mark.parametrize("options", [("--reader", "none"), ("--device", "cpu")])
def test_an_export_that_runs_no_model_refuses_a_models_settings(export, options):
    assert "leave out" in export("csv", "a.csv", *options).error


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


def test_a_collection_does_not_bring_back_what_the_corpus_excludes(export, corpus, rows_of, write_jsonl, tmp_path):
    collection = shutil.copytree(corpus, tmp_path / "all")
    secret = rows_of(corpus, "pairs")[0]["context"]
    test = write_jsonl([{"context": secret, "question": "What?", "answers": [secret[:9]]}], "test.jsonl")
    manifest = json.loads((corpus / "manifest.json").read_text())
    manifest["recipe"]["extraction"]["exclude"] = [{"name": "old-name.jsonl", "revision": exclusion_digest(str(test))}]
    (corpus / "manifest.json").write_text(json.dumps(manifest))
    for kind, name, options in (("sentence-transformers", "a.jsonl", ["--negatives", 3]), ("beir", "beir", [])):
        assert "passages of old-name.jsonl" in export(kind, name, "--collection", collection, *options).error
        done = export(kind, name, "--collection", collection, "--exclude", test, *options)
        assert done.result["left_out"]["excluded"]
    rows = lines(tmp_path / "a.jsonl") + lines(tmp_path / "beir/corpus.jsonl")
    assert not any(secret in row.values() for row in rows)


@pytest.mark.parametrize(("kind", "name"), [("jsonl", "a.parquet"), ("squad", "a.CSV.gz"), ("beir", "a.json")])
def test_an_ending_of_another_format_is_refused(export, kind, name):
    assert f"the {kind} format is not" in export(kind, name).error


def test_a_corpus_is_exported_from_a_web_server(export, cli, corpus, tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        export("jsonl", "a.jsonl", source=f"{url}/corpus/")
        export("jsonl", "b.jsonl", source=f"{url}/a.jsonl")
        rescored = cli("rescore", f"{url}/corpus", "--filters", "none", "--workers", 1, "--output", tmp_path / "new")
        server.shutdown()
    assert rescored.status == 0, rescored.error
    export("jsonl", "local.jsonl")
    assert lines(tmp_path / "a.jsonl") == lines(tmp_path / "local.jsonl")
    assert len(lines(tmp_path / "b.jsonl")) == len(lines(tmp_path / "a.jsonl"))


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


def sheet_rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def mark(path, *marks):
    rows = [row | {"keep": keep} for row, keep in zip(sheet_rows(path), marks, strict=True)]
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return rows


def test_rounds_of_review_share_no_row_and_merge_into_one_sheet(export, cli, tmp_path):
    export("csv", "round-1.csv", "--sample", 3)
    first = mark(tmp_path / "round-1.csv", "yes", "no", "")
    done = export("csv", "round-2.csv", "--sample", 2, "--skip", tmp_path / "round-1.csv")
    assert (done.result["left_out"], "1 of its rows are not marked" in done.log) == ({"skipped": 3}, True)
    second = mark(tmp_path / "round-2.csv", "no", "yes")
    sheets = sorted(tmp_path.glob("round-*.csv"))
    cli("export", *sheets, "--format", "csv", "--output", tmp_path / "merged.csv")
    assert sheet_rows(tmp_path / "merged.csv") == first + second

    export("csv", "next.csv", "--sample", 1, "--skip", tmp_path / "merged.csv")
    assert len({row["id"] for row in first + second + sheet_rows(tmp_path / "next.csv")}) == 6
    done = cli("export", *sheets, tmp_path / "merged.csv", "--format", "jsonl", "--output", tmp_path / "a.jsonl")
    assert [row["id"] for row in lines(tmp_path / "a.jsonl")] == [first[0]["id"], second[1]["id"]]
    assert done.result["left_out"] == {"marked_no": 2, "unmarked": 1}
    assert "both an input" in export("csv", "round-2.csv", "--skip", tmp_path / "round-*.csv", "--overwrite").error


def test_a_row_that_lost_its_id_is_skipped_by_its_wording(export, tmp_path):
    export("csv", "round-1.csv", "--sample", 1)
    (row,) = sheet_rows(tmp_path / "round-1.csv")
    (tmp_path / "round-1.csv").write_text((tmp_path / "round-1.csv").read_text().replace(row["id"], ""))
    assert export("csv", "round-2.csv", "--skip", tmp_path / "round-1.csv").result["left_out"] == {"skipped": 1}


def test_a_sheet_shows_each_pairs_quality(export, rows_of, tmp_path):
    corpus = shutil.copytree(RELEASE.parent / "d85ef33/corpus", tmp_path / "scored")
    export("csv", "a.csv", source=corpus)
    shown = [float(row["quality"]) for row in sheet_rows(tmp_path / "a.csv")]
    assert shown == pytest.approx([row["scores"]["quality"] for row in rows_of(corpus, "pairs")], abs=5e-4)


def test_an_exclusion_at_extraction_holds_for_the_collection_too(cli, generate, write_jsonl, texts, tmp_path):
    source = write_jsonl([{"text": text} for text in texts[:4]], "all.jsonl")
    test = write_jsonl([{"text": texts[0]}], "test.jsonl")
    cli("extract", source, "--output", tmp_path / "all", "--workers", 1)
    cli("extract", source, "--exclude", test, "--output", tmp_path / "clean", "--workers", 1)
    generate("pairs", "--filters", "none", "--workers", 1, source=tmp_path / "clean")
    command = "export", tmp_path / "pairs", "--format", "beir", "--reader", "none", "--output", tmp_path / "beir"
    assert "passages of test.jsonl" in cli(*command, "--collection", tmp_path / "all").error
    assert cli(*command, "--collection", tmp_path / "clean").status == 0
