"""The commands, by subject. Each imports its work only when it runs, so that --help answers at once."""

from importlib import import_module

from jobs.command import REGISTRY

GROUPS = {
    "reader": "Train or evaluate a BERT-style reader.",
    "model": "Train and judge question generators.",
    "gate": "Tell which queries can be answered as they stand.",
    "dataflow": "Build a corpus on Google Cloud Dataflow, through gcloud.",
}

# Importing a module registers its commands. The help lists them in this order.
for _module in ("corpus", "demo", "reader", "experiments", "model", "model_eval", "gate", "dataflow"):
    import_module(f"{__name__}.{_module}")

COMMANDS = dict(REGISTRY)
