"""Run while the image is built: puts the default models, and any that are named, in the hub's cache."""

import sys

from qgcore.pairs.filters import table
from qgcore.pairs.generation import pin_models
from qgcore.pairs.settings import GenerateSettings
from qgcore.reader.settings import DEFAULT_READER
from qgcore.storage import hub

if __name__ == "__main__":
    every_filter = GenerateSettings(filters=tuple(one.name for one in table.filters()))
    for model in [*pin_models(every_filter).downloads(), hub.pin(DEFAULT_READER), *map(hub.pin, sys.argv[1:])]:
        print(hub.fetch(model))
