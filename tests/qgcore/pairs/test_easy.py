import pytest

from qgcore.pairs.candidate import Candidate
from qgcore.pairs.judging import Selection
from qgcore.paragraph import Paragraph

TEXT = "This steel kettle is a bargain. It boils water in two minutes."


@pytest.mark.parametrize(
    ("question", "scores", "reason"),
    [
        ("How fast does it boil water?", {"pivot": 0.1}, None),
        ("How fast does the steel kettle heat water?", {"pivot": 0.1}, None),
        ("How long until it boils the water?", {"pivot": 0.1}, "easy"),
        ("How fast is it?", {"pivot": 0.001}, "unlikely_answer"),
        ("How fast is it?", {}, None),
    ],
)
def test_only_the_words_of_the_answers_sentence_make_a_question_easy(question, scores, reason):
    start = TEXT.index("two")
    candidate = Candidate(Paragraph("T", TEXT, "", 0, "1"), start, start + len("two minutes"), question, scores=scores)
    assert [one.reason for one in Selection(("easy",), {}).judge([candidate])] == [reason]
