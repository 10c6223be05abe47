"""Join the lines of a paragraph that was wrapped, as in plain text and PDF."""

import re
from collections.abc import Sequence

SOFT_HYPHEN = "\xad"

_WORD = re.compile(r"[^\W\d_]++(?:-[^\W\d_]++)*+")
_BROKEN_WORD = re.compile(r"(?<![^\W\d_])([^\W\d_]++)-\n([^\W\d_]++)")
_ADJECTIVE = re.compile(r"\w+(?:ed|ic|ing|ble|ent)|born|free|friendly|like|only|style|wide")
_NO_SPACE = re.compile(r"(\w\.?[-/–]|://|(?:@|://|www\.)[\w./-]{1,200}\.(?=\n[a-z]))\n")  # also within an address
_BULLET = re.compile(r"(?:[-*+–—]|\(?(?:\d{1,2}|[a-z])[.)]) |[•◦▪■●○‣·\uf0a7\uf0b7] ?")


def less_bullet(line: str) -> str | None:
    """Return a list item's line without its bullet or number, or None if the line opens no item."""
    bullet = _BULLET.match(line)
    return line[bullet.end() :] if bullet else None


class Unwrapper:
    """Joins a document's wrapped lines. A hyphen at a line's end stays in "well-known", but not in "manu-facture"."""

    def __init__(self, document: str) -> None:
        self._words = set(_WORD.findall(document.casefold()))

    def join(self, lines: Sequence[str]) -> str:
        text = _BROKEN_WORD.sub(self._join_word, "\n".join(lines).replace(f"{SOFT_HYPHEN}\n", ""))
        return " ".join(_NO_SPACE.sub(r"\1", text).replace(SOFT_HYPHEN, "").split())

    def _join_word(self, broken: re.Match[str]) -> str:
        first, second = broken.groups()
        if second in ("and", "or") and not broken.string.startswith("-", broken.end()):  # "pre- and post-war"
            return f"{first}- {second}"
        return f"{first}-{second}" if self._is_compound(first, second) else first + second

    def _is_compound(self, first: str, second: str) -> bool:
        """Tell whether two parts take a hyphen, by the document's own spelling or else by a dictionary."""
        from simplemma import is_known

        if f"{first}-{second}".casefold() in self._words or (second[0].isupper() and not first.isupper()):
            return True
        if first.lower() in ("well", "self") and second not in ("ness", "ish", "less", "ie"):
            return True
        if (first + second).casefold() in self._words or is_known(first + second, lang="en"):
            return False
        if first.istitle() and not _ADJECTIVE.fullmatch(second):  # "Black-pool", but "Python-based"
            return False
        return all(is_known(part.lower(), lang="en") for part in (first, second))
