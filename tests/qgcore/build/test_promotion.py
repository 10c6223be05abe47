import pytest

from qgcore.build.promotion import _breaches
from qgcore.build.settings import RunChecks


@pytest.mark.parametrize(
    ("scorers", "paragraphs", "unit"), [([], 100, "pairs"), (["verifier"], 100, None), (["verifier"], 50, "paragraphs")]
)
def test_when_the_scorers_change_the_paragraphs_are_compared(scorers, paragraphs, unit):
    counts = {"pairs": {"kept": 200}, "paragraphs": {"kept": paragraphs}}
    manifest = {"counts": counts, "previous": {"pairs": 250, "paragraphs": 100, "scorers_to_run": scorers}}
    assert [breach.split()[3] for breach in _breaches(manifest, RunChecks(most_change=0.1))] == ([unit] if unit else [])
