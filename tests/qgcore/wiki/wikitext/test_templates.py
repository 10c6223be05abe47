import csv

import pytest

from qgcore.wiki.wikitext.templates.registry import find_renderer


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
    ],
)
def test_templates_give_their_text(prose, template, expected):
    assert prose(f"It is {{{{{template}}}}} here.") == [f"It is {expected} here."]


def test_the_fifty_commonest_templates_are_known(real_data):
    with open(real_data / "wiki" / "inline-templates.tsv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    names = [row["template"].replace("-xx", "-fr") for row in rows[:50]]
    assert [name for name in names if find_renderer(name) is None] == []
