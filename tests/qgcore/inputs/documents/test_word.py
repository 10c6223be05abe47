import pytest

from qgcore.errors import InputError

SAID = "The lock was rebuilt in stone by the canal company after the great flood of that year."
NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)
STYLES = """<w:style w:styleId="Note"><w:rPr><w:vanish/></w:rPr></w:style>
<w:style w:styleId="SmallNote"><w:basedOn w:val="Note"/></w:style>
<w:style w:styleId="Loop"><w:basedOn w:val="Loop"/></w:style>
<w:style w:styleId="Titre1"><w:name w:val="heading 1"/></w:style>"""
NUMBERED = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr>'


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(*runs, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(runs)}</w:p>"


def math(name, **arguments):
    parts = "".join(f"<m:{key}>{math_run(value)}</m:{key}>" for key, value in arguments.items())
    return f"<m:{name}>{parts}</m:{name}>"


def math_run(text):
    return text if text.startswith("<") else f"<m:r><m:t>{text}</m:t></m:r>"


def table(*rows):
    return f"<w:tbl>{''.join('<w:tr><w:tc>' + '</w:tc><w:tc>'.join(row) + '</w:tc></w:tr>' for row in rows)}</w:tbl>"


BODY = paragraph(run(SAID))
HEADING = paragraph(run("Hours"), properties='<w:pStyle w:val="Titre1"/>')


@pytest.fixture
def read_word(read, make_zip):
    def read_body(*blocks, notes="", doctype=""):
        parts = {
            "word/document.xml": f"{doctype}<w:document {NAMESPACES}><w:body>{''.join(blocks)}</w:body></w:document>",
            "word/styles.xml": f"<w:styles {NAMESPACES}>{STYLES}</w:styles>",
            "word/footnotes.xml": f"<w:footnotes {NAMESPACES}>{notes}</w:footnotes>",
        }
        return [(p.section, p.text) if p.section else p.text for p in read("a.docx", make_zip(parts))]

    return read_body


@pytest.mark.parametrize(
    "hidden",
    [
        run("SECRET", "<w:vanish/>"),
        run("SECRET", '<w:rStyle w:val="SmallNote"/>'),
        run("SECRET", '<w:color w:val="FFFFFF"/>'),
        run("SECRET", '<w:sz w:val="2"/>'),
        run("SECRET", "<w:strike/>"),
        f"<w:hyperlink>{run('SECRET', '<w:vanish/>')}</w:hyperlink>",
        "<w:del><w:r><w:delText>SECRET</w:delText></w:r></w:del>",
        f"<w:moveFrom>{run('SECRET')}</w:moveFrom>",
    ],
)
def test_a_hidden_or_deleted_run_is_counted_and_left_out(read_word, counters, hidden):
    assert read_word(paragraph(run("It is "), hidden, f"<w:ins>{run('old.')}</w:ins>")) == ["It is old."]
    assert counters.counts["left_out"] == {"hidden": 1}


def test_a_paragraphs_style_hides_the_runs_that_do_not_override_it(read_word):
    runs = [run("SECRET"), run(SAID, '<w:vanish w:val="0"/>')]
    assert read_word(paragraph(*runs, properties='<w:pStyle w:val="SmallNote"/>')) == [SAID]


def test_white_text_on_a_dark_panel_is_kept(read_word):
    panel = '<w:pStyle w:val="Loop"/><w:shd w:fill="003366"/>'
    assert read_word(paragraph(run(SAID, '<w:color w:val="FFFFFF"/>'), properties=panel)) == [SAID]


def test_a_deleted_paragraph_mark_joins_two_paragraphs(read_word):
    assert read_word(paragraph(run("It is "), properties="<w:rPr><w:del/></w:rPr>"), paragraph(run("old."))) == [
        "It is old."
    ]


@pytest.mark.parametrize(
    ("equation", "text"),
    [
        (math_run("h=0.4"), "h=0.4"),
        (math_run("1") + math("f", num="2", den="3"), "1 2/3"),
        (math("f", num="a+b", den="2") + math_run("x"), "((a+b)/2)x"),
        (math("sSup", e="10", sup="-4"), "10^-4"),
        (math("sSup", e=math("f", num="a", den="b"), sup="2"), "(a/b)^2"),
        (math("rad", deg="", e=math("sSub", e="x", sub="1")), "√(x_1)"),
        (math("func", fName="sin", e=math("d", e="x")), "sin(x)"),
    ],
)
def test_an_inline_equation_is_written_on_the_line(read_word, equation, text):
    assert read_word(paragraph(run("It is "), f"<m:oMath>{equation}</m:oMath>", run(" wide."))) == [
        f"It is {text} wide."
    ]


@pytest.mark.parametrize(
    "equation",
    [f"<m:oMath>{math('nary', e='x')}</m:oMath>", '<w:r><w:object><OLEObject ProgID="Equation.3"/></w:object></w:r>'],
)
def test_an_equation_with_no_plain_form_is_a_counted_hole(read_word, counters, equation):
    assert read_word(paragraph(run(f"{SAID} It is "), equation, run(" wide."))) == [SAID]
    assert counters.counts["paragraphs"] == {"hole": 1}


def test_superscripts_and_symbols_keep_their_value(read_word):
    power = run("6", '<w:vertAlign w:val="superscript"/>')
    micro = '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>'
    assert read_word(paragraph(run("It is 10"), power, run(" "), micro, run("m."))) == ["It is 10^6 μm."]


def test_what_is_not_prose_is_counted_by_its_kind(read_word, counters):
    displayed = paragraph(f"<m:oMath>{math_run('a=b')}</m:oMath>", run(" (2)"))
    cell = paragraph(run("Rye"))
    others = [paragraph(run("Figure 2: The weir")), paragraph(run("Hours ........ 12")), table([cell, cell])]
    assert read_word(BODY, displayed, *others) == [SAID]
    assert counters.counts["left_out"] == {"formula": 1, "caption": 1, "contents": 1, "table": 1}


