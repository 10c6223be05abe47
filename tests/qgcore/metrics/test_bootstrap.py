import numpy as np
import pytest

from qgcore.metrics.bootstrap import Bootstrap, across_seeds

SCORES = np.random.default_rng(0).normal(size=(400, 1))


def width(estimate):
    return estimate[0, 2] - estimate[0, 1]


def test_the_interval_of_a_mean_is_the_textbook_one():
    estimate = Bootstrap(range(400)).mean({0: SCORES})
    assert estimate[0, 0] == pytest.approx(SCORES.mean())
    assert width(estimate) == pytest.approx(2 * 1.96 * SCORES.std() / 20, rel=0.1)


def test_copies_within_a_paragraph_do_not_narrow_it():
    alone = Bootstrap(range(400)).mean({0: SCORES})
    np.testing.assert_allclose(Bootstrap(np.arange(400).repeat(4).tolist()).mean({0: SCORES.repeat(4, 0)}), alone)


def test_a_gain_is_paired_by_question_and_by_seed():
    control = {0: SCORES, 1: SCORES + 5}
    gain = Bootstrap(range(400)).gain({seed: scores + 1 for seed, scores in control.items()}, control)
    np.testing.assert_allclose(gain, [[1, 1, 1]])
    assert width(Bootstrap(range(400)).mean(control)) > 5


def test_seeds_combine_into_mean_and_sample_deviation():
    results = [{"du": {"bleu": value, "meteor": None}} for value in (10, 12, 14)]
    assert across_seeds(results) == {"mean": {"du": {"bleu": 12}}, "deviation": {"du": {"bleu": 2}}}
