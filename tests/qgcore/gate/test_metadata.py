from qgcore.gate import metadata
from qgcore.pairs.filters.standalone import STANDALONE


def test_each_shipped_gate_is_pinned_by_its_name_and_its_own_files():
    names = ["shipped", metadata.PAIRS_NAME]
    pinned = [STANDALONE.scorer.pin(name, None) for name in names]
    assert [model.name for model in pinned] == names
    assert pinned[0].revision != pinned[1].revision
    assert len({metadata.read_metadata(name).threshold for name in names}) == 2
