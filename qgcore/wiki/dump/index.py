"""Recognise the index of a multistream dump, which is not needed and is not a document."""

import re
from itertools import islice

from qgcore.storage import locations, text_files

_NAME = re.compile(r"(?:^|[-_.])index\d*\.txt(?:-p\d+p\d+)?(?:\.\w+)?$", re.IGNORECASE)
_LINE = re.compile(r"[1-9]\d{2,}:\d+:.")  # offset:page_id:title; the dump's header comes before the first offset
_LINES_TO_CHECK = 100


def has_index_name(url: str) -> bool:
    """Tell whether a file is named like `…-multistream-index3.txt-p1p9.bz2`. So is `price-index.txt`."""
    return bool(_NAME.search(locations.base_name(url)))


def is_index(url: str) -> bool:
    """Tell whether a file has both the name and the first lines of an index."""
    if not has_index_name(url):
        return False
    lines = list(islice(text_files.read_lines(url), _LINES_TO_CHECK))
    return bool(lines) and all(map(_LINE.match, lines))
