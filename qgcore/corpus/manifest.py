"""A finished corpus's manifest, and the pointer to the latest corpus. This file loads without Arrow."""

import posixpath
from typing import Any

from qgcore.corpus import migration
from qgcore.errors import InputError
from qgcore.storage import files, formats, text_files
from qgcore.storage.locations import is_web

FORMAT_VERSION = 3
LATEST_VERSION = 1
MANIFEST = "manifest.json"
REPORT = "report.html"
DATA_CARD = "DATACARD.md"
WORK = ".pivotqa"  # the folder of a job's bookkeeping
TABLES = ("paragraphs", "pairs", "rejected")
FOR_TRAINING = "training"  # the `purpose` of a corpus that was made to train a reader

_PAIR_FILE_SUFFIXES = (".json", *text_files.JSON_LINES, ".parquet", ".csv", ".tsv")

Manifest = dict[str, Any]
ShardEntry = dict[str, Any]  # one of a manifest's `shards`: its name, and a file for each table that has rows


def is_finished(folder: str) -> bool:
    """Tell whether a folder holds a whole corpus. Its manifest is written last."""
    return files.exists(f"{folder}/{MANIFEST}")


def is_corpus_folder(url: str) -> bool:
    """Tell a corpus from a file of pairs. A web server shows no folders, so there the manifest tells."""
    if is_web(url):
        return files.suffix(url) not in _PAIR_FILE_SUFFIXES and "?" not in url and is_finished(url.rstrip("/"))
    return files.is_folder(url)


def read_manifest(folder: str) -> Manifest:
    """Read a corpus's manifest, and convert it if an earlier release wrote it."""
    stored = read_stored_manifest(folder)
    if stored["format_version"] == FORMAT_VERSION:
        return stored
    try:
        return migration.convert_manifest(stored)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{folder}/{MANIFEST}: is not in pivotqa's format; copy it again") from error


def read_stored_manifest(folder: str) -> Manifest:
    """Read a corpus's manifest in the format in which it was written."""
    if not is_finished(folder):
        raise InputError(f"{folder}: is no finished corpus (no {MANIFEST}); give the output of `extract` or `generate`")
    url = f"{folder}/{MANIFEST}"
    manifest = formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)
    missing = {"recipe", "inputs", "shards", "counts"} - manifest.keys()
    if missing:
        raise InputError(f"{url}: lacks {', '.join(sorted(missing))}; give a manifest that pivotqa wrote")
    return manifest


def excluded_files(manifest: Manifest) -> dict[str, str]:
    """Name, by their digests, the --exclude files of a corpus and of the corpora that it was built from."""
    direct = {file["revision"]: file["name"] for file in manifest["recipe"]["extraction"]["exclude"]}
    return manifest.get("excluded_by_inputs", {}) | direct


def why_partial(folder: str) -> str | None:
    """Tell why a corpus does not hold all the passages of its first input, or return None if it does.

    The reason is the rest of a sentence that starts with the corpus's name.
    """
    stored = read_stored_manifest(folder)
    not_sampled = stored["counts"]["paragraphs"].get("not_sampled")
    if not_sampled:
        return f"is a sample, which left out {not_sampled:,} passages"
    if stored.get("partial"):
        return "was built from a damaged input"
    if stored["format_version"] < FORMAT_VERSION:
        return migration.why_input_was_partial(stored, read_stored_manifest)
    return stored.get("partial_input")


def read_latest(url: str) -> dict[str, Any]:
    """Read a latest.json, which points to a corpus."""
    pointer = formats.check_version(text_files.read_json(url), LATEST_VERSION, url)
    if not pointer.keys() >= {"corpus", "finished"}:
        raise InputError(f"{url}: points to no corpus; give a corpus's folder, or a latest.json")
    return pointer


def find_corpus(url: str) -> str:
    """Return the corpus folder that `url` names, either directly or as a latest.json that points to it."""
    url = files.absolute(url)
    if files.suffix(url) != ".json":
        return url
    corpus = read_latest(url)["corpus"]
    return corpus if "://" in corpus else posixpath.join(posixpath.dirname(url), corpus)


def other_recipes(manifest: Manifest) -> list[str]:
    """List the fingerprints of the other writers that some of a corpus's reused pairs may come from."""
    reused = filter(None, (manifest.get("previous"), manifest.get("salvaged")))
    return sorted({fingerprint for corpus in reused for fingerprint in corpus["other_recipes"]})
