"""Wikimedia's dump site: a wiki's newest complete dump in each layout, and copying its files against their checksums.

The layouts are the Content File Exports, and the multistream dumps that they are to replace.
"""

import json
import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from qgcore.errors import StoreError
from qgcore.storage import downloads, files, web_requests
from qgcore.wiki.dump.index import has_index_name

MIRROR = "https://dumps.wikimedia.org"

_EXPORTS = "other/mediawiki_content_current"
_JOB = "articlesmultistreamdump"
_DATE = re.compile(r"\d{8}|\d{4}-\d\d-\d\d")
_SUM = re.compile(r"([0-9a-fA-F]{64})\s+\*?(\S+)")  # as sha256sum writes it


@dataclass(frozen=True)
class DumpFile:
    """An export's file has a SHA-256, and a multistream dump's a SHA-1."""

    url: str
    sha1: str = ""
    sha256: str = ""
    contact: str = field(default_factory=web_requests.contact)  # for a worker on another machine

    @property
    def stamp(self) -> str:
        return f"SHA-256 {self.sha256}" if self.sha256 else f"SHA-1 {self.sha1}"


@dataclass(frozen=True)
class Dump:
    date: date
    files: tuple[DumpFile, ...]

    @property
    def is_export(self) -> bool:
        return bool(self.files[0].sha256)


@dataclass(frozen=True)
class Mirror:
    url: str
    wiki: str

    def folder(self, *, exports: bool) -> str:
        """The one that holds a folder for each date."""
        return posixpath.join(self.url, _EXPORTS if exports else "", self.wiki, "")

    def newest_export(self) -> Dump | None:
        for day in dates_in(self.folder(exports=True)):
            folder = self._files_folder(day, exports=True)
            if sums := _sums(f"{folder}SHA256SUMS"):
                listed = files.list_names(folder)
                if not listed or sums.keys() <= set(listed):  # a mirror may copy the sums before the files
                    return self.dump(day, {name: f"SHA-256 {digest}" for name, digest in _in_order(sums)})
        return None

    def newest_multistream(self) -> Dump | None:
        for day in dates_in(self.folder(exports=False)):
            job = _articles_job(f"{self._files_folder(day, exports=False)}dumpstatus.json")
            listed = {name: file for name, file in job.get("files", {}).items() if not has_index_name(name)}
            if job.get("status") == "done" and listed and all("sha1" in file for file in listed.values()):
                return self.dump(day, {name: f"SHA-1 {file['sha1']}" for name, file in _in_order(listed)})
        return None

    def dump(self, day: date, stamps: Mapping[str, str]) -> Dump:
        """From each file's name and stamp."""
        found = []
        for name, stamp in stamps.items():
            kind, _, digest = stamp.partition(" ")
            url = self._files_folder(day, exports=kind == "SHA-256") + name
            found.append(DumpFile(url, sha256=digest) if kind == "SHA-256" else DumpFile(url, sha1=digest))
        return Dump(day, tuple(found))

    def _files_folder(self, day: date, *, exports: bool) -> str:
        return self.folder(exports=exports) + (f"{day}/xml/bzip2/" if exports else f"{day:%Y%m%d}/")


def copy(file: DumpFile, target: str) -> None:
    web_requests.set_contact(file.contact)
    downloads.copy(file.url, target, "sha256" if file.sha256 else "sha1", file.sha256 or file.sha1)


def dates_in(folder: str) -> list[date]:
    """Those that name something in the folder, newest first."""
    found = set()
    for name in filter(_DATE.fullmatch, files.list_names(folder)):
        with suppress(ValueError):  # digits that are no date
            found.add(date.fromisoformat(name))
    return sorted(found, reverse=True)


def _in_order(by_name: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """By the numbers in the names, which is by page."""
    return sorted(by_name.items(), key=lambda item: [int(number) for number in re.findall(r"\d+", item[0])])


def _sums(url: str) -> dict[str, str]:
    """Of an export's XML files, by name. Empty if it is not complete yet."""
    lines = [_SUM.fullmatch(line.strip()) for line in (downloads.read_page(url) or "").splitlines() if line.strip()]
    if not all(lines):  # such as a proxy's page of apology
        raise StoreError(f"{url}: the mirror sent no list of checksums; try later, or check the mirror")
    return {posixpath.basename(line[2]): line[1].lower() for line in lines if line and line[2].endswith(".xml.bz2")}


def _articles_job(url: str) -> dict[str, Any]:
    """Empty if the dump has no status yet."""
    try:
        page = downloads.read_page(url)
        return {} if page is None else json.loads(page).get("jobs", {}).get(_JOB, {})
    except (json.JSONDecodeError, AttributeError) as error:
        raise StoreError(f"{url}: the mirror sent no dump's status; try later, or check the mirror") from error
