import gzip

import pytest

from qgcore.errors import InputError
from qgcore.storage import outputs


@pytest.mark.parametrize("name", ["answers.json", "answers.json.gz"])
def test_a_rerun_does_nothing_and_other_content_needs_overwrite(tmp_path, name):
    path = tmp_path / name
    outputs.write_output(str(path), [b"first"], overwrite=False)
    inode = path.stat().st_ino
    outputs.write_output(str(path), [b"fir", b"st"], overwrite=False)
    with pytest.raises(InputError, match="--overwrite"):
        outputs.write_output(str(path), [b"first and more"], overwrite=False)
    assert path.stat().st_ino == inode
    outputs.write_output(str(path), [b"second"], overwrite=True)
    assert (gzip.decompress if name.endswith(".gz") else bytes)(path.read_bytes()) == b"second"


def test_if_one_file_is_refused_none_is_written(tmp_path):
    (tmp_path / "second").write_text("precious")

    def write_both():
        with outputs.output_files(overwrite=False) as staged:
            staged.write(str(tmp_path / "first"), [b"new"])
            staged.write(str(tmp_path / "second"), [b"new"])

    with pytest.raises(InputError, match="second: already holds"):
        write_both()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"second": "precious"}


def test_a_folder_is_never_replaced_by_a_file(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        outputs.write_output(str(tmp_path), [b""], overwrite=True)


def test_names_on_a_store_are_compared_without_their_dots_and_slashes():
    assert outputs.is_same_file("memory://bucket/a/../corpus/", "memory://bucket/corpus")
    assert outputs.is_inside("memory://bucket/corpus/pairs", "memory://bucket/corpus")
    assert not outputs.is_inside("memory://bucket/corpus-2", "memory://bucket/corpus")
