import pyarrow as pa

from qgcore.corpus.shards import ShardTables, commit_shard
from qgcore.corpus.store import Store
from qgcore.tally import Tally


def test_of_two_attempts_at_a_shard_the_first_is_published(tmp_path, rows_of):
    store = Store(str(tmp_path))
    first, second = (
        commit_shard(store, ShardTables("shard-000000", {"paragraphs": pa.table({"text": [text]})}, Tally()))
        for text in ("first", "second")
    )
    assert first == second
    assert rows_of(tmp_path, "paragraphs") == [{"text": "first"}]
