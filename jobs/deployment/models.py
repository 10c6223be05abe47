"""Run while the image is built: puts the default models, and any that are named, in the hub's cache."""

import sys

from qgcore.build.job import pin_models
from qgcore.build.settings import FILTERS, GenerateSettings
from qgcore.storage import hub

if __name__ == "__main__":
    for model in [*pin_models(GenerateSettings(filters=FILTERS)).downloads(), *map(hub.pin, sys.argv[1:])]:
        print(hub.fetch(model))
