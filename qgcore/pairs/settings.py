"""How pairs are written and filtered. This file loads without torch, Arrow or Beam."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from qgcore.corpus.manifest import FOR_TRAINING
from qgcore.errors import InputError
from qgcore.gate.metadata import PAIRS_NAME
from qgcore.pairs.filters import table
from qgcore.pairs.filters.quality import (
    MIN_QUALITY,
    MIN_QUALITY_OF_OTHERS,
    MIN_QUALITY_OF_SHIPPED,
    MIN_QUALITY_OF_STANDALONE,
)
from qgcore.pairs.filters.round_trip import MIN_ROUND_TRIP
from qgcore.pairs.filters.standalone import MIN_STANDALONE_OF_WRITTEN
from qgcore.pairs.filters.teacher import MIN_TEACHER_MARGIN, TEACHER
from qgcore.pairs.filters.unsure import MIN_QUESTION_SCORE
from qgcore.pairs.server.settings import ServerSettings, parse_options
from qgcore.pivot.metadata import SHIPPED_BEAMS, SMALL_NAME
from qgcore.pivot.settings import Decoding
from qgcore.settings import DeviceSettings, Setting
from qgcore.storage.hub import SHIPPED_NAME

MAX_UNANSWERABLE = 0.5  # as in SQuAD 2.0's test sets. A kept pair yields about one such question

# The values of the settings that were not given, by the corpus's purpose.
DEFAULT_RECIPE: dict[str, Any] = {
    "model": SHIPPED_NAME,
    "per_paragraph": Decoding.per_paragraph,
    "temperature": Decoding.temperature,
}
STRICT_RECIPE = DEFAULT_RECIPE | {"per_paragraph": 6}  # for `shipped` and `standalone`, whose filters pass fewer
TRAINING_RECIPE: dict[str, Any] = {
    "model": SMALL_NAME,
    "per_paragraph": 4,
    "temperature": 0.8,
    "filters": ("malformed", "given_away", "duplicate"),  # the verifier costs time, for no clear gain
    "teacher": TEACHER.model,
}

_FILTER_NAMES = [filter_.name for filter_ in table.filters()]


def filters_named(text: str) -> tuple[str, ...]:
    """Parse a list of filters as people type it, or the word "none"."""
    names = tuple(text.lower().replace("-", "_").replace(",", " ").split())
    return () if names == ("none",) else names


def _as_flags(recipe: dict[str, Any]) -> str:
    values = {name: ",".join(value) if isinstance(value, tuple) else value for name, value in recipe.items()}
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in values.items())


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """Thresholds, each of which turns its filter on."""

    min_quality: Annotated[
        float | None,
        Setting(
            f"The lowest probability that a pair is good. By default {MIN_QUALITY_OF_SHIPPED} for `shipped`; "
            f"{MIN_QUALITY} for pivotqa's other generators; {MIN_QUALITY_OF_STANDALONE} for standalone questions; and "
            f"{MIN_QUALITY_OF_OTHERS} for those that no such generator wrote.",
            ge=0,
            le=1,
        ),
    ] = None
    min_round_trip: Annotated[
        float | None,
        Setting(
            f"The lowest F1 between the answer and a reader's. `round_trip` defaults to {MIN_ROUND_TRIP}.", ge=0, le=1
        ),
    ] = None
    min_question_score: Annotated[
        float | None,
        Setting(
            f"The generator's lowest log-probability of a question. `unsure` defaults to {MIN_QUESTION_SCORE}.", le=0
        ),
    ] = None
    min_standalone: Annotated[
        float | None,
        Setting(
            "The lowest score of the standalone filter's gate. By default the gate's own, or "
            f"{MIN_STANDALONE_OF_WRITTEN} for questions that were written to stand alone.",
            ge=0,
            le=1,
        ),
    ] = None
    min_teacher_margin: Annotated[
        float | None,
        Setting(f"The lowest lead of the teacher's answer over none. `abstained` defaults to {MIN_TEACHER_MARGIN}."),
    ] = None

    @property
    def thresholds(self) -> dict[str, float]:
        """The thresholds that the user gave, by their settings' names."""
        return {name: getattr(self, name) for name in table.thresholds() if getattr(self, name, None) is not None}


