import pytest

from qgcore.build.promotion import failed_checks
from qgcore.build.settings import RunChecks


def failures(checks, *, pairs=200, rejected=0, paragraphs=100, before=None, scorers=()):
    manifest = {"counts": {"pairs": {"kept": pairs, "quality": rejected}, "paragraphs": {"kept": paragraphs}}}
    baseline = before and {"pairs": before, "paragraphs": 100, "scorers_to_run": scorers}
    return "; ".join(failed_checks(manifest, checks, baseline))


def test_when_the_scorers_change_the_paragraphs_are_compared():
    checks = RunChecks(most_change=0.1)
    assert "from 250 pairs to 200" in failures(checks, before=250)
    assert not failures(checks, before=250, scorers=["verifier"])
    assert "from 100 paragraphs to 50" in failures(checks, before=250, scorers=["verifier"], paragraphs=50)


@pytest.mark.parametrize(
    ("corpus", "check", "lifted_by"),
    [
        ({"pairs": 0, "paragraphs": 0}, "least_pairs", {"least_pairs": 0, "least_keep_rate": 0}),
        ({"pairs": 2, "rejected": 98}, "least_keep_rate", {"least_keep_rate": 0}),
        ({"pairs": 200, "before": 400}, "most_change", {"most_change": 0.6}),
    ],
)
def test_a_pointer_never_moves_to_an_empty_or_collapsed_corpus_by_default(corpus, check, lifted_by):
    assert check in failures(RunChecks(latest="latest.json"), **corpus)
    assert not failures(RunChecks(latest="latest.json", **lifted_by), **corpus)
    assert not failures(RunChecks(), **corpus)


def test_a_corpus_may_grow_by_default():
    assert not failures(RunChecks(latest="latest.json"), pairs=1000, before=100)
