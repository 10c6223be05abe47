"""A shard's pairs. A paragraph on which a model raises costs only itself."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from qgcore.build.phases.shards import ShardTables
from qgcore.errors import PivotQAError
from qgcore.pairs.judging import Row, pair_tables
from qgcore.pairs.maker import PairMaker
from qgcore.tally import Tally

MOST_FAILED = 0.01  # of a shard's paragraphs; one is always allowed


def with_pairs(shard: ShardTables, maker: PairMaker, on_progress: Callable[[float], None]) -> ShardTables:
    paragraphs, tally, failed = shard.tables["paragraphs"].to_pylist(), Tally(), list[str]()

    def attempt(some: Sequence[Row]) -> list[list[Row]]:
        try:
            return maker.candidates(some, on_progress)
        except (OSError, MemoryError):  # the machine's fault, and no paragraph's
            raise
        except Exception as error:
            if len(some) == 1:
                cause = f"{some[0]['title'] or some[0]['document_id']}: {type(error).__name__}: {error}"[:300]
                tally.add("coverage", "failed", example=cause)
                failed.append(some[0]["id"])
                if len(failed) > max(1, MOST_FAILED * len(paragraphs)):
                    share = f"over {MOST_FAILED:.0%} of its paragraphs"
                    raise PivotQAError(f"{shard.name}: the model failed on {share}, such as {cause}") from error
                return []
        return attempt(some[: len(some) // 2]) + attempt(some[len(some) // 2 :])

    tables = pair_tables(attempt(paragraphs), maker.settings, tally)
    tally.add("reuse", "new", len(paragraphs))
    return replace(shard, tables=shard.tables | tables, tally=tally, failed=tuple(failed))
