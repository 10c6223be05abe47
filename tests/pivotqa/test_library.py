import inspect
import json
import os
import subprocess
import sys
from typing import get_type_hints

import pytest

import pivotqa
import qgcore

FUNCTIONS = ["extract", "generate", "rescore", "export", "train_reader", "evaluate_reader", "adapt", "transfer"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, sample, tiny_generator):
    folder = tmp_path_factory.mktemp("library")
    pivotqa.extract(sample / "dump.xml", output=folder / "paragraphs", exclude=sample / "dev.json", workers=1)
    settings = {"model": tiny_generator, "filters": "none", "sample": 6, "device": "cpu", "workers": 1}
    return pivotqa.generate([folder / "paragraphs"], output=folder / "corpus", **settings)


def test_the_chain_runs_from_python_and_gives_what_the_commands_give(corpus, cli, sample, tiny_bert, tmp_path):
    threads = os.environ.get("OMP_NUM_THREADS")
    rescored = pivotqa.rescore(corpus["corpus"], output=tmp_path / "rescored", filters=["none"], workers=1)
    exported = pivotqa.export(rescored["corpus"], format="jsonl", output=tmp_path / "pairs.jsonl")
    assert exported["pairs"] == {str(tmp_path / "pairs.jsonl"): corpus["pairs"]["kept"]}
    trained = pivotqa.train_reader(model=tiny_bert, synthetic=corpus["corpus"], output=tmp_path / "reader")
    assert trained["stages"]["synthetic"]["questions"] == corpus["pairs"]["kept"]
    scores = pivotqa.evaluate_reader(trained["reader"], sample / "dev.json", limit=5)
    assert os.environ.get("OMP_NUM_THREADS") == threads
    assert scores == cli("reader", "eval", trained["reader"], sample / "dev.json", "--limit", 5).result
    typed = {pivotqa.ExportResult: exported, pivotqa.TrainingResult: trained, pivotqa.EvaluationResult: scores}
    for result_type, result in typed.items():
        assert result_type.__required_keys__ <= result.keys() <= get_type_hints(result_type).keys()


def test_a_corpus_opens_as_rows_arrow_and_a_data_set(corpus, rows_of):
    opened = pivotqa.open_corpus(corpus["corpus"])
    stored = rows_of(corpus["corpus"], "pairs")
    assert list(opened.rows()) == opened.to_arrow().to_pylist() == opened.to_dataset().to_list() == stored != []
    assert len(opened.to_arrow("paragraphs")) == 6
    assert "reason" in opened.to_arrow("rejected").column_names


def test_a_corpus_opens_through_its_pointer(corpus, tmp_path):
    (tmp_path / "latest.json").write_text(json.dumps({"format_version": 1, "corpus": corpus["corpus"], "finished": ""}))
    assert pivotqa.open_corpus(tmp_path / "latest.json").folder == corpus["corpus"]


def test_paragraphs_alone_are_not_taken_for_an_empty_table_of_pairs(corpus):
    with pytest.raises(pivotqa.InputError, match="holds only paragraphs"):
        pivotqa.open_corpus(corpus["corpus"].replace("/corpus", "/paragraphs")).to_arrow()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_documents_its_typed_arguments_and_has_an_example(name):
    function = getattr(pivotqa, name)
    for parameter in inspect.signature(function).parameters.values():
        assert f"\n    {parameter.name}: " in function.__doc__
        assert parameter.annotation is not inspect.Parameter.empty
    example = function.__doc__.partition(">>> pivotqa.")[2].rpartition("[")[0].partition(')["')[0].rstrip(")") + ")"
    eval(example, {name: inspect.signature(function).bind})


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"smaple": 5}, TypeError, "smaple"),
        ({"sample": "5"}, pivotqa.InputError, "sample is '5'; give a whole number"),
        ({"min_quality": float("nan")}, pivotqa.InputError, "give a finite number"),
        ({"device": "tpu"}, pivotqa.InputError, "give one of auto, cpu, cuda"),
    ],
)
def test_a_wrong_keyword_is_refused_before_any_work(tmp_path, settings, error, message):
    with pytest.raises(error, match=message):
        pivotqa.generate("absent.md", output=tmp_path / "out", **settings)


def test_an_error_holds_no_secret():
    assert str(pivotqa.InputError("https://me:pw@example.org/a?sig=pw: is gone")) == "https://example.org/a: is gone"


def test_the_names_of_earlier_releases_are_the_same_objects():
    assert all(getattr(pivotqa, name) is getattr(qgcore, name) for name in qgcore.__all__)


def test_importing_loads_nothing_heavy():
    script = "import sys, pivotqa; sys.exit(bool({'torch', 'apache_beam', 'pyarrow', 'numpy'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
