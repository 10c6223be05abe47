import pytest

from qgcore.errors import InputError
from qgcore.inputs.documents import hidden_html
from qgcore.inputs.documents.html_blocks import read_html


def shown(sheet, body):
    return [block.text or block.kind for block in read_html(f"<style>{sheet}</style><p>Shown.</p>{body}")]


@pytest.mark.parametrize(
    ("sheet", "body"),
    [
        ("", "<div hidden><p>Text.</p><p hidden>More.</p></div>"),
        ("", '<p class="note visually-hidden">Text.</p>'),
        ("", '<p style="color: #FFF">Text.</p>'),
        ("", '<p><font color="white">Text.</font></p>'),
        ("/* a */ h1, .a { display : none }", '<p class="b a">Text.</p>'),
        ("#a { visibility: hidden }", '<p id="a">Text.</p>'),
        ("div.a > p + p { opacity: 0 }", '<div class="a"><p></p><p>Text.</p></div>'),
        (".a p { font-size: 0 }", '<div class="a"><div><p>Text.</p></div></div>'),
        ("[data-staff] { display: none }", "<p data-staff>Text.</p>"),
        ("@media screen { .a { display: none } }", '<p class="a">Text.</p>'),
        (".a { display: none !important }", '<p class="a" style="display: block">Text.</p>'),
        ("#a { display: none } .a { display: block }", '<p id="a" class="a">Text.</p>'),
        ("a:::b {display: none} .a { position: absolute; left: -9999px }", '<p class="a">Text.</p>'),
    ],
)
def test_hidden_text_is_counted_and_left_out(sheet, body):
    assert shown(sheet, body) == ["Shown.", "hidden"]


@pytest.mark.parametrize(
    ("sheet", "body"),
    [
        ("", '<p class="d-none d-md-block">Text.</p>'),
        ("", '<div role="tabpanel" hidden>Text.</div>'),
        ("", '<div style="background: navy"><p style="color: white">Text.</p></div>'),
        ("", '<div style="font-size: 0"><p style="font-size: 16px">Text.</p></div>'),
        (".a { font-size: 0 } .a p { font-size: 1rem }", '<div class="a"><p>Text.</p></div>'),
        ("@media print { .a { display: none } }", '<p class="a">Text.</p>'),
        ("@media (max-width: 600px) { .a { display: none } }", '<p class="a">Text.</p>'),
        (".a { display: none } .a.open { display: block }", '<p class="a open">Text.</p>'),
        (".a { display: none } input:checked ~ .a { display: block }", '<input><p class="a">Text.</p>'),
        (".a { opacity: 0; transition: opacity 1s }", '<p class="a">Text.</p>'),
        (".a::before { display: none } body { display: none }", '<p class="a">Text.</p>'),
    ],
)
def test_text_that_a_visitor_sees_or_can_open_is_kept(sheet, body):
    assert shown(sheet, body) == ["Shown.", "Text."]


def test_a_long_selector_on_a_deep_page_is_matched_quickly():
    assert shown("div " * 30 + "p { display: none }", "<div>" * 1000 + "<p>Text.") == ["Shown.", "hidden"]


def test_the_work_of_matching_has_a_limit(monkeypatch):
    monkeypatch.setattr(hidden_html, "MAX_SELECTOR_TESTS", 100)
    with pytest.raises(InputError, match="over 100 tests"):
        shown("".join(f"[a{number}] {{display: none}}" for number in range(50)), "")
