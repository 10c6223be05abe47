"""Article titles, compared as Wikipedia's URLs and SQuAD spell them."""

import re
import unicodedata
from urllib.parse import unquote

from qgcore.datasets.squad import read_questions
from qgcore.errors import InputError
from qgcore.storage import files, text_files

_ARTICLE_URL = re.compile(r"^\s*https?://[^/\s]+/wiki/([^#?\s]+).*", re.DOTALL)


def title_key(title: str) -> str:
    """Normalise a title, so that underscores, case, percent-escapes and Unicode form do not matter.

    The URL of a wiki's article stands for its title.
    """
    title = _ARTICLE_URL.sub(r"\1", title)
    return " ".join(unicodedata.normalize("NFKC", unquote(title)).replace("_", " ").casefold().split())


def read_titles(url: str) -> set[str]:
    """Return the keys of the titles in a gold file, or in a .txt file that has one a line."""
    if files.suffix(url) == ".txt":
        titles = set(text_files.read_lines(url))
    else:
        titles = {question.title for question in read_questions(url, need_answers=False)}
    keys = set(map(title_key, titles)) - {""}
    if not keys:
        raise InputError(f"{url}: lists no title; give a .txt file with one a line")
    return keys
