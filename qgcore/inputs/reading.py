"""The paragraphs of one split."""

from collections.abc import Callable, Iterator

from qgcore.inputs import documents, gold, rows
from qgcore.inputs.splits import Split
from qgcore.paragraph import Paragraph
from qgcore.tally import Tally


def read_split(
    split: Split, text_column: str | None, tally: Tally, on_bytes: Callable[[int], None]
) -> Iterator[Paragraph]:
    """What gives no paragraph is counted. `on_bytes` hears of each stretch of a dump that is read."""
    if split.kind == "gold":
        yield from gold.read_paragraphs(split.urls, tally)
        return
    for url in split.urls:
        if split.dump:
            from qgcore.wiki.articles import read_paragraphs  # the wikitext parser loads only for dumps

            yield from read_paragraphs(split.dump, tally, on_bytes)
        elif split.kind == "rows":
            yield from rows.read_paragraphs(url, url.removeprefix(split.root), text_column, tally, split.rows)
        elif split.kind == "document":
            yield from documents.read_paragraphs(url, url.removeprefix(split.root), tally)
        elif split.shard:
            yield from (Paragraph(**row) for row in split.shard.read_rows(list(Paragraph._fields)))
