"""A writer, its scorers and the filters, with each model fixed at one revision; and the recipe that records them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from qgcore.errors import InputError
from qgcore.pairs.filters import table
from qgcore.pairs.filters.filter import Recipe, ScorerSpec
from qgcore.pairs.filters.selection import Selection
from qgcore.pairs.filters.teacher import TEACHER
from qgcore.pairs.settings import STRICT_RECIPE, FilterSettings, GenerateSettings
from qgcore.pairs.writer import StoredWriter, WriterSpec
from qgcore.pairs.writers.pivot import pin_pivot
from qgcore.pairs.writers.server import pin_server
from qgcore.pivot import metadata
from qgcore.pivot.settings import Decoding
from qgcore.redaction import redact
from qgcore.storage import formats, hub

WRITER = "writer"  # its key among a recipe's fingerprints
_EARLIER_DEFAULT_BEAMS = (5, 2)  # of the shipped generator, as stored corpora have them


@dataclass(frozen=True)
class Generation:
    """All that a worker needs to make pairs. It holds no loaded model."""

    writer: WriterSpec
    scorers: Mapping[str, hub.ModelRef]  # the model of each scorer that runs, by the scorer's name
    selection: Selection
    device: str

    def recipe(self) -> dict[str, Any]:
        """Describe all that decides the candidates and their scores."""
        recipe = self.writer.recipe()
        for name, model in self.scorers.items():
            version = table.scorers()[name].version(model)
            recipe[name] = asdict(model) | ({"version": version} if version > 1 else {})
        if self.selection.skips_easy:
            recipe["skips_easy"] = True
        return recipe | {"scores_malformed": self.selection.scores_malformed}

    def downloads(self) -> list[hub.ModelRef]:
        """List the models that a worker would fetch."""
        models = self.writer.downloads()
        for name, model in self.scorers.items():
            models += table.scorers()[name].downloads(model)
        return models


def pin_models(settings: GenerateSettings, revisions: Mapping[str, str] | None = None) -> Generation:
    """Choose the writer and the scorers that the settings ask for, and fix the revision of each model.

    `revisions` has those of the hub models that a run began with, by name.
    """
    revisions = revisions or {}
    writer = pin_server(settings, revisions) if settings.writer_url else pin_pivot(settings, revisions)
    defaults = Selection(table.default_names(), {}, purpose=settings.purpose)
    return _with_scorers(writer, settings, revisions, defaults, {})


def pin_rescoring(
    settings: FilterSettings, revisions: Mapping[str, str], stored_recipe: Mapping[str, Any] | None = None
) -> Generation:
    """Choose the scorers for pairs that exist already: those of a gold file, or of a corpus with this recipe.

    A corpus's filters, thresholds, scorer models and unanswerable share hold, unless the settings give others. A model
    that it took from a folder is not looked for here, since it may not need to run; see `require_scorer_models`.
    A gold file that a teacher is to label has no filters by default.
    """
    if stored_recipe:
        stored = stored_recipe["generation"]
        inherited = Selection.from_recipe(stored_recipe["selection"])
        return _with_scorers(StoredWriter(writer_part(stored)), settings, revisions, inherited, stored)
    inherited = Selection((), {}, keep_all=True) if settings.teacher else Selection(table.default_names(), {})
    return _with_scorers(StoredWriter(), settings, revisions, inherited, {})


def require_scorer_models(generation: Generation, corpus: str) -> Generation:
    """Find the folder of each scorer's model that was inherited from a corpus, and refuse one that is gone."""
    scorers = dict(generation.scorers)
    for name, model in generation.scorers.items():
        if not _is_folder_model(model.name):
            continue
        spec = table.scorers()[name]
        problem = f"{corpus}: was scored by {redact(model.name)}, which is gone or has changed"
        remedy = f"give it or another model with --{spec.setting}"
        try:
            scorers[name] = spec.pin(model.name, model.revision)
        except InputError as error:
            raise InputError(f"{problem}; {remedy}") from error
        if scorers[name].revision != model.revision:
            raise InputError(f"{problem}; {remedy}")
    return replace(generation, scorers=scorers)


