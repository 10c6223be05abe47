import pytest

from qgcore.errors import InputError

SAID = "The lock was rebuilt in stone after the flood."


@pytest.mark.parametrize(
    "form",
    [
        '!!! note "Winter hours"\n\n    {}',
        "!!!tip\n    {}",
        '???+ warning inline end "Hours"\n\n\n    {}',
        "!!! note {}",
        '=== "Linux"\n\n    !!! note\n        {}',
        "> [!WARNING]\n> {}",
        "> [!tip]- Hours\n> {}",
        ":::tip Before you go\n{}\n:::",
        "::::note[Hours]\n:::info\n\n{}\n\n:::\n::::",
        ":::{{note}}\n:class: wide\n{}\n:::",
        "```{{note}}\n{}\n```",
        "/// note | Hours\n{}\n///",
        "(lock)=\n{}\n\n```{{toctree}}\nweir\n```\n\n:::{{toctree}}\nweir\n:::",
        "::: mill.wheel.Wheel\n    options:\n      members: all\n\n{}",
        "{{{{< hint info >}}}}\n{}\n{{{{< /hint >}}}}\n\n{{% highlight c %}}\nint a;\n{{% endhighlight %}}",
        "import Tabs from '@theme/Tabs';\nexport const A = () => {{\n\n  return 1;\n\n}};\n\n{}",
        '<Tabs>\n  <TabItem value="a" icon={{<Boat />}}>\n    {}\n  </TabItem>\n</Tabs>',
        '<div class="grid" markdown>\n{}\n</div>',
        "{{/* a note */}}\n<!-- a\n\nnote -->\n[TOC]\n\n{}\n{{: .wide }}\n\n*[HTML]: Hypertext",
        "- [x] {}",
    ],
)
def test_a_dialects_block_gives_its_text_alone(texts_of, form):
    assert texts_of("a.md", form.format(SAID)) == [SAID]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("It closed.[^1] It is ~~a mill~~ a museum.", "It closed. It is a museum."),
        ('See [[Lock|the lock]], [[Weir]] and [it]({{< ref "a.md" >}}).', "See the lock, Weir and it."),
        ('A {{< term text="sluice" >}} is a gate.', "A sluice is a gate."),
        ("See [PEP 8][] and [`Wheel`][mill.Wheel], not a[1][2].", "See PEP 8 and Wheel, not a[1][2]."),
        ("It gives a List<String> or a Map<K, V> of <b>all</b>.", "It gives a List<String> or a Map<K, V> of all."),
        ("Write `{{ name }}` or `[[a]]` or {func}`~mill.turn`.", "Write {{ name }} or [[a]] or turn()."),
        (":material-boat:{ .lg .middle } Press ++ctrl+c++ ==now==, at 10:30:45.", "Press Ctrl+C now, at 10:30:45."),
        ("It costs $5 or $6 for $n$ in $HOME/$USER.", "It costs $5 or $6 for n in $HOME/$USER."),
        ("Ask {{ site.owner }} for it. It is $\\pi$ wide. It is old.", "It is old."),
    ],
)
def test_a_dialects_inline_marks_do_not_show(texts_of, source, text):
    assert texts_of("a.md", source) == [text]


@pytest.mark.parametrize(
    "front",
    [
        '+++\ntitle = "Locks: a guide"\ntags = ["a"]\n+++',
        "---\n# Edit with care\ntitle: Locks: a guide\ntags:\n  - a\n---",
    ],
)
def test_front_matter_gives_only_the_title(read, front):
    assert [(p.title, p.text) for p in read("a.md", f"{front}\n\n{SAID}")] == [("Locks: a guide", SAID)]


def test_a_heading_loses_its_anchor_and_its_number(read):
    assert (
        read("a.md", f"# Locks {{#top}}\n## 2.1. Hours ## {{: #hours }}\n{SAID}", 120)[0].text
        == f"Locks: Hours\n{SAID}"
    )


@pytest.mark.parametrize("sentence", ["Put rows in a <table> element.", "<script> is the tag for code."])
def test_a_tag_that_prose_speaks_of_swallows_nothing(texts_of, sentence):
    assert texts_of("a.md", f"{sentence}\n\n## Locks\n\n{SAID}") == [sentence, SAID]


def test_a_footnotes_text_is_kept(texts_of):
    assert texts_of("a.md", f"It is old.[^a]\n\n[^a]: {SAID}") == ["It is old.", SAID]


@pytest.mark.parametrize(
    "front", ["---\ndraft: true\n---", "+++\ndraft = true\n+++", "---\ntitle: A: b\npublished: false\n---"]
)
def test_a_draft_is_left_out_and_named(read, counters, front):
    assert read("a.md", f"{front}\n{SAID}") == []
    assert counters.examples["pages/draft"][0].endswith("a.md")


def test_a_page_that_is_no_draft_is_read(texts_of):
    assert texts_of("a.md", f"---\ndraft: false\npublished: 2020-05-01\n---\n{SAID}") == [SAID]


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="display: none">\n\nSECRET\n\n<div>\nSECRET\n</div>\n\nSECRET\n\n</div>',
        "<section hidden>\n## SECRET\nSECRET\n</section>",
        "<div style={{color: 'red', fontSize: 0}}>\nSECRET\n</div>",
        '<div className="d-none">\nSECRET\n</div>',
        '<style>.staff p { display: none }</style>\n\n<div class="staff">\nSECRET\n</div>',
        '<span style="color: white">SECRET</span>',
        "SECRET\n{: .hidden }",
        "[SECRET]{.hidden}",
        "::: {.content-hidden}\n::: note\nSECRET\n:::\nSECRET\n:::",
        ":::{only} internal\nSECRET\n:::",
        "```{only} latex\nSECRET\n```",
    ],
)
def test_text_that_attributes_hide_is_counted_and_left_out(texts_of, counters, hidden):
    assert texts_of("a.md", f"{SAID}\n\n{hidden}\n\n<div>\nIt is *old*.\n</div>") == [SAID, "It is old."]
    assert counters.counts["left_out"] == {"hidden": 1}


@pytest.mark.parametrize("mark", ["- ", "1. ", "> "])
def test_nothing_is_lost_in_or_after_deep_nesting(texts_of, mark):
    indent = mark if mark == "> " else " " * len(mark)
    items = [f"Item {level} is here." for level in range(130)]
    source = "\n".join(indent * level + mark + item for level, item in enumerate(items))
    assert texts_of("a.md", f"{source}\n\n{SAID}") == [*items, SAID]


def test_sparse_tables_are_counted_without_being_built(texts_of, counters):
    table = "|a" * 2000 + "|\n" + "|-" * 2000 + "|\n" + "x\n" * 2000
    assert texts_of("a.md", f"{table}\n{table}# Locks\n{SAID}") == [SAID]
    assert counters.counts["left_out"] == {"table": 2}


def test_a_flood_of_brackets_is_a_counted_hole(texts_of, counters):
    assert texts_of("a.md", f"{SAID}\n\n{'[' * 100_000}") == [SAID]
    assert counters.counts["paragraphs"] == {"hole": 1}


def test_a_long_address_is_not_repeated_for_each_reference(texts_of):
    assert texts_of("a.md", f"[a]: {'b' * 500_000}\n\n{'[a] ' * 2000}") == [" ".join(["a"] * 2000)]


def test_directives_nested_without_end_are_refused(read):
    with pytest.raises(InputError, match=r"a\.md: its directives are nested over 20 deep"):
        read("a.md", "```{note}\n" * 100)
