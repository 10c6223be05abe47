"""Comparing a job with the run that a folder holds, as its manifest or its run record describes it.

Some things are chosen by the release and not by the command: the versions of the readers and scorers, the shipped
models, and the default filters. They do not make a job another job, so a finished corpus stays finished after an
upgrade. But an unfinished run can be continued only if they are the same too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from qgcore.build.job import Job
from qgcore.corpus.manifest import FORMAT_VERSION
from qgcore.inputs.finding import PASSED_OVER, Input
from qgcore.pairs.generation import differ_by_release, writer_part
from qgcore.paragraph import PASSAGE_WORDS
from qgcore.storage import files, formats, hub, parallel

Record = Mapping[str, Any]  # a manifest or a run record, or one of their inputs


def with_checksums(job: Job) -> Job:
    """Add the checksum of each input, since a file can change and keep its size and time. Local files are read."""

    def add_checksum(source: Input) -> Input:
        if job.downloads or source.kind in ("corpus", PASSED_OVER):  # the stamp is a checksum, or nothing is read
            return source
        return replace(source, checksum=source.checksum or files.checksum(source.url))

    return replace(job, inputs=tuple(parallel.thread_map(add_checksum, job.inputs)))


def difference(stored: Record, job: Job) -> str | None:
    """Describe the first difference in what two commands ask for, or in their inputs. The job must have checksums."""
    return settings_difference(stored, job) or _input_difference(stored["inputs"], job.identity()["inputs"])


def settings_difference(stored: Record, job: Job) -> str | None:
    """Describe the first setting in which a job differs from a stored run, apart from what a release chooses."""
    old = stored["recipe"]
    new = job.recipe()
    # The stored run may have had more scorers than its filters needed, which changes no row.
    scorers = job.generation.scorers if job.generation else {}
    compare_writers = not differ_by_release(old.get("generation", {}), new.get("generation", {}))
    compare_filters = not (stored["default_filters"] and job.default_filters)

    def asked_for(recipe: Record) -> dict[str, Any]:
        generation = recipe.get("generation", {})
        parts = {
            "extraction": recipe.get("extraction"),
            "generation": writer_part(generation) if compare_writers else {},
        }
        if compare_filters:
            parts["selection"] = recipe.get("selection")
            parts["scorers"] = {name: _without_shipped_revision(generation.get(name)) for name in scorers}
        return _without_versions(formats.without_names(parts))

    if old and ("generation" in old) != ("generation" in new):
        return "it has pairs" if "generation" in old else "it has only paragraphs"
    return formats.first_difference(asked_for(old), asked_for(new))


def is_same_release(run: Record, job: Job) -> bool:
    """Tell whether a run that asked for the same as a job also got the same readers, models and filters."""

    def versions(record: Record) -> set[int | None]:
        return {(source["reading"] or {}).get("version") for source in record["inputs"]} - {None}

    identity = job.identity()
    return (
        run["format_version"] == FORMAT_VERSION
        and formats.without_names(run["recipe"]) == formats.without_names(identity["recipe"])
        and len(versions(run) | versions(identity)) <= 1
    )


def shares_an_input(stored: Record, job: Job) -> bool:
    """Tell whether a job has an input of the same file name as a stored run has."""
    names = {source["url"].rpartition("/")[2] for source in stored["inputs"]}
    return any(source["url"].rpartition("/")[2] in names for source in job.identity()["inputs"])


def _without_shipped_revision(model: Record | None) -> Record | str | None:
    return model["name"] if model and model["name"].startswith(hub.SHIPPED_NAME) else model


def _without_versions(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without_versions(item) for key, item in value.items() if key not in ("version", "fingerprint")}


def _input_difference(old_inputs: Sequence[Record], new_inputs: Sequence[Record]) -> str | None:
    """Describe the first input that has changed, is read otherwise, is new or is gone."""
    for old, new in zip(old_inputs, new_inputs, strict=False):
        if not _is_same_name(old, new):
            return _list_difference(old_inputs, new_inputs)
        reading_difference = formats.first_difference(_reading(old, like=new), _reading(new, like=new), "reading")
        if reading_difference:
            return reading_difference
        evidence = "checksum" if old["checksum"] and new["checksum"] else "stamp"
        if old[evidence] != new[evidence]:
            return f"the input {new['url']} has changed"
    return None if len(old_inputs) == len(new_inputs) else _list_difference(old_inputs, new_inputs)


def _list_difference(old_inputs: Sequence[Record], new_inputs: Sequence[Record]) -> str:
    """Describe how two lists of inputs differ in their names."""
    for inputs, others, change in ((new_inputs, old_inputs, "new"), (old_inputs, new_inputs, "gone")):
        other_names = {other["url"] for other in others}
        for source in inputs:
            if source["url"] not in other_names and not any(_is_same_name(source, other) for other in others):
                return f"the input {source['url']} is {change}"
    return "the inputs were in another order"


def _is_same_name(first: Record, second: Record) -> bool:
    """Tell whether two inputs have one name. A file found in a folder has that folder's name before its own."""
    shorter, longer = sorted((first["url"], second["url"]), key=len)
    return f"/{longer}".endswith(f"/{shorter}")


def _reading(source: Record, like: Record) -> dict[str, Any]:
    """Return how an input was read. A release that had no `passage_words` matches 0 and the default."""
    reading = _without_versions(source["reading"] or {})
    wanted = (like["reading"] or {}).get("passage_words")
    if reading.get("passage_words", 0) is None and wanted in (0, PASSAGE_WORDS):
        reading["passage_words"] = wanted
    return reading
