import pytest

from qgcore.errors import InputError

SAID = "The lock was rebuilt in stone after the flood."


def test_sphinxs_directives_and_roles_give_their_text(texts_of, counters):
    source = """
Call :func:`~mill.wheel.turn` as :ref:`the guide <guide>` and :pep:`8` say, or see `elsewhere`_.

It is at release |release| now. The rest stays. [#]_

.. versionchanged:: 2.0
    The wheel turns twice.

.. class:: Wheel(size)
    :noindex:

    Turns under the weir.

.. code-block:: python
    :caption: mill.py

    turn()

.. toctree::

    weir
    lock

.. include:: /etc/hostname

.. tabs::

    .. tab:: Linux

        It runs on a boat too.
"""
    assert texts_of("a.rst", source, 120)[0].split("\n") == [
        "Call turn() as the guide and PEP 8 say, or see elsewhere.",
        "The rest stays.",
        "Changed in version 2.0: The wheel turns twice.",
        "Wheel: Turns under the weir.",
        "It runs on a boat too.",
    ]
    assert counters.counts["paragraphs"] == {"hole": 1}


@pytest.mark.parametrize(
    "opening",
    [
        ".. only:: internal",
        ".. only:: latex or not html",
        ".. ifconfig:: debug",
        ".. todo::",
        ".. container:: hidden",
        "..\n   A",
    ],
)
def test_what_a_build_leaves_off_the_page_is_counted_as_hidden(texts_of, counters, opening):
    assert texts_of("a.rst", f"{SAID}\n\n{opening}\n\n   The mill is to be sold.\n") == [SAID]
    assert counters.counts["left_out"] == {"hidden": 1}


@pytest.mark.parametrize("condition", ["html", "not latex", "(html or epub) and not internal"])
def test_text_that_is_only_for_the_web_is_kept(texts_of, condition):
    assert texts_of("a.rst", f".. only:: {condition}\n\n   {SAID}\n") == [SAID]


def test_substitutions_expand_up_to_a_limit(texts_of):
    def source(levels):
        nested = "".join(f".. |a{level + 1}| replace:: {f'|a{level}| ' * 10}\n" for level in range(levels))
        return f"It says |a{levels}|.\n\n.. |a0| replace:: ha\n{nested}"

    assert texts_of("a.rst", source(2)) == [f"It says{' ha' * 100}."]
    with pytest.raises(InputError, match=r"a\.rst: its substitutions expand to over"):
        texts_of("a.rst", source(7))


def test_a_sparse_table_is_counted_without_being_built(texts_of, counters):
    assert texts_of("a.rst", f"{SAID}\n\n.. csv-table::\n\n   {'a,' * 3000}\n" + "   b\n" * 3000) == [SAID]
    assert counters.counts["left_out"] == {"table": 1}


@pytest.mark.parametrize("flood", ["*a ", "a_ ", "+-"])
def test_a_paragraph_flooded_with_markup_is_a_counted_hole(texts_of, counters, flood):
    assert texts_of("a.rst", f"{SAID}\n\nIt is {flood * 20_000}") == [SAID]
    assert counters.counts["paragraphs"] == {"hole": 1}


def test_a_file_full_of_errors_is_refused(read, monkeypatch):
    monkeypatch.setattr("qgcore.inputs.documents.rst.MAX_ERRORS", 10)
    with pytest.raises(InputError, match=r"a\.rst: has over \d+ errors of markup"):
        read("a.rst", "*a\n\n" * 100)
