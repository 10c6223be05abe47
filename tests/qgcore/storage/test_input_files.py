import bz2
import gzip
import io
import lzma
import random
import zipfile
from contextlib import suppress
from itertools import islice

import fsspec
import pytest

from qgcore.errors import InputError, StoreError
from qgcore.storage import files, json_stream, text_files
from qgcore.storage.input_files import open_unpacked
from qgcore.storage.web import RemoteFile

TEXT = random.Random(0).randbytes(30_000).hex("\n", 30)


def read(url):
    with text_files.open_text(str(url)) as file:
        return "".join(file)


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return data.getvalue()


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip"])
def test_a_damaged_packing_is_refused_by_name_or_reads_whole(tmp_path, ending):
    path = tmp_path / f"a.txt.{ending}"
    files.write_chunks(str(path), [TEXT.encode()])
    data = zipped({"a.txt": TEXT}) if ending == "zip" else path.read_bytes()
    path.write_bytes(data)
    assert read(path) == TEXT
    for at in [*range(1, len(data), len(data) // 7), *range(len(data) - 70, len(data) - 1, 3)]:
        path.write_bytes(data[:at])
        with pytest.raises(InputError, match=path.name):
            read(path)
        path.write_bytes(data[:at] + bytes([data[at] ^ 255]) + data[at + 1 :])
        with suppress(InputError):
            assert read(path) == TEXT


@pytest.mark.parametrize(("ending", "pack"), [("bz2", bz2.compress), ("xz", lzma.compress)])
def test_a_corrupt_second_stream_is_not_the_end_of_the_file(tmp_path, ending, pack):
    path, stream = tmp_path / f"a.txt.{ending}", pack(TEXT.encode())
    path.write_bytes(stream + stream)
    assert read(path) == TEXT + TEXT
    path.write_bytes(stream + b"?" + stream[1:])
    with pytest.raises(InputError, match="a later compressed stream is corrupt"):
        read(path)


def test_a_zip_is_read_only_if_it_holds_one_file(tmp_path):
    path = tmp_path / "a.txt.zip"
    path.write_bytes(zipped({"a/": "", "__MACOSX/a/._a.txt": "?", "a/.DS_Store": "?", "a/a.txt": "One."}))
    assert read(path) == "One."
    path.write_bytes(zipped({"a.txt": "One.", "b.txt": "Two."}))
    with pytest.raises(InputError, match="holds 2 files"):
        read(path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none", "no such file"),
        ("file/a", "no such file"),
        ("", "is a folder"),
        ("link", "is a link"),
        ("loop", "cannot"),
    ],
)
def test_a_path_that_leads_to_no_file_is_named(tmp_path, name, cause):
    (tmp_path / "file").touch()
    (tmp_path / "link").symlink_to("gone")
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(InputError, match=f"{name}: {cause}"):
        read(tmp_path / name)


def test_a_failing_server_is_no_fault_of_the_file(server):
    server.body, server.faults = bz2.compress(TEXT.encode()), ["cut", *[503] * 50]
    with pytest.raises(StoreError):
        read(f"{server.url}/a.txt.bz2")


def test_text_is_fetched_from_a_store_in_large_blocks(monkeypatch):
    fsspec.filesystem("memory").pipe("/blocks.txt", TEXT.encode() * 10)
    fetched, take = [], RemoteFile._take
    monkeypatch.setattr(RemoteFile, "_take", lambda *a: fetched.append(take(*a)) or fetched[-1])
    assert read("memory://blocks.txt") == TEXT * 10
    assert sum(map(bool, fetched)) == 1


@pytest.mark.parametrize(
    ("text", "cause"), [("[" * 2000 + "]" * 2000, "nested too deep"), ("1" * 5000, "too long")], ids=["deep", "long"]
)
def test_json_past_the_parsers_limits_is_refused_by_name(tmp_path, text, cause):
    (tmp_path / "a").write_text(text)
    with pytest.raises(InputError, match=f"a: .*{cause}"):
        text_files.read_json(str(tmp_path / "a"))
    with pytest.raises(InputError, match=f"a: line 1 .*{cause}"):
        list(text_files.read_json_lines(str(tmp_path / "a")))


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip"])
def test_a_file_that_unpacks_to_far_more_than_its_size_is_refused(tmp_path, monkeypatch, ending):
    monkeypatch.setattr("qgcore.storage.input_files.UNCHECKED_BYTES", 1000)
    path = tmp_path / f"a.txt.{ending}"

    def write(text):
        files.write_chunks(
            str(path), [zipped({"a.txt": text}) if ending == "zip" else text.encode()], pack=ending != "zip"
        )

    write(TEXT)
    assert read(path) == TEXT
    write("a" * 1_000_000)
    with pytest.raises(InputError, match=f"{path.name}: unpacks to over"):
        read(path)


def test_a_line_or_json_value_past_its_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_ROW_CHARACTERS", 100)
    monkeypatch.setattr(text_files, "MAX_JSON_CHARACTERS", 100)
    url = str(tmp_path / "a")
    files.write_json_lines(url, [["a" * 200]])
    with pytest.raises(InputError, match="a: has a row of over 100 characters"):
        list(text_files.read_json_lines(url))
    for read_json in (text_files.read_json, lambda url: list(json_stream.read_items(url, "data"))):
        with pytest.raises(InputError, match="a: has a JSON value of over 100 characters"):
            read_json(url)


def test_a_huge_file_of_tiny_rows_is_refused_before_most_are_read(tmp_path):
    files.write_chunks(str(tmp_path / "a.gz"), [b"{}\n" * 11_000_000])
    lines = text_files.read_lines(str(tmp_path / "a.gz"))
    with pytest.raises(InputError, match="unpacks to over"):
        list(islice(lines, 100_000))


@pytest.mark.parametrize("row", [b"{}\n", b"{},"])
def test_a_tiny_file_of_very_many_rows_is_refused(tmp_path, row):
    (tmp_path / "a.gz").write_bytes(gzip.compress(row * 300_000))
    with pytest.raises(InputError, match="over 200,000 rows"), open_unpacked(str(tmp_path / "a.gz")) as file:
        file.read()
