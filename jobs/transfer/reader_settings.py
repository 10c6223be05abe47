"""How the fields of `ReaderSettings` enter an experiment, so that a new one needs no change here.

A field that names a model, or a tuple of them, says so with `metadata={"model": True}`.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from qgcore.reader.settings import ReaderSettings

SET_BY_THE_GRID = ("gold_limit", "synthetic_limit", "learning_rate")

# A cell's key has always held these, or what follows from them.
_IN_EVERY_KEY = (*SET_BY_THE_GRID, "model", "epochs", "synthetic_epochs", "batch_size", "seed")


def changed_settings(settings: ReaderSettings) -> dict[str, Any]:
    """The other fields, where they are not at their defaults. So a new field leaves the stored cells their keys."""
    values = ((field, getattr(settings, field.name)) for field in fields(settings) if field.name not in _IN_EVERY_KEY)
    return {field.name: value for field, value in values if value != field.default}


def with_models(settings: ReaderSettings, convert: Callable[[str], str]) -> ReaderSettings:
    """With each model that a changed setting names passed through `convert`."""
    changed = changed_settings(settings)
    models: dict[str, Any] = {}
    for field in fields(settings):
        if field.metadata.get("model") and (value := changed.get(field.name)):
            models[field.name] = convert(value) if isinstance(value, str) else tuple(map(convert, value))
    return replace(settings, **models)
