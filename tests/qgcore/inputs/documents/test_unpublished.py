import pytest

SHOWN = "The mill at Orvale was built in 1820, and it ground barley for the farms of the valley."
SECRET = "The owner of the mill keeps this sentence from every visitor."


@pytest.mark.parametrize(
    "head",
    [
        '<style>@import url("hides.css");</style>',
        '<link rel=stylesheet href="imports.css">',
        '<link rel=stylesheet href="/root.css">',
        "<style>article { color: red; .x { display: none } }</style>",
        "<style>p { &.x { display: none; b { color: red } } }</style>",
        "<style>:root { --d: none } .x { display: var(--d) }</style>",
    ],
)
def test_a_rule_hides_text_however_it_is_reached(read, tmp_path, head):
    (tmp_path / "docs").mkdir()
    (tmp_path / "root.css").write_text(".x { display: none }")
    (tmp_path / "docs/hides.css").write_text('@import "imports.css"; .x { display: none }')
    (tmp_path / "docs/imports.css").write_text('@import "hides.css";')
    page = f"<html><head>{head}</head><body><article><p>{SHOWN}</p><p class=x>{SECRET}</p></article></body></html>"
    assert [paragraph.text for paragraph in read("docs/a.html", page)] == [SHOWN]


@pytest.mark.parametrize(
    ("source", "texts"),
    [
        (f"Title: Mill\nStatus: draft\n\n{SECRET}", []),
        (f"Title: Mill\nStatus: published\n\n{SHOWN}", [SHOWN]),
        (f'{{\n"draft": true\n}}\n\n{SECRET}', []),
        (f"{SHOWN}\n\n{{% capture note %}}\n\n{SECRET}\n\n{{% endcapture %}}", [SHOWN]),
    ],
)
def test_a_site_generators_draft_or_captured_text_is_left_out(read, source, texts):
    assert [paragraph.text for paragraph in read("a.md", source)] == texts
