from collections import Counter

import pytest

from qgcore.errors import InputError
from qgcore.pairs.server.tokens import TokenMeter, read_spent


def test_workers_share_one_budget_and_reasoning_counts_once(tmp_path):
    first, second = (TokenMeter(str(tmp_path), budget=1000) for _ in range(2))
    first.add(Counter(prompt=300, completion=300, reasoning=250))
    second.add(Counter(prompt=300, completion=90))
    second.require_budget()
    first.add(Counter(prompt=10))
    with pytest.raises(InputError, match="has used 1,000 tokens"):
        first.require_budget()
    assert read_spent(str(tmp_path)) == {"prompt": 610, "completion": 390, "reasoning": 250}
