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

_REMEDY = "copy it again, or run the command that built the corpus, which makes it anew"


class DamagedShard(InputError):
    """A corpus's file is missing, or is not what its manifest recorded."""

    @property
    def fault(self) -> str:
        return str(self).removesuffix(f"; {_REMEDY}")


@dataclass(frozen=True)
class ShardFile:
    url: str
    rows: int
    sha256: str
    size: int | None = None  # in bytes; not every manifest has it

    def read(self, columns: list[str] | None = None) -> "pa.Table":
        import pyarrow as pa  # a reader trains on gold questions without it
        import pyarrow.parquet as pq

        file = pq.ParquetFile(pa.BufferReader(self.checked_bytes()), pre_buffer=False)
        return file.read(columns, use_threads=False)

    def read_rows(self, columns: list[str] | None = None) -> list[dict[str, Any]]:
        return self.read(columns).to_pylist()

    def checked_bytes(self) -> bytes:
        try:
            data = files.read_bytes(self.url)
        except FileNotFoundError as error:
            raise DamagedShard(f"{self.url}: is missing; {_REMEDY}") from error
        if hashlib.sha256(data).hexdigest() != self.sha256:
            raise DamagedShard(f"{self.url}: does not match its checksum; {_REMEDY}")
        return data


def files_of(folder: str, shards: Iterable[ShardEntry], *tables: str) -> list[ShardFile]:
    """Those of some tables, or of all."""
    entries = (shard[table] for shard in shards for table in tables or TABLES if table in shard)
    return [ShardFile(f"{folder}/{e['path']}", e["rows"], e["sha256"], e.get("bytes")) for e in entries]


def table_files(folder: str, table: str) -> list[ShardFile]:
    return files_of(folder, read_manifest(folder)["shards"], table)


def table_rows(folder: str, table: str) -> Iterator[dict[str, Any]]:
    return (row for file in table_files(folder, table) for row in file.read_rows())


def first_damage(some: Iterable[ShardFile]) -> DamagedShard | None:
    try:
        parallel.thread_map(lambda file: len(file.checked_bytes()), some)  # keeps none of them
    except DamagedShard as damage:
        return damage
    return None


def not_as_listed(folder: str, some: Iterable[ShardFile]) -> list[ShardFile]:
    """Those that are missing or of another size. It takes a listing of each table, and reads no file."""
    sizes = {
        f"{folder}/{table}/{name}": entry["size"]
        for table in TABLES
        for name, entry in files.listing(f"{folder}/{table}").items()
    }
    return [file for file in some if not sizes.get(file.url) or file.size not in (None, sizes[file.url])]
