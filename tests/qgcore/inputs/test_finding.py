import bz2
import logging
import os
import sys

import pytest

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs.finding import find_inputs
from qgcore.inputs.reading import ReadOptions, SplitReader
from qgcore.inputs.splits import split_inputs


def documents(pattern, output="/out", counters=None):
    splits = split_inputs(find_inputs([str(pattern)], str(output)), None)
    readers = [SplitReader(split, ReadOptions(), counters or Counters(), print) for split in splits]
    return [paragraph.document_id for reader in readers for paragraph in reader.paragraphs()]


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("One.")


@pytest.mark.parametrize("pattern", ["", "*"])
def test_only_a_real_index_is_passed_over_and_that_is_said(tmp_path, caplog, pattern):
    (tmp_path / "price-index.txt").write_text("Prices rose.")
    (tmp_path / "talks-index.txt").write_text("10:30:The talks begin.")
    (tmp_path / "a-multistream-index.txt.bz2").write_bytes(bz2.compress(b"616:10:Oslo\n616:12:Star Trek: Voyager\n"))
    with caplog.at_level(logging.INFO, "pivotqa"):
        assert documents(tmp_path / pattern) == ["price-index.txt", "talks-index.txt"]
    assert "a-multistream-index.txt.bz2: passed over" in caplog.text
    with pytest.raises(InputError, match="give the dump itself"):
        documents(tmp_path / "*.bz2")


def test_the_files_of_a_folder_that_are_not_read_are_said(tmp_path, caplog):
    for name in ("a.txt", "b.odt", ".hidden.txt"):
        (tmp_path / name).write_text("One.")
    with caplog.at_level(logging.INFO, "pivotqa"):
        assert documents(tmp_path) == ["a.txt"]
    assert "b.odt" in caplog.text


@pytest.mark.parametrize("pattern", ["", "*", "std::vector.md"])
def test_colons_are_part_of_a_name(tmp_path, pattern):
    (tmp_path / "std::vector.md").write_text("It grows.")
    assert documents(tmp_path / pattern) == ["std::vector.md"]


@pytest.mark.parametrize("name", ["gone.txt", "gone"])
@pytest.mark.parametrize("pattern", ["*", "{}"])
def test_a_dangling_link_is_refused_by_name(tmp_path, name, pattern):
    (tmp_path / "a.txt").write_text("One.")
    (tmp_path / name).symlink_to("nowhere")
    with pytest.raises(InputError, match=f"{name}: is a link"):
        documents(tmp_path / pattern.format(name))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems hold only Unicode names")
def test_a_latin_1_name_is_refused_where_it_would_become_an_id(tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr("qgcore.progress.log.info", lambda text, *values: said.append(text % values))
    (folder := tmp_path / os.fsdecode(b"d\xe9p\xf4t")).mkdir()
    (folder / "a.txt").write_text("One.")
    assert documents(folder) == ["a.txt"]
    (folder / os.fsdecode(b"caf\xe9.txt")).write_text("Two.")
    assert documents(folder) == ["a.txt"]
    assert r"d\xe9p\xf4t: passed over 1 files as unreadable, such as caf\xe9.txt" in said[-1]
    with pytest.raises(InputError, match=r"caf\\xe9\.txt: its name is not UTF-8"):
        documents(folder / "*")


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("jawiki-history.xml-p1p9.7z", "unpack it"), ("a.xlsx", "save it as CSV"), ("a.doc", "as .docx")],
)
def test_a_format_that_is_not_read_is_told_what_to_do(tmp_path, name, remedy):
    (tmp_path / name).write_bytes(b"7z")
    with pytest.raises(InputError, match=f"files are not read; .*{remedy}"):
        documents(tmp_path / name)


def test_a_missing_library_is_named_with_its_extra(tmp_path, monkeypatch):
    monkeypatch.setattr("qgcore.inputs.documents.formats.find_spec", lambda _: None)
    (tmp_path / "a.pdf").write_text("")
    for pattern in (tmp_path, tmp_path / "a.pdf"):
        with pytest.raises(InputError, match="its 'documents' extra"):
            documents(pattern)


