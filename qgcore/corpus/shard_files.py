"""Reading a corpus's files, each against its recorded checksum. The manifest, not a listing, says which they are."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qgcore.corpus.manifest import TABLES, ShardEntry, read_manifest
from qgcore.errors import InputError
from qgcore.storage import files, parallel

if TYPE_CHECKING:
    import pyarrow as pa


class DamagedShard(InputError):
    """A corpus's file is missing, or is not what its manifest recorded. `fault` says so without the remedy."""

    def __init__(self, fault: str) -> None:
        super().__init__(fault)
        self.fault = fault

    def __str__(self) -> str:
        return f"{self.fault}; copy it again, or run the command that built the corpus, which makes it anew"


@dataclass(frozen=True)
class ShardFile:
    """One table of one shard, as the manifest lists it."""

    url: str
    rows: int
    sha256: str
    size: int | None = None  # in bytes; not every manifest has it

    def read(self, columns: list[str] | None = None) -> "pa.Table":
        """Read the table, or those of the named columns that it has."""
        import pyarrow as pa  # a reader trains on gold questions without it
        import pyarrow.parquet as pq

        file = pq.ParquetFile(pa.BufferReader(self.checked_bytes()), pre_buffer=False)
        return file.read(columns, use_threads=False)

    def read_rows(self, columns: list[str] | None = None) -> list[dict[str, Any]]:
        return self.read(columns).to_pylist()

    def checked_bytes(self) -> bytes:
        """Read the file, and raise DamagedShard unless it matches its checksum."""
        try:
            data = files.read_bytes(self.url)
        except FileNotFoundError as error:
            raise DamagedShard(f"{self.url}: is missing") from error
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise DamagedShard(f"{self.url}: does not match its checksum")
        return data


def files_of(folder: str, shards: Iterable[ShardEntry], *tables: str) -> list[ShardFile]:
    """List the files that some shards have for the named tables, or for all tables."""
    entries = (shard[table] for shard in shards for table in tables or TABLES if table in shard)
    return [
        ShardFile(f"{folder}/{entry['path']}", entry["rows"], entry["sha256"], entry.get("bytes")) for entry in entries
    ]


def table_files(folder: str, table: str) -> list[ShardFile]:
    """List the files of one table of a finished corpus."""
    return files_of(folder, read_manifest(folder)["shards"], table)


def table_rows(folder: str, table: str) -> Iterator[dict[str, Any]]:
    """Iterate over the rows of one table of a finished corpus, with one file in memory at a time."""
    return (row for file in table_files(folder, table) for row in file.read_rows())


def first_damage(shard_files: Iterable[ShardFile]) -> DamagedShard | None:
    """Read the files, and return the error for the first one that is missing or damaged."""
    try:
        parallel.thread_map(lambda file: len(file.checked_bytes()), shard_files)  # keeps none of them in memory
    except DamagedShard as damage:
        return damage
    return None


def not_as_listed(folder: str, shard_files: Iterable[ShardFile]) -> list[ShardFile]:
    """Find the files that are missing or have another size. It takes a listing of each table, and reads no file."""
    sizes = {
        f"{folder}/{table}/{name}": entry["size"]
        for table in TABLES
        for name, entry in files.listing(f"{folder}/{table}").items()
    }
    return [file for file in shard_files if not sizes.get(file.url) or file.size not in (None, sizes[file.url])]
