"""Converting the manifests and run records of formats 1 and 2 as they are read, so other code knows one format.

Nothing is written back. A converted record keeps its `format_version`, which tells that an earlier release wrote it.
"""

from collections.abc import Callable
from typing import Any

from qgcore.corpus.public_names import public_name, without_locations
from qgcore.errors import InputError, StoreError
from qgcore.redaction import redact
from qgcore.storage import formats

Record = dict[str, Any]

# These two filters were on by default with no limit, which is the same as being off.
_THRESHOLD_BY_FILTER = {"round_trip": "min_round_trip", "unsure": "min_question_score"}
_FIRST_DEFAULT_FILTERS = ["malformed", "given_away", "round_trip", "unsure", "duplicate"]
_FIRST_DEFAULT_READER = "distilbert/distilbert-base-cased-distilled-squad"


def convert_run(stored: Record) -> Record:
    """Convert a run record, or the part of a manifest that says which job it describes."""
    recipe = stored.get("recipe", {})  # an interrupted --overwrite left a record without one
    return {
        "token": None,
        "replaces": False,
        **stored,
        "recipe": {name: _convert_recipe_part(name, part) for name, part in recipe.items()},
        "default_filters": _has_first_default_filters(recipe),
        "inputs": [_convert_input(source) for source in stored.get("inputs", ())],
    }


def convert_manifest(stored: Record) -> Record:
    """Convert a manifest. `partial_input` is left out, since it takes other corpora's manifests to tell."""
    previous = stored.get("previous")
    locations = [source.get("folder") or source["url"] for source in stored["inputs"]]
    if previous:
        locations.append(previous["url"])
        previous = {"other_recipes": [], "scorers_to_run": [], **previous, "url": public_name(previous["url"])}
    return {
        "paragraphs_read": sum(stored["counts"]["paragraphs"].values()),
        **convert_run(stored),
        "previous": previous,
        # The first release's --force-previous kept the scores of whatever model had given them.
        "mixed_scores": bool(previous and previous["other_recipes"]) and "fingerprints" not in stored,
        "partial": without_locations(stored.get("partial", []), locations),
        "examples": without_locations(stored.get("examples", {}), locations),
    }


def why_input_was_partial(stored: Record, read_stored: Callable[[str], Record]) -> str | None:
    """Tell why a corpus that an old one was built from may lack passages, by following the old manifest's paths."""
    for source in stored["inputs"]:
        if source["kind"] != "corpus":
            continue
        name = public_name(source["url"])
        try:
            earlier = read_stored(source["url"])
        except (InputError, StoreError):
            earlier = None
        if not earlier or formats.digest(earlier["shards"]) != source["stamp"]:
            return f"was built from {name}, which may have been a sample and is no longer there"
        if earlier["counts"]["paragraphs"].get("not_sampled") or earlier.get("partial"):
            return f"was built from {name}, which is a sample or had a damaged input"
        reason = why_input_was_partial(earlier, read_stored)
        if reason:
            return reason
    return None


def _convert_recipe_part(name: str, part: Record) -> Record:
    """Convert one part of a recipe, and give it the fingerprint that today's code would."""
    if name == "selection":
        part = {key: value for key, value in part.items() if value is not None}
        idle = [filter_name for filter_name, threshold in _THRESHOLD_BY_FILTER.items() if threshold not in part]
        part["filters"] = [filter_name for filter_name in part["filters"] if filter_name not in idle]
    elif name == "generation":
        part = {key: value for key, value in part.items() if value is not None or key not in ("reader", "gate")}
        for key, model in part.items():
            if isinstance(model, dict):
                part[key] = model | {"name": redact(model["name"])}
    else:
        lists = (key for key in ("exclude", "include") if key in part)
        part = part | {key: [file | {"name": file["name"].partition("?")[0]} for file in part[key]] for key in lists}
    settings = {key: value for key, value in part.items() if key != "fingerprint"}
    return settings | {"fingerprint": formats.digest(formats.without_names(settings))}


def _has_first_default_filters(recipe: Record) -> bool:
    """Tell whether a recipe has the filters that the first release applied by default."""
    selection = recipe.get("selection", {})
    return (
        selection.get("filters") == _FIRST_DEFAULT_FILTERS
        and selection["min_round_trip"] == 0.8
        and selection["min_question_score"] in (-0.6, None)
        and (recipe["generation"].get("reader") or {}).get("name") == _FIRST_DEFAULT_READER
    )


def _convert_input(source: Record) -> Record:
    """Convert the description of one input, which loses its local path."""
    reading = source.get("reading")
    if source["kind"] == "document" and not reading:
        reading = {"version": 1, "passage_words": None}  # the first release had no such setting, and merged nothing
    stamp = source["stamp"]
    if stamp.endswith("version None"):  # from a server with no validator, so the size alone proves nothing
        stamp = "unknown"
    return {
        "url": public_name(source["url"], source.get("folder")),
        "kind": source["kind"],
        "stamp": stamp,
        "checksum": source.get("checksum"),
        "reading": reading,
    }
