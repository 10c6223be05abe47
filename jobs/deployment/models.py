"""The container image's models. The Dockerfile runs this to put the default and the named ones in the hub's cache."""

import sys
from collections.abc import Sequence

from qgcore.pairs.filters import table
from qgcore.pairs.filters.teacher import ABSTAINED
from qgcore.pairs.generation import Generation, pin_models
from qgcore.pairs.settings import GenerateSettings
from qgcore.pivot import metadata
from qgcore.storage import hub


def image_models(names: Sequence[str]) -> list[hub.ModelRef]:
    """List the default models and the named ones. The name of a shipped generator stands for its backbone."""
    # The teacher is left out, since it is large and few jobs use it.
    every_filter = GenerateSettings(filters=[entry.name for entry in table.filters() if entry is not ABSTAINED])
    models = pin_models(every_filter).downloads()
    for name in (metadata.SMALL_NAME, *names):  # that one picks the answers for a server
        is_shipped = metadata.folder_of(name) != name
        models += pin_models(GenerateSettings(model=name, filters=())).downloads() if is_shipped else [hub.pin(name)]
    return list(dict.fromkeys(models))


def names_for(settings: GenerateSettings, generation: Generation) -> list[str]:
    """Name the hub models that a job needs.

    One that the user named stays as it was typed, since the offline cache knows only the revision that was asked for.
    """
    typed = filter(None, [settings.backbone, settings.tagger, *settings.scorer_models.values()])
    by_repository = {name.partition("@")[0]: name for name in typed}
    on_hub = (model for model in generation.downloads() if not hub.is_folder(model.name))
    return list(dict.fromkeys(by_repository.get(model.name, f"{model.name}@{model.revision}") for model in on_hub))


if __name__ == "__main__":
    for model in image_models(sys.argv[1:]):
        print(hub.fetch(model))
