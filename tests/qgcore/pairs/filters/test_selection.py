import random

import pytest

from qgcore.errors import InputError
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.filters import table
from qgcore.pairs.filters.selection import Selection, stored_selection
from qgcore.pairs.stored import pair_tables
from qgcore.paragraph import Paragraph


@pytest.mark.parametrize("seed", range(20))
def test_every_candidate_is_stored_and_judging_it_again_changes_nothing(seed):
    rng, paragraph = random.Random(seed), Paragraph("Mill", "Ann 1902 " * 20, "", 0, "1")
    asked = ["Who built it?", "Who is Ann?", "Who", "", "Who is \ufffd?", "Is it so, is it so?", "It is so."]

    def candidate(at):
        start, end = rng.choice([(9 * at, 9 * at + 3), (9 * at + 4, 9 * at + 8)])
        scores = {"pivot": rng.random(), "question": -rng.random(), "quality": rng.random()}
        scores |= rng.choice([{}, {"round_trip": 0.0}, {"round_trip": 0.8}, {"round_trip": 1.0}])
        return Candidate(paragraph, start, end, rng.choice(asked), rng.random() < 0.7, scores)

    candidates, names = list(map(candidate, range(20))), [one.name for one in table.filters()]
    thresholds = {"min_round_trip": 0.8, "min_question_score": -0.6, "min_standalone": 0.5, "min_quality": 0.5}
    thresholds["min_teacher_margin"] = 0.0
    selection = Selection(tuple(rng.sample(names, rng.randrange(len(names) + 1))), thresholds)
    tables = pair_tables(selection.judge(candidates))
    stored = [Candidate.from_row(row, paragraph) for rows in tables.values() for row in rows.to_pylist()]
    assert sorted((one.start, one.question) for one in stored) == [(one.start, one.question) for one in candidates]
    assert pair_tables(selection.judge(stored)) == tables


def test_a_gold_files_unanswerable_question_is_kept_and_a_made_one_needs_the_verifiers_word():
    paragraph = Paragraph("Mill", "Ann built it.", "", 0, "1")
    scores = {"Who sold it?": {}, "Who burnt it?": {"reader_margin": -1.0}, "Who made it?": {"reader_margin": 1.0}}
    candidates = [Candidate(paragraph, 0, 0, question, scores=given) for question, given in scores.items()]
    reasons = {pair.question: pair.reason for pair in Selection(("quality",), {"min_quality": 0.8}).judge(candidates)}
    assert reasons == {"Who sold it?": None, "Who burnt it?": None, "Who made it?": "answerable"}


def test_a_threshold_turns_its_filter_on_for_a_corpus_that_has_its_score():
    generation = {"model": {"name": "shipped"}, "verifier": {"name": "a/reader"}}
    manifest = {"recipe": {"generation": generation, "selection": {"filters": ["quality"], "min_quality": 0.8}}}
    selection = stored_selection("corpus", manifest, {"min_round_trip": 1, "min_question_score": -0.3})
    assert set(selection.filters) == {"quality", "round_trip", "unsure"}
    assert selection.thresholds == {"min_quality": 0.8, "min_round_trip": 1, "min_question_score": -0.3}
    with pytest.raises(InputError, match="built without the standalone filter"):
        stored_selection("corpus", manifest, {"min_standalone": 0.5})
