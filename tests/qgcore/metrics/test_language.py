import pytest

from qgcore.metrics.language import is_foreign

FOREIGN = [
    "Die Mühle wurde im Jahr 1902 am Ufer des Flusses gebaut und war bis zum Ende des Krieges in Betrieb.",
    "Le moulin a été construit en 1902 au bord de la rivière, et il a fonctionné jusqu'à la fin de la guerre.",
    "El molino se construyó en 1902 a la orilla del río, y no dejó de funcionar hasta el final de la guerra.",
    "Мельница была построена в 1902 году.",
    "水車小屋は1902年に建てられた。",
]


@pytest.mark.parametrize("text", FOREIGN)
def test_another_language_is_foreign(text):
    assert is_foreign(text)


def test_english_is_not(texts):
    assert not any(map(is_foreign, [*texts, "Kyōto (京都) grew.", "1902"]))


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_a_job_warns_of_it(generate, write_jsonl, texts, options):
    source = write_jsonl([{"text": text} for text in [*FOREIGN[:3], texts[0]]], "mixed.jsonl")
    done = generate("out", "--filters", "none", "--workers", 1, *options, source=source)
    assert (done.status, "75% of the paragraphs do not look like English" in done.log) == (0, True)


@pytest.mark.parametrize(
    "text",
    [
        "Die Brücke wurde 1887 eröffnet.",
        "De molen is in 1902 gebouwd en was tot het einde van de oorlog in bedrijf, waarna hij een museum is geworden.",
        "Møllen blev bygget for at male korn til byen, og den var i drift indtil slutningen af krigen i 1945.",
    ],
)
def test_a_short_text_or_one_that_shares_words_with_english_is_foreign_too(text):
    assert is_foreign(text)
