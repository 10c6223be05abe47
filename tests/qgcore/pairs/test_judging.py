import random
from collections import Counter

import pytest

from qgcore.build.settings import FILTERS, GenerateSettings
from qgcore.pairs.judging import pair_tables
from qgcore.tally import Tally


@pytest.mark.parametrize("seed", range(20))
def test_candidates_equal_kept_plus_rejected_and_judging_again_changes_nothing(seed):
    rng = random.Random(seed)
    asked = ["Who built it?", "Who is Ann?", "Who", "", "Who is \ufffd?", "Is it so, is it so?", "It is so."]

    def candidate(paragraph, at):
        return {
            "id": f"{paragraph}:{at}",
            "paragraph_id": str(paragraph),
            "question": rng.choice(asked),
            "answers": {"text": [rng.choice(["Ann", "1902"])], "answer_start": [at]},
            "scores": {
                "pivot": rng.random(),
                "question": -rng.random(),
                "round_trip": rng.choice([None, 0.0, 0.8, 1.0]),
            },
            "reason": rng.choice([None, None, "cut_off"]),
        }

    paragraphs = [[candidate(number, at) for at in range(rng.randrange(6))] for number in range(30)]
    settings, tally = GenerateSettings(filters=tuple(rng.sample(FILTERS, rng.randrange(len(FILTERS) + 1)))), Tally()
    tables = pair_tables(paragraphs, settings, tally)
    rows = tables["pairs"].to_pylist() + tables["rejected"].to_pylist()
    assert sorted(row["id"] for row in rows) == sorted(row["id"] for own in paragraphs for row in own)
    assert tally.counts["pairs"] == Counter(row.get("reason", "kept") for row in rows)
    assert tally.counts["coverage"].total() == 30
    stored = [[row for row in rows if row["paragraph_id"] == str(number)] for number in range(30)]
    assert pair_tables(stored, settings, Tally()) == tables
