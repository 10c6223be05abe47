import pytest

from tests.qgcore.inputs.documents.pdf.builder import LOCK, WEIR, line, paragraph, pdf_file, row

TITLE = line(740, "The Upper Lock", "bold", 18)
OPENING = TITLE + line(715, "History", "bold", 12) + paragraph(700, LOCK)
ENTRY = "Ivo Harrow. 1998. Wheels in salt water: a guide to their repair. Marrow Press, Orvale."


@pytest.mark.parametrize(
    ("drawing", "kind"),
    [
        (row(640, "Year", "Barley", "Oats", font="bold") + row(628, "1820", "140", "12"), "table"),
        (row(640, "Part", "Made of", font="bold", size=12) + row(626, "Gate", "Oak from the estate"), "table"),
        (line(640, "Table 3 Flour sold to each bakery", "bold"), "caption"),
        (paragraph(640, f"Figure 4: The weir. {WEIR}"), "caption"),
        (line(640, "E = m g h", "italic", 12, x=250) + line(640, "(3)", x=500), "formula"),
        (line(640, "open --gate upper", "code"), "code"),
        (line(640, "Tolls . . . . . . . . . . . 12", "bold"), "contents"),
        (line(640, "[3] I. Harrow. Wheels in salt water. Marrow Press, 1998."), "bibliography"),
        (line(640, "Keywords: locks, weirs, tolls."), "label"),
    ],
)
def test_what_is_not_prose_is_counted_and_heads_nothing(paragraphs_of, left_out, drawing, kind):
    paragraphs = paragraphs_of(OPENING + drawing + paragraph(590, WEIR))
    assert [(p.section, p.text) for p in paragraphs] == [("History", LOCK), ("History", WEIR)]
    assert left_out == {kind: 1}


def test_a_sentence_about_a_figure_is_no_caption(prose_of):
    text = "Figure 2 shows the wheel pit and the sluice."
    assert prose_of(OPENING + line(640, text)) == [LOCK, text]


def test_a_bibliography_ends_at_the_next_heading(paragraphs_of, left_out):
    references = line(650, "7 References", "bold", 12) + line(630, ENTRY)
    second = line(700, "Una Fell. 2020. Measuring stored water from old maps.") + line(
        670, "Appendix A Weirs", "bold", 12
    )
    paragraphs = paragraphs_of(OPENING + references, second + paragraph(650, WEIR))
    assert [(p.section, p.text) for p in paragraphs] == [("History", LOCK), ("Weirs", WEIR)]
    assert left_out == {"bibliography": 1}


def test_prose_under_the_heading_references_is_kept(prose_of):
    assert prose_of(OPENING + line(650, "References", "bold", 12) + paragraph(630, WEIR)) == [LOCK, WEIR]


def test_contents_without_leaders_are_left_out(prose_of, left_out):
    contents = line(700, "Contents", "bold", 12) + line(680, "1. How the lock was built.") + line(668, "2. The weir.")
    assert prose_of(TITLE + contents, line(715, "History", "bold", 12) + paragraph(700, LOCK)) == [LOCK]
    assert left_out == {"contents": 1}


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        (line(640, "2.1 The weir", "bold"), "The weir"),
        (line(640, "II. THE WEIR", size=9, x=200), "THE WEIR"),
        (line(640, "The weir", "italic"), "The weir"),
        (line(640, "The weir", "sans"), "The weir"),
        (line(640, "Raising the weir", x=215), "Raising the weir"),
        (line(654, "The weir and", size=13) + line(640, "its ladder", size=13), "The weir and its ladder"),
    ],
)
def test_headings_are_told_by_their_type(sections_of, heading, expected):
    assert sections_of(OPENING + heading + paragraph(622, WEIR)) == ["History", expected]


def test_the_outline_names_a_heading_in_plain_type(sections_of):
    page = OPENING + line(640, "Raising the weir, 1902") + paragraph(622, WEIR)
    bookmark = "<</Title (2 Raising the weir, 1902) /Dest [100 0 R /Fit]>>"
    assert sections_of(page) == ["History", "History"]
    sections = sections_of(page, catalog="/Outlines <</First 10 0 R>>", objects=[bookmark])
    assert sections == ["History", "Raising the weir, 1902"]


def test_tags_name_a_heading_and_a_table(paragraphs_of, left_out):
    tagged = f"/H2 <</MCID 0>> BDC {line(640, 'Raising the weir, 1902')} EMC {paragraph(622, WEIR)}"
    tagged += f"/TD <</MCID 1>> BDC {line(560, 'The gate is made of oak.')} EMC"
    objects = [
        "<</Type/StructTreeRoot /K [11 0 R 12 0 R] /ParentTree <</Nums [0 [11 0 R 13 0 R]]>>>>",
        "<</S/H2 /P 10 0 R /Pg 100 0 R /K 0>>",
        "<</S/Table /P 10 0 R /K [13 0 R]>>",
        "<</S/TD /P 12 0 R /Pg 100 0 R /K 1>>",
    ]
    catalog = "/MarkInfo <</Marked true>> /StructTreeRoot 10 0 R"
    paragraphs = paragraphs_of(OPENING + tagged, page="/StructParents 0", catalog=catalog, objects=objects)
    assert [(p.section, p.text) for p in paragraphs] == [("History", LOCK), ("Raising the weir, 1902", WEIR)]
    assert left_out == {"table": 1}


def test_a_bold_abstract_is_a_paragraph(paragraphs_of):
    page = TITLE + paragraph(710, f"Abstract—{LOCK}", "bold", 9, width=50) + line(640, "I. INTRODUCTION", x=150)
    paragraphs = paragraphs_of(page + paragraph(620, f"{WEIR} {WEIR}", width=50))
    assert [(p.section, p.text) for p in paragraphs] == [("Abstract", LOCK), ("INTRODUCTION", f"{WEIR} {WEIR}")]


