import pytest

from qgcore.pairs.server.parsing import answer_in, pairs_in, question_in

BUILT = "Who built it?"


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ('{"question": "Who built it?"}', BUILT),
        ('```json\n{\n  "question": "Who built it?"\n}\n```', BUILT),
        ('What is wanted? {"question": "Who?"} is too short.\n{"question": "Who built it?"}', BUILT),
        ('{"question": "Who built it?"} fits the form {"question": "..."}.', BUILT),
        ('{"question": "Ann had a mill. Who built it?"}', "Ann had a mill. Who built it?"),
        ('{"question": "Who built \\ud83d?"}', "Who built \ufffd?"),
        ('{"question": "Who built it? It was built by', BUILT),
        ('"Who built it?"', BUILT),
        ("**Question:** Who built it?\n\nAnswer: Ann", BUILT),
        ("Here is one:\n\n1. **Who built it?**", BUILT),
        ("Q: Who built it? A: Ann", BUILT),
        ("Okay, what does the user want?\nPerhaps: Who made it? No.\n\nWho built it?", BUILT),
        ("Question: Who made it?\nIs that clear? Not quite.\nWho built it?\nAnswer: Ann", BUILT),
        ("Hmm, what is asked? The answer is Ann. Who built it?", BUILT),
        ("Is Ann the builder? Yes.\nFinal question: Who built it?\nDoes it name its subject? Yes.", BUILT),
        ("Who built it?\n\nWould you like another one?", BUILT),
        ('Who sang "Why?"', 'Who sang "Why?"'),
        ('"Why?" was whose song?', '"Why?" was whose song?'),
        ("-5 is the root of what?", "-5 is the root of what?"),
        ("好的。\n「谁建造了它？」", "谁建造了它？"),
        ("Ann built\nit.", "Ann built it."),
    ],
)
def test_the_question_is_taken_from_what_surrounds_it(text, question):
    assert question_in(text) == question


@pytest.mark.parametrize(
    "text",
    [
        '{"pairs": [{"question": "Who?", "answer": "Ann"}, {"question": "When?", "answer": "1902"}]}',
        'Sure: [{"question": "Who?", "answer": "Ann"}, {"question": "When?", "answer": 1902}]',
        '{"pairs": [{"question": "Who?", "answer": "Ann"}, {"question": "When?", "answer": "1902"}, {"question": "Wh',
        "Here they are.\n1. Question: Who?\n   Answer: Ann\n\n**Q2:** When?\n**A2:** 1902",
    ],
)
def test_pairs_are_read_in_any_usual_form(text):
    assert pairs_in(text) == [("Who?", "Ann"), ("When?", "1902")]


@pytest.mark.parametrize(
    ("text", "answer"),
    [('{"answer": "Ann"}', "Ann"), ('{"answer": null}', ""), ("It says who.\nAnswer: Ann", "Ann")],
)
def test_an_answer_may_be_missing_or_in_prose(text, answer):
    assert answer_in(text) == answer
