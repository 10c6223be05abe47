"""The settings of an export. This file loads without Arrow."""

from dataclasses import dataclass
from typing import Annotated

from qgcore.errors import InputError
from qgcore.pairs.settings import Thresholds
from qgcore.settings import Setting

FORMATS = ("squad", "jsonl", "beir", "csv", "sentence-transformers")
MOST_MINED_PASSAGES, MOST_NEGATIVES = 1_000_000, 100


@dataclass(frozen=True, kw_only=True)
class ExportSettings(Thresholds):
    """What is exported."""

    format: Annotated[str, Setting("The format to write.", choices=FORMATS)]
    hold_out: Annotated[
        float, Setting("Write the pairs of this share of the documents to a test file.", "SHARE", ge=0, le=1)
    ] = 0.0
    sample: Annotated[int | None, Setting("Write only a random N pairs to each file.", ge=1)] = None
    max_overlap: Annotated[
        float,
        Setting(
            "Keep a question only if its paragraph holds at most this share of its content words.", "SHARE", ge=0, le=1
        ),
    ] = 1.0
    negatives: Annotated[
        int | None,
        Setting(
            "Hard negatives for each pair, in the sentence-transformers format. By default 1.", ge=0, le=MOST_NEGATIVES
        ),
    ] = None
    collection: Annotated[
        str | None,
        Setting("A folder of `extract`, whose passages are searched instead of the input's own.", "DIR", role="input"),
    ] = None

    def __post_init__(self) -> None:
        if self.negatives is not None and self.format != "sentence-transformers":
            raise InputError(f"the {self.format} format holds no negatives; choose sentence-transformers")
        if self.collection and self.format not in ("beir", "sentence-transformers"):
            raise InputError(f"the {self.format} format holds no collection; choose beir or sentence-transformers")

    @property
    def negative_count(self) -> int:
        return 1 if self.negatives is None else self.negatives
