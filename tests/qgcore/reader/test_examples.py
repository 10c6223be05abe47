import random
from collections import Counter

from qgcore.reader.examples import InMemoryDataset, ParquetDataset, interleave


def test_samples_are_nested_and_seeded(generate, tmp_path, questions):
    generate("corpus", "--filters", "none", "--workers", 1)
    for examples in (InMemoryDataset(questions), ParquetDataset(str(tmp_path / "corpus"))):
        small, large, other = ({q.id for q in examples.sample(*given)} for given in [(5, 0), (15, 0), (5, 1)])
        assert (len(small), len(large), small < large, small != other) == (5, 15, True, True)
        assert Counter(q.id for q, *_ in examples.sample(15, 0).shuffled(random.Random(0))) == Counter(large)


def test_mixed_parts_are_seen_epoch_by_epoch(questions):
    first = InMemoryDataset(questions[:4])
    second = InMemoryDataset(questions[4:10])
    seen = Counter(q.id for q, *_ in interleave([(first, 12), (second, 6)], random.Random(0)))
    assert seen == {q.id: 3 for q in first} | {q.id: 1 for q in second}
