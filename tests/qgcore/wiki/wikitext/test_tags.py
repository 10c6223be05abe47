import pytest

from qgcore.wiki.wikitext.cleaner import clean


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ('It is at <maplink zoom="9" text="the [[weir]]" /> now.', ["It is at the weir now."]),
        ("It is at <maplink text='the weir'>{\"type\": 1}</maplink> now.", ["It is at the weir now."]),
        ('<languages/>\n<translate><!--T:1--> It is in <tvar name="1">/var</tvar>.</translate>', ["It is in /var."]),
        ("<translate>\n<!--T:1-->\nIt is in <tvar|1>/var</>.\n</translate>", ["It is in /var."]),
        ("<tabber>\n|-|Youth=\nShe was born.\n|-|Age=She died.\n</tabber>", ["She was born.", "She died."]),
        ("<tabber>Youth=She was born.|-|Age=She died.</tabber>", ["She was born.", "She died."]),
        ("Begin at {{marker|type=see|name=the castle|lat=55}} today.", ["Begin at the castle today."]),
        ("* {{see | name=Mill | price=4 | content=It is old.}}\n* {{eat|name=Inn}}\nGo.", ["Mill: It is old.", "Go."]),
        ("It is at <http://mill.example/>.", ["It is at <http://mill.example/>."]),
        ("{{see|Mill}}\nIt takes a List<T> or <a hidden cost>.", ["It takes a List<T> or <a hidden cost>."]),
    ],
)
def test_the_markup_of_other_wikis_keeps_its_text(prose, wikitext, expected):
    assert prose(wikitext) == expected


def test_a_translated_heading_names_its_section():
    assert (
        clean("<translate>\n== Backups == <!--T:1-->\n\n<!--T:2-->\nIt is safe.\n</translate>")[0].section == "Backups"
    )


@pytest.mark.parametrize(
    "tag",
    ['<maplink zoom="9" />', "<gloss>the weir</gloss>", '<place name="weir"/>', "\n<gloss>\nthe\n\nweir\n</gloss>\n"],
)
def test_an_unknown_tag_that_held_words_is_a_hole(tag):
    assert [paragraph.flaw for paragraph in clean(f"It is at{tag}and so on.")] == ["hole"]


def test_an_unknown_tag_on_lines_of_its_own_is_counted():
    assert [p.flaw for p in clean("Before.\n\n<quiz>\nIt holds words.\n</quiz>\n\nAfter.")] == [None, "hole", None]


@pytest.mark.parametrize(
    "hidden",
    [
        '<span style="display:none">A <b>secret</b> <span>here</span>.</span>',
        '\n\n<div style="visibility: hidden">\nA secret.\n\n<div>\n==Secret==\n</div>\nA secret.\n</div>',
        "<p hidden>A secret.</p>",
        "<span class='hidden'>A secret.</span>",
        '<style>.staff { display: none }</style><span class="staff">A secret.</span>',
        "{{nowrap|<span style='font-size:0'>A secret.</span>&nbsp;}}",
        "<span style=display:none>An unclosed secret.",
    ],
)
def test_hidden_text_is_counted_and_left_out(read, write_dump, hidden):
    paragraphs, counters = read(write_dump({"Mill": f"It is old. {hidden}\n\nIt is big."}))
    assert [(p.section, p.text) for p in paragraphs] == [("", "It is old."), ("", "It is big.")]
    assert counters.counts["left_out"] == {"hidden": 1}
