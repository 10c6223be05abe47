"""A finished corpus's manifest, and the pointer to the latest corpus. This file loads without Arrow."""

import posixpath
from typing import Any

from qgcore.errors import InputError
from qgcore.storage import files, formats, text_files

FORMAT_VERSION = 2  # it adds rows that have no answer
LATEST_VERSION = 1
MANIFEST, REPORT, DATA_CARD = "manifest.json", "report.html", "DATACARD.md"
WORK = ".pivotqa"  # the folder of a job's bookkeeping
TABLES = ("paragraphs", "pairs", "rejected")

Manifest = dict[str, Any]
ShardEntry = dict[str, Any]  # one of a manifest's `shards`: its name, and a file for each table that has rows


def read_latest(url: str) -> dict[str, Any]:
    pointer = formats.check_version(text_files.read_json(url), LATEST_VERSION, url)
    if not pointer.keys() >= {"corpus", "finished"}:
        raise InputError(f"{url}: points to no corpus; give a corpus's folder, or a latest.json")
    return pointer


def find_corpus(url: str) -> str:
    """The folder itself, or the one that a latest.json points to."""
    if files.suffix(url) != ".json":
        return files.absolute(url)
    place = read_latest(url)["corpus"]
    return place if "://" in place else posixpath.join(posixpath.dirname(files.absolute(url)), place)


def is_finished(folder: str) -> bool:
    return files.exists(f"{folder}/{MANIFEST}")


def read_manifest(folder: str) -> Manifest:
    if not is_finished(folder):
        raise InputError(f"{folder}: is no finished corpus (no {MANIFEST}); give the output of `extract` or `generate`")
    url = f"{folder}/{MANIFEST}"
    manifest = formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)
    if missing := {"recipe", "inputs", "shards", "counts"} - manifest.keys():
        raise InputError(f"{url}: lacks {', '.join(sorted(missing))}; give a manifest that pivotqa wrote")
    return manifest
