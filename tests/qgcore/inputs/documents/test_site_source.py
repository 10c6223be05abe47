import pytest

from qgcore.inputs.documents.blocks import HOLE
from qgcore.inputs.documents.site_source import cut_comments


@pytest.mark.parametrize(
    "form",
    [
        "<!-- X -->",
        "%% X %%",
        "%%X%%",
        "{# X #}",
        "{#- X -#}",
        "{#X#}",
        "{% comment %}X{% endcomment %}",
        "{%- comment 'why' -%}X{%- endcomment -%}",
        "{{/* X */}}",
        "{{- /* X */ -}}",
        "{{< comment >}}X{{< /comment >}}",
        "{/* X */}",
        "{{!-- X --}}",
        "<%# X %>",
        "{::comment}X{:/}",
        "{>> X <<}",
        "{% if false %}X{% if a %}X{% else %}X{% endif %}X{% endif %}",
        "{% unless true %}X{% endunless %}",
    ],
)
def test_a_comment_is_cut_whole_and_counted(form):
    comment = form.replace("X", "It is a `secret`.\n\n## So is this {#top}\n\nAnd this")
    assert cut_comments(f"One {comment}two.") == ("One two.", 1)


@pytest.mark.parametrize("line", ["[//]: # (A secret)", "% A secret\n% on two lines", "%%\nAn unclosed secret"])
def test_a_comment_that_fills_its_lines_is_cut(line):
    assert cut_comments(f"One.\n\n{line}") == ("One.\n\n", 1)


@pytest.mark.parametrize(
    "text",
    [
        "Write `{#` before it and `#}` after it.",
        "```\n%%time\n```\n\nIt is slow.\n\n~~~\n%%time\n~~~",
        "# Locks {#locks}\n\nIt ends in #}.",
        "{% raw %}{# shown #}{% endraw %}",
        "a { /* one */ color: red }\n\nIt is shown.\n\nb { top: 0 /* two */ }",
        "It is 5%% or 6%% wide.",
        "An unclosed {# stays.",
    ],
)
def test_marks_that_are_shown_open_no_comment(text):
    assert cut_comments(text) == (text, 0)


def test_a_comment_in_or_after_a_directive_is_cut():
    assert "secret" not in cut_comments("```{note}\n%% secret %%\n```\n\n%% secret %%\n\n```\ncode\n```").text


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("{% if false %}a{% else %}b{# c #}{% endif %}", "b"),
        (
            "{% if true %}{% for a in b %}a{% else %}b{% endfor %}{% else %}c{% endif %}",
            "{% for a in b %}a{% else %}b{% endfor %}",
        ),
        ("{% if site.internal %}\nA secret.\n{% endif %}\nShown.", "\nShown."),
        ("It costs {% if site.staff %}5{% else %}9{% endif %} pounds.", f"It costs {HOLE} pounds."),
    ],
)
def test_a_condition_shows_only_a_branch_that_is_known_to_hold(source, shown):
    assert cut_comments(source).text == shown
