"""A dump's XML, as a stream of pages with their newest revisions."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.parsers import expat

from qgcore.errors import InputError
from qgcore.wiki.errors import BrokenBytes, DamagedDump
from qgcore.wiki.site import Site

MAX_PAGE_CHARACTERS = 4 << 20  # Wikipedia allows 2,048 KiB

_FIELDS = {
    "siteinfo": {"base"},
    "namespaces": {"namespace"},
    "page": {"title", "ns", "id"},
    "revision": {"id", "timestamp", "model", "text"},
}
_REDIRECT = re.compile(r"\s*+#redirect\s*+:?\s*+\[\[", re.IGNORECASE)  # old schemas have no element for it
_NUMBER = re.compile(r"-?[0-9]{1,18}")


class Page(NamedTuple):
    site: Site
    title: str
    id: str
    revision_id: int | None
    text: str
    skip: str | None  # why it is no article to read


def parse_pages(xml: Iterable[bytes], url: str) -> Iterator[Page]:
    """Every page up to any damage, which is then a DamagedDump. No bytes at all are no pages."""
    parser = _PageParser(url)
    try:
        fed = False
        for piece in xml:
            fed = True
            parser.expat.Parse(piece)
            yield from parser.take()
        if fed:
            parser.finish()
    except (BrokenBytes, expat.ExpatError) as error:
        yield from parser.take()
        cause = str(error)
        if isinstance(error, expat.ExpatError):
            if expat.ErrorString(error.code) == expat.errors.XML_ERROR_NO_MEMORY:
                raise MemoryError from error
            if not parser.is_dump:
                raise _no_dump(url, "it does not begin with XML") from error
            cause = f"its XML is broken: {expat.ErrorString(error.code)}"
        last = "no page before it is whole" if parser.last is None else f"the last good page is {parser.last!r}"
        raise DamagedDump(f"{url}: is damaged ({cause}), and {last}") from error
    yield from parser.take()


def _no_dump(url: str, cause: str) -> InputError:
    return InputError(f"{url}: is not a MediaWiki XML dump ({cause}); give a file such as enwiki-…-articles.xml.bz2")


def _number(text: str) -> int | None:
    return int(text) if _NUMBER.fullmatch(text.strip()) else None


class _PageParser:
    """Expat's handlers. They build no tree, so memory is flat whatever a page's size or history."""

    def __init__(self, url: str) -> None:
        self.is_dump = False
        self.last: str | None = None
        self._url = url
        self._site = Site()
        self._done: list[Page] = []
        self._path: list[str] = []
        self._page: dict[str, str] = {}
        self._revision: dict[str, str] = {}
        self._newest: dict[str, str] = {}
        self._namespace_key = ""
        self._parts: list[str] | None = None
        self._length = 0
        self.expat = expat.ParserCreate()
        self.expat.buffer_text = True
        self.expat.buffer_size = 1 << 16
        self.expat.StartElementHandler = self._open
        self.expat.EndElementHandler = self._close
        self.expat.EntityDeclHandler = self._refuse_entity

    def take(self) -> list[Page]:
        done, self._done = self._done, []
        return done

    def finish(self) -> None:
        try:
            self.expat.Parse(b"", True)
        except expat.ExpatError as error:
            if self._path:
                raise BrokenBytes("it ends before its closing tag") from error
            raise

    def _refuse_entity(self, name: str, *_: object) -> None:
        raise InputError(f"{self._url}: declares the XML entity {name!r}, which no dump does; remove its DOCTYPE")

    def _open(self, name: str, attributes: dict[str, str]) -> None:
        if not self._path:
            if name != "mediawiki":
                raise _no_dump(self._url, f"its root element is <{name}>")
            self.is_dump = True
        elif name in _FIELDS.get(self._path[-1], ()):
            if name == "namespace":
                self._namespace_key = attributes.get("key", "")
            self._parts, self._length = [], 0
            self.expat.CharacterDataHandler = self._collect
        elif name == "redirect":
            self._page["redirect"] = ""
        self._path.append(name)

    def _collect(self, text: str) -> None:
        if self._parts is not None and self._length <= MAX_PAGE_CHARACTERS:
            self._parts.append(text)
            self._length += len(text)

    def _close(self, name: str) -> None:
        self._path.pop()
        if self._parts is not None:
            if name in _FIELDS.get(self._path[-1], ()):
                self._store(self._path[-1], name, "".join(self._parts))
                self._parts = self.expat.CharacterDataHandler = None
        elif name == "revision":
            self._newest = max(self._revision, self._newest, key=_age)
            self._revision = {}
        elif name == "page":
            self._finish_page()

    def _store(self, parent: str, name: str, value: str) -> None:
        if parent == "revision":
            self._revision[name] = value
        elif parent == "page":
            self._page[name] = value.strip()
        elif name == "base":
            self._site.base = value.strip()
        elif value and (key := _number(self._namespace_key)) is not None:
            self._site.namespaces[value.lower()] = key

    def _finish_page(self) -> None:
        page, revision = self._page, self._newest
        title, text = page.get("title", ""), revision.get("text", "")
        namespace = _number(page["ns"]) if "ns" in page else self._site.namespace_of(title)
        skip = None
        if not title or namespace is None:
            skip = "malformed"
        elif namespace != 0:
            skip = "other_namespace"
        elif "redirect" in page or _REDIRECT.match(text):
            skip = "redirect"
        elif revision.get("model", "wikitext").strip() != "wikitext":
            skip = "not_wikitext"
        elif len(text) > MAX_PAGE_CHARACTERS:
            skip = "too_large"
        elif not text or text.isspace():
            skip = "empty"
        revision_id = _number(revision.get("id", ""))
        self._done.append(Page(self._site, title, page.get("id") or title, revision_id, "" if skip else text, skip))
        self.last = title or self.last
        self._page, self._newest = {}, {}


def _age(revision: dict[str, str]) -> tuple[str, int]:
    """Imports and undeletions give old revisions new ids, so the time counts first."""
    return revision.get("timestamp", ""), _number(revision.get("id", "")) or 0
