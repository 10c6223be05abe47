"""Many requests to a store at once. One takes about 30 ms, and a step of a large job makes tens of thousands."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from qgcore.storage import files

Item = TypeVar("Item")
Result = TypeVar("Result")

AT_ONCE = 16  # about 500 requests a second, which is half of the writes that a new bucket on GCS takes
_MAX_SERIAL_ITEMS = 32


def thread_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map in threads, keeping the order. The first error is raised, and work that has not begun is dropped."""
    items = list(items)
    if len(items) <= _MAX_SERIAL_ITEMS:
        return list(map(work, items))
    context = copy_context()  # it says whether requests are retried
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(lambda item: context.copy().run(work, item), items))


def remove_folder(url: str) -> None:
    """Delete a folder, many files at a time, since a store has no request that deletes one."""
    if "://" in url:
        thread_map(files.remove_file, files.walk(url, hidden=True))
    files.remove(url)
