import pytest

from benchmarks.extract import read_dump, write_copies


@pytest.mark.parametrize(("one_stream", "streams"), [(False, 5), (True, 1)])
def test_no_copy_is_dropped_as_a_repeat(cli, write_dump, articles, tmp_path, one_stream, streams):
    write_copies(read_dump(str(write_dump(articles))), 3, tmp_path / "copies.xml.bz2", one_stream=one_stream)
    assert (tmp_path / "copies.xml.bz2").read_bytes().count(b"BZh9") == streams
    result = cli("extract", tmp_path / "copies.xml.bz2", "--output", tmp_path / "out").result
    assert (result["pages"], result["paragraphs"]) == ({"article": 120}, {"kept": 240})
