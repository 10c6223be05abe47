import errno
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from fsspec.implementations.memory import MemoryFileSystem

from qgcore.errors import InputError, StoreError
from qgcore.storage import files


def test_of_many_writers_all_see_the_first(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        seen = set(pool.map(lambda value: files.write_once(str(tmp_path / "a/commit.json"), b"%d" % value), range(32)))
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
    monkeypatch.setitem(sys.modules, "gcsfs.core", None)
    with pytest.raises(InputError, match="'gcp' extra"):
        files.exists("gs://bucket/dump.xml")


def test_two_colons_are_part_of_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write_bytes("a::b/std::vector.md", b"text")
    assert (tmp_path / "a::b/std::vector.md").read_bytes() == b"text"
    assert files.expand("a::b/*.md") == [f"{tmp_path}/a::b/std::vector.md"]


@pytest.mark.parametrize("pattern", ["*.txt", "*/b.txt", "**/*.txt", "x/**/c.txt", "[xy]/*"])
@pytest.mark.parametrize("protocol", ["", "memory://"])
def test_patterns_match_as_pythons_do(tmp_path, pattern, protocol):
    for name in ("a.txt", "a.md", "x/b.txt", "x/z/c.txt", "y/b.txt"):
        for root in {"", protocol}:
            files.write_bytes(f"{root}{tmp_path}/{name}", b"")
    expected = sorted(files.absolute(f"{protocol}{path}") for path in tmp_path.glob(pattern))
    assert files.expand(f"{protocol}{tmp_path}/{pattern}") == expected


def test_a_walk_follows_links_once_and_keeps_a_broken_one_in_view(tmp_path):
    files.write_bytes(f"{tmp_path}/elsewhere/a.txt", b"")
    (docs := tmp_path / "docs").mkdir()
    for name, target in {"linked": tmp_path / "elsewhere", "loop": docs, "broken.txt": tmp_path / "gone"}.items():
        (docs / name).symlink_to(target)
    assert files.walk(str(docs)) == [f"{docs}/broken.txt", f"{docs}/linked/a.txt"]
    with pytest.raises(InputError, match=r"broken\.txt: is a link to a file that is gone"):
        files.exists(f"{docs}/broken.txt")


@pytest.mark.parametrize(
    "look", [files.exists, files.is_folder, files.list_names, files.walk, files.expand, files.remove]
)
def test_a_failing_store_is_never_an_empty_one(look, monkeypatch):
    def fail(*_, **__):
        raise OSError("Bad Gateway")

    files.write_bytes("memory://failing/folder/a", b"")
    for request in ("info", "ls"):
        monkeypatch.setattr(MemoryFileSystem, request, fail)
    with pytest.raises(StoreError, match=r"is failing \(OSError: Bad Gateway; 4 tries"):
        look("memory://failing/folder")


def test_a_create_that_was_lost_in_other_words_gives_the_winners_bytes(monkeypatch):
    pipe = MemoryFileSystem.pipe_file

    def lose(self, path, data, mode):
        pipe(self, path, b"theirs")
        raise OSError(errno.EINVAL, "At least one of the pre-conditions you specified did not hold")

    monkeypatch.setattr(MemoryFileSystem, "pipe_file", lose)
    assert files.write_once("memory://race/commit", b"ours") == b"theirs"


@pytest.mark.parametrize(
    ("pattern", "taken", "hidden"),
    [
        ("**/*.md", ["a.md", "x/b.md"], [".c.md", ".trash", "x/.git"]),
        ("*/*.md", ["x/b.md"], [".trash"]),
        (".*.md", [".c.md"], []),
        (".trash/*.md", [".trash/d.md"], []),
        ("**/.git/*", ["x/.git/e.md"], [".trash"]),
    ],
)
def test_a_pattern_takes_hidden_files_only_if_it_names_them(tmp_path, pattern, taken, hidden):
    for name in ("a.md", "x/b.md", ".c.md", ".trash/d.md", "x/.git/e.md"):
        files.write_bytes(f"{tmp_path}/{name}", b"")
    matches = files.search_pattern(f"{tmp_path}/{pattern}")
    assert [[url.removeprefix(f"{tmp_path}/") for url in urls] for urls in matches] == [taken, hidden]
