import gzip
import json

import pytest

from qgcore.paragraph import Paragraph
from qgcore.wiki.categories import categories_among
from qgcore.wiki.dump.cirrus import is_cirrus_dump, parse_cirrus_pages
from qgcore.wiki.errors import DamagedDump

ARTICLE = {
    "namespace": 0,
    "title": "Orvale",
    "version": 77,
    "wiki": "enwiki",
    "source_text": "==Mill==\nIt is [[old]].",
}


def dump_of(*records):
    lines = [line for number, record in enumerate(records, 1) for line in ({"index": {"_id": str(number)}}, record)]
    return "".join(f"{json.dumps(line)}\n" for line in lines).encode()


def test_articles_are_read_from_their_wikitext_and_other_pages_are_counted(read, tmp_path):
    path = tmp_path / "content.json.gz"
    path.write_bytes(gzip.compress(dump_of(ARTICLE, {**ARTICLE, "namespace": 4}, {"title": "Tessen"}, ["broken"])))
    paragraphs, counters = read(path)
    url = "https://en.wikipedia.org/w/index.php?oldid=77"
    assert paragraphs == [Paragraph("Orvale", "It is old.", "Mill", 0, "1", 77, url)]
    assert counters.counts["pages"] == {"article": 1, "other_namespace": 1, "empty": 1, "malformed": 1}


@pytest.mark.parametrize("content", [b'{"index": 1, "text": "A row."}\n', dump_of({"text": "A row."}), b"\xff", b""])
def test_other_json_is_not_taken_for_a_dump(tmp_path, content):
    (tmp_path / "rows.jsonl").write_bytes(content)
    assert not is_cirrus_dump(str(tmp_path / "rows.jsonl"))


def test_the_categories_that_templates_add_are_seen():
    (page,) = parse_cirrus_pages([dump_of({**ARTICLE, "category": ["Tide mills"]})], "dump")
    assert categories_among(["tide_mills", "Rivers"], page.text, page.site) == {"tide_mills"}


@pytest.mark.parametrize("lost_bytes", [10, len(json.dumps(ARTICLE)) + 1])
def test_a_dump_that_is_cut_short_names_its_last_good_page(lost_bytes):
    pages = parse_cirrus_pages([dump_of(ARTICLE, ARTICLE)[:-lost_bytes]], "dump")
    assert next(pages).title == "Orvale"
    with pytest.raises(DamagedDump, match="the last good page is 'Orvale'"):
        next(pages)
