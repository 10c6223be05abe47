"""The settings of an export. This file loads without Arrow."""

from dataclasses import dataclass
from typing import Annotated

from qgcore.errors import InputError
from qgcore.export.formats import FORMATS
from qgcore.pairs.settings import Thresholds
from qgcore.settings import Setting

MAX_NEGATIVES = 100


@dataclass(frozen=True, kw_only=True)
class ExportSettings(Thresholds):
    """What is exported."""

    format: Annotated[str, Setting("The format to write.", choices=tuple(FORMATS))]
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
            "Hard negatives for each pair, in the sentence-transformers format. By default 1.", ge=0, le=MAX_NEGATIVES
        ),
    ] = None
    collection: Annotated[
        str | None,
        Setting("A folder of `extract`, whose passages are searched instead of the input's own.", "DIR", role="input"),
    ] = None

    def __post_init__(self) -> None:
        export_format = FORMATS[self.format]
        if self.hold_out == 1:
            raise InputError("hold_out is 1, which leaves nothing to train on; give a share below 1, such as 0.1")
        if self.negatives is not None and not export_format.mines_negatives:
            raise InputError(f"the {self.format} format holds no negatives; choose sentence-transformers")
        if self.collection and not (export_format.mines_negatives or export_format.is_beir_folder):
            raise InputError(f"the {self.format} format holds no collection; choose beir or sentence-transformers")
        if self.collection and self.negatives == 0:
            raise InputError("negatives is 0, so the collection would not be used; leave one of them out")

    @property
    def negative_count(self) -> int:
        return 1 if self.negatives is None else self.negatives
