"""The settings of corpus jobs. This file loads without torch, Arrow or Beam."""

import codecs
import math
import re
from dataclasses import dataclass

from qgcore.errors import InputError, require_at_least, require_share

DUMP_WORDS, DOCUMENT_WORDS = (20, 500), (5, math.inf)
PASSAGE_WORDS = 120  # as SQuAD's paragraphs have, from which the writer learned


@dataclass(frozen=True)
class ExtractSettings:
    """Which paragraphs a corpus holds."""

    min_words: int | None = None  # None: by the kind of input
    max_words: int | None = None
    text_column: str | None = None
    exclude: tuple[str, ...] = ()
    sample: int | None = None
    seed: int = 0
    allow_partial: bool = False
    shard_size: int | None = None  # None: from the number of paragraphs
    licence: str | None = None  # of the text, for the data card
    passage_words: int = PASSAGE_WORDS  # 0: each block of a document is a paragraph, with no title or heading
    encoding: str | None = None  # of text files; None is UTF-8
    include: tuple[str, ...] = ()  # files of titles; with `category`, the only articles to take
    category: tuple[str, ...] = ()
    answers_column: str | None = None  # of a table; its answers are the ones asked about

    def __post_init__(self) -> None:
        require_at_least(0, min_words=self.min_words, seed=self.seed, passage_words=self.passage_words)
        require_at_least(max(1, self.min_words or 0), max_words=self.max_words)
        require_at_least(1, sample=self.sample, shard_size=self.shard_size)
        if self.answers_column is not None and not self.answers_column.strip():
            raise InputError("answers_column is empty; give a column's name")
        if self.encoding is not None:
            object.__setattr__(self, "encoding", _codec_name(self.encoding))
        object.__setattr__(self, "category", tuple(sorted(set(map(_category_name, self.category)))))

    def passage_target(self) -> int:
        """A passage may run to twice its target, and must not be lost to `max_words` for having been merged."""
        return min(self.passage_words, max(1, self.max_words // 2)) if self.max_words else self.passage_words

    def word_limits(self, kind: str) -> tuple[float, float]:
        """Rows of a table, and an extracted folder, are already the user's choice."""
        fewest, most = {"dump": DUMP_WORDS, "document": DOCUMENT_WORDS}.get(kind, (0, math.inf))
        fewest = min(fewest, self.max_words or fewest) if self.min_words is None else self.min_words
        return fewest, self.max_words or (most if most >= fewest else math.inf)


def _category_name(typed: str) -> str:
    """As MediaWiki spells it, though it be copied from an address or from wikitext."""
    name = " ".join(typed.replace("_", " ").split()).removeprefix("[[").removesuffix("]]").partition("|")[0]
    if not (name := re.sub(r"(?i)^[ :]*(?:category ?:)?", "", name).strip()):
        raise InputError(f"category is {typed!r}; give a category's name, such as 'Rivers of Scotland'")
    return name[0].upper() + name[1:]


def _codec_name(encoding: str) -> str | None:
    """The same for all of an encoding's names."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"encoding is {encoding!r}; give a name that Python knows, such as cp1252 or utf-16"
        ) from error
    return None if (name := codecs.lookup(encoding).name).startswith("utf-8") else name


@dataclass(frozen=True)
class RunChecks:
    """What a run reuses, and what stops it. None of it decides a corpus's content."""

    previous: str | None = None  # a corpus, or a latest.json
    force_previous: bool = False
    max_new_paragraphs: int | None = None
    least_pairs: int | None = None
    least_keep_rate: float | None = None
    most_change: float | None = None  # in the number of pairs, as a share of the previous corpus's
    latest: str | None = None  # the file that points to the corpus once it has passed

    def __post_init__(self) -> None:
        require_at_least(0, max_new_paragraphs=self.max_new_paragraphs, least_pairs=self.least_pairs)
        require_at_least(0, most_change=self.most_change)
        require_share(least_keep_rate=self.least_keep_rate)


@dataclass(frozen=True)
class LaunchSettings:
    workers: int | None = None  # local processes
    threads: int | None = None  # of each of them
    overwrite: bool = False
    beam_args: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require_at_least(1, workers=self.workers, threads=self.threads)