def test_the_title_is_the_largest_printed_heading(paragraphs_of):
    cover = line(700, "Technical note", "bold", 14) + line(600, "The Upper Lock", "bold", 28)
    cover += line(500, "Mara Quill", "bold", 14)
    paragraphs = paragraphs_of(cover, paragraph(700, LOCK), title="Parking strategy for the town centre")
    assert [(p.title, p.section) for p in paragraphs] == [("The Upper Lock", "")]


def test_the_metadata_chooses_the_title_over_a_larger_masthead(paragraphs_of):
    page = (
        line(750, "Canal Times", "bold", 24) + line(720, "How the lock was rebuilt", "bold", 16) + paragraph(700, LOCK)
    )
    assert [p.title for p in paragraphs_of(page, title="How the Lock Was Rebuilt")] == ["How the lock was rebuilt"]


def test_authors_are_no_heading(sections_of):
    assert sections_of(TITLE + line(715, "Mara Quill, Ivo Harrow, Una Fell", size=12) + paragraph(700, LOCK)) == [""]


def test_a_name_above_its_indented_description_is_a_term(read):
    page = line(700, "--gate", "code") + line(688, "Names the gate that is to be opened.", x=100)
    assert [p.text for p in read("a.pdf", pdf_file(page), 120)] == ["--gate: Names the gate that is to be opened."]


def test_the_body_is_not_under_the_heading_of_the_abstract(sections_of):
    abstract = line(715, "Abstract", "bold", 9) + paragraph(700, LOCK, size=9)
    assert sections_of(TITLE + abstract + paragraph(650, f"{WEIR} {WEIR}")) == ["Abstract", ""]


@pytest.mark.parametrize(
    ("drawing", "section"),
    [
        (row(640, "Item 1A.", "Risk Factors", font="bold"), "Risk Factors"),
        (line(640, "Warning", "bold", 12), "History"),
        (line(640, "Our tolls are hard to collect.", "bold"), "History"),
        (line(640, "3. Open the sluice by hand.", "bold"), "History"),
    ],
)
def test_a_bold_line_is_a_heading_only_if_it_names_a_section(sections_of, drawing, section):
    assert sections_of(OPENING + drawing + paragraph(622, WEIR))[-1] == section


def test_the_outline_splits_a_heading_from_the_line_that_it_opens(paragraphs_of):
    run_in = line(640, "Raising the weir:", "italic") + line(640, "It was raised by a foot in the same year,", x=143)
    page = OPENING + run_in + line(628, "so that the mill had water in the summer.")
    bookmark = "<</Title (Raising the weir) /Dest [100 0 R /Fit]>>"
    last = paragraphs_of(page, catalog="/Outlines <</First 10 0 R>>", objects=[bookmark])[-1]
    assert last.section == "Raising the weir"
    assert last.text == "It was raised by a foot in the same year, so that the mill had water in the summer."


def test_a_name_for_a_group_of_rows_belongs_to_its_table(sections_of):
    table = row(650, "Tolls", "140", "12") + line(638, "Costs of the lock", "bold") + row(626, "Wages", "90", "9")
    assert sections_of(OPENING + table + paragraph(600, WEIR)) == ["History", "History"]


def test_a_table_of_contents_gives_no_title_and_no_headings(paragraphs_of):
    entries = "".join(line(700 - 20 * number, f"{number + 2} The lock in winter", "bold") for number in range(6))
    (only,) = paragraphs_of(
        line(740, "Contents", "bold", 18) + entries, line(715, "Tolls", "bold", 12) + paragraph(700, LOCK)
    )
    assert (only.title, only.section) == ("a", "Tolls")


def test_a_section_may_open_with_a_table(sections_of):
    table = line(650, "Tolls", "bold") + row(625, "Barges", "140", "12") + row(613, "Punts", "90", "9")
    assert sections_of(OPENING + table + paragraph(580, WEIR)) == ["History", "Tolls"]


def test_a_lettered_phrase_outside_a_list_joins_no_sentence(prose_of):
    assert prose_of(OPENING + line(655, "(e) The weir") + paragraph(635, WEIR)) == [LOCK, WEIR]


def test_a_filing_is_titled_by_its_company(paragraphs_of):
    cover = line(740, "FORM 10-K", "bold", 18) + line(700, "Orvale Canal Company", "bold", 14)
    cover += line(685, "(Exact name of registrant as specified in its charter)", size=8)
    assert paragraphs_of(cover + paragraph(600, LOCK))[0].title == "Orvale Canal Company"


def test_a_clause_that_follows_a_numbered_heading_is_headed_by_its_bold_words(sections_of):
    def clause(y, lead):
        opening = line(y, lead, "bold") + line(y, "The keeper shall open the gates to any boat", x=118)
        return opening + line(y - 12, "that has paid its toll, by day or by night.")

    page = TITLE + line(715, "1. Purpose", "bold") + paragraph(700, LOCK)
    assert sections_of(page + clause(650, "2. Duties:") + clause(600, "7. Others:")) == ["Purpose", "Duties", "Duties"]


def test_indented_code_is_no_part_of_the_sentence_that_leads_into_it(prose_of):
    text = "The weir was raised in the same year. Its gate is opened from the office of the keeper, who works it from a"
    text += " terminal, and who has been told to do so on every evening of the year by typing the short command"
    page = OPENING + paragraph(660, text, width=107) + line(636, "open --gate upper", "code", x=95)
    assert not any("--gate" in prose for prose in prose_of(page))
