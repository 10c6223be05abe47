"""Keeping an evaluation set's articles and paragraphs out of a corpus or a training set."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from qgcore.datasets.overlap import PassageIndex
from qgcore.datasets.squad import read_questions
from qgcore.datasets.titles import title_key
from qgcore.errors import InputError
from qgcore.inputs import rows
from qgcore.inputs.documents.blocks import is_finished
from qgcore.inputs.documents.formats import FORMATS
from qgcore.inputs.passages import read_passages
from qgcore.storage import files, formats, text_files
from qgcore.storage.locations import base_name
from qgcore.text import count_words

BY_TITLE = "excluded_title"
BY_TEXT = "excluded_text"

# The mean words a line from which some lines are a paragraph, and not titles: if they end a sentence, and if not.
_SENTENCE_LINE_WORDS = 4
_UNFINISHED_LINE_WORDS = 10
_LIST_MARK = re.compile(r"^(?:[-*+•]|\d+[.)])\s+")


class ExcludedContent(NamedTuple):
    """What one --exclude file holds."""

    titles: set[str]  # their keys
    texts: set[str]


class Exclusions:
    """The titles and the texts to leave out.

    A set of questions that has only one title, such as "Reddit comments", names a whole collection of which it holds
    some paragraphs. Such `single_titles` exclude only where a title is known to name an article.
    """

    def __init__(self, titles: Iterable[str], texts: Iterable[str], single_titles: Iterable[str] = ()) -> None:
        self.index = PassageIndex(texts)
        self._titles = set(titles)
        self._article_titles = self._titles.union(single_titles)

    def reason(self, title: str, text: str, *, is_article: bool = False) -> str | None:
        """Return why a paragraph must be left out, or None to keep it."""
        titles = self._article_titles if is_article else self._titles
        if titles and title_key(title) in titles:
            return BY_TITLE
        return BY_TEXT if self.index.should_exclude(text) else None


def read_exclusions(urls: Iterable[str], *, single_titles: bool = False) -> Exclusions:
    """Read --exclude files. With `single_titles`, a set's only title excludes everywhere, as its others would."""
    titles: set[str] = set()
    collection_titles: set[str] = set()
    texts: set[str] = set()
    for content in map(_read_content, urls):
        names_collection = len(content.titles) == 1 and content.texts and not single_titles
        (collection_titles if names_collection else titles).update(content.titles)
        texts |= content.texts
    return Exclusions(titles, sorted(texts), collection_titles)


@lru_cache(maxsize=1)
def load_exclusions(versioned_urls: tuple[tuple[str, str], ...]) -> Exclusions:
    """Read --exclude files once a process, while their digests stay the same."""
    return read_exclusions(url for url, _ in versioned_urls)


def exclusion_digest(url: str) -> str:
    """Check an --exclude file, and return a digest of what it excludes."""
    return formats.digest(list(map(sorted, _read_content(url))))


def describe_exclusion(url: str) -> str:
    """Say what an --exclude file was read as, so that a user can tell a misread file from an input without its text."""
    content = _read_content(url)
    return f"{base_name(url)} has {len(content.titles):,} titles and {len(content.texts):,} passages"


def _read_content(url: str) -> ExcludedContent:
    suffix = files.suffix(url)
    if suffix in (".txt", ".md"):
        lines = [line.strip() for line in text_files.read_lines(url)]
        titles = set(lines)
        if all(_LIST_MARK.match(line) for line in lines if line and not line.startswith("#")):
            titles = {_LIST_MARK.sub("", line) for line in lines}
        texts = set(_paragraphs_among(lines))
        if suffix == ".md" and texts:  # a document, and no list of titles
            titles = set()
            texts = set(read_passages(url))
    elif suffix in FORMATS:
        titles = set()
        texts = set(read_passages(url))
    else:
        titles, texts = _read_table(url)
    content = ExcludedContent(set(map(title_key, titles)) - {""}, texts)
    if not any(content):
        raise InputError(f"{url}: lists no title and holds no paragraph; give a test set, or one title a line")
    return content


def _paragraphs_among(lines: list[str]) -> Iterator[str]:
    """Yield the prose of a text file that may list titles, or hold paragraphs, wrapped or one a line."""
    group: list[str] = []
    for line in [*lines, ""]:
        if line:
            group.append(line)
        if group and (not line or is_finished(line) or count_words(line) > 2 * _UNFINISHED_LINE_WORDS):
            text = " ".join(group)
            line_words = _SENTENCE_LINE_WORDS if is_finished(text) else _UNFINISHED_LINE_WORDS
            if count_words(text) >= line_words * len(group):
                yield text
            group = []


def _read_table(url: str) -> tuple[set[str], set[str]]:
    """Return the titles and the texts of a gold file, or else of a table of paragraphs."""
    try:
        questions = read_questions(url, need_answers=False)
    except InputError as gold_error:
        if files.suffix(url) not in rows.SUFFIXES:
            raise
        try:
            paragraphs = list(rows.read_strictly(url, every_text_column=True))
        except InputError:
            raise gold_error from None
        texts = {paragraph.text for paragraph in paragraphs}
        if not any(any(_paragraphs_among([text])) for text in texts):  # such as a JSON list of titles
            return texts, set()
        return {paragraph.title for paragraph in paragraphs}, texts
    return {question.title for question in questions}, {question.context for question in questions}
