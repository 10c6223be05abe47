"""The GPU's tests and benchmarks, in one run that needs neither Beam nor the hub.

Each step has a process and a time limit of its own. One that fails is recorded, and costs no other its figure.
"""

import multiprocessing
import pkgutil
import random
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.generate import Workload
from qgcore.datasets.squad import read_questions
from qgcore.errors import InputError, PivotQAError
from qgcore.pivot import metadata
from qgcore.progress import log
from qgcore.storage import files, hub
from qgcore.text import sentences

GOLD = str(Path(__file__).parent.parent / "jobs" / "sample" / "train.json")
TESTS = Path(__file__).parents[1] / "tests"

_STEPS = "benchmarks.baselines.gpu_steps"
_SECONDS_IN_ALL, _SECONDS_FOR_TESTS, _SECONDS_A_STEP = 540, 200, 120
_LOGGED_LINES = 200  # of pytest's, where a test fails


class Scale(NamedTuple):
    paragraphs: int = 2000  # a shard
    questions: int | None = None  # of the demo's, to train on; None for all
    epochs: int = 10
    # TransformerConfig for the models' configs. With them, weights are always random.
    t5: Mapping[str, int] | None = None
    roberta: Mapping[str, int] | None = None
    start_method: str = "spawn"  # "forkserver" imports torch only once, but any import that touches CUDA breaks it


class _Steps:
    """Runs them, and keeps the results file up to date."""

    def __init__(self, output: str, start_method: str) -> None:
        self.results: dict[str, Any] = {"failed": {}}
        self._output, self._started = output, time.monotonic()
        self._processes = multiprocessing.get_context(start_method)
        self._processes.set_forkserver_preload([_STEPS])
        self.save()

    def save(self) -> None:
        files.write_json(self._output, self.results | {"seconds": round(time.monotonic() - self._started)})

    def _limit(self, seconds: int) -> int:
        return max(1, min(seconds, round(self._started + _SECONDS_IN_ALL - time.monotonic())))

    def call(self, name: str, function: str, *arguments: Any) -> dict[str, Any]:
        """What a function of gpu_steps.py returns, or {} if it fails."""
        log.info("running: %s", name)
        limit = self._limit(_SECONDS_A_STEP)
        try:
            with ProcessPoolExecutor(1, self._processes) as pool:
                return pool.submit(_call_within, limit, function, arguments).result()
        except BrokenProcessPool:
            self._fail(name, f"its process died, or ran past its {limit} seconds")
        except Exception as error:
            self._fail(name, "".join(traceback.format_exception(error.__cause__ or error)))
        return {}

    def measure(self, name: str, function: str, *arguments: Any) -> dict[str, Any]:
        self.results[name] = self.call(name, function, *arguments)
        self.save()
        return self.results[name]

    def test(self) -> None:
        log.info("running: tests")
        # Collecting the other files would import Beam.
        marked = [str(path) for path in sorted(TESTS.rglob("test_*.py")) if "mark.gpu" in path.read_text("utf-8")]
        command = [sys.executable, "-m", "pytest", "-m", "gpu", "--verbose", "--tb=short", *marked]
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            try:
                limit = self._limit(_SECONDS_FOR_TESTS)
                status = subprocess.run(command, stdout=output, stderr=output, timeout=limit).returncode
            except subprocess.TimeoutExpired as error:
                output.write(f"\n{error}")
                status = 1
            output.seek(0)
            lines = output.read().splitlines()[-_LOGGED_LINES:]
        self.results["tests"] = "".join(lines[-1:]).strip("= ")
        if status:
            self._fail("tests", "\n".join(lines))
        self.save()

    def _fail(self, name: str, cause: str) -> None:
        log.warning("failed: %s", name)
        self.results["failed"][name] = cause.splitlines()
        self.save()


def _call_within(seconds: int, function: str, arguments: Sequence[Any]) -> Any:
    signal.alarm(seconds)  # ends the process, even in a kernel that hangs
    return pkgutil.resolve_name(f"{_STEPS}:{function}")(*arguments)


def run(output: str, device: str = "cuda", scale: Scale | None = None) -> dict[str, Any]:
    if not TESTS.exists():
        raise InputError(f"{TESTS}: is missing; run this from a checkout of pivotqa")
    scale = scale or Scale()
    steps, texts = _Steps(output, scale.start_method), _paragraphs(scale.paragraphs)
    steps.measure("machine", "machine", device)
    steps.test()
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        if verifier := steps.call("verifier's weights", "verifier_weights", f"{folder}/verifier", texts, scale):
            steps.results["weights"] = {"verifier": verifier["weights"]}
            steps.measure("verifier", "verifier", verifier["folder"], texts, device)
            steps.measure("reader's training", "reader_training", verifier["folder"], device, scale)
        for size, name in (("small", hub.SHIPPED_NAME), ("base", metadata.BASE_NAME)):
            if model := steps.call(f"{size}: weights", "generator_weights", name, f"{folder}/{size}", texts, scale):
                steps.results.setdefault("weights", {})[size] = model["weights"]
                workload = Workload(model["backbone"], model["adapter"], texts, 1, device)
                _compare_generators(steps, size, workload)
                if verifier:
                    is_random = model["weights"] == "random"
                    steps.measure(f"{size}: pairs", "pair_maker", workload, verifier["folder"], is_random)
                steps.measure(f"{size}: training", "generator_training", workload, scale)
    if failed := steps.results["failed"]:
        raise PivotQAError(f"these steps failed: {'; '.join(failed)}. {output} has the causes, and the other figures")
    return steps.results | {"results": files.absolute(output)}


def _compare_generators(steps: _Steps, size: str, workload: Workload) -> None:
    ours = steps.measure(f"{size}: generator", "generator", workload)
    if (peer := steps.measure(f"{size}: transformers", "plain_transformers", workload)) and ours:
        rates, theirs = ours["questions_per_second"], peer["questions_per_second"]
        ours["times_as_fast_as_transformers"] = {
            beams: round(rate / theirs[beams], 2) for beams, rate in rates.items() if theirs[beams]
        }


def _paragraphs(count: int) -> list[str]:
    """All different, and of about SQuAD's lengths: the demo's sentences, drawn at random."""
    contexts = dict.fromkeys(question.context for question in read_questions(GOLD))
    pool, rng = [sentence for context in contexts for sentence in sentences(context)], random.Random(0)
    return [" ".join(rng.sample(pool, rng.randint(4, 9))) for _ in range(count)]
