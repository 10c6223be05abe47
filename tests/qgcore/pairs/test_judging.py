import random

import pytest

from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.judging import Selection
from qgcore.pairs.stored import pair_tables
from qgcore.paragraph import Paragraph


@pytest.mark.parametrize("seed", range(20))
def test_every_candidate_is_stored_and_judging_it_again_changes_nothing(seed):
    rng, paragraph = random.Random(seed), Paragraph("Mill", "Ann 1902 " * 20, "", 0, "1")
    asked = ["Who built it?", "Who is Ann?", "Who", "", "Who is \ufffd?", "Is it so, is it so?", "It is so."]

    def candidate(at):
        start, end = rng.choice([(9 * at, 9 * at + 3), (9 * at + 4, 9 * at + 8)])
        scores = {"pivot": rng.random(), "question": -rng.random()}
        scores |= rng.choice([{}, {"round_trip": 0.0}, {"round_trip": 0.8}, {"round_trip": 1.0}])
        return Candidate(paragraph, start, end, rng.choice(asked), rng.random() < 0.7, scores)

    candidates, names = list(map(candidate, range(20))), [one.name for one in table.filters()]
    thresholds = {"min_round_trip": 0.8, "min_question_score": -0.6, "min_standalone": 0.5, "min_quality": None}
    selection = Selection(tuple(rng.sample(names, rng.randrange(len(names) + 1))), thresholds)
    tables = pair_tables(selection.judge(candidates))
    stored = [Candidate.from_row(row, paragraph) for rows in tables.values() for row in rows.to_pylist()]
    assert sorted((one.start, one.question) for one in stored) == [(one.start, one.question) for one in candidates]
    assert pair_tables(selection.judge(stored)) == tables
