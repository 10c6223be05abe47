"""Describe a wiki, as far as its dump's header does."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

FILE = 6
CATEGORY = 14

# Every wiki knows the English names. The last four are English Wikipedia's own, for dumps with no header.
_SUBJECT_NAMESPACES = {
    "user": 2,
    "project": 4,
    "file": FILE,
    "image": FILE,
    "mediawiki": 8,
    "template": 10,
    "help": 12,
    "category": CATEGORY,
    "wikipedia": 4,
    "portal": 100,
    "draft": 118,
    "module": 828,
}
_NAMESPACES = (
    {"talk": 1} | _SUBJECT_NAMESPACES | {f"{name} talk": number + 1 for name, number in _SUBJECT_NAMESPACES.items()}
)


@dataclass
class Site:
    """A wiki's address and namespaces."""

    base: str = ""  # the main page's address
    namespaces: dict[str, int] = field(default_factory=_NAMESPACES.copy)  # by lower-case name

    def namespace_of(self, title: str) -> int:
        """Return the number of the namespace that a title's prefix names. Articles are in 0."""
        prefix, colon, _ = title.partition(":")
        return self.namespaces.get(prefix.replace("_", " ").strip().lower(), 0) if colon else 0

    def permalink(self, revision_id: int | None) -> str | None:
        """Return the address of one revision of a page, if the dump gives enough to build it."""
        if not self.base or revision_id is None:
            return None
        address = urlsplit(self.base)
        folder, script, _ = address.path.partition("/index.php")
        # Any page's address takes `oldid`, so one of an unknown layout serves as it is.
        path = "/w/index.php" if folder.startswith("/wiki/") and not script else folder + script
        return address._replace(path=path, query=f"oldid={revision_id}", fragment="").geturl()
