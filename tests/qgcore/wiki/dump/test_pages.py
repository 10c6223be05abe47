from itertools import chain, repeat

import pytest

from qgcore.errors import InputError
from qgcore.paragraph import Paragraph
from qgcore.wiki import articles as articles_module
from qgcore.wiki.dump.pages import MAX_PAGE_CHARACTERS, parse_pages
from qgcore.wiki.errors import DamagedDump


def pages_of(body):
    return list(parse_pages([f"<mediawiki>{body}</mediawiki>".encode()], "dump"))


def test_history_gives_the_newest_revision_whatever_its_place():
    revisions = [(9, "2001", "old"), (3, "2020", "new"), (4, "2010", "middle")]
    body = "".join(
        f"<revision><id>{n}</id><timestamp>{year}</timestamp><contributor><id>77</id></contributor>"
        f"<text>{text}</text></revision>"
        for n, year, text in revisions
    )
    (page,) = pages_of(f"<page><title>A</title><id>1</id>{body}</page>")
    assert (page.id, page.revision_id, page.text) == ("1", 3, "new")


@pytest.mark.parametrize(
    ("title", "text", "skip"),
    [
        ("Talk:A", "Words.", "other_namespace"),
        ("Star Wars: A Title", "Words.", None),
        ("A", "#Redirect [[B]]", "redirect"),
        ("A", "", "empty"),
        ("", "Words.", "malformed"),
    ],
)
def test_old_schemas_are_judged_by_title_and_text(title, text, skip):
    (page,) = pages_of(f"<page><title>{title}</title><revision><text>{text}</text></revision></page>")
    assert page.skip == skip


def test_localised_files_and_categories_are_cut(read, tmp_path):
    (tmp_path / "de.xml").write_text(
        '<mediawiki><siteinfo><namespaces><namespace key="6">Datei</namespace><namespace key="14">Kategorie</namespace>'
        "</namespaces></siteinfo><page><title>A</title><ns>0</ns><id>1</id><revision>"
        "<text>[[Datei:A.jpg|mini|Ein Bild.]]\nEin Satz.[[Kategorie:B]]</text></revision></page></mediawiki>"
    )
    assert [paragraph.text for paragraph in read(tmp_path / "de.xml")[0]] == ["Ein Satz."]


def test_a_paragraph_knows_where_it_came_from(read, write_dump):
    paragraphs, _ = read(write_dump({"A & B": "First.\n\n== Later ==\nSecond."}))
    assert paragraphs[1] == Paragraph(
        "A & B",
        "Second.",
        "Later",
        1,
        "1",
        1001,
        "https://en.wikipedia.org/w/index.php?oldid=1001",
    )


def test_a_bad_page_is_counted_with_its_title_and_costs_only_itself(read, write_dump, monkeypatch):
    clean = articles_module.clean
    monkeypatch.setattr(articles_module, "clean", lambda text, site: 1 / 0 if text == "boom" else clean(text, site))
    bad = {"Huge": "x" * (MAX_PAGE_CHARACTERS + 1), "Deep": "{{" * 500, "Odd": "boom"}
    paragraphs, counters = read(write_dump({**bad, "Good": "Fine words."}))
    assert [paragraph.title for paragraph in paragraphs] == ["Good"]
    assert counters.examples == {"pages/too_large": ["Huge"], "pages/too_deep": ["Deep"], "pages/failed": ["Odd"]}


def test_entity_expansion_is_refused(read, tmp_path):
    (tmp_path / "dump.xml").write_text('<!DOCTYPE m [<!ENTITY a "aaaa">]><mediawiki>&a;</mediawiki>')
    with pytest.raises(InputError, match="declares the XML entity 'a'"):
        read(tmp_path / "dump.xml")


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("bench-multistream.xml.bz2", 229),
        ("enwiki-2016.xml.bz2", 106),
        ("enwiki-2019-slice.xml.bz2", 68),
        ("elwikivoyage-multistream.xml.bz2", 16),
        ("enwiki-2019-history.xml.xz", 2),
        ("enwiki-2009-schema03.xml.gz", 2),
        ("bgwiki-utf16.xml.bz2", 1),
        ("simplewiki-2019.xml.bz2", 6),
        ("aawiki-20260101-pages-meta-current.xml.bz2", 0),  # its one article is blank
        ("simplewiki-content-file-export.xml", 0),
    ],
)
def test_real_dumps_give_their_articles(read, real_data, name, count):
    paragraphs, counters = read(real_data / "wiki" / "dumps" / name)
    assert counters.counts["pages"]["article"] == count
    assert not {"failed", "too_deep", "too_large", "malformed"} & set(counters.counts["pages"])
    assert not [p.text for p in paragraphs if "thumb|" in p.text or "Категория:" in p.text or "Κατηγορία:" in p.text]


@pytest.mark.parametrize(
    ("opening", "filler", "cause"),
    [
        (b"<page><revision><text>", b"a", "a page has over 4,000,000 bytes"),
        (b"", b" ", "a page has over 4,000,000 bytes"),
        (b'<page a="', b"a", "an XML tag or comment has over"),
        (b"<!--", b"a", "an XML tag or comment has over"),
        (b"", b"<a>", "a page has over 100,000 XML elements"),
    ],
)
def test_an_endless_page_or_token_is_damage_and_is_not_read_to_its_end(monkeypatch, opening, filler, cause):
    monkeypatch.setattr("qgcore.wiki.dump.pages.MAX_RECORD_BYTES", 4_000_000)
    pieces = chain([b"<mediawiki><page><title>A</title></page>", opening], repeat(filler * 50_000))
    with pytest.raises(DamagedDump, match=f"{cause}.*the last good page is 'A'"):
        list(parse_pages(pieces, "dump"))


@pytest.mark.parametrize("content", [b"<mediawiki><page>", b"<html>"])
def test_a_message_holds_no_secret_of_the_url(content):
    with pytest.raises(InputError, match=r"^https://dumps\.example/a\.xml: is"):
        list(parse_pages([content], "https://ann:pw@dumps.example/a.xml?sig=abc"))