@dataclass(frozen=True, kw_only=True)
class FilterSettings(DeviceSettings, Thresholds):
    """Which pairs are kept."""

    filters: Annotated[
        Sequence[str] | None,
        Setting(
            f"The filters to apply, or `none`: any of {', '.join(_FILTER_NAMES)}. "
            f"By default {','.join(table.default_names())}; for `rescore` of a corpus, that corpus's.",
            "LIST",
        ),
    ] = None
    reader: Annotated[
        str | None,
        Setting("The reader that checks each pair: a folder, or NAME or NAME@REVISION on the hub.", "M", role="model"),
    ] = None
    standalone: Annotated[
        bool,
        Setting(
            "Write questions that name their subject, and keep those that make sense without their paragraph, as "
            f"retrieval needs. It turns on the standalone filter, by default with the gate `{PAIRS_NAME}`."
        ),
    ] = False
    gate: Annotated[
        str | None,
        Setting(
            "The standalone filter's gate: `shipped`, `shipped-pairs`, or a folder of `gate train`.", "M", role="model"
        ),
    ] = None
    teacher: Annotated[
        str | None,
        Setting(
            f"Store this reader's likeliest answers to each question, for `reader train`. Try {TEACHER.model}. "
            "A gold file then keeps all of its questions, unless a filter is named.",
            "M",
            role="model",
        ),
    ] = None
    unanswerable: Annotated[
        float | None,
        Setting(
            "Add questions that their paragraph does not answer, as this share of the kept rows.",
            "SHARE",
            ge=0,
            le=MAX_UNANSWERABLE,
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.standalone and self.gate is None:
            object.__setattr__(self, "gate", PAIRS_NAME)
        if self.filters is None:
            return
        names = filters_named(",".join(self.filters))
        object.__setattr__(self, "filters", names)
        for name in names:
            if name not in {filter_.name for filter_ in table.filters()}:
                raise InputError(f"filters names {name!r}; give some of {', '.join(_FILTER_NAMES)}, or none")

    @property
    def scorer_models(self) -> dict[str, str]:
        """The scorers' models that the user named, by their settings' names."""
        names = {scorer.setting for scorer in table.scorers().values() if scorer.setting}
        return {name: getattr(self, name) for name in sorted(names) if getattr(self, name, None)}

    @property
    def uses_default_filters(self) -> bool:
        """Whether the user left every filter, threshold and scorer's model to this release."""
        return self.filters is None and not (self.thresholds or self.scorer_models or self.unanswerable)

    def filter_names(self, inherited: Sequence[str] | None = None) -> tuple[str, ...]:
        """List the filters that are on: those that were named, or else the inherited or default ones.

        A threshold turns its filter on too. So does a scorer's model that none of the other filters would use,
        but for the teacher, whose labels are of use without a filter.
        """
        fallback = table.default_names() if inherited is None else inherited
        names = set(fallback if self.filters is None else self.filters)
        for filter_ in table.filters():
            if filter_.threshold and filter_.threshold.setting in self.thresholds:
                names.add(filter_.name)
        for setting in sorted(self.scorer_models.keys() - {TEACHER.setting}):
            users = [
                filter_.name for filter_ in table.filters() if filter_.scorer and filter_.scorer.setting == setting
            ]
            if names.isdisjoint(users):
                names.add(users[0])
        return tuple(filter_.name for filter_ in table.filters(names))


@dataclass(frozen=True, kw_only=True)
class GenerateSettings(ServerSettings, FilterSettings, Decoding):
    """How questions are written."""

    purpose: Annotated[
        str | None,
        Setting(
            "Make a corpus to train a reader: sampled questions, unverified, with a teacher's labels. It stands for "
            f"{_as_flags(TRAINING_RECIPE)}, each unless it is given.",
            "PURPOSE",
            choices=(FOR_TRAINING,),
            flag="--for",
        ),
    ] = None
    model: Annotated[
        str,
        Setting(
            "The generator: `shipped`, the default; `small`, which is faster; `base`, which searches more widely; "
            "or a folder of `model train`. With `writer_url`, the server's name for its model.",
            "M",
            role="model",
        ),
    ] = ""
    per_paragraph: Annotated[
        int | None,
        Setting(
            f"How many questions to ask of each paragraph. By default {STRICT_RECIPE['per_paragraph']} for `shipped` "
            f"and with `standalone`, else {Decoding.per_paragraph}.",
            "K",
            ge=1,
        ),
    ] = None  # type: ignore[assignment]
    temperature: Annotated[
        float | None, Setting("Above 0, sample each question instead of searching, which is the default.", "T", ge=0)
    ] = None  # type: ignore[assignment]
    beams: Annotated[
        int | None,
        Setting(
            f"The beam width; 1 is greedy. By default {SHIPPED_BEAMS[SHIPPED_NAME]} for `shipped`, "
            f"{SHIPPED_BEAMS[SMALL_NAME]} for `small`, else {Decoding.beams}.",
            "B",
            ge=1,
        ),
    ] = None  # type: ignore[assignment]
    backbone: Annotated[
        str | None, Setting("A copy of the generator's T5, for use without the hub.", "M", role="model")
    ] = None
    tagger: Annotated[str | None, Setting("Take the answers from this named-entity model.", "M", role="model")] = None
    given_answers: bool = False  # set by a job whose paragraphs come with answers

    def __post_init__(self) -> None:
        self._fill_from_recipe()
        super().__post_init__()
        self.check_server_settings()
        if self.writer_url is not None:
            if self.model.strip() in ("", self._recipe["model"], SHIPPED_NAME):
                raise InputError("writer_url needs a model; give the name by which the server knows it")
            self._refuse("a server words the questions", "beams", "length_penalty")
        if "temperature" in parse_options(self.writer_option):
            self._refuse("writer_option sets the temperature", "temperature")
        if self.answers_by == "server":
            self._refuse("the server chooses the answers", "tagger", "backbone")
        if self.temperature:
            self._refuse("with a temperature, questions are sampled and not searched for", "beams")
        if self.given_answers:
            self._refuse("every answer of answers_column gets one question", "tagger", "per_paragraph", "answers_by")
        if self.given_answers and self.writer_url:
            self._refuse("with a server and answers_column, no generator runs", "backbone")

    @property
    def _recipe(self) -> dict[str, Any]:
        if self.purpose == FOR_TRAINING:
            return TRAINING_RECIPE
        is_strict = self.standalone or self.model in (None, "", SHIPPED_NAME)
        return STRICT_RECIPE if is_strict and self.writer_url is None else DEFAULT_RECIPE

    def _fill_from_recipe(self) -> None:
        """Give each setting that was left out the recipe's value. Beams that were given ask for a search."""
        recipe = self._recipe | {"temperature": 0.0} if self.beams else self._recipe
        for name, value in recipe.items():
            if getattr(self, name) in (None, ""):
                object.__setattr__(self, name, value)

    def is_given(self, name: str) -> bool:
        """Tell whether a setting differs from its default, which may be the recipe's."""
        return getattr(self, name) != self._recipe.get(name, getattr(GenerateSettings, name))

    def _refuse(self, cause: str, *names: str) -> None:
        """Refuse each of some settings that would have no effect, unless it has its default."""
        for name in names:
            if self.is_given(name):
                raise InputError(f"{cause}; leave out {name}")
