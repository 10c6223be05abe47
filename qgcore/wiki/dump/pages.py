"""Parse a dump's XML into a stream of pages, each with its newest revision."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.parsers import expat

from qgcore.errors import InputError
from qgcore.wiki.errors import BrokenBytes, DamagedDump
from qgcore.wiki.site import Site

MAX_PAGE_CHARACTERS = 4 << 20  # a longer page is counted and skipped; Wikipedia allows 2,048 KiB
# No wiki writes a dump that passes these, so one that does is damaged. A record is a revision, or the header.
MAX_RECORD_BYTES = 64 << 20
MAX_RECORD_ELEMENTS = 100_000
MAX_TOKEN_BYTES = 1 << 20  # of a tag or an XML comment, which expat holds whole

_FEED_BYTES = 1 << 18  # one bz2 block can unpack to 45 MB
# The elements whose text is needed, by their parent.
_FIELDS = {
    "siteinfo": {"base"},
    "namespaces": {"namespace"},
    "page": {"title", "ns", "id"},
    "revision": {"id", "timestamp", "model", "text"},
}
_REDIRECT = re.compile(r"\s*+#redirect\s*+:?\s*+\[\[", re.IGNORECASE)  # old schemas have no element for it
_INTEGER = re.compile(r"-?[0-9]{1,18}")


class Page(NamedTuple):
    """One page of a dump."""

    site: Site
    title: str
    id: str
    revision_id: int | None
    text: str
    skip: str | None  # why it is not an article to read


def parse_pages(xml: Iterable[bytes], url: str) -> Iterator[Page]:
    """Yield every page up to any damage, and then raise DamagedDump. No pieces at all give no pages."""
    parser = _PageParser(url)
    try:
        for piece in xml:
            for start in range(0, len(piece) or 1, _FEED_BYTES):  # an empty piece is an empty file
                parser.feed(piece[start : start + _FEED_BYTES])
                yield from parser.take_pages()
        parser.finish()
    except BrokenBytes as error:
        yield from parser.take_pages()
        raise damaged_dump(url, str(error), parser.last_title) from error
    yield from parser.take_pages()


def skip_reason(title: str, namespace: int | None, text: str, model: str, *, is_redirect: bool) -> str | None:
    """Return why a page is not an article to read, or None if it is one."""
    if not title or namespace is None:
        return "malformed"
    if namespace != 0:
        return "other_namespace"
    if is_redirect or _REDIRECT.match(text):
        return "redirect"
    if model != "wikitext":
        return "not_wikitext"
    if len(text) > MAX_PAGE_CHARACTERS:
        return "too_large"
    return "empty" if not text or text.isspace() else None


def damaged_dump(url: str, cause: str, last_title: str | None) -> DamagedDump:
    place = "no page before it is whole" if last_title is None else f"the last good page is {last_title[:300]!r}"
    return DamagedDump(f"{url}: is damaged ({cause}), and {place}")


def parse_integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text.strip()) else None


class _PageParser:
    """Collects pages from expat's events. It builds no tree, so memory is flat whatever a page's size or history."""

    def __init__(self, url: str) -> None:
        self.last_title: str | None = None
        self._url = url
        self._is_dump = False
        self._site = Site()
        self._pages: list[Page] = []
        self._path: list[str] = []  # the open elements

        self._page: dict[str, str] = {}
        self._revision: dict[str, str] = {}
        self._newest_revision: dict[str, str] = {}
        self._namespace_key = ""
        self._text_parts: list[str] | None = None  # None outside the elements whose text is needed
        self._text_length = 0

        self._has_input = False
        self._bytes_fed = 0
        self._record_start = 0
        self._record_elements = 0
        self._expat = expat.ParserCreate()
        self._expat.buffer_text = True
        self._expat.buffer_size = 1 << 16
        self._expat.StartElementHandler = self._open
        self._expat.EndElementHandler = self._close
        self._expat.EntityDeclHandler = self._refuse_entity

    def feed(self, data: bytes, *, is_final: bool = False) -> None:
        self._has_input = True
        try:
            self._expat.Parse(data, is_final)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            if cause == expat.errors.XML_ERROR_NO_MEMORY:
                raise MemoryError from error
            if not self._is_dump:
                raise self._not_a_dump("it does not begin with XML") from error
            if is_final and self._path:
                raise BrokenBytes("it ends before its closing tag") from error
            raise BrokenBytes(f"its XML is broken: {cause}") from error

        self._bytes_fed += len(data)
        if self._bytes_fed - self._record_start > MAX_RECORD_BYTES:
            raise BrokenBytes(f"a page has over {MAX_RECORD_BYTES:,} bytes")
        if self._record_elements > MAX_RECORD_ELEMENTS:
            raise BrokenBytes(f"a page has over {MAX_RECORD_ELEMENTS:,} XML elements")
        # Expat parses an unfinished token again only when it has doubled, and has no position in the meantime.
        position = self._expat.CurrentByteIndex
        if position >= 0 and self._bytes_fed - position > MAX_TOKEN_BYTES:
            raise BrokenBytes(f"an XML tag or comment has over {MAX_TOKEN_BYTES:,} bytes")

    def finish(self) -> None:
        if self._has_input:
            self.feed(b"", is_final=True)

    def take_pages(self) -> list[Page]:
        """Return the pages that have been finished since the last call."""
        pages = self._pages
        self._pages = []
        return pages

    def _not_a_dump(self, cause: str) -> InputError:
        remedy = "give a file such as enwiki-…-articles.xml.bz2"
        return InputError(f"{self._url}: is not a MediaWiki XML dump ({cause}); {remedy}")

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise InputError(f"{self._url}: declares the XML entity {name!r}, which no dump does; remove its DOCTYPE")

    def _open(self, name: str, attributes: dict[str, str]) -> None:
        if not self._path:
            if name != "mediawiki":
                raise self._not_a_dump(f"its root element is <{name[:100]}>")
            self._is_dump = True
        elif name in _FIELDS.get(self._path[-1], ()):
            if name == "namespace":
                self._namespace_key = attributes.get("key", "")
            self._text_parts = []
            self._text_length = 0
            self._expat.CharacterDataHandler = self._collect_text
        elif name == "redirect":
            self._page["redirect"] = ""
        self._path.append(name)
        self._record_elements += 1

    def _collect_text(self, text: str) -> None:
        if self._text_parts is not None and self._text_length <= MAX_PAGE_CHARACTERS:
            self._text_parts.append(text)
            self._text_length += len(text)

    def _close(self, name: str) -> None:
        self._path.pop()
        if self._text_parts is not None:
            if name in _FIELDS.get(self._path[-1], ()):
                self._store_field(self._path[-1], name, "".join(self._text_parts))
                self._text_parts = None
                self._expat.CharacterDataHandler = None
        elif name == "revision":
            self._newest_revision = max(self._revision, self._newest_revision, key=_revision_order)
            self._revision = {}
            self._start_record()
        elif name == "page":
            self._finish_page()
            self._start_record()
        elif name == "logitem":  # a dump of a wiki's logs has these in place of pages
            self._start_record()

    def _start_record(self) -> None:
        self._record_start = self._bytes_fed
        self._record_elements = len(self._path)

    def _store_field(self, parent: str, name: str, value: str) -> None:
        if parent == "revision":
            self._revision[name] = value
        elif parent == "page":
            self._page[name] = value.strip()
        elif name == "base":
            self._site.base = value.strip()
        elif value:
            key = parse_integer(self._namespace_key)
            if key is not None:
                self._site.namespaces[value.lower()] = key

    def _finish_page(self) -> None:
        page = self._page
        revision = self._newest_revision
        title = page.get("title", "")
        text = revision.get("text", "")
        namespace = parse_integer(page["ns"]) if "ns" in page else self._site.namespace_of(title)
        model = revision.get("model", "wikitext").strip()
        skip = skip_reason(title, namespace, text, model, is_redirect="redirect" in page)
        revision_id = parse_integer(revision.get("id", ""))

        self._pages.append(Page(self._site, title, page.get("id") or title, revision_id, "" if skip else text, skip))
        self.last_title = title or self.last_title
        self._page = {}
        self._newest_revision = {}


def _revision_order(revision: dict[str, str]) -> tuple[str, int]:
    """Order revisions by time first, since imports and undeletions give old revisions new ids."""
    return revision.get("timestamp", ""), parse_integer(revision.get("id", "")) or 0
