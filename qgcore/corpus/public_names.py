"""The names under which a corpus's published files mention inputs and models.

A corpus is shared with others, so those names hold no local path, password or signed query.
"""

import posixpath
from collections.abc import Iterable, Mapping
from typing import Any

from qgcore.redaction import redact
from qgcore.storage.locations import split_query


def public_name(url: str, folder: str | None = None) -> str:
    """Name a file without its local folder, or a URL without its secrets.

    A local file that was found in `folder` keeps its path from that folder's own name on.
    """
    if "://" in url:
        return redact(split_query(url)[0])
    return url.removeprefix(posixpath.dirname(folder or url)).lstrip("/")


def public_recipe(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """Return a recipe in which each local model is named "./NAME", which no hub model can be."""
    if "generation" not in recipe:
        return dict(recipe)
    generation = dict(recipe["generation"])
    for key, value in generation.items():
        if isinstance(value, dict) and str(value.get("name")).startswith("/"):
            generation[key] = value | {"name": f"./{public_name(value['name'])}"}
    return {**recipe, "generation": generation}


def without_locations(value: Any, urls: Iterable[str]) -> Any:
    """Shorten the named files and folders to their public names, in every string of a JSON value."""
    replacements = {}
    for url in urls:
        parent = posixpath.dirname(url)
        if parent == "/":
            replacements[url] = public_name(url)
        elif parent.startswith("/"):
            replacements[f"{parent}/"] = ""
    longest_first = sorted(replacements, key=len, reverse=True)

    def shorten(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: shorten(member) for key, member in item.items()}
        if isinstance(item, list):
            return [shorten(member) for member in item]
        if not isinstance(item, str) or "/" not in item:
            return item
        for prefix in longest_first:
            item = item.replace(prefix, replacements[prefix])
        return redact(item)

    return shorten(value)
