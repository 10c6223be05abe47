"""Read a CirrusSearch dump: JSON Lines in which each page follows a line that gives its id to a search index."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from qgcore.errors import InputError
from qgcore.storage import locations, text_files
from qgcore.wiki.dump.pages import MAX_RECORD_BYTES, Page, damaged_dump, parse_integer, skip_reason
from qgcore.wiki.errors import BrokenBytes
from qgcore.wiki.site import Site

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_INDEX_LINE = re.compile(r'\s*\{\s*"index"\s*:\s*\{')
_MAX_INDEX_LINE_CHARACTERS = 1000
# A dump names its wiki by its database, such as "enwiki" or "frwikivoyage".
_WIKI_NAME = re.compile(r"([a-z]{2,3}|simple)(wiki(?:books|news|quote|source|versity|voyage)?|wiktionary)")


def is_cirrus_dump(url: str) -> bool:
    """Tell a CirrusSearch dump from other JSON by its first two lines."""
    if locations.suffix(url) not in _SUFFIXES:
        return False
    try:
        with text_files.open_text(url) as file:
            if not _INDEX_LINE.match(file.readline(_MAX_INDEX_LINE_CHARACTERS)):
                return False
            record = _parse_record(file.readline(MAX_RECORD_BYTES))
    except InputError:  # the reader of tables will name the fault
        return False
    return "source_text" in record or {"namespace", "title"} <= record.keys()


def parse_cirrus_pages(pieces: Iterable[bytes], url: str) -> Iterator[Page]:
    """Yield every page up to any damage, and then raise DamagedDump. A line that is not JSON is a malformed page."""
    last_title = None
    page_id = ""
    try:
        for line in _split_lines(pieces):
            record = _parse_record(line)
            if record.keys() == {"index"} and isinstance(record["index"], dict):
                page_id = str(record["index"].get("_id", ""))
                continue
            page = _make_page(record, page_id)
            last_title = page.title or last_title
            page_id = ""
            yield page
        if page_id:
            raise BrokenBytes("it ends before its last page")
    except BrokenBytes as error:
        raise damaged_dump(url, str(error), last_title) from error


def _split_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the lines that are not blank."""
    line = bytearray()
    for piece in pieces:
        *endings, rest = piece.split(b"\n")
        for ending in endings:
            line += ending
            if line.strip():
                yield bytes(line)
            line.clear()
        line += rest
        if len(line) > MAX_RECORD_BYTES:
            raise BrokenBytes(f"a line has over {MAX_RECORD_BYTES:,} bytes")
    if line.strip():
        if not _parse_record(bytes(line)):
            raise BrokenBytes("its last line is cut short")
        yield bytes(line)


def _parse_record(line: str | bytes) -> dict[str, Any]:
    """Parse a line, or return no fields if it is not a JSON object."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _make_page(record: dict[str, Any], page_id: str) -> Page:
    def text_field(name: str) -> str:
        value = record.get(name)
        return value.encode(errors="replace").decode() if isinstance(value, str) else ""  # JSON allows lone surrogates

    title = text_field("title")
    text = text_field("source_text") or text_field("text")  # `text` has lost its paragraphs and headings
    namespace = parse_integer(str(record.get("namespace", 0)))
    is_redirect = record.get("page_type") == "redirect"
    skip = skip_reason(title, namespace, text, text_field("content_model") or "wikitext", is_redirect=is_redirect)
    if not skip and isinstance(record.get("category"), list):  # this list also has those that templates add
        text += "\n\n" + "".join(f"[[Category:{name}]]" for name in record["category"])
    page_id = str(record.get("page_id") or page_id or title)
    revision_id = parse_integer(str(record.get("version")))
    return Page(_site(text_field("wiki")), title, page_id, revision_id, "" if skip else text, skip)


@lru_cache(maxsize=8)
def _site(wiki: str) -> Site:
    name = _WIKI_NAME.fullmatch(wiki)
    if not name:
        return Site()
    project = "wikipedia" if name[2] == "wiki" else name[2]
    return Site(base=f"https://{name[1]}.{project}.org/wiki/")
