import random

import pytest

from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters.selection import Selection
from qgcore.pairs.unanswerable import CHANGES, add_unanswerable
from qgcore.paragraph import Paragraph

MILL = "The mill was built in 1902 by Ann Lee. It burnt in 1950, and then Tom Hart sold it."


@pytest.mark.parametrize(
    ("kind", "question", "changed"),
    [
        ("name", "What did Ann Lee build?", "What did Tom Hart build?"),
        ("name", "Who built the mill?", None),
        ("number", "What was built in 1902?", "What was built in 1950?"),
        ("number", "What cost $1,200.50?", None),
        ("negation", "What did Ann Lee build?", "What didn't Ann Lee build?"),
        ("negation", "Which mill was burned in 1950?", "Which mill was not burned in 1950?"),
        ("negation", "What did Ann Lee not sell?", "What did Ann Lee sell?"),
        ("negation", "What didn’t burn?", "What did burn?"),
        ("negation", "How many mills were there?", None),
        ("negation", "What can't burn?", None),
        ("opposite", "Who sold the mill?", "Who bought the mill?"),
        ("opposite", "Who owned North Mill?", None),
    ],
)
def test_a_change_leaves_a_question_that_reads_well(kind, question, changed):
    assert CHANGES[kind](question, MILL, random.Random(0)) == changed


def test_a_number_with_no_other_in_its_paragraph_becomes_a_near_one():
    changed = CHANGES["number"]("What was built in 1902?", "It was built in 1902.", random.Random(0))
    assert 1902 < int(changed[-5:-1]) < 1912


def shard():
    mill, barn = (Paragraph("T", text, "", 0, "1") for text in (MILL, "The barn was built of oak in 1890."))
    asked = "What was built in 1902?", "Who sold the mill?", "What did Ann Lee build?"
    rejected = Candidate(mill, 4, 8, "Which mill was first?")
    return [
        [*(Candidate(mill, 4, 8, one) for one in asked), rejected],
        [Candidate(barn, 22, 25, "What was the barn built of?")],
    ]


def judged(share, margins):
    candidates, selection = shard(), Selection(("given_away",), {}, share)
    candidates[0][1].start, candidates[0][1].end = 66, 74
    candidates = add_unanswerable(candidates, selection, margins)
    return [one for own in candidates for one in selection.judge(own) if not one.has_answer]


@pytest.mark.parametrize(("share", "count"), [(0.2, 1), (1 / 3, 2), (0.5, 4)])
def test_the_share_is_of_the_kept_rows_and_the_kinds_take_turns(share, count):
    found = judged(share, lambda pairs: [-1.0] * len(pairs))
    assert [one.reason for one in found] == [None] * count
    assert sum("n't" in one.question for one in found) <= 1


def test_a_question_that_the_verifier_answers_is_rejected_and_another_is_tried():
    found = judged(0.5, lambda pairs: [-1.0 if "n't" in question else 3.0 for question, _ in pairs])
    assert {(one.reason, "n't" in one.question) for one in found} == {(None, True), ("answerable", False)}
    questions = {(one.question, one.paragraph.text == MILL) for one in found}
    assert len(questions) == len(found)
    assert ("What was the barn built of?", True) in questions  # a neighbour's
    assert ("Who sold the mill?", False) not in questions  # too plainly about something else
    assert not any("last" in one.question for one in found)  # from a rejected pair
