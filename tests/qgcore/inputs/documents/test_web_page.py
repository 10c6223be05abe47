import pytest

LOCK = "The upper lock was rebuilt in stone by the canal company after the great flood of 1902."
WEIR = "The weir below the town holds back enough water to turn the wheel all through the summer."


def test_only_the_main_text_is_read(read):
    page = f"""<html><head><title>Locks | Canal Times</title></head><body>
    <div role="dialog"><p>This site and its partners keep cookies on your device to count visits.</p></div>
    <div role="navigation"><a href="/">Front page</a> <a href="/b">Boats for sale</a></div>
    <main><h1>Locks</h1><p>{LOCK}</p><p style="display: none">You have been signed out of your account.</p></main>
    <aside><p>Seven towpaths that you must walk before the autumn comes.</p></aside>
    <div id="comments"><p>What a fine story, since my aunt kept that lock for years!</p></div>
    <div role="contentinfo">All rights are reserved by the Canal Times company.</div></body></html>"""
    assert [(p.title, p.text) for p in read("a.html", page)] == [("Locks", LOCK)]


@pytest.mark.parametrize(
    "form",
    [
        "<table><tr><td><h1>Locks</h1><p>{}</p><p>{}</p></td></tr></table>",
        "<header><nav><a href='/'>Home</a></header><main><p>{}</p><p>{}</p></main>",
        "<p>{}</p><![ odd </p><p>{}</p>",
        "<div>{}<br>\n<br/>{}</div>",
        "<main><section id='locks'><h1>Locks</h1><p>{}</p><section id='sharing'><h2>Sharing</h2><p>{}</p></main>",
    ],
)
def test_odd_layouts_lose_no_text(texts_of, form):
    assert texts_of("a.html", form.format(LOCK, WEIR)) == [LOCK, WEIR]


def test_a_sentence_keeps_its_inline_words(read):
    page = """<title>Locks</title><h2>Power<a class="headerlink" href="#p">¶</a></h2>
    <p>It gave <math><mn>9</mn><mi>kW</mi></math> on <time>May 4<sup>th</sup></time>.<sup><a href="#n">3</a></sup>
    Press <button>Go</button> or run <code>turn</code> for 10<sup>6</sup> turns.</p>"""
    expected = "It gave 9 kW on May 4th. Press Go or run turn for 10^6 turns."
    assert [(p.section, p.text) for p in read("a.html", page)] == [("Power", expected)]


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-8", "utf-16"])
def test_a_page_is_read_in_its_own_encoding(texts_of, encoding):
    text = "The keeper’s café opened in 1921 beside the upper lock."
    assert texts_of("a.html", f'<html><meta charset="{encoding}"><p>{text}</p>'.encode(encoding)) == [text]


@pytest.mark.parametrize("flood", ["<a ", "<!-- a> ", "&#" + "9" * 9])
def test_a_flood_of_unclosed_markup_costs_nothing_before_it(texts_of, flood):
    assert texts_of("a.html", f"<p>{LOCK}<p>{flood * 20_000}")[0] == LOCK


def test_a_style_sheet_beside_the_page_hides_text(texts_of, counters, tmp_path):
    (tmp_path / "site.css").write_text(".staff { display: none }")
    links = '<link rel="stylesheet" href="lost.css"><link rel="stylesheet" href="site.css?v=2">'
    assert texts_of("a.html", f'{links}<p>{LOCK}</p><p class="staff">{WEIR}</p>') == [LOCK]
    assert counters.counts["left_out"] == {"hidden": 1}


def test_a_page_of_unclosed_wrappers_keeps_every_paragraph(texts_of):
    sentences = [f"Gate {number} was hung in oak." for number in range(1000)]
    assert texts_of("a.html", "".join(f"<div><p>{sentence}</p>" for sentence in sentences)) == sentences


def test_a_site_generators_source_loses_its_comments_and_may_be_a_draft(read):
    body = f"<p>{LOCK}</p>{{% comment %}}<p>{WEIR}</p>{{% endcomment %}}"
    assert [(p.title, p.text) for p in read("a.html", f"---\r\ntitle: Locks\r\n---\r\n{body}")] == [("Locks", LOCK)]
    assert read("a.html", f"---\npublished: false\n---\n{body}") == []