def test_a_sites_manifest_makes_no_corpus_and_a_corpus_in_a_folder_is_not_read(tmp_path):
    (tmp_path / "old/paragraphs").mkdir(parents=True)
    for name in ("a.txt", "manifest.json", "old/report.html", "old/paragraphs/shard-000000.parquet"):
        (tmp_path / name).write_text("One.")
    assert documents(tmp_path) == ["a.txt"]


@pytest.mark.parametrize("pattern", ["", "*", "**/*.md"])
def test_hidden_files_and_folders_are_left_out_and_counted(tmp_path, pattern):
    write(tmp_path, "a.md", ".draft.md", ".trash/b.md", ".trash/c.md")
    counters = Counters()
    assert documents(tmp_path / pattern, counters=counters) == ["a.md"]
    assert counters.counts["left_out"] == {"hidden_file": 2}


@pytest.mark.parametrize("pattern", ["", "*", "**/*"])
def test_an_output_inside_the_input_hides_only_its_own_files(tmp_path, pattern):
    docs = tmp_path / "docs"
    write(docs, "a.md", "out/b.md")
    (tmp_path / "link").symlink_to(docs / "out")
    assert documents(docs / pattern, tmp_path / "link") == ["a.md", "out/b.md"]
    write(
        docs / "out", "manifest.json", "report.html", "DATACARD.md", ".pivotqa/run.json", "pairs/shard-000000.parquet"
    )
    counters = Counters()
    assert documents(docs / pattern, tmp_path / "link", counters) == ["a.md", "out/b.md"]
    assert counters.to_json()["counts"] == {"pages": {"document": 2}}


def test_a_document_on_a_server_is_known_without_its_secrets(server):
    server.body = b"One."
    inputs = find_inputs([f"{server.url}/a.txt?sig=x/y".replace("://", f"://{user}:pw@") for user in "ab"], "/out")
    (split,) = split_inputs(inputs, None)
    assert {p.document_id for p in SplitReader(split, ReadOptions(), Counters(), print).paragraphs()} == {"a.txt"}


@pytest.mark.parametrize("pattern", ["", "*", "**/*.*"])
def test_unpublished_drafts_and_lock_files_are_counted_unless_they_are_named(tmp_path, pattern):
    write(tmp_path, "a.md", "_drafts/b.md", "~$c.docx")
    counters = Counters()
    assert documents(tmp_path / pattern, counters=counters) == ["a.md"]
    assert counters.counts["pages"] == {"document": 1, "draft": 1, "not_text": 1}
    assert documents(tmp_path / "_drafts" / pattern) == ["b.md"]


def test_a_search_index_dump_is_a_dump_and_no_table(write_jsonl):
    page = {"title": "Mill", "namespace": 0, "text": "It ground barley.", "source_text": "It ground barley."}
    path = write_jsonl([{"index": {"_type": "page", "_id": "1"}}, page], "enwiki-content.json")
    assert [source.kind for source in find_inputs([str(path)], "/out")] == ["dump"]


@pytest.mark.parametrize("pattern", ["", "/**/*.md"])
@pytest.mark.parametrize(("readme", "is_read"), [("Built on 2027-01-01 by pivotqa 0.3.0.", False), ("Mine.", True)])
def test_the_outputs_readme_is_a_document_only_if_the_user_wrote_it(tmp_path, pattern, readme, is_read):
    (tmp_path / "out").mkdir()
    for name, text in {"a.md": "A page.", "out/DATACARD.md": "A card.", "out/README.md": readme}.items():
        (tmp_path / name).write_text(text)
    inputs = find_inputs([f"{tmp_path}{pattern}"], str(tmp_path / "out"))
    names = {source.url.removeprefix(f"{tmp_path}/") for source in inputs if source.kind == "document"}
    assert names == ({"a.md", "out/README.md"} if is_read else {"a.md"})
