from unittest.mock import Mock

import pytest


def test_a_page_that_breaks_the_cleaner_is_counted(read, write_dump, articles, monkeypatch):
    monkeypatch.setattr("qgcore.wiki.articles.clean", Mock(side_effect=IndexError))
    paragraphs, counters = read(write_dump(articles))
    assert (paragraphs, counters.counts["pages"]["failed"]) == ([], len(articles))


def test_running_out_of_memory_is_no_fault_of_a_page(read, write_dump, articles, monkeypatch):
    monkeypatch.setattr("qgcore.wiki.articles.clean", Mock(side_effect=MemoryError))
    with pytest.raises(MemoryError):
        read(write_dump(articles))
