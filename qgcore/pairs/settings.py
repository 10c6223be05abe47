"""How pairs are written and filtered. This file loads without torch, Arrow or Beam."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, get_type_hints

from qgcore.errors import InputError
from qgcore.pairs.chat import checked_url
from qgcore.pairs.filters import table
from qgcore.pivot.settings import Decoding
from qgcore.storage.hub import SHIPPED_NAME

MOST_UNANSWERABLE = 0.5  # as in SQuAD 2.0's test sets. A kept pair yields about one such question


def filters_named(text: str) -> tuple[str, ...]:
    """From a list as people type it, or "none"."""
    names = tuple(text.lower().replace("-", "_").replace(",", " ").split())
    return () if names == ("none",) else names


@dataclass(frozen=True)
class GenerateSettings(Decoding):
    beams: int | None = None  # type: ignore[assignment]  # None: as many as the model needs
    model: str = SHIPPED_NAME  # with `writer_url`, the name by which that server knows its own
    backbone: str | None = None  # None: from where the model's metadata says
    tagger: str | None = None  # of named entities, which then are the answers
    filters: tuple[str, ...] = field(default_factory=table.default_names)
    device: str = "auto"
    writer_url: str | None = None  # of an OpenAI-compatible server, which then words the questions
    given_answers: bool = False  # set by a job whose paragraphs come with answers
    unanswerable: float = 0.0  # the share of the kept rows that are to have no answer
    # The filter table's settings, where the user gave them.
    scorer_models: Mapping[str, str] = field(default_factory=dict)
    thresholds: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def types(cls) -> dict[str, Any]:
        """The type of each setting as users name it: in flags, in a config and in `from_flat`."""
        unnamed = "given_answers", "scorer_models", "thresholds"
        own = {name: kind for name, kind in get_type_hints(cls).items() if name not in unnamed}
        models = {name: str for name, scorer in table.scorers().items() if scorer.help}
        return own | models | dict.fromkeys(table.thresholds(), float)

    @classmethod
    def model_settings(cls) -> tuple[str, ...]:
        """Those that name a model."""
        return "model", "backbone", "tagger", *(name for name in table.scorers() if name in cls.types())

    @classmethod
    def from_flat(cls, given: Mapping[str, Any]) -> Self:
        """From those keys of `given` that `types` has. None stands for the default."""
        own = {name: given[name] for name in cls.types() if given.get(name) is not None}
        models = {name: own.pop(name) for name in table.scorers() if name in own}
        thresholds = {name: own.pop(name) for name in table.thresholds() if name in own}
        return cls(**own, scorer_models=models, thresholds=thresholds)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.writer_url is not None:
            object.__setattr__(self, "writer_url", checked_url(self.writer_url))
            if self.model.strip() in ("", SHIPPED_NAME):
                raise InputError("writer_url needs a model; give the name by which the server knows it")
        if self.given_answers and (self.tagger or self.per_paragraph != Decoding.per_paragraph):
            idle_setting = "tagger" if self.tagger else "per_paragraph"
            raise InputError(f"every answer of answers_column gets one question; leave out {idle_setting}")
        known = [one.name for one in table.filters()]
        if unknown := [name for name in self.filters if name not in known]:
            raise InputError(f"filters names {unknown[0]!r}; give some of {', '.join(known)}, or none")
        if not 0 <= self.unanswerable <= MOST_UNANSWERABLE:
            raise InputError(f"unanswerable is {self.unanswerable}; give a share between 0 and {MOST_UNANSWERABLE}")
        if self.unanswerable and "quality" not in self.filters:
            raise InputError("unanswerable questions are checked by the quality filter's reader; add it to the filters")
        for setting, value in self.thresholds.items():
            table.thresholds()[setting].require(**{setting: value})
        for one in table.filters():
            if one.strict and one.name not in self.filters and (idle := self._given_for(one.name)):
                raise InputError(f"{idle[0]} is a setting of the {one.name} filter; add it to the filters")

    def _given_for(self, name: str) -> list[str]:
        """The settings that the user has changed and that only this filter would use."""
        unused = {key: spec for key, spec in table.scorers([name]).items() if key not in table.scorers(self.filters)}
        models = [key for key, spec in unused.items() if self.scorer_models.get(key, spec.model) != spec.model]
        return models + [setting for setting in table.thresholds([name]) if setting in self.thresholds]
