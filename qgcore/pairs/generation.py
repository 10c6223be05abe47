"""A writer, its scorers and the filters, with each model fixed at one revision; and the recipe that records them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from qgcore.pairs.filters import table
from qgcore.pairs.judging import Selection
from qgcore.pairs.settings import GenerateSettings
from qgcore.pairs.writer import WriterSpec
from qgcore.pairs.writers.answers import pin_answers
from qgcore.pairs.writers.pivot import pin_pivot
from qgcore.pairs.writers.server import pin_server
from qgcore.pivot import metadata
from qgcore.pivot.settings import SHIPPED_BEAMS, Decoding
from qgcore.storage import formats, hub

WRITER = "writer"

# A recipe has these even where they do not run, or it would not equal that of a corpus already stored.
_ALWAYS_RECORDED = dict.fromkeys(("reader", "gate"))


@dataclass(frozen=True)
class Generation:
    writer: WriterSpec
    scorers: Mapping[str, hub.ModelRef]  # the model of each that runs, by its name in the filter table
    selection: Selection
    device: str

    def recipe(self) -> dict[str, Any]:
        """All that decides the candidates and their scores."""
        scorers = {name: asdict(model) for name, model in self.scorers.items()}
        for name, entry in scorers.items():
            if (version := table.scorers()[name].version) > 1:
                entry["version"] = version
        malformed = {"scores_malformed": self.selection.scores_malformed}
        return {**self.writer.recipe(), **_ALWAYS_RECORDED, **scorers, **malformed}

    def downloads(self) -> list[hub.ModelRef]:
        theirs = (found for name, model in self.scorers.items() for found in table.scorers()[name].downloads(model))
        return [*self.writer.downloads(), *theirs]


def pin_models(
    settings: GenerateSettings, revisions: Mapping[str, str] | None = None, writer: WriterSpec | None = None
) -> Generation:
    """`revisions` has those of hub models that a run began with, by name. The settings choose the default writer."""
    revisions = revisions or {}
    writer = writer or _pin_writer(settings, revisions)
    scorers, needed = {}, table.scorers(settings.filters)
    for name, scorer in needed.items():
        others = [writer.scores, *(other.scores for other in needed.values() if other is not scorer)]
        if not any(set(scorer.scores) <= set(scores) for scores in others):  # nothing else gives all of its scores
            model = settings.scorer_models.get(scorer.setting or name, scorer.model)
            scorers[name] = scorer.pin(model, revisions.get(model))
    generation = Generation(writer, scorers, Selection(settings.filters, {}), settings.device)
    thresholds = {}
    for setting, threshold in table.thresholds(settings.filters).items():
        least = settings.thresholds.get(setting, threshold.default)
        thresholds[setting] = threshold.default_for(generation.recipe()) if least is None else least
    return replace(generation, selection=Selection(settings.filters, thresholds, settings.unanswerable))


def _pin_writer(settings: GenerateSettings, revisions: Mapping[str, str]) -> WriterSpec:
    if settings.writer_url:
        return pin_server(settings, revisions)
    return pin_answers(settings, revisions) if settings.given_answers else pin_pivot(settings, revisions)


def writer_part(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Of a recipe's `generation`."""
    return {key: v for key, v in recipe.items() if key not in (*table.scorers(), "scores_malformed", "fingerprint")}


def differ_by_release(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    """Whether two recipes' writers differ only in that another release shipped the generator, with its beams."""
    key = "pivots" if "pivots" in new else "model"  # where a server words the questions, the generator only picks
    then, now = old.get(key), new.get(key)
    if not (then and now and then["name"] == now["name"] and now["name"] in metadata.SHIPPED_FOLDERS):
        return False
    at_defaults = (old.get("beams"), new.get("beams")) == (Decoding.beams, SHIPPED_BEAMS)
    updated = {**old, key: now} | ({"beams": SHIPPED_BEAMS} if at_defaults else {})
    return then != now and fingerprints(updated)[WRITER] == fingerprints(new)[WRITER]


def fingerprints(recipe: Mapping[str, Any]) -> dict[str, str]:
    """Of the writer and of each scorer that ran, from a recipe's `generation`. Work is reused where they agree."""
    parts = {WRITER: writer_part(recipe), **{name: recipe[name] for name in table.scorers() if recipe.get(name)}}
    return {name: formats.digest(formats.without_names(part)) for name, part in parts.items()}
