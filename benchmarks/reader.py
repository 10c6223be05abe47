"""The reader's training beside the transformers Trainer recipe, which pads every window to 384 tokens."""

import tempfile
from importlib.util import find_spec
from typing import Any

from benchmarks.measuring import apart
from qgcore.errors import InputError
from qgcore.progress import log
from qgcore.reader.settings import ReaderSettings


def run(gold: str, settings: ReaderSettings, precisions: list[str], test: str | None, device: str) -> dict[str, Any]:
    """With one CPU thread. With a `test` set, each reader is also scored on 2,000 of its questions."""
    if find_spec("accelerate") is None:
        raise InputError("the Trainer needs accelerate; install pivotqa with its 'bench' extra")
    contenders = {"pivotqa": ["pivotqa"], **{f"trainer_{name}": ["trainer", name] for name in precisions}}
    found = {}
    for name, (function, *options) in contenders.items():
        log.info("timing %s", name)
        with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
            (rate,) = apart(f"readers:{function}", [gold, settings, device, folder, *options])
            found[name] = {"questions_per_second": round(rate, 2)}
            if test:
                found[name] |= apart("readers:scores", [folder, test, device])[0]
    rates = {name: own["questions_per_second"] for name, own in found.items()}
    ours = rates.pop("pivotqa")
    return found | {"times_as_fast_as": {name: round(ours / rate, 2) for name, rate in rates.items()}}
