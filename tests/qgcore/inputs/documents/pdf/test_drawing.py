from tests.qgcore.inputs.documents.pdf.builder import LOCK, WEIR, line, paragraph

OPENING = line(740, "The Upper Lock", "bold", 18) + line(715, "History", "bold", 12) + paragraph(700, LOCK)
CELL = "The gate is made of oak from the estate. It was last replaced in 1953."


def rule(x, y, end_x, end_y):
    return f"{x} {y} m {end_x} {end_y} l S\n"


def grid(xs, ys):
    return "".join(rule(x, ys[0], x, ys[-1]) for x in xs) + "".join(rule(xs[0], y, xs[-1], y) for y in ys)


def test_a_ruled_table_of_sentences_is_left_out(paragraphs_of, left_out):
    cells = line(645, "Upper gate", "bold") + paragraph(645, CELL, x=200, width=40)
    cells += line(605, "Lower gate", "bold") + paragraph(605, CELL, x=200, width=40)
    paragraphs = paragraphs_of(OPENING + grid([66, 190, 400], [660, 620, 580]) + cells + paragraph(550, WEIR))
    assert [(p.section, p.text) for p in paragraphs] == [("History", LOCK), ("History", WEIR)]
    assert left_out == {"table": 1}


def test_a_grid_that_frames_the_body_is_read(prose_of):
    assert prose_of(grid([20, 60, 560], [760, 660, 580]) + OPENING + paragraph(640, WEIR)) == [LOCK, WEIR]


def test_the_rules_beside_a_caption_enclose_its_table(paragraphs_of):
    table = line(645, "What is the gate made of?", "bold") + paragraph(625, f"{CELL} {CELL}", x=110, width=70)
    table += "".join(rule(72, y, 450, y) for y in (660, 640, 590)) + line(575, "Table 2: Questions from visitors.")
    paragraphs = paragraphs_of(OPENING + table + paragraph(540, WEIR))
    assert [(p.section, p.text) for p in paragraphs] == [("History", LOCK), ("History", WEIR)]


def test_the_heading_of_a_sidebar_ends_with_its_panel(sections_of):
    sidebar = "0.9 g 60 590 450 75 re f 0 g " + line(645, "The gates", "bold", 12) + paragraph(628, CELL)
    assert sections_of(OPENING + sidebar + paragraph(560, WEIR)) == ["History", "The gates", "History"]


def test_an_icon_in_a_sentence_is_a_hole_unless_it_is_named(prose_of, counters):
    def with_icon(y, rest):
        return line(y, "Then press the") + f"134 {y - 1} 10 10 re f " + line(y, rest, x=147)

    page = OPENING + with_icon(640, "button to open the gate.") + with_icon(610, "(stop) button to close the gate.")
    assert prose_of(page) == [LOCK, "Then press the (stop) button to close the gate."]
    assert counters.counts["paragraphs"]["hole"] == 1
