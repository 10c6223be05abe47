import pytest

from qgcore.errors import InputError

SAID = "The lock was rebuilt in stone after the flood."


@pytest.fixture
def book(make_zip):
    def make_book(*bodies, spine=None, extra=None):
        numbers = range(len(bodies))
        items = "".join(
            f'<item id="c{n}" href="text/c%20{n}.xhtml" media-type="application/xhtml+xml"/>' for n in numbers
        )
        references = "".join(f'<itemref idref="c{n}"/>' for n in spine or numbers)
        head = '<?xml version="1.0"?><html><head><title/><link rel="stylesheet" href="../a.css"/></head>'
        return make_zip(
            {
                "META-INF/container.xml": '<container><rootfile full-path="OPS/a.opf"/></container>',
                "OPS/a.opf": '<package xmlns="opf" xmlns:dc="dc"><metadata><dc:title>Locks</dc:title></metadata>'
                f"<manifest>{items}</manifest><spine>{references}</spine></package>",
                "OPS/a.css": ".staff { display: none }",
                **{f"OPS/text/c {n}.xhtml": f"{head}<body>{body}</body></html>" for n, body in enumerate(bodies)},
                **(extra or {}),
            }
        )

    return make_book


def test_chapters_are_read_once_each_in_the_order_of_the_spine(read, book):
    data = book(f"<h1>Later</h1><p>{SAID}</p>", '<h1><a id="a"/>Early</h1><p>It is&nbsp;old.</p>', spine=[1, 0, 1])
    assert [(p.title, p.section, p.text) for p in read("a.epub", data)] == [
        ("Locks", "Early", "It is old."),
        ("Locks", "Later", SAID),
    ]


def test_notes_page_numbers_and_hidden_text_stay_out_of_the_prose(read, book, counters):
    body = """<section epub:type="toc"><p>The first chapter is here.</p></section><h1>Early</h1>
    <aside><h4>Note</h4></aside><p class="staff">A secret.</p>
    <p>The lock <span epub:type="pagebreak">12</span>is old.<a epub:type="noteref" href="#n">1</a></p>
    <aside epub:type="footnote"><p>See the ledgers.</p></aside>"""
    assert [(p.section, p.text) for p in read("a.epub", book(body))] == [("Early", "The lock is old.")]
    assert counters.counts["left_out"] == {"contents": 1, "label": 1, "footnote": 1, "hidden": 1}


def test_an_encrypted_chapter_is_refused_but_an_encrypted_font_is_not(texts_of, book):
    def encrypting(path):
        return book(f"<p>{SAID}</p>", extra={"META-INF/encryption.xml": f'<e><CipherReference URI="{path}"/></e>'})

    assert texts_of("a.epub", encrypting("OPS/font.otf")) == [SAID]
    with pytest.raises(InputError, match=r"a\.epub: is encrypted"):
        texts_of("a.epub", encrypting("OPS/text/c%200.xhtml"))


def test_the_chapters_share_one_limit(read, book):
    with pytest.raises(InputError, match=r"a\.epub: unpacks to over 2,000,000 bytes"):
        read("a.epub", book(*[" " * 900_000] * 3))
