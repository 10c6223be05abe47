import random

import pyarrow as pa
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
