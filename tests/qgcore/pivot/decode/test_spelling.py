import pytest

from qgcore.pivot.decode.spelling import detokenize
from qgcore.text import UNSPELLABLE


@pytest.mark.parametrize(
    ("paragraph", "expected"),
    [
        ("Tōkyō is near 東京湾.", "Where is Tōkyō?"),
        ("Tōkyō or Tūkyū.", f"Where is T{UNSPELLABLE}ky{UNSPELLABLE}?"),
        ("Kyoto.", f"Where is T{UNSPELLABLE}ky{UNSPELLABLE}?"),
    ],
)
def test_a_gap_stays_unless_one_word_fits_best(tokenizer, paragraph, expected):
    assert detokenize(tokenizer, tokenizer.encode("Where is Tōkyō?").ids, paragraph) == expected


@pytest.mark.parametrize(
    ("paragraph", "answer", "question"),
    [
        ("Tnf-α rises in May, and ifn-γ in June.", "June", "When does tnf-α rise?"),
        ("The β-lactam and α-helix are old.", "old", "What is the β-lactam?"),
        ("Cells shed il-1α in May. Mice shed il-1β in June.", "Mice", "What shed il-1β?"),
        ("The α subunit binds calcium, while the β subunit binds zinc.", "calcium", "What does the α subunit bind?"),
        ("The α subunit binds calcium, while the β subunit binds zinc.", "zinc", "What does the β subunit bind?"),
        ("The word 東京 is old. The word 京都 is new.", "new", "What is the word 京都?"),
        ("Then α becomes β.", "β", "What does α become?"),
    ],
)
def test_each_of_several_unknown_characters_goes_to_its_own_question(tokenizer, paragraph, answer, question):
    span = paragraph.index(answer), paragraph.index(answer) + len(answer)
    tokens = tokenizer.encode(question, add_special_tokens=False).ids
    assert UNSPELLABLE in detokenize(tokenizer, tokens, "")
    assert detokenize(tokenizer, tokens, paragraph, span) == question
