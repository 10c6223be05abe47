"""Find a wiki's newest complete dump on Wikimedia's site or a mirror, and copy its files against their checksums.

The site has two layouts: the Content File Exports, and the multistream dumps that they are to replace.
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
from qgcore.storage import files, web
from qgcore.wiki.dump.index import has_index_name

MIRROR = "https://dumps.wikimedia.org"

_EXPORTS = "other/mediawiki_content_current"
_JOB = "articlesmultistreamdump"
_DATE = re.compile(r"\d{8}|\d{4}-\d\d-\d\d")
_CHECKSUM_LINE = re.compile(r"([0-9a-fA-F]{64})\s+\*?(\S+)")  # as sha256sum writes it


@dataclass(frozen=True)
class DumpFile:
    """One file of a dump. An export's has a SHA-256, and a multistream dump's has a SHA-1."""

    url: str
    sha1: str = ""
    sha256: str = ""
    contact: str = field(default_factory=web.contact)  # for a worker on another machine

    @property
    def stamp(self) -> str:
        """The file's version, as a corpus's manifest records it."""
        return f"SHA-256 {self.sha256}" if self.sha256 else f"SHA-1 {self.sha1}"


@dataclass(frozen=True)
class Dump:
    """The files that a wiki published for one date."""

    date: date
    files: tuple[DumpFile, ...]

    @property
    def is_export(self) -> bool:
        return bool(self.files[0].sha256)


@dataclass(frozen=True)
class Mirror:
    """One wiki's dumps on a site."""

    url: str
    wiki: str

    def folder(self, *, exports: bool) -> str:
        """Return the folder that holds a folder for each date."""
        return posixpath.join(self.url, _EXPORTS if exports else "", self.wiki, "")

    def newest_export(self) -> Dump | None:
        for day in dates_in(self.folder(exports=True)):
            folder = self._files_folder(day, exports=True)
            sums = _read_checksums(f"{folder}SHA256SUMS")
            if sums:
                listed = files.list_names(folder)
                if not listed or sums.keys() <= set(listed):  # a mirror may copy the sums before the files
                    return self.dump(day, {name: f"SHA-256 {digest}" for name, digest in _in_page_order(sums)})
        return None

    def newest_multistream(self) -> Dump | None:
        for day in dates_in(self.folder(exports=False)):
            job = _read_job_status(f"{self._files_folder(day, exports=False)}dumpstatus.json")
            listed = {name: file for name, file in job.get("files", {}).items() if not has_index_name(name)}
            if job.get("status") == "done" and listed and all("sha1" in file for file in listed.values()):
                return self.dump(day, {name: f"SHA-1 {file['sha1']}" for name, file in _in_page_order(listed)})
        return None

    def dump(self, day: date, versions: Mapping[str, str]) -> Dump:
        """Describe a dump, given the version of each of its files by name, such as "SHA-1 0a1b…"."""
        dump_files = []
        for name, version in versions.items():
            algorithm, _, digest = version.partition(" ")
            is_export = algorithm == "SHA-256"
            url = self._files_folder(day, exports=is_export) + name
            dump_files.append(DumpFile(url, sha256=digest) if is_export else DumpFile(url, sha1=digest))
        return Dump(day, tuple(dump_files))

    def _files_folder(self, day: date, *, exports: bool) -> str:
        return self.folder(exports=exports) + (f"{day}/xml/bzip2/" if exports else f"{day:%Y%m%d}/")


def copy(file: DumpFile, target: str) -> None:
    """Download one file of a dump, unless its copy exists."""
    web.set_contact(file.contact, mirror=file.url)
    files.download(file.url, target, "sha256" if file.sha256 else "sha1", file.sha256 or file.sha1)


def dates_in(folder: str) -> list[date]:
    """Return the dates that name something in the folder, newest first."""
    dates = set()
    for name in filter(_DATE.fullmatch, files.list_names(folder)):
        with suppress(ValueError):  # digits that are no date
            dates.add(date.fromisoformat(name))
    return sorted(dates, reverse=True)


def _in_page_order(by_name: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Sort files by the numbers in their names."""
    return sorted(by_name.items(), key=lambda item: [int(number) for number in re.findall(r"\d+", item[0])])


def _read_checksums(url: str) -> dict[str, str]:
    """Return the checksums of an export's XML files by name, or none if the export is not complete yet."""
    lines = [_CHECKSUM_LINE.fullmatch(line.strip()) for line in (web.read_page(url) or "").splitlines() if line.strip()]
    if not all(lines):  # such as a proxy's page of apology
        raise StoreError(f"{url}: the mirror sent no list of checksums; try later, or check the mirror")
    return {posixpath.basename(line[2]): line[1].lower() for line in lines if line and line[2].endswith(".xml.bz2")}


def _read_job_status(url: str) -> dict[str, Any]:
    """Return the status of the job that writes the multistream files, which is empty if there is none yet."""
    try:
        page = web.read_page(url)
        return {} if page is None else json.loads(page).get("jobs", {}).get(_JOB, {})
    except (json.JSONDecodeError, AttributeError) as error:
        raise StoreError(f"{url}: the mirror sent no dump's status; try later, or check the mirror") from error
