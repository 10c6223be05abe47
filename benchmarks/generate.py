"""The generator's speed beside the usual ways to run a T5 of its size, which make a pass for each answer."""

import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import cycle, islice
from typing import Any, NamedTuple

from benchmarks.measuring import apart
from qgcore.datasets.squad import read_questions
from qgcore.errors import require_at_least
from qgcore.pivot import metadata
from qgcore.progress import log
from qgcore.storage import hub

PER_PARAGRAPH, BEAMS = (1, 4, 8), (1, 5)
STEPS = 14  # every question is made this long: SQuAD's mean, with its end mark


class Workload(NamedTuple):
    """What every contender runs on."""

    backbone: str  # a folder
    adapter: str
    texts: list[str]
    threads: int
    device: str


def run(
    gold: str, paragraphs: int, threads: int, device: str, random_weights: bool, names: Sequence[str]
) -> dict[str, Any]:
    require_at_least(1, threads=threads)
    texts = spread_paragraphs(gold, paragraphs)
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        if random_weights:
            ((backbone, adapter),) = apart("random_models:write_generator", (folder, hub.SHIPPED_NAME, texts))
            workload = Workload(backbone, adapter, texts, threads, device)
        else:
            workload = Workload(shipped_backbone(), metadata.SHIPPED, texts, threads, device)
        log.info("timing pivotqa")
        (ours,) = apart("ours:pivotqa", [workload])
        peers = {}
        for name in names:
            library, _, precision = name.partition("_")
            if find_spec(library) is None:
                log.warning("%s is left out: install pivotqa with its 'bench' extra", library)
            elif precision == "bfloat16" and "bfloat16" not in ours["hardware"]:
                log.warning("%s is left out: this hardware only emulates that precision", name)
            else:
                log.info("timing %s", name)
                (peers[name],) = apart(f"peers:{library}", [workload, precision])
    ratios = {
        name: {
            beams: {count: round(rate / peer["questions_per_second"][beams], 2) for count, rate in rates.items()}
            for beams, rates in ours["questions_per_second"].items()
        }
        for name, peer in peers.items()
    }
    return {"paragraphs": paragraphs, "threads": threads, "pivotqa": ours, **peers, "times_as_fast_as": ratios}


def spread_paragraphs(gold: str, count: int) -> list[str]:
    """From all over the file. They repeat if it has too few."""
    require_at_least(1, paragraphs=count)
    contexts = list(dict.fromkeys(question.context for question in read_questions(gold)))
    return list(islice(cycle(contexts[:: max(1, len(contexts) // count)]), count))


def shipped_backbone() -> str:
    backbone = metadata.read_metadata(metadata.SHIPPED).backbone
    assert backbone is not None
    return str(hub.fetch(backbone))
