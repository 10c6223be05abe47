import bz2
import logging
import os
import sys

import pytest

from qgcore.counters import Counters
from qgcore.errors import InputError
from qgcore.inputs.finding import find_inputs
from qgcore.inputs.reading import Reading, read_split
from qgcore.inputs.splits import split_inputs


def documents(pattern):
    splits = split_inputs(find_inputs([str(pattern)], "/out"), None)
    return [paragraph.document_id for split in splits for paragraph in read_split(split, Reading(), Counters(), print)]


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
