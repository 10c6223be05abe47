"""Opening a finished corpus as rows, an Arrow table or a Hugging Face data set."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal

from qgcore.corpus.manifest import TABLES, find_corpus, read_manifest
from qgcore.corpus.shard_files import ShardFile, files_of
from qgcore.errors import InputError
from qgcore.redaction import redact

if TYPE_CHECKING:
    import datasets
    import pyarrow as pa

TableName = Literal["pairs", "paragraphs", "rejected"]


@dataclass(frozen=True)
class Corpus:
    """A finished corpus. Every file that it reads is checked against the checksum in its manifest."""

    folder: str
    manifest: dict[str, Any]

    def __repr__(self) -> str:
        return f"Corpus({redact(self.folder)!r})"

    def rows(self, table: TableName = "pairs") -> Iterator[dict[str, Any]]:
        """Yield the rows of a table, holding one shard in memory at a time."""
        files = self._files(table)
        return (row for file in files for row in file.read_rows())

    def to_arrow(self, table: TableName = "pairs") -> "pa.Table":
        """Read a whole table into memory."""
        import pyarrow as pa

        from qgcore.corpus import schema

        shards = [file.read() for file in self._files(table)]
        if shards:
            return pa.concat_tables(shards, promote_options="default")
        empty = {"paragraphs": schema.PARAGRAPHS, "pairs": schema.pairs([]), "rejected": schema.rejected([])}
        return empty[table].empty_table()

    def to_dataset(self, table: TableName = "pairs") -> "datasets.Dataset":
        """Read a whole table into memory as a Hugging Face data set. `pairs` has the columns of `squad`."""
        if not find_spec("datasets"):
            raise InputError("to_dataset needs the datasets package; install pivotqa with its 'datasets' extra")
        import datasets

        return datasets.Dataset(self.to_arrow(table))

    def _files(self, table: str) -> list[ShardFile]:
        if table not in TABLES:
            raise InputError(f"table is {table!r}; give one of {', '.join(TABLES)}")
        if table != "paragraphs" and "generation" not in self.manifest["recipe"]:
            raise InputError(f"{self.folder}: holds only paragraphs; ask for the table 'paragraphs'")
        return files_of(self.folder, self.manifest["shards"], table)


def open_corpus(path: str | os.PathLike[str]) -> Corpus:
    """Open a finished corpus. Only its manifest is read now.

    Args:
        path: The output folder of `extract`, `generate` or `rescore`, or a latest.json. It may be a store's URL.

    Example:
        >>> pivotqa.open_corpus("corpus").to_dataset()[0]["question"]
    """
    folder = find_corpus(os.fspath(path))
    return Corpus(folder, read_manifest(folder))
