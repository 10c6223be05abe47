"""The speed and memory of `pivotqa extract`, beside wikiextractor and `strip_code`, and on two workers."""

import argparse
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from benchmarks.copies import read_pages, write_copies
from benchmarks.measuring import MB, measure
from qgcore.corpus.manifest import read_manifest
from qgcore.errors import InputError, PivotQAError, require_at_least
from qgcore.runtime.threads import usable_cores
from qgcore.wiki.dump.splits import plan_splits

_ROUNDS = 3  # the two close rivals take turns, and the best of each counts: on a shared host, bz2's speed swings
_STREAM_TIMES = 10  # the one stream has this many times the copies, since an export's files are of gigabytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dump", help="the dump to repeat")
    parser.add_argument("--times", type=int, default=10, help="how many copies of it to time")


def run(dump: str, times: int = 10) -> dict[str, Any]:
    """Give each tool the same file, `times` copies of the dump, one tool at a time."""
    require_at_least(1, times=times)
    if find_spec("wikiextractor") is None:
        raise InputError("wikiextractor is not installed; install pivotqa with its 'bench' extra")
    header, pages = read_pages(dump)
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as name:
        folder = Path(name)
        small, large = folder / "small.xml.bz2", folder / "large.xml.bz2"
        write_copies(header, pages, 1, small)
        xml_mb = write_copies(header, pages, times, large) / MB
        once = measure("jobs", "extract", small, "--output", folder / "small", "--workers", "1")
        own_command = "jobs", "extract", large, "--output", folder / "large", "--workers", "1", "--overwrite"
        # Its fastest setting: it makes no first pass for template definitions.
        peer = "wikiextractor.WikiExtractor", large, "-o", folder / "peer", "--no-templates", "--processes", "1", "-q"
        rounds = [(measure(*own_command), measure(*peer)) for _ in range(_ROUNDS)]
        usages = {
            tool: min(own, key=lambda usage: usage.cpu_seconds)
            for tool, own in zip(("pivotqa", "wikiextractor"), zip(*rounds, strict=True), strict=True)
        }
        usages["strip_code"] = measure("benchmarks.strip_code", large, folder / "stripped.txt")
        paragraphs = {"once": _rows(folder / "small"), "repeated": _rows(folder / "large")}
        one_stream = _share_one_stream(header, pages, _STREAM_TIMES * times, folder)
    ours = usages["pivotqa"]
    return {
        "times": times,
        "xml_mb": round(xml_mb, 2),
        "paragraphs": paragraphs,
        "cpu_seconds": {tool: round(usage.cpu_seconds, 2) for tool, usage in usages.items()},
        "mb_per_cpu_second": {tool: round(xml_mb / usage.cpu_seconds, 2) for tool, usage in usages.items()},
        "times_as_fast_as": {
            tool: round(usage.cpu_seconds / ours.cpu_seconds, 2) for tool, usage in usages.items() if tool != "pivotqa"
        },
        "peak_memory_mb": {"once": round(once.peak_mb), "repeated": round(ours.peak_mb)},
        "peak_memory_growth": round(ours.peak_mb / once.peak_mb, 2),
        "one_stream": one_stream,
    }


def _share_one_stream(header: bytes, pages: list[bytes], times: int, folder: Path) -> dict[str, Any]:
    """A file like a Content File Export's, on one worker and on two. By the clock, so it needs two idle cores."""
    xml_mb = write_copies(header, pages, times, dump := folder / "export.xml.bz2", one_stream=True) / MB
    outputs = {workers: folder / f"workers-{workers}" for workers in (1, 2)}
    one, two = (measure("jobs", "extract", dump, "--output", to, "--workers", count) for count, to in outputs.items())
    first, second = (read_manifest(str(output))["shards"] for output in outputs.values())
    if first != second:  # they hold each file's checksum
        raise PivotQAError("two workers extracted other paragraphs than one did")
    return {
        "xml_mb": round(xml_mb, 2),
        "packed_mb": round(dump.stat().st_size / MB, 2),
        "splits": len(plan_splits(str(dump))),
        "cores": usable_cores(),
        "seconds": {"one_worker": round(one.seconds, 2), "two_workers": round(two.seconds, 2)},
        "two_workers_share": round(two.seconds / one.seconds, 2),
    }


def _rows(corpus: Path) -> int:
    return sum(pq.read_metadata(file).num_rows for file in corpus.glob("paragraphs/*.parquet"))
