"""The speed and memory of `pivotqa extract`, beside wikiextractor and `strip_code`, and on two workers."""

import bz2
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from benchmarks.measuring import MB, Usage, measure_command, require_packages
from qgcore.corpus.manifest import read_manifest
from qgcore.errors import InputError, PivotQAError, require_at_least
from qgcore.runtime.threads import usable_cores
from qgcore.wiki.dump.splits import DumpSplit, plan_splits, read_xml
from qgcore.wiki.errors import BrokenBytes

_ROUNDS = 3  # the two close rivals take turns, and the best of each counts: on a shared host, bz2's speed swings
_ONE_STREAM_FACTOR = 10  # the single stream has this many times the copies, since an export's files are of gigabytes
_PAGES_PER_STREAM = 100
_ID_STEP = 10**9  # above any real page id
_PAGE = re.compile(rb"<page>.*?</page>", re.DOTALL)
_TITLE_END_AND_ID = re.compile(rb"(</title>.*?<id>)(\d+)", re.DOTALL)
# The first plain word of each line that is no list item, table row, heading or template.
_FIRST_WORD = re.compile(rb"^(?![ |!{*#:;=])[^\n]*? [a-z]++(?= )", re.MULTILINE)


class Dump(NamedTuple):
    """A small dump's XML, from which dumps of any size are made."""

    header: bytes
    pages: list[bytes]


def run(dump: str, times: int = 10) -> dict[str, Any]:
    """Time each tool on the same file, which holds `times` copies of the dump."""
    require_at_least(1, times=times)
    require_packages("wikiextractor")
    source = read_dump(dump)
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as scratch:
        folder = Path(scratch)
        small = folder / "small.xml.bz2"
        large = folder / "large.xml.bz2"
        write_copies(source, 1, small)
        xml_mb = write_copies(source, times, large) / MB
        once = _extract(small, folder / "small")
        runs: dict[str, list[Usage]] = {"pivotqa": [], "wikiextractor": []}
        for number in range(_ROUNDS):
            runs["pivotqa"].append(_extract(large, folder / f"large-{number}"))
            runs["wikiextractor"].append(_run_wikiextractor(large, folder / "wikiextractor"))
        runs["strip_code"] = [measure_command("benchmarks.strip_code", large, folder / "stripped.txt")]
        paragraphs = {"once": _count_paragraphs(folder / "small"), "repeated": _count_paragraphs(folder / "large-0")}
        one_stream = _time_one_stream(source, _ONE_STREAM_FACTOR * times, folder)
    best = {tool: min(usages, key=lambda usage: usage.cpu_seconds) for tool, usages in runs.items()}
    ours = best["pivotqa"]
    return {
        "xml_mb": round(xml_mb, 2),
        "paragraphs": paragraphs,
        "mb_per_cpu_second": {tool: round(xml_mb / usage.cpu_seconds, 2) for tool, usage in best.items()},
        "times_as_fast_as": {
            tool: round(usage.cpu_seconds / ours.cpu_seconds, 2) for tool, usage in best.items() if usage is not ours
        },
        "peak_memory_mb": {"once": round(once.peak_mb), "repeated": round(ours.peak_mb)},
        "one_stream": one_stream,
    }


def _extract(dump: Path, output: Path, workers: int = 1) -> Usage:
    return measure_command("jobs", "extract", dump, "--output", output, "--workers", workers)


def _run_wikiextractor(dump: Path, output: Path) -> Usage:
    # This is its fastest setting: it makes no first pass for template definitions.
    return measure_command("wikiextractor.WikiExtractor", dump, "-o", output, "--no-templates", "--processes", 1, "-q")


def _time_one_stream(source: Dump, times: int, folder: Path) -> dict[str, Any]:
    """Time a file like a Content File Export's on one worker and on two. This needs two idle cores."""
    dump = folder / "export.xml.bz2"
    xml_mb = write_copies(source, times, dump, one_stream=True) / MB
    serial = _extract(dump, folder / "serial")
    parallel = _extract(dump, folder / "parallel", workers=2)
    # The manifests' shards hold each file's checksum.
    if read_manifest(f"{folder}/serial")["shards"] != read_manifest(f"{folder}/parallel")["shards"]:
        raise PivotQAError("two workers extracted other paragraphs than one did")
    return {
        "xml_mb": round(xml_mb, 2),
        "splits": len(plan_splits(str(dump))),
        "cores": usable_cores(),
        "seconds": {"one_worker": round(serial.seconds, 2), "two_workers": round(parallel.seconds, 2)},
        "two_workers_share": round(parallel.seconds / serial.seconds, 2),
    }


def _count_paragraphs(corpus: Path) -> int:
    return sum(pq.read_metadata(file).num_rows for file in corpus.glob("paragraphs/*.parquet"))


def read_dump(url: str) -> Dump:
    """Read a whole dump into memory."""
    plan_splits(url)  # refuses what is no dump
    try:
        xml = b"".join(read_xml(DumpSplit(url)))
    except BrokenBytes as error:
        raise InputError(f"{url}: is damaged ({error}); download it again") from error
    pages = _PAGE.findall(xml)
    if not pages:
        raise InputError(f"{url}: holds no page in UTF-8; give a dump as Wikimedia publishes it")
    return Dump(xml.partition(b"<page>")[0].rstrip() + b"\n", pages)


def write_copies(source: Dump, times: int, path: Path, *, one_stream: bool = False) -> int:
    """Write a dump of so many copies of the pages, in either of Wikimedia's layouts, and return its bytes of XML."""
    size = 0
    with bz2.open(path, "wb") if one_stream else path.open("wb") as file:
        for xml in _streams(source, times):
            size += len(xml)
            file.write(xml if one_stream else bz2.compress(xml))
    return size


def _streams(source: Dump, times: int) -> Iterator[bytes]:
    yield source.header
    for copy in range(times):
        for start in range(0, len(source.pages), _PAGES_PER_STREAM):
            pages = source.pages[start : start + _PAGES_PER_STREAM]
            yield b"".join(b"  %b\n" % _make_distinct(page, copy) for page in pages)
    yield b"</mediawiki>\n"


def _make_distinct(page: bytes, copy: int) -> bytes:
    """Give a copy of a page its own id, title and paragraphs, so that none is dropped as a repeat."""
    if copy == 0:
        return page

    def renumber(match: re.Match[bytes]) -> bytes:
        return b" %d%b%d" % (copy, match[1], int(match[2]) + copy * _ID_STEP)

    page = _TITLE_END_AND_ID.sub(renumber, page, count=1)
    return _FIRST_WORD.sub(lambda line: b"%b%d" % (line[0], copy), page)
