"""The settings of an export. This file loads without Arrow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from qgcore.errors import InputError
from qgcore.export.formats import FORMATS
from qgcore.pairs.settings import Thresholds
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.settings import Exclude, RuntimeSettings, Setting

MAX_NEGATIVES = 100
NO_READER = "none"


@dataclass(frozen=True, kw_only=True)
class ExportSettings(RuntimeSettings, Thresholds):
    """What is exported."""

    format: Annotated[str, Setting("The format to write.", choices=tuple(FORMATS))]
    hold_out: Annotated[
        float, Setting("Write the pairs of this share of the documents to a test file.", "SHARE", ge=0, le=1)
    ] = 0.0
    sample: Annotated[int | None, Setting("Write only a random N pairs to each file.", ge=1)] = None
    skip: Annotated[
        Sequence[str],
        Setting(
            "Leave out the pairs of this review sheet, to draw the next round. It may be a glob.", "FILE", role="input"
        ),
    ] = ()
    exclude: Exclude = ()
    max_overlap: Annotated[
        float,
        Setting(
            "Keep a question only if its paragraph holds at most this share of its content words.", "SHARE", ge=0, le=1
        ),
    ] = 1.0
    negatives: Annotated[
        int | None,
        Setting(
            "Hard negatives for each pair, in the sentence-transformers format. By default 1.", ge=0, le=MAX_NEGATIVES
        ),
    ] = None
    collection: Annotated[
        str | None,
        Setting("A folder of `extract`, whose passages are searched instead of the input's own.", "DIR", role="input"),
    ] = None
    reader: Annotated[
        str | None,
        Setting(
            "The reader that finds other passages that answer a question, for `beir` and for negatives. "
            f"By default {DEFAULT_VERIFIER}; `{NO_READER}` runs no model.",
            "M",
            role="model",
        ),
    ] = None

    def __post_init__(self) -> None:
        export_format = FORMATS[self.format]
        if self.hold_out == 1:
            raise InputError("hold_out is 1, which leaves nothing to train on; give a share below 1, such as 0.1")
        if self.negatives is not None and not export_format.mines_negatives:
            raise InputError(f"the {self.format} format holds no negatives; choose sentence-transformers")
        if self.collection and not export_format.searches:
            raise InputError(f"the {self.format} format holds no collection; choose beir or sentence-transformers")
        if self.collection and self.negatives == 0:
            raise InputError("negatives is 0, so the collection would not be used; leave one of them out")
        if self.reader and not self.searches:
            raise InputError("this export has no qrels and no negatives for a reader to check; leave out reader")
        if not self.runs_reader and (self.threads or self.device != "auto"):
            raise InputError("this export runs no model; leave out device and threads")

    @property
    def searches(self) -> bool:
        """Whether the collection is searched for each question."""
        return FORMATS[self.format].searches and self.negatives != 0

    @property
    def runs_reader(self) -> bool:
        return self.searches and (self.reader or "").lower() != NO_READER

    @property
    def negative_count(self) -> int:
        return 1 if self.negatives is None else self.negatives