def test_a_table_that_lays_out_a_heading_or_prose_is_read(read_word):
    assert read_word(BODY, table(["", HEADING]), table([BODY, ""])) == [SAID, ("Hours", SAID)]


def test_a_text_box_is_read_once_after_its_paragraph(read_word):
    box = f"<w:txbxContent>{BODY}</w:txbxContent>"
    both = f"<mc:Choice><w:drawing>{box}</w:drawing></mc:Choice><mc:Fallback><w:pict>{box}</w:pict></mc:Fallback>"
    anchor = f"<w:r><mc:AlternateContent>{both}</mc:AlternateContent></w:r>"
    assert read_word(paragraph(run("It is "), anchor, run("old."))) == ["It is old.", SAID]


def test_a_footnote_comes_at_the_end_of_its_section(read_word):
    cited = paragraph(run("It is "), '<w:r><w:footnoteReference w:id="2"/></w:r>', run("old."))
    notes = (
        f'<w:footnote w:id="2">{paragraph(run("So they say."))}</w:footnote><w:footnote w:id="3">{BODY}</w:footnote>'
    )
    assert read_word(cited, BODY, HEADING, BODY, notes=notes) == ["It is old.", SAID, "So they say.", ("Hours", SAID)]


@pytest.mark.parametrize(
    ("look", "properties"), [("<w:b/>", ""), ('<w:sz w:val="28"/>', ""), ("<w:caps/>", ""), ("<w:b/>", NUMBERED)]
)
def test_a_short_line_that_stands_out_is_a_heading(read_word, look, properties):
    early, later = (paragraph(run(text, look), properties=properties) for text in ("Early years", "Later years"))
    assert read_word(early, BODY, later, BODY) == [("Early years", SAID), ("Later years", SAID)]


def test_a_bold_line_before_a_line_break_is_a_heading(read_word):
    typed = paragraph(run("Hours", "<w:b/>"), "<w:r><w:br/></w:r>", run(SAID))
    assert read_word(BODY, typed) == [SAID, ("Hours", SAID)]


def test_a_bold_sentence_or_a_bold_list_is_no_heading(read_word):
    warning = paragraph(run("Never open both gates.", "<w:b/>"))
    items = [paragraph(run(text, "<w:b/>"), properties=NUMBERED) for text in ("Rye", "Oats")]
    assert read_word(warning, *items, BODY, BODY) == ["Never open both gates.", "Rye", "Oats", SAID, SAID]


@pytest.mark.parametrize(
    ("body", "doctype", "cause"),
    [
        ("<w:p/>" * 600_000, "", "unpacks to over 2,000,000 bytes"),
        ("<w:sdt>" * 300 + "</w:sdt>" * 300, "", "cannot be parsed .Excessive depth"),
        (paragraph(run("&a;")), '<!DOCTYPE d [<!ENTITY a "b">]>', "declares XML entities"),
    ],
    ids=["size", "depth", "entities"],
)
def test_a_small_file_that_would_be_costly_is_refused(read_word, body, doctype, cause):
    with pytest.raises(InputError, match=f"a.docx: {cause}"):
        read_word(body, doctype=doctype)


def test_a_bibliography_is_left_out_by_its_heading(read_word, counters):
    entry = paragraph(run("Harrow, I. (1998). Wheels in salt water. Marrow Press."))
    assert read_word(BODY, paragraph(run("References", "<w:b/>")), entry, HEADING, BODY) == [SAID, ("Hours", SAID)]
    assert counters.counts["left_out"] == {"bibliography": 1}


def test_a_sentence_that_a_caption_breaks_is_joined(read_word):
    parts = [SAID[:50], "Figure 2 . The lock.", SAID[51:]]
    assert read_word(*(paragraph(run(part)) for part in parts)) == [SAID]


def test_a_table_typed_with_tabs_is_no_heading(read_word):
    header = paragraph(run("Years of service", "<w:b/>"), "<w:r><w:tab/></w:r>", run("Days of leave", "<w:b/>"))
    numbered = paragraph(run("2.1", "<w:b/>"), "<w:r><w:tab/></w:r>", run("Hours", "<w:b/>"))
    assert read_word(BODY, header, BODY, numbered, BODY) == [SAID, SAID, ("2.1 Hours", SAID)]


def test_one_long_cell_does_not_make_prose_of_a_table(read_word):
    short = paragraph(run("Oak"))
    assert read_word(BODY, table([short] * 3, [short] * 3, [short, short, BODY])) == [SAID]


def test_the_largest_line_of_a_cover_is_the_title(read_word, counters):
    lines = {"University of Tessen": 28, "The Upper Lock": 40, "Ivo Harrow": 28}
    cover = [paragraph(run(text, f'<w:sz w:val="{size}"/>')) for text, size in lines.items()]
    assert read_word(*cover, paragraph(run("Hours", "<w:b/>")), BODY) == [("Hours", SAID)]
    assert counters.counts["left_out"] == {"label": 3}


def test_a_phrase_under_a_picture_is_its_caption(read_word):
    assert read_word(BODY, paragraph("<w:r><w:drawing/></w:r>"), paragraph(run("The lock from the bridge"))) == [SAID]


@pytest.mark.parametrize("bar", ['<w:highlight w:val="black"/>', '<w:color w:val="000000"/><w:shd w:fill="000000"/>'])
def test_a_sentence_with_blacked_out_words_is_left_out(read_word, bar):
    assert read_word(paragraph(run(f"{SAID} It cost "), run("SECRET", bar), run(" pounds."))) == [SAID]
