import json

SAID = "The lock was rebuilt in stone after the flood."


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "markdown", **cell} for cell in cells]})


def test_a_lead_in_goes_with_the_code_cell_after_it(texts_of, counters):
    cells = [
        {"source": f"{SAID} Now run:"},
        {"cell_type": "code", "source": "turn()"},
        {"source": "\\begin{align}a\\end{align}"},
    ]
    assert texts_of("a.ipynb", notebook(*cells), 120) == [SAID]
    assert counters.counts["left_out"] == {"code": 1, "formula": 1}


def test_removed_cells_and_comments_are_hidden(texts_of, counters):
    cells = [
        {"source": "A secret.", "metadata": {"tags": ["remove-cell"]}},
        {"source": "<style>.answer { display: none }</style>\n\nUse %%time or %%timeit. <!-- A secret. -->"},
        {"source": '<div class="answer">\nA secret.\n</div>'},
    ]
    assert texts_of("a.ipynb", notebook(*cells)) == ["Use %%time or %%timeit."]
    assert counters.counts["left_out"] == {"hidden": 3}


def test_front_matter_gives_the_title_or_marks_a_draft(read):
    def with_front_matter(fields):
        return read("a.ipynb", notebook({"cell_type": "raw", "source": f"---\n{fields}\n---"}, {"source": SAID}))

    assert [(p.title, p.text) for p in with_front_matter("title: Locks")] == [("Locks", SAID)]
    assert with_front_matter("draft: true") == []


def test_version_3_is_read(read):
    cells = [{"cell_type": "heading", "level": 1, "source": ["Locks"]}, {"cell_type": "markdown", "source": [SAID]}]
    assert [(p.title, p.text) for p in read("a.ipynb", json.dumps({"worksheets": [{"cells": cells}]}))] == [
        ("Locks", SAID)
    ]
