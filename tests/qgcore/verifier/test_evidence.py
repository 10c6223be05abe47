import random

import pytest

from qgcore.verifier.evidence import find_evidence

SENTENCES = ["Ann Lee was born in Leeds.", "The town had no school.", "She founded a mill in 1850.", "It made wool."]
TEXT = " ".join(SENTENCES)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("When did she found a mill?", "She founded a mill in 1850."),
        ("When did Ann Lee found a mill?", "Ann Lee was born in Leeds. She founded a mill in 1850."),
        ("When was the wool mill founded?", "She founded a mill in 1850. It made wool."),
        ("When was Park Mill founded?", "Park Mill. She founded a mill in 1850."),
        ("When did Napoleon found a mill?", "She founded a mill in 1850."),
    ],
)
def test_the_title_and_one_sentence_are_added_if_the_question_draws_on_them(question, expected):
    start = TEXT.index("1850")
    evidence = find_evidence("Park_Mill", TEXT, question, (start, start + 4))
    assert evidence.text == expected
    assert evidence.text[slice(*evidence.answer)] == "1850"
    assert evidence.text[slice(*evidence.sentence)] == SENTENCES[2]


def test_any_span_keeps_its_text_and_the_evidence_stays_short():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices([*SENTENCES, " ", "\n", "漢字。", "word " * 300], k=rng.randint(1, 8)))
        start = rng.randrange(len(text))
        end = rng.randint(start + 1, len(text))
        evidence = find_evidence("Title " * 100, text, rng.choice(SENTENCES), (start, end))
        assert evidence.text[slice(*evidence.answer)] == text[start:end][:400]
        assert len(evidence.text) < 3000
