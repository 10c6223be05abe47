import csv

import pytest

from qgcore.wiki.wikitext.cleaner import clean
from qgcore.wiki.wikitext.templates import find_renderer


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("convert|5|km|mi", "5 kilometres (3.1 mi)"),
        ("convert|1|mi|km", "1 mile (1.6 km)"),
        ("convert|100|m|ft", "100 metres (330 ft)"),
        ("convert|1234|m|ft|0", "1,234 metres (4,049 ft)"),
        ("convert|5|km|mi|sp=us", "5 kilometers (3.1 mi)"),
        ("convert|10|mi|km|adj=on", "10-mile (16 km)"),
        ("convert|10|to|20|km|mi", "10 to 20 kilometres (6.2 to 12.4 mi)"),
        ("convert|60|-|170|kg|lb", "60–170 kilograms (130–370 lb)"),
        ("convert|6|ft|2|in|m", "6 feet 2 inches (1.88 m)"),
        ("convert|-40|C|F", "−40 °C (−40 °F)"),
        ("convert|100|km2|sqmi", "100 square kilometres (39 sq mi)"),
        ("convert|39|sqmi|km2", "39 square miles (100 km²)"),
        ("cvt|2|m3/s", "2 m³/s (71 cu ft/s)"),
        ("convert|5|km|mi|order=flip", "3.1 miles (5 km)"),
        ("convert|1200|m|ft|sigfig=3", "1,200 metres (3,940 ft)"),
        ("cvt|5|km", "5 km (3.1 mi)"),
        ("Convert | 5 | km | mi | abbr = on", "5 km (3.1 mi)"),
        ("formatnum:1234567.5", "1,234,567.5"),
        ("lang|fr|la mer", "la mer"),
        ("lang-de|Haus", "German: Haus"),
        ("transliteration|ar|ALA|kitāb", "kitāb"),
        ("nihongo|Tokyo|東京|Tōkyō", "Tokyo (東京, Tōkyō)"),
        ("as of|2015|6|lc=y", "as of June 2015"),
        ("birth date|1950|3|4|df=y", "4 March 1950"),
        ("OldStyleDate|2 February|1905|20 January", "2 February [O.S. 20 January] 1905"),
        ("OldStyleDateDY|6 January|1706|26 December 1705", "6 January 1706 [O.S. 26 December 1705]"),
        ("circa|1500", "c. 1500"),
        ("frac|3|4", "3/4"),
        ("US$|1000000", "US$1,000,000"),
        ("USS|Enterprise|CV-6", "USS Enterprise (CV-6)"),
        ("HMS|Victory|1765|6", "HMS Victory"),
        ("nowrap|1=a = b", "a = b"),
        ("nowrap|{{convert|2|kg|lb}}", "2 kilograms (4.4 lb)"),
        ("ill|Anna Berg|sv", "Anna Berg"),
        ("citation needed span|text=very old|date=May 2020", "very old"),
        ("cite court|litigants=Ash v. Elm|vol=4|reporter=F.3d|opinion=7|date=1994", "Ash v. Elm, 4 F.3d 7 (1994)"),
        ("stn|Orvale", "Orvale"),
        ("rws|Bramley|Hampshire", "Bramley"),
        ("stnlnk|Ashford International||Ashford Intl", "Ashford Intl"),
        ("stl|Amtrak|Marrow", "Marrow"),
        ("Executive Order|12000", "Executive Order 12000"),
        ("coord|40|49|7|N|92|41|40|W|city", "40°49′7″N 92°41′40″W"),
        ("coord|40.5|-92.25|type:city|display=inline", "40.5°N 92.25°W"),
        ("nihongo foot|Manga Society|漫画協会|Manga Kyōkai", "Manga Society"),
        ("post-nominals|country=GBR|OBE|FRS", "OBE FRS"),
        ("crossreference|described below", "described below"),
    ],
)
def test_templates_give_their_text(prose, template, expected):
    assert prose(f"It is {{{{{template}}}}} here.") == [f"It is {expected} here."]


def test_the_fifty_commonest_templates_are_known(real_data):
    with open(real_data / "wiki" / "inline-templates.tsv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    names = [row["template"].replace("-xx", "-fr") for row in rows[:50]]
    assert [name for name in names if find_renderer(name) is None] == []


@pytest.mark.parametrize(
    "tag", ["clarify", "vague", "cn", "failed verification", "citation needed", "tone inline", "relevant?", "cns"]
)
def test_a_maintenance_tag_shows_the_words_that_it_wraps(prose, tag):
    assert prose(f"They paid for {{{{{tag}|text=a [[stone bridge|bridge]]|date=May 2024}}}} in 1902.") == [
        "They paid for a bridge in 1902."
    ]


@pytest.mark.parametrize(
    "wikitext",
    [
        "It was told in {{cite book|title=The Mill|year=1900}} and never again.",
        "It was told in {{nowrap|{{cite book|title=The Mill}}}} and never again.",
        "{{cite book|title=The Mill}} is a history of the mill.",
        "The map marks {{legend inline|red|the old road}} in red.",
        "They paid for {{vague|a bridge}} in 1902.",
        "It rose. {{never heard of|It fell in 1902.}}",
        "It rose.{{never heard of|text=Twice.}} It fell.",
    ],
)
def test_words_that_cannot_be_rendered_are_a_counted_hole(wikitext):
    assert [paragraph.flaw for paragraph in clean(wikitext)] == ["hole"]


def test_a_citation_on_its_own_line_cuts_the_sentence_around_it():
    assert [p.flaw for p in clean("It was told in\n{{cite book|title=The Mill}}\nand never again.")] == ["fragment"] * 2


@pytest.mark.parametrize(
    "wikitext",
    [
        "It rose{{dubious|Talk section|date=May 2020}} fast. It fell.",
        "It rose {{clarify|reason=how so|date=May 2020}} fast. It fell.",
        "It rose fast.{{cite web|title=A page}} It fell.",
        "It rose fast. {{cite web|title=A page}} {{cite news|title=A day}} It fell.",
        "It rose fast ({{cite web|title=A page}}). It fell.",
        "It rose fast.{{efn|text=Or so they say.}} It fell.{{never heard of|Smith|2001}}",
    ],
)
def test_a_tag_or_citation_that_is_only_a_footnote_costs_no_paragraph(prose, wikitext):
    assert prose(wikitext) == ["It rose fast. It fell."]


@pytest.mark.parametrize(("spell", "text"), [("in", "five miles (8.0 km)"), ("In", "Five miles (8.0 km)")])
def test_convert_spells_out_a_number_when_it_is_asked_to(prose, spell, text):
    assert prose(f"{{{{convert|5|mi|spell={spell}}}}} is far.") == [f"{text} is far."]
