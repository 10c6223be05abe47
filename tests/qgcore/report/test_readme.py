import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import DatasetCard

from qgcore.inputs.finding import find_inputs


@pytest.fixture
def corpus(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "releases/b582bf1/corpus", tmp_path / "notes/corpus")


@pytest.fixture
def load(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    cache = str(tmp_path / "cache")
    return lambda folder, *name: datasets.load_dataset(str(folder), *name, split="train", cache_dir=cache).to_list()


def test_datasets_loads_each_table_by_the_folders_name(cli, corpus, load, rows_of):
    cli("report", corpus)
    assert load(corpus) == rows_of(corpus, "pairs")
    for table in ("paragraphs", "rejected"):
        assert load(corpus, table) == rows_of(corpus, table)


def test_an_extracted_folder_loads_as_its_paragraphs(cli, write_dump, articles, load, rows_of, tmp_path):
    cli("extract", write_dump(articles), "--sample", 2, "--output", tmp_path / "out", "--workers", 1)
    assert load(tmp_path / "out") == rows_of(tmp_path / "out", "paragraphs")
    assert DatasetCard.load(tmp_path / "out/README.md").data.license == "cc-by-sa-4.0"


def test_a_licence_without_a_hub_id_is_other_and_the_readme_follows_the_manifest(cli, corpus):
    cli("report", corpus)
    manifest = corpus / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"licence": "ours: ask first"}))
    cli("report", corpus)
    card = DatasetCard.load(corpus / "README.md")
    assert (card.data.license, "Licence: ours: ask first." in card.text) == ("other", True)


@pytest.mark.parametrize(
    "edit", [lambda text: "My notes.", lambda text: text + "Cite us.", lambda text: text.replace("Data card", "Mills")]
)
def test_a_readme_that_the_user_wrote_or_edited_is_left_alone(cli, corpus, edit):
    cli("report", corpus)
    (corpus / "README.md").write_text(own := edit((corpus / "README.md").read_text()))
    done = cli("report", corpus)
    assert (done.status, "README.md: is your own" in done.log, (corpus / "README.md").read_text()) == (0, True, own)


def test_a_job_keeps_the_readme_that_its_output_folder_held(cli, write_dump, articles, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/README.md").write_text("My notes.")
    done = cli("extract", write_dump(articles), "--output", tmp_path / "out", "--workers", 1, "--overwrite")
    assert (done.status, "README.md: is your own" in done.log) == (0, True)
    assert (tmp_path / "out/README.md").read_text() == "My notes."


def test_a_corpus_readme_is_never_read_as_a_document(cli, corpus, texts, tmp_path):
    cli("report", corpus)
    (tmp_path / "notes/README.md").write_text(texts[0])
    inputs = find_inputs([str(corpus), str(tmp_path / "notes")], str(tmp_path / "out"))
    assert [source.url for source in inputs if source.kind == "document"] == [str(tmp_path / "notes/README.md")]
