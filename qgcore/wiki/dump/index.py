"""Telling the index of a multistream dump, which nothing here needs, from other files."""

import posixpath
import re
from itertools import islice

from qgcore.storage import text_files

_NAME = re.compile(r"(?:^|[-_.])index\d*\.txt(?:-p\d+p\d+)?(?:\.\w+)?$", re.IGNORECASE)
_LINE = re.compile(r"[1-9]\d{2,}:\d+:.")  # offset:page_id:title; the dump's header comes before the first offset
_LINES_SEEN = 100


def has_index_name(url: str) -> bool:
    """As `…-multistream-index3.txt-p1p9.bz2` has, but also `price-index.txt`."""
    return bool(_NAME.search(posixpath.basename(url)))


def is_index(url: str) -> bool:
    if not has_index_name(url):
        return False
    with text_files.open_text(url) as file:
        lines = list(islice(file, _LINES_SEEN))
    return bool(lines) and all(map(_LINE.match, lines))
