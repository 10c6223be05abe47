import pytest

from qgcore.inputs.documents.blocks import HOLE
from qgcore.inputs.documents.pdf import characters
from tests.qgcore.inputs.documents.pdf.builder import line, pdf_file, scripted, show


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("10^{−4} litres", "10⁻⁴ litres"),
        ("2^{10} litres", "2¹⁰ litres"),
        ("40 m^{2} of water", "40 m² of water"),
        ("3 m s^{−1} of flow", "3 m s⁻¹ of flow"),
        ("^{3}⁄_{8} inch", "3⁄8 inch"),
        ("1^{1}⁄_{2} inches", "1 1⁄2 inches"),
        ("^{1}/_{6} inch", "1/6 inch"),
        ("CO_{2} and Ca^{2+} ions", "CO₂ and Ca²⁺ ions"),
        ("^{14}C in water", "¹⁴C in water"),
        ("the 19^{th} tide", "the 19th tide"),
        ("20^{o}C water", "20°C water"),
        ("a mill^{2}, and more", "a mill, and more"),
        ("a mill,^{3,4} and more", "a mill, and more"),
        ("the flood of 1871^{2} and more", "the flood of 1871 and more"),
        ("ﬁve litres", "five litres"),
    ],
)
def test_raised_and_lowered_text_keeps_its_meaning(prose_of, printed, expected):
    assert prose_of(scripted(700, f"The gate held {printed} last year.")) == [f"The gate held {expected} last year."]


def test_a_stacked_fraction_keeps_both_of_its_numbers(prose_of):
    fraction = f"/body 7 Tf 4 Ts {show('3')} -3 Ts [500 (8)] TJ /body 10 Tf 0 Ts"
    page = f"BT /body 10 Tf 72 700 Td {show('Each hinge takes a ')}{fraction} {show(' inch bolt.')} ET"
    assert prose_of(page) == ["Each hinge takes a 3⁄8 inch bolt."]


def test_accents_join_the_letters_under_them(prose_of):
    text = r"[(The wheel of Ren) -55 (\264) 388 (e M) -83 (\250) 416 (uller and Mart) 27 (\264) 305 (\004n is old.)] TJ"
    assert prose_of(f"BT /body 10 Tf 72 700 Td {text} ET") == ["The wheel of René Müller and Martín is old."]


def test_an_accent_beside_a_letter_stays(prose_of):
    text = "Type `make` and wait for x^2 seconds."
    assert prose_of(line(700, text)) == [text]


def test_narrow_spaces_part_words(prose_of):
    text = "[(Some) -210 (gates) -160 (leak) -160 (in) -210 (the) -210 (winter.)] TJ"
    assert prose_of(f"BT /body 10 Tf 72 700 Td {text} ET") == ["Some gates leak in the winter."]


@pytest.mark.parametrize("bullets_first", [False, True])
def test_bullets_of_a_symbol_font_make_a_list(read, bullets_first):
    parts = [line(688, "n", "dingbats"), line(688, "dogs", x=90), line(676, "4", "dingbats"), line(676, "boats", x=90)]
    parts = parts[::2] + parts[1::2] if bullets_first else parts
    page = line(700, "Visitors to the lock may bring:") + "".join(parts)
    assert [p.text for p in read("a.pdf", pdf_file(page), 120)] == ["Visitors to the lock may bring: dogs; boats."]


@pytest.mark.parametrize(
    ("text", "font", "expected"),
    [("5\uf0b1\uf06d", "SymbolMT", "5±μ"), ("\uf0d8", "Wingdings", HOLE), ("a\ue123b", "Arial", f"a{HOLE}b")],
)
def test_private_characters_are_translated_or_are_holes(text, font, expected):
    assert characters.spell(text, font) == expected


def test_codes_without_names_are_trusted_only_if_they_spell_words():
    assert characters.replace_unmapped("an eastern \x0celd", list(range(15))) == "an eastern ﬁeld"
    assert characters.replace_unmapped("7KH PLOO", list(range(8))) == "\ufffd" * 3 + " " + "\ufffd" * 4


@pytest.mark.parametrize(("text", "expected"), [("de\ue001ned,", "defined,"), ("ri\ue001e", f"ri{HOLE}e")])
def test_an_unnamed_ligature_is_restored_if_only_one_fits(text, expected):
    assert characters.spell(text, "Times") == expected


def test_an_old_tex_font_of_text_is_trusted_for_its_punctuation_but_not_for_greek():
    assert characters.replace_unmapped('a \\\x0cne" \x0b.', [2, 3, 6, 8, 9], range(10)) == "a “ﬁne” \ufffd."


def test_the_place_of_an_amino_acid_is_no_citation():
    assert characters.superscript("369", "bond with Tyr", "", is_math=False) == "369"


@pytest.mark.parametrize(
    ("text", "font", "expected"), [("m", "AdvPS3F4C13", "μ"), ("¼", "AdvP4C4E74", "="), ("e", "AdvPS44A44B", "–")]
)
def test_a_journals_font_of_symbols_gives_the_symbol(text, font, expected):
    assert characters.spell(text, font) == expected


def test_a_gap_for_half_of_a_ligature_is_mended_only_in_a_broken_word():
    assert characters.restore_double_f("the ef ect of ice is dif erent") == "the effect of ice is different"
