"""A corpus's README.md: its data card under the Hugging Face hub's front matter, by which `datasets` loads it."""

import hashlib
import re

from qgcore.corpus.manifest import Manifest
from qgcore.progress import log
from qgcore.storage import files

README = "README.md"

_TABLES = ("pairs", "paragraphs", "rejected")
# The hub refuses an upload whose licence is not one of its ids.
_LICENCES = {
    *("apache-2.0", "mit", "bsd-2-clause", "bsd-3-clause", "gfdl", "odbl", "odc-by", "cc0-1.0"),
    *(f"cc-by{terms}-{version}" for terms in ("", "-sa", "-nc", "-nc-sa") for version in ("3.0", "4.0")),
}
_SEAL = b"<!-- pivotqa replaces this file unless it has been edited: %s -->\n"
_SEALED = re.compile(b"(.*)" + _SEAL % b"[0-9a-f]{16}", re.DOTALL)


def write_readme(folder: str, manifest: Manifest, card: bytes) -> None:
    """A README.md that the user wrote or edited stays as it is."""
    url = f"{folder}/{README}"
    if (found := files.info(url)) and not (found["type"] == "file" and _is_untouched(files.read_bytes(url))):
        remedy = "for one by which `datasets` loads the corpus, move it away and run `pivotqa report`"
        log.warning("%s: is your own, and is left as it is; %s", url, remedy)
    else:
        files.write_bytes(url, _sealed(_front_matter(manifest).encode() + card + b"\n"))


def _front_matter(manifest: Manifest) -> str:
    """It holds none of the user's text, so nothing needs quoting."""
    lines = []
    if licence := manifest.get("licence"):
        id_ = "-".join(licence.lower().split())
        lines.append(f"license: {id_ if id_ in _LICENCES else 'other'}")
    default = "pairs" if "selection" in manifest["recipe"] else "paragraphs"
    if default == "pairs":
        lines += "task_categories: [question-answering]", "task_ids: [extractive-qa]"
    tables = [table for table in _TABLES if any(table in shard for shard in manifest["shards"])]
    lines += "tags: [pivotqa]", "configs:" if tables else "configs: []"
    for table in tables:
        lines += f"- config_name: {table}", f"  data_files: {table}/shard-*.parquet"
        lines += ["  default: true"] if table == default else []
    return "\n".join(["---", *lines, "---", "", ""])


def _sealed(text: bytes) -> bytes:
    return text + _SEAL % hashlib.sha256(text).hexdigest()[:16].encode()


def _is_untouched(text: bytes) -> bool:
    found = _SEALED.fullmatch(text)
    return found is not None and _sealed(found[1]) == text
