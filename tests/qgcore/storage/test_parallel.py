import threading

import fsspec
import pyarrow as pa
import pytest

from qgcore.errors import StoreError
from qgcore.storage import files, parallel, parquet
from qgcore.storage.retries import best_effort, retried
from qgcore.storage.web import RemoteFile


def test_many_requests_are_under_way_together_and_come_back_in_order():
    together = threading.Barrier(parallel.AT_ONCE, timeout=60)
    numbers = range(4 * parallel.AT_ONCE)
    assert parallel.thread_map(lambda number: (together.wait(), number)[1], numbers) == list(numbers)


def test_the_first_error_is_raised():
    def request(number):
        if number in (40, 70):
            raise StoreError(f"request {number}")

    with pytest.raises(StoreError, match="request 40"):
        parallel.thread_map(request, range(100))


def test_requests_that_only_inform_are_still_tried_once():
    tried = []

    def request(number):
        tried.append(number)
        raise OSError("502 Bad Gateway")

    with best_effort():
        parallel.thread_map(lambda number: retried("url", lambda: request(number)), range(100))
    assert tried.count(0) == 1


def test_a_folder_in_a_bucket_is_removed_and_its_neighbour_is_left(s3_bucket):
    for name in ["staged2/kept", "staged/.hidden", *(f"staged/inner/{number}" for number in range(40))]:
        files.write_bytes(f"{s3_bucket}/{name}", b"x")
    parallel.remove_folder(f"{s3_bucket}/staged")
    assert files.walk(s3_bucket, hidden=True) == [f"{s3_bucket}/staged2/kept"]


def test_a_whole_table_takes_no_more_requests_for_being_long(monkeypatch):
    monkeypatch.setattr(type(fsspec.filesystem("memory")), "store", {})
    table = pa.table({name: pa.array(range(200_000)) for name in ("row", "rank")})
    files.write_bytes("memory://table", parquet.to_bytes(table))
    fetched, fetch = [], RemoteFile._take
    monkeypatch.setattr(RemoteFile, "_take", lambda *arguments: fetched.append(fetch(*arguments)) or fetched[-1])
    assert parquet.read_table("memory://table") == table
    assert len(list(filter(None, fetched))) <= 2