def _with_scorers(
    writer: WriterSpec, settings: FilterSettings, revisions: Mapping[str, str], inherited: Selection, stored: Recipe
) -> Generation:
    """Add the filters and their scorers. `inherited` and the `stored` recipe's models hold unless others are given."""
    filters = settings.filter_names(inherited.filters)
    unanswerable = settings.unanswerable
    if unanswerable and "quality" not in filters:
        raise InputError("unanswerable questions are checked by the quality filter's reader; add it to the filters")
    if unanswerable is None:
        unanswerable = inherited.unanswerable if "quality" in filters else 0.0

    scorers = {}
    needed = table.scorers(filters)
    if settings.teacher or TEACHER.name in stored:
        needed[TEACHER.name] = TEACHER
    for name, spec in needed.items():
        other_scores = [writer.scores, *(other.scores for other in needed.values() if other is not spec)]
        if not any(set(spec.scores) <= set(scores) for scores in other_scores):
            scorers[name] = _pin_scorer(spec, settings, revisions, stored)

    generation = Generation(writer, scorers, Selection(filters, {}), settings.device)
    given = {**inherited.thresholds, **settings.thresholds}
    thresholds = {
        setting: given[setting] if setting in given else threshold.default_for(generation.recipe())
        for setting, threshold in table.thresholds(filters).items()
    }
    keep_all = inherited.keep_all and not filters
    return replace(generation, selection=Selection(filters, thresholds, unanswerable, inherited.purpose, keep_all))


def _pin_scorer(
    spec: ScorerSpec, settings: FilterSettings, revisions: Mapping[str, str], stored: Recipe
) -> hub.ModelRef:
    """Pin the model that the user named, or else the one that gave these scores before, or else the default."""
    name = settings.scorer_models.get(spec.setting or "")
    if name:
        return spec.pin(name, revisions.get(name))
    for other_name, other in table.scorers().items():
        if other_name in stored and set(spec.scores) <= set(other.scores):
            model = hub.ModelRef(stored[other_name]["name"], stored[other_name]["revision"])
            return model if _is_folder_model(model.name) else spec.pin(model.name, model.revision)
    return spec.pin(spec.model, revisions.get(spec.model))


def _is_folder_model(recorded_name: str) -> bool:
    return recorded_name.startswith(("/", "./")) or "://" in recorded_name


def writer_part(recipe: Recipe) -> dict[str, Any]:
    """Take the writer's own keys out of a recipe's `generation`."""
    other_keys = (*table.scorers(), "scores_malformed", "skips_easy", "fingerprint")
    return {key: value for key, value in recipe.items() if key not in other_keys}


def is_verified(recipe: Mapping[str, Any]) -> bool:
    """Tell from a corpus's whole recipe whether a reader had to confirm each kept pair's answer."""
    return not {"quality", "round_trip"}.isdisjoint(recipe.get("selection", {}).get("filters", ()))


def fingerprints(recipe: Recipe) -> dict[str, str]:
    """Digest the writer and each scorer of a recipe's `generation`. Work is reused where two digests agree."""
    parts = {WRITER: writer_part(recipe), **{name: recipe[name] for name in table.scorers() if name in recipe}}
    return {name: formats.digest(formats.without_names(part)) for name, part in parts.items()}


def differ_by_release(old: Recipe, new: Recipe) -> bool:
    """Tell whether two recipes' writers differ, and only in what a release chooses.

    That is a shipped generator's weights, backbone and default decoding, or the default prompt for a server.
    """
    upgraded = dict(old)
    if old.get("writer") == new.get("writer") == "server":
        upgraded["version"] = new["version"]
    key = "pivots" if "pivots" in new else "model"  # where a server words the questions, the generator only picks
    old_model = old.get(key)
    new_model = new.get(key)
    if old_model and new_model and old_model != new_model:
        is_same_choice = key == "pivots" or old_model["name"] == new_model["name"]  # users do not choose the picker
        if not is_same_choice or new_model["name"] not in metadata.SHIPPED_FOLDERS:
            return False
        upgraded[key] = new_model
        if "backbone" in new:
            upgraded["backbone"] = new["backbone"]
        has_default_beams = new.get("beams") == metadata.SHIPPED_BEAMS.get(new_model["name"], Decoding.beams)
        if has_default_beams and old.get("beams") in _EARLIER_DEFAULT_BEAMS:
            upgraded["beams"] = new["beams"]
        counts = (old.get("per_paragraph"), new.get("per_paragraph"))
        if new_model["name"] == hub.SHIPPED_NAME and counts == (
            Decoding.per_paragraph,
            STRICT_RECIPE["per_paragraph"],
        ):
            upgraded["per_paragraph"] = new["per_paragraph"]
    return upgraded != old and fingerprints(upgraded)[WRITER] == fingerprints(new)[WRITER]
