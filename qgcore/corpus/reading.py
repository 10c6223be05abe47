"""Reading a finished corpus. Its manifest, and not the folder's listing, says which files are its own."""

import posixpath
from typing import Any

from qgcore.corpus.schema import FORMAT_VERSION
from qgcore.errors import InputError
from qgcore.storage import files, formats, text_files

MANIFEST, REPORT, DATA_CARD = "manifest.json", "report.html", "DATACARD.md"
WORK = ".pivotqa"  # the folder of a job's bookkeeping
LATEST_VERSION = 1


def read_latest(url: str) -> dict[str, Any]:
    pointer = formats.checked(text_files.read_json(url), LATEST_VERSION, url)
    if not pointer.keys() >= {"corpus", "finished"}:
        raise InputError(f"{url}: points to no corpus; give a corpus's folder, or a latest.json")
    return pointer


def find_corpus(url: str) -> str:
    """The folder itself, or the one that a latest.json points to."""
    if files.suffix(url) != ".json":
        return files.absolute(url)
    place = read_latest(url)["corpus"]
    return place if "://" in place else posixpath.join(posixpath.dirname(files.absolute(url)), place)


def read_manifest(folder: str) -> dict[str, Any]:
    url = f"{folder}/{MANIFEST}"
    if not files.exists(url):
        raise InputError(f"{folder}: is no finished corpus (no {MANIFEST}); give the output of `extract` or `generate`")
    manifest = formats.checked(text_files.read_json(url), FORMAT_VERSION, url)
    if missing := {"recipe", "inputs", "shards", "counts"} - manifest.keys():
        raise InputError(f"{url}: lacks {', '.join(sorted(missing))}; give a manifest that pivotqa wrote")
    return manifest


def table_urls(folder: str, table: str) -> list[str]:
    paths = [shard[table]["path"] for shard in read_manifest(folder)["shards"] if table in shard]
    if missing := set(paths) - {f"{table}/{name}" for name in files.names_in(f"{folder}/{table}")}:
        raise InputError(f"{folder}: lacks {min(missing)}, which its manifest lists; copy the whole corpus again")
    return [f"{folder}/{path}" for path in paths]
