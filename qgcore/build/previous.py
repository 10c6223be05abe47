"""An earlier corpus whose pairs a job reuses, and which of its scores still hold. `phases.reuse` does the copying."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from qgcore.corpus.manifest import ShardEntry, find_corpus, other_recipes, read_manifest
from qgcore.corpus.public_names import public_name
from qgcore.errors import InputError
from qgcore.pairs.filters.filter import Recipe
from qgcore.pairs.filters.teacher import TEACHER
from qgcore.pairs.generation import WRITER, differ_by_release, fingerprints, writer_part
from qgcore.pairs.writer import has_given_answers
from qgcore.progress import log
from qgcore.storage import files, formats


@dataclass(frozen=True)
class Previous:
    """A finished corpus, as compared with the recipe of the job that reuses it."""

    url: str
    stamp: str  # a digest of its list of shards
    paragraphs: int
    pairs: int
    other_recipes: tuple[str, ...]  # generation fingerprints of other writers that its pairs may come from
    dropped_scorers: tuple[str, ...]  # whose scores in it do not hold for this job
    scorers_to_run: tuple[str, ...]  # those of this job that are new, changed, or have more candidates to score
    same_unanswerable: bool  # whether its unanswerable questions are those that this job would make

    def describe(self) -> dict[str, Any]:
        """Describe it as the new corpus's manifest records it."""
        return asdict(self) | {"url": public_name(self.url)}


def open_previous(url: str, recipe: Mapping[str, Any], *, force: bool = False) -> Previous:
    """Compare a corpus with a new job's recipe. One that another writer wrote is refused unless `force` is set."""
    folder = find_corpus(url)
    manifest = read_manifest(folder)
    old = manifest["recipe"].get("generation")
    new = recipe["generation"]
    if not old:
        raise InputError(f"{folder}: holds no pairs to reuse; give a corpus written by `generate`")

    old_scorers = fingerprints(old)
    new_scorers = fingerprints(new)
    has_other_writer = old_scorers.pop(WRITER) != new_scorers.pop(WRITER)
    other_writers = set(other_recipes(manifest))
    if has_other_writer:
        _check_other_writer(url, folder, old, new, force=force)
        other_writers.add(old["fingerprint"])
    if manifest.get("mixed_scores"):  # no one fingerprint describes them, so all are computed again
        old_scorers = dict.fromkeys(old_scorers, "unknown")

    old_selection = manifest["recipe"]["selection"]
    has_unanswerable = "unanswerable" in old_selection
    if has_unanswerable and "unanswerable" not in recipe["selection"]:
        log.warning("%s: its unanswerable questions are left out; give --unanswerable to have them", folder)
    if TEACHER.name in old and TEACHER.name not in new:
        log.warning("%s: its teacher's labels are left out; give --teacher to have them", folder)
    has_unscored = new["scores_malformed"] and not old["scores_malformed"]
    has_unscored |= "skips_easy" in old and "skips_easy" not in new
    return Previous(
        url=folder,
        stamp=formats.digest(manifest["shards"]),
        paragraphs=manifest["counts"]["paragraphs"]["kept"],
        pairs=manifest["counts"]["pairs"]["kept"],
        other_recipes=tuple(sorted(other_writers - {new["fingerprint"]})),
        dropped_scorers=tuple(name for name in old_scorers if old_scorers[name] != new_scorers.get(name)),
        scorers_to_run=tuple(
            name for name in new_scorers if has_unscored or new_scorers[name] != old_scorers.get(name)
        ),
        same_unanswerable=has_unanswerable and old_selection == recipe["selection"] and old_scorers == new_scorers,
    )


@lru_cache(maxsize=2)  # a job reuses at most a previous corpus and a salvaged one
def shards_of(previous: Previous) -> list[ShardEntry]:
    """Read the list of a reused corpus's shards, once in each process."""
    shards = read_manifest(previous.url)["shards"]
    if formats.digest(shards) != previous.stamp:
        raise InputError(f"{previous.url}: has changed since this run began; start the run again with --overwrite")
    return shards


def _check_other_writer(url: str, folder: str, old: Recipe, new: Recipe, *, force: bool) -> None:
    """Refuse to reuse another writer's pairs, unless only the release differs or the user insists."""
    if differ_by_release(old, new):
        log.warning("%s: another release wrote its questions, which are kept", folder)
        return
    remedy = f"delete {url}" if files.suffix(url) == ".json" else "leave out --previous"
    if has_given_answers(old) and not has_given_answers(new):  # the verifier would take them for its own, and move them
        raise InputError(f"{folder}: its answers are its input's own; {remedy}, or give the corpus to `rescore`")
    if not force:
        difference = formats.first_difference(*(formats.without_names(writer_part(part)) for part in (old, new)))
        remedy += " to generate anew, or reuse its pairs all the same with --force-previous"
        raise InputError(f"{folder}: was generated otherwise ({difference}); {remedy}")
