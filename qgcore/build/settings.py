"""The settings of corpus jobs. This file loads without torch, Arrow or Beam."""

import codecs
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from qgcore.errors import InputError, require_at_least
from qgcore.paragraph import PASSAGE_WORDS
from qgcore.settings import Exclude, Overwrite, Seed, Setting, Threads

# The default limits on a paragraph's number of words.
DUMP_WORDS = (20, 500)
DOCUMENT_WORDS = (5, math.inf)
MIN_KEEP_RATE = 0.05  # below it, a run has gone wrong whatever its filters

Inputs = Annotated[
    Sequence[str],
    Setting(
        "Dumps, documents, tables, folders of them, or folders of `extract`. Each may be a glob.", "INPUT", role="input"
    ),
]
Sample = Annotated[int | None, Setting("Take a uniform sample of N paragraphs.", ge=1)]
Workers = Annotated[int | None, Setting("Local worker processes. By default it follows from the cores.", ge=1)]


@dataclass(frozen=True, kw_only=True)
class ParagraphSettings:
    """Which paragraphs are taken."""

    sample: Sample = None
    seed: Seed = 0
    exclude: Exclude = ()
    include: Annotated[
        Sequence[str],
        Setting("Take only the articles of this .txt file of titles, or gold file.", "FILE", role="input"),
    ] = ()
    category: Annotated[
        Sequence[str], Setting("Take only a dump's articles in this category, and any that `include` lists.", "NAME")
    ] = ()
    min_words: Annotated[
        int | None,
        Setting(
            f"Drop shorter paragraphs. By default {DUMP_WORDS[0]} in dumps, {DOCUMENT_WORDS[0]} in documents.", ge=0
        ),
    ] = None
    max_words: Annotated[int | None, Setting(f"Drop longer paragraphs. By default {DUMP_WORDS[1]} in dumps.", ge=1)] = (
        None
    )
    passage_words: Annotated[
        int, Setting("Merge a document's blocks up to about N words, under its title and heading; 0 merges none.", ge=0)
    ] = PASSAGE_WORDS
    text_column: Annotated[
        str | None, Setting("The column of a table that holds the text, if not text or context.", "NAME")
    ] = None
    encoding: Annotated[str | None, Setting("The encoding of text files and tables, if not UTF-8.", "NAME")] = None
    allow_partial: Annotated[bool, Setting("Keep what a damaged input gave, instead of failing.")] = False


@dataclass(frozen=True, kw_only=True)
class CorpusSettings:
    """How the corpus is stored."""

    licence: Annotated[
        str | None, Setting("The licence of text that is not Wikipedia's, for the data card.", "NAME")
    ] = None
    shard_size: Annotated[
        int | None, Setting("Paragraphs in a shard. By default it follows from their number.", ge=1)
    ] = None


@dataclass(frozen=True, kw_only=True)
class ExtractSettings(CorpusSettings, ParagraphSettings):
    """Your own answers."""

    answers_column: Annotated[
        str | None,
        Setting("Ask about each answer in this column of a table: a text, a JSON list or SQuAD's answers.", "NAME"),
    ] = None

    def __post_init__(self) -> None:
        require_at_least(self.min_words or 0, max_words=self.max_words)
        if self.answers_column is not None and not self.answers_column.strip():
            raise InputError("answers_column is empty; give a column's name")
        if self.encoding is not None:
            object.__setattr__(self, "encoding", _codec_name(self.encoding))
        object.__setattr__(self, "category", tuple(sorted(set(map(_category_name, self.category)))))

    def passage_target(self) -> int:
        """Return the size to merge blocks to. A passage may reach twice that, and must not then exceed `max_words`."""
        return min(self.passage_words, max(1, self.max_words // 2)) if self.max_words else self.passage_words

    def word_limits(self, kind: str) -> tuple[float, float]:
        """Return the lowest and highest number of words in a paragraph from an input of this kind.

        By default the rows of a table or of an extracted folder have no limits, since the user has chosen them already.
        """
        low, high = {"dump": DUMP_WORDS, "document": DOCUMENT_WORDS}.get(kind, (0, math.inf))
        low = min(low, self.max_words or low) if self.min_words is None else self.min_words
        return low, self.max_words or (high if high >= low else math.inf)


def _category_name(typed: str) -> str:
    """Spell a category's name as MediaWiki does, even if it was copied from an address or from wikitext."""
    name = " ".join(typed.replace("_", " ").split()).removeprefix("[[").removesuffix("]]").partition("|")[0]
    name = re.sub(r"(?i)^[ :]*(?:category ?:)?", "", name).strip()
    if not name:
        raise InputError(f"category is {typed!r}; give a category's name, such as 'Rivers of Scotland'")
    return name[0].upper() + name[1:]


def _codec_name(encoding: str) -> str | None:
    """Return Python's one name for an encoding, or None for UTF-8, which is the default."""
    try:
        "".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(
            f"encoding is {encoding!r}; give a name that Python knows, such as cp1252 or utf-16"
        ) from error
    name = codecs.lookup(encoding).name
    return None if name.startswith("utf-8") else name


@dataclass(frozen=True, kw_only=True)
class ReuseSettings:
    """What is reused."""

    previous: Annotated[
        str | None,
        Setting("Reuse the pairs of this corpus, or of the one that a latest.json points to.", "DIR", role="input"),
    ] = None
    force_previous: Annotated[bool, Setting("Reuse them even if another generator or decoding wrote them.")] = False


@dataclass(frozen=True, kw_only=True)
class RunChecks(ReuseSettings):
    """Checks that fail a run."""

    max_new_paragraphs: Annotated[
        int | None, Setting("Fail before any inference if more paragraphs are new.", ge=0)
    ] = None
    max_failed_share: Annotated[
        float,
        Setting(
            "Fail if a model or a server fails on a larger share of a shard's paragraphs. A small one may lose a few.",
            "SHARE",
            ge=0,
            le=1,
        ),
    ] = 0.01
    least_pairs: Annotated[int | None, Setting("Fail if fewer pairs are kept. With `latest`, by default 1.", ge=0)] = (
        None
    )
    least_keep_rate: Annotated[
        float | None,
        Setting(
            f"Fail if a smaller share of the candidates is kept. With `latest`, by default {MIN_KEEP_RATE}.",
            "SHARE",
            ge=0,
            le=1,
        ),
    ] = None
    most_change: Annotated[
        float | None,
        Setting(
            "Fail if the number of pairs differs from the previous corpus's by a larger share, from 0 to 1. "
            "With `latest`, a run that loses half of them fails by default.",
            "SHARE",
            ge=0,
        ),
    ] = None
    latest: Annotated[
        str | None, Setting("Point this latest.json at the corpus once it passes the checks.", "FILE", role="path")
    ] = None


@dataclass(frozen=True, kw_only=True)
class LaunchSettings:
    """How it runs."""

    workers: Workers = None
    threads: Threads = None
    overwrite: Overwrite = False
    beam_args: Annotated[Sequence[str], Setting("Beam's own options, such as --runner, which pass through.")] = ()
