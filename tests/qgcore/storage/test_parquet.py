import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qgcore.errors import InputError, StoreError
from qgcore.storage import parquet

ROWS = [{"text": random.Random(number).randbytes(20).hex()} for number in range(4500)]
DATA = parquet.to_bytes(pa.Table.from_pylist(ROWS))


def test_no_damage_to_a_page_gives_other_rows(tmp_path):
    path, refused = tmp_path / "a.parquet", []
    for at in [*range(4, 30), *range(30, len(DATA) - 2000, 2500)]:
        path.write_bytes(DATA[:at] + bytes([DATA[at] ^ 6]) + DATA[at + 1 :])
        try:
            assert list(parquet.read_rows(str(path))) == ROWS
        except InputError as error:
            refused.append(str(error))
    assert len(refused) > 50
    assert all(message.startswith(f"{path}: ") and message.isprintable() for message in refused)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_file_is_read_from_any_server_whose_failure_is_no_damage(server, ranges):
    server.body, server.ranges = DATA, ranges
    assert list(parquet.read_rows(server.url)) == ROWS
    server.faults = ["cut", *[503] * 50]
    with pytest.raises(StoreError):
        list(parquet.read_rows(server.url))


@pytest.mark.parametrize(
    "texts", [["a" * 2_000_000], ["a" * 50_000] * 100, [None] * 200_000], ids=["one value", "repeated value", "nulls"]
)
@pytest.mark.parametrize("text_type", [pa.string(), pa.dictionary(pa.int32(), pa.string())], ids=["plain", "category"])
def test_a_small_file_of_huge_content_is_refused(tmp_path, monkeypatch, texts, text_type):
    monkeypatch.setattr("qgcore.storage.input_files.UNCHECKED_BYTES", 1_000_000)
    pq.write_table(pa.table({"text": pa.array(texts, text_type)}), tmp_path / "a.parquet", compression="zstd")
    with pytest.raises(InputError, match=r"a\.parquet: unpacks to over"):
        list(parquet.read_rows(str(tmp_path / "a.parquet")))
