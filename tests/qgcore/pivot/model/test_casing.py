import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import pivotqa
from qgcore.pivot.model.casing import restore_case

MILL = "The tide mill at Orvale was built in 1790 by Thomas Reed. Volunteers restored the wheel in 1998."


@pytest.fixture(scope="module")
def vocabulary():
    pieces = ["<unk>", "▁", "▁mill", "▁Thomas", "▁NASA", "▁Reed", "▁Mill", *"abcdefghijklmnopqrstuvwxyz"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return tokenizer


@pytest.mark.parametrize("text", [MILL, "The mill's 19th wheel went to NASA in the U.S. as part X2B of a test."])
def test_capitals_become_ordinary_case(vocabulary, text):
    assert restore_case(text.upper(), vocabulary) == text


def test_only_the_sentences_in_capitals_change(vocabulary):
    text = "Read the FAQ. THE MILL IS SOLD WITH NO WARRANTY. Ask HR."
    assert restore_case(text, vocabulary) == "Read the FAQ. The mill is sold with no warranty. Ask HR."


@pytest.mark.parametrize(
    "text", [MILL, "NATO, NASA, UNESCO, OPEC, UNICEF, WTO.", "Run CREATE TABLE IF NOT EXISTS to make the table once."]
)
def test_other_text_stays_as_it_is(vocabulary, text):
    assert restore_case(text, vocabulary) == text


def test_every_character_keeps_its_offset(vocabulary):
    text = "THE MILL OF İZMİR STANDS IN THE GROẞE STRASSE BY THE SEA."
    assert restore_case(text, vocabulary).endswith("by the sea.")
    assert len(restore_case(text, vocabulary)) == len(text)


@pytest.mark.hub
def test_text_in_capitals_gives_the_pairs_of_ordinary_text():
    rows = pivotqa.Generator().pairs([MILL, MILL.upper()])
    ordinary, capitals = (
        [(row["question"], row["answers"]["answer_start"]) for row in rows if row["context"] == text]
        for text in (MILL, MILL.upper())
    )
    assert capitals == ordinary != []
