import random

from qgcore.runtime.batching import by_token_budget, shuffled


def test_batches_keep_to_the_budget_and_an_overlong_item_goes_alone():
    assert by_token_budget([3, 50, 5, 4, 5], budget=10) == [[1], [2, 4], [3, 0]]


def test_an_epoch_holds_each_item_once_with_little_padding():
    rng = random.Random(0)
    lengths = [rng.randint(20, 400) for _ in range(2000)]
    batches = shuffled(lengths, [1] * 2000, 16, rng)
    assert sorted(index for batch in batches for index in batch) == list(range(2000))
    assert sum(max(lengths[index] for index in batch) * len(batch) for batch in batches) < 1.05 * sum(lengths)
    assert batches != shuffled(lengths, [1] * 2000, 16, rng)
