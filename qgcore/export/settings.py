"""The settings of an export. This file loads without Arrow."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from qgcore.errors import require_at_least, require_one_of, require_share
from qgcore.pairs.filters import table

FORMATS = ("squad", "jsonl", "beir", "csv")


@dataclass(frozen=True)
class ExportSettings:
    format: str = FORMATS[0]
    thresholds: Mapping[str, float] = field(default_factory=dict)  # by setting; the others are as the corpus was built
    hold_out: float = 0.0  # the share of documents whose pairs go to a file of their own
    sample: int | None = None

    def __post_init__(self) -> None:
        require_one_of(FORMATS, format=self.format)
        require_share(hold_out=self.hold_out)
        require_at_least(1, sample=self.sample)
        for setting, value in self.thresholds.items():
            table.thresholds()[setting].require(**{setting: value})
