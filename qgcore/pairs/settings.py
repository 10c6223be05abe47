"""How pairs are written and filtered. This file loads without torch, Arrow or Beam."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from qgcore.errors import InputError
from qgcore.pairs.chat import KEY, checked_url
from qgcore.pairs.filters import table
from qgcore.pivot.settings import SHIPPED_BEAMS, Decoding
from qgcore.settings import DeviceSettings, Setting
from qgcore.storage.hub import SHIPPED_NAME

MOST_UNANSWERABLE = 0.5  # as in SQuAD 2.0's test sets. A kept pair yields about one such question


def filters_named(text: str) -> tuple[str, ...]:
    """Parse a list of filters as people type it, or the word "none"."""
    names = tuple(text.lower().replace("-", "_").replace(",", " ").split())
    return () if names == ("none",) else names


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The filters' thresholds."""

    min_quality: Annotated[
        float | None,
        Setting("The least probability that a pair is good. By default 0.8, or 0.5 for others' questions.", ge=0, le=1),
    ] = None
    min_round_trip: Annotated[
        float | None, Setting("The least F1 between the answer and a reader's answer to the question.", ge=0, le=1)
    ] = None
    min_question_score: Annotated[
        float | None, Setting("The least mean log-probability that the generator gives to the question.", le=0)
    ] = None
    min_standalone: Annotated[
        float | None, Setting("The least score of the standalone filter's gate. By default the gate's own.", ge=0, le=1)
    ] = None

    @property
    def thresholds(self) -> dict[str, float]:
        """The thresholds that the user gave, by their settings' names."""
        return {name: getattr(self, name) for name in table.thresholds() if getattr(self, name) is not None}


@dataclass(frozen=True, kw_only=True)
class FilterSettings(DeviceSettings, Thresholds):
    """Which pairs are kept."""

    filters: Annotated[
        Sequence[str],
        Setting(f"The filters to apply, or `none`: any of {', '.join(f.name for f in table.filters())}.", "LIST"),
    ] = table.default_names()
    reader: Annotated[
        str | None,
        Setting("The reader that checks each pair: a folder, or NAME or NAME@REVISION on the hub.", "M", role="model"),
    ] = None
    gate: Annotated[
        str | None,
        Setting(
            "The standalone filter's gate: `shipped`, `shipped-pairs`, or a folder of `gate train`.", "M", role="model"
        ),
    ] = None
    unanswerable: Annotated[
        float,
        Setting(
            "Add questions that their paragraph does not answer, as this share of the kept rows.",
            "SHARE",
            ge=0,
            le=MOST_UNANSWERABLE,
        ),
    ] = 0.0

    @property
    def scorer_models(self) -> dict[str, str]:
        """The scorers' models that the user named, by their settings' names."""
        return {name: getattr(self, name) for name in table.scorers() if getattr(self, name, None)}


@dataclass(frozen=True, kw_only=True)
class GenerateSettings(FilterSettings, Decoding):
    """How questions are written."""

    model: Annotated[
        str,
        Setting(
            "The generator: `shipped`; `base`, which is better and slower; or a folder of `model train`. "
            "With `writer_url`, the server's name for its model.",
            "M",
            role="model",
        ),
    ] = SHIPPED_NAME
    beams: Annotated[
        int | None,
        Setting(
            f"The beam width; 1 is greedy. By default {SHIPPED_BEAMS} for `shipped`, else {Decoding.beams}.",
            "B",
            ge=1,
        ),
    ] = None  # type: ignore[assignment]
    backbone: Annotated[
        str | None, Setting("A copy of the generator's T5, for use without the hub.", "M", role="model")
    ] = None
    tagger: Annotated[str | None, Setting("Take the answers from this named-entity model.", "M", role="model")] = None
    writer_url: Annotated[
        str | None,
        Setting(f"Have this OpenAI-compatible server word the questions. Its key is read from {KEY}.", "URL"),
    ] = None
    given_answers: bool = False  # set by a job whose paragraphs come with answers

    def __post_init__(self) -> None:
        object.__setattr__(self, "filters", filters_named(",".join(self.filters)))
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
        if self.unanswerable and "quality" not in self.filters:
            raise InputError("unanswerable questions are checked by the quality filter's reader; add it to the filters")
        for one in table.filters():
            if one.strict and one.name not in self.filters and (idle := self._given_for(one.name)):
                raise InputError(f"{idle[0]} is a setting of the {one.name} filter; add it to the filters")

    def _given_for(self, name: str) -> list[str]:
        """The settings that the user has changed and that only this filter would use."""
        unused = {key: spec for key, spec in table.scorers([name]).items() if key not in table.scorers(self.filters)}
        models = [key for key, spec in unused.items() if self.scorer_models.get(key, spec.model) != spec.model]
        return models + [setting for setting in table.thresholds([name]) if setting in self.thresholds]
