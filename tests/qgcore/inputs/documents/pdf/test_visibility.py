import pytest

from tests.qgcore.inputs.documents.pdf.builder import LOCK, WEIR, line, paragraph, show, stream

SENTENCE = "The informant was Mara Quill of Marsh Lane."
SECRET = line(600, SENTENCE)
BOX = "70 596 300 14 re f\n"
AREA = "/Rect [70 596 370 610]"
GREY_IMAGE = "/Subtype/Image /ColorSpace/DeviceGray /BitsPerComponent 8"
FORM = "/Subtype/Form /BBox [0 0 612 792] /Resources 3 0 R"
STRIPES = stream(bytes([0, 255] * 150), f"{GREY_IMAGE} /Width 300 /Height 1")
SCAN = "q 612 0 0 792 0 0 cm /X Do Q\n"
OPTIONS = {
    "resources": "/ExtGState <</Clear <</ca 0>> /Half <</ca 0.4>>>> /Properties <</Off 10 0 R>> "
    "/XObject <</X 11 0 R /Layered 12 0 R /Form 13 0 R>>",
    "catalog": "/OCProperties <</OCGs [10 0 R] /D <</OFF [10 0 R]>>>>",
    "objects": ["<</Type/OCG /Name (Notes)>>", STRIPES, stream(SECRET, f"{FORM} /OC 10 0 R"), stream(SECRET, FORM)],
}

HIDDEN = {
    "under a black box": SECRET + BOX,
    "under a box that leaves the tips of its letters": SECRET + "70 599.5 300 6.3 re f",
    "under a white box": f"{SECRET} 1 g {BOX}",
    "under a thick line": f"{SECRET} 14 w 70 603 m 370 603 l S",
    "under a picture": f"{SECRET} 300 0 0 14 70 596 cm /X Do",
    "in a form under a box": f"/Form Do {BOX}",
    "black on a black box": BOX + SECRET,
    "white": f"1 g {SECRET}",
    "nearly white": f"0.98 g {SECRET}",
    "white in CMYK": f"0 0 0 0 k {SECRET}",
    "the colour of its panel": f"0.2 0.4 0.8 rg {BOX}{SECRET}",
    "white over other text": f"1 g {line(700, SENTENCE, x=75)}",
    "transparent": f"/Clear gs {SECRET}",
    "never painted": f"3 Tr {SECRET}",
    "never painted, over a picture": f"q 300 0 0 14 70 596 cm /X Do Q 3 Tr {SECRET}",
    "tiny": line(600, SENTENCE, size=1),
    "squeezed": f"1 Tz {SECRET}",
    "under the page": line(-200, SENTENCE),
    "beside the page": line(600, SENTENCE, x=700),
    "clipped": f"0 0 50 50 re W n {SECRET}",
    "in a hidden layer": f"/OC /Off BDC {SECRET} EMC",
    "in a form of a hidden layer": "/Layered Do",
}


@pytest.mark.parametrize("drawing", HIDDEN.values(), ids=HIDDEN)
def test_hidden_text_is_left_out_and_counted(prose_of, left_out, drawing):
    assert prose_of(paragraph(700, LOCK) + drawing, **OPTIONS) == [LOCK]
    assert left_out["hidden"] >= 1


@pytest.mark.parametrize(
    "entries",
    [
        f"/Annots [<</Subtype/Redact {AREA}>>]",
        f"/Annots [<</Subtype/Square {AREA} /IC [0 0 0] /C [0 0 0]>>]",
        f"/Annots [<</Subtype/Highlight {AREA} /C [0 0 0] /QuadPoints [70 610 370 610 70 596 370 596]>>]",
        "/CropBox [0 650 612 792]",
    ],
)
def test_text_under_an_annotation_or_outside_the_crop_is_left_out(prose_of, left_out, entries):
    assert prose_of(paragraph(700, LOCK) + SECRET, page=entries) == [LOCK]
    assert left_out["hidden"] == 1


VISIBLE = {
    "white on a dark panel": f"0 0 0.3 rg {BOX} 1 g {SECRET}",
    "on a pale panel": f"0.9 g {BOX} 0 g {SECRET}",
    "under a highlighter": f"{SECRET} /Half gs 1 1 0 rg {BOX}",
    "in a frame": f"{SECRET} 70 596 300 14 re S",
    "grey": f"0.6 g {SECRET}",
    "in a form": "/Form Do",
}


@pytest.mark.parametrize("drawing", VISIBLE.values(), ids=VISIBLE)
def test_visible_text_is_kept(prose_of, left_out, drawing):
    assert prose_of(paragraph(700, LOCK) + drawing, **OPTIONS) == [LOCK, SENTENCE]
    assert not left_out


def test_a_correction_is_kept_without_the_text_that_it_covers(prose_of):
    correction = "The informant was a neighbour of the keeper of the lock."
    assert prose_of(f"{SECRET} 1 g {BOX} 0 g {line(600, correction)}") == [correction]


@pytest.mark.parametrize("colour", ["0 g", "1 g"])
def test_a_sentence_with_a_covered_name_is_a_hole(prose_of, counters, colour):
    page = line(600, f"{SENTENCE} She moved away in the spring.") + f"{colour} 149 596 45 14 re f"
    assert prose_of(page) == ["She moved away in the spring."]
    assert counters.counts["paragraphs"]["hole"] == 1


def test_a_sentence_is_not_joined_over_a_redacted_line(prose_of):
    lines = line(612, "The mill was sold. The buyer of the mill and its pond was") + line(600, "Mara Quill, a niece of")
    assert prose_of(lines + line(588, "the keeper of the lock. It closed in 1920.") + BOX) == [
        "The mill was sold. It closed in 1920."
    ]


def test_white_words_between_sentences_cost_no_sentence(prose_of):
    page = f"BT /body 10 Tf 72 600 Td {show('The mill was sold. ')} 1 g {show('hire me ')} 0 g {show('It closed.')} ET"
    assert prose_of(page) == ["The mill was sold. It closed."]


@pytest.mark.parametrize("layers", [f"{SCAN} 3 Tr {{}}", f"{{}} {SCAN}"], ids=["over the scan", "under the scan"])
def test_an_ocr_layer_is_visible_text(prose_of, layers):
    assert prose_of(layers.format(paragraph(700, LOCK) + paragraph(650, WEIR)), **OPTIONS) == [LOCK, WEIR]


@pytest.mark.parametrize("colour", ["0 g", "1 g"])
def test_an_ocr_layer_is_hidden_where_the_scan_is_painted_out(prose_of, colour):
    assert prose_of(f"{SCAN} 3 Tr {paragraph(700, LOCK)}{SECRET} {colour} {BOX}", **OPTIONS) == [LOCK]


def test_a_box_hides_text_on_a_turned_page(prose_of):
    assert prose_of(f"0 1 -1 0 800 0 cm {paragraph(700, LOCK)}{SECRET}{BOX}", page="/Rotate 90") == [LOCK]
