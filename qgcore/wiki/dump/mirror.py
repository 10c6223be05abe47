"""Wikimedia's dump site: the newest complete dump of a wiki, and copying its files against their checksums."""

import json
import re
from dataclasses import dataclass

from qgcore.errors import InputError
from qgcore.storage import downloads
from qgcore.wiki.dump.splits import is_index

MIRROR = "https://dumps.wikimedia.org"

_JOB = "articlesmultistreamdump"
_DATE_LINK = re.compile(r'href="(?:\./)?(\d{8})/?"')


@dataclass(frozen=True)
class DumpFile:
    url: str
    size: int
    sha1: str


def newest_dump(mirror: str, wiki: str) -> tuple[str, list[DumpFile]]:
    """The date and the files of the newest dump whose articles are all there."""
    site = f"{mirror.rstrip('/')}/{wiki}"
    for date in sorted(set(_DATE_LINK.findall(_page(f"{site}/"))), reverse=True):
        job = json.loads(_page(f"{site}/{date}/dumpstatus.json") or "{}").get("jobs", {}).get(_JOB, {})
        listed = {name: file for name, file in job.get("files", {}).items() if not is_index(name)}
        if job.get("status") == "done" and listed and all("sha1" in file for file in listed.values()):
            names = sorted(listed, key=lambda name: [int(number) for number in re.findall(r"\d+", name)])
            return date, [DumpFile(f"{site}/{date}/{n}", listed[n]["size"], listed[n]["sha1"]) for n in names]
    raise InputError(f"{site}/: lists no complete dump; check the wiki's name, such as enwiki, and the mirror")


def copy(file: DumpFile, target: str) -> None:
    downloads.copy(file.url, target, "sha1", file.sha1)


def _page(url: str) -> str:
    """Empty if there is no such page."""
    return downloads.read_page(url) or ""
