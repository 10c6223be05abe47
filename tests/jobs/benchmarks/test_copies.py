from jobs.benchmarks.copies import read_pages, write_copies


def test_no_copy_is_dropped_as_a_repeat(cli, write_dump, articles, tmp_path):
    write_copies(*read_pages(str(write_dump(articles))), 3, tmp_path / "copies.xml.bz2")
    result = cli("extract", tmp_path / "copies.xml.bz2", "--output", tmp_path / "out").result
    assert (result["pages"], result["paragraphs"]) == ({"article": 120}, {"kept": 240})
