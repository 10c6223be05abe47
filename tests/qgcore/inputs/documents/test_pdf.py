import pytest

from qgcore.errors import InputError

FONTS = {"body": "Times-Roman", "bold": "Times-Bold", "code": "Courier"}


def pdf_file(*pages):
    """A page is a list of lines: its height, its text, and perhaps its font and size."""
    fonts = " ".join(f"/{key} <</Type/Font /Subtype/Type1 /BaseFont/{name}>>" for key, name in FONTS.items())
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(len(pages)))
    objects = ["<</Type/Catalog /Pages 2 0 R>>", f"<</Type/Pages /Kids [{kids}] /Count {len(pages)}>>"]

    def drawn(height, text, font="body", size=10):
        return f"BT /{font} 1 Tf {size} 0 0 {size} 72 {height} Tm ({text}) Tj ET\n"

    for page in pages:
        stream = "".join(drawn(*line) for line in page)
        own = f"/MediaBox [0 0 612 792] /Resources <</Font <<{fonts}>>>> /Contents {len(objects) + 2} 0 R"
        objects += [f"<</Type/Page /Parent 2 0 R {own}>>", f"<</Length {len(stream)}>>\nstream\n{stream}endstream"]
    body = "".join(f"{number} 0 obj\n{one}\nendobj\n" for number, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer <</Root 1 0 R>>\n%%EOF".encode()


def test_lines_become_paragraphs_less_what_only_a_page_needs(read, counters):
    first = [
        (760, "Canal Times, 1"),
        (720, "The Upper Lock", "bold", 18),
        (690, "History . . . . . . . . . . 1"),
        (660, "1.1 History", "bold", 13),
        (640, "The lock was rebuilt in stone after the flood, and its con-"),
        (628, "struction took two years."),
        (616, "Boats paid a toll of one penny to the keeper until 1920."),
        (590, "The keeper lived in a cottage beside the lock, which was"),
        (60, "The toll was doubled on Sundays.", "body", 8),
    ]
    second = [
        (760, "Canal Times, 2"),
        (720, "sold in 1954."),
        (700, "open --gate upper", "code"),
        (680, "Visiting", "bold"),
        (660, "Visitors may bring:"),
        (648, "- dogs"),
        (636, "- small boats"),
    ]
    assert [p.text.split("\n") for p in read("a.pdf", pdf_file(first, [], second), 120)] == [
        [
            "The Upper Lock: History",
            "The lock was rebuilt in stone after the flood, and its construction took two years.",
            "Boats paid a toll of one penny to the keeper until 1920.",
            "The keeper lived in a cottage beside the lock, which was sold in 1954.",
            "The toll was doubled on Sundays.",
        ],
        ["The Upper Lock: Visiting", "Visitors may bring: dogs; small boats."],
    ]
    assert counters.counts["left_out"] == {"page_without_text": 1, "table": 1, "code": 1}


def test_pages_of_one_line_each_are_no_running_heads(texts_of):
    texts = ["The lock was rebuilt in 1902.", "The weir was raised in 1910."]
    assert texts_of("a.pdf", pdf_file(*([(700, text)] for text in texts))) == texts


def test_a_scan_is_refused_with_its_remedy(read):
    with pytest.raises(InputError, match=r"a\.pdf: has no text layer; .* OCR"):
        read("a.pdf", pdf_file([]))
