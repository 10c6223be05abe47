import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from qgcore.errors import InputError
from qgcore.storage import files


def test_of_many_writers_all_see_the_first(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        seen = set(pool.map(lambda value: files.write_json_once(str(tmp_path / "a/commit.json"), value), range(32)))
    assert len(seen) == 1
    assert os.listdir(tmp_path / "a") == ["commit.json"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    files.write_bytes(str(tmp_path / "a"), b"old")
    with pytest.raises(TypeError):
        files.write_bytes(str(tmp_path / "a"), "not bytes")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a", b"old")]


def test_a_name_with_brackets_is_a_file_before_it_is_a_pattern(tmp_path):
    for name in ("a[1].txt", "a1.txt", "a2.txt"):
        (tmp_path / name).touch()
    assert files.expand(f"{tmp_path}/a[1].txt") == [f"{tmp_path}/a[1].txt"]
    assert files.expand(f"{tmp_path}/a?.txt") == [f"{tmp_path}/a1.txt", f"{tmp_path}/a2.txt"]


def test_a_file_where_a_folder_should_be_is_bad_input(tmp_path):
    (tmp_path / "taken").touch()
    for path in ("taken/a", "taken/b/a"):
        with pytest.raises(InputError, match="choose another output"):
            files.write_bytes(str(tmp_path / path), b"")


def test_a_missing_extra_is_named(monkeypatch):
    def missing(url):
        raise ImportError("Please install gcsfs")

    monkeypatch.setattr("fsspec.core.url_to_fs", missing)
    with pytest.raises(InputError, match="'gcp' extra"):
        files.exists("gs://bucket/dump.xml")
