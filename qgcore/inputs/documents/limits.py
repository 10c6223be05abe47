"""The limits on a document's size, and the zip archive of a Word file or an EPUB, which is read within them."""

import io
import posixpath
import zipfile

from lxml import etree

from qgcore.errors import InputError

MAX_CHARACTERS = 50_000_000
MAX_BYTES = 500_000_000  # of a format that holds pictures too
MAX_MARKUP_BYTES = 200_000_000  # of the XML or HTML in an archive
MAX_TAGS = 8_000_000  # in an archive; a parsed tag takes over a hundred bytes of memory
# These two are stricter than the limits on tables, since markup costs far more to read than rows do.
MAX_EXPANSION = 200  # prose packs about 4 to 1, and the XML of long tables about 50 to 1
MIN_UNPACKED_BYTES = 2_000_000  # any file may unpack to this, however small it is


def max_unpacked_size(packed_size: int) -> int:
    """Return the size to which a compressed file of this size may unpack."""
    return max(MIN_UNPACKED_BYTES, MAX_EXPANSION * packed_size)


class Archive:
    """A zip archive of markup. All of the members that are read count against one limit."""

    def __init__(self, data: bytes) -> None:
        if data.startswith(b"\xd0\xcf\x11\xe0"):  # Microsoft's older container, which encrypted files also use
            raise InputError("has a password, or is in Word's old format; save it as .docx without a password")
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._members = {_member_key(member.filename): member for member in self._zip.infolist()}
        self._max_bytes = min(MAX_MARKUP_BYTES, max_unpacked_size(len(data)))
        self._bytes_read = 0
        self._tags_read = 0

    def __contains__(self, name: str) -> bool:
        return _member_key(name) in self._members

    def read(self, name: str) -> bytes:
        if name not in self:
            raise InputError(f"lacks its part {name[:100]!r}; check that it is whole")
        member = self._members[_member_key(name)]
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack without a bound
            raise InputError("is packed by a method that its format does not allow; save it again")
        self._bytes_read += member.file_size
        if self._bytes_read > self._max_bytes:
            raise InputError(f"unpacks to over {self._max_bytes:,} bytes, the limit for its size; split it")
        with self._zip.open(member) as file:
            data = file.read(member.file_size)  # a header that understates the size fails its checksum here
        self._tags_read += data.count(b"<") - data.count(b"</")
        if self._tags_read > MAX_TAGS:
            raise InputError(f"has over {MAX_TAGS:,} tags; split it")
        return data


def parse_xml(data: bytes) -> etree._Element:
    """Parse an archive's XML, which may nest 256 deep and may declare no entity."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    root = etree.fromstring(data, parser)
    doctype = root.getroottree().docinfo.internalDTD
    if doctype is not None and doctype.entities():
        raise InputError("declares XML entities, which are not expanded; save it again")
    return root


def _member_key(name: str) -> str:
    """Normalise a member's name, since the programs that write these archives differ in case and slashes."""
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/").lower()
