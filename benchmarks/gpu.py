"""The GPU's tests and benchmarks, in one run that needs neither Beam nor the hub.

Each step has a process and a time limit of its own. One that fails is recorded, and the others still run.
"""

import multiprocessing
import random
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from benchmarks import gpu_steps
from benchmarks.generate import Workload
from benchmarks.gpu_steps import Scale
from benchmarks.measuring import SAMPLE_QUESTIONS
from qgcore.datasets.squad import read_questions
from qgcore.errors import PivotQAError
from qgcore.pivot import metadata
from qgcore.progress import log
from qgcore.reader.settings import DEFAULT_TEACHER, DEFAULT_VERIFIER
from qgcore.runtime import devices
from qgcore.storage import files, hub
from qgcore.text import sentences

GPU_TESTS = Path(__file__).parents[1] / "tests" / "test_cuda.py"

_TOTAL_SECONDS = 540
_TEST_SECONDS = 200
_STEP_SECONDS = 120
_LOGGED_LINES = 200  # of pytest's output, if a test fails
_FULL_SCALE = Scale()

Step = Callable[..., dict[str, Any]]


class StepRunner:
    """Runs steps within their time limits, and keeps the results file up to date."""

    def __init__(self, output: str, start_method: str) -> None:
        self.results: dict[str, Any] = {"failed": {}}
        self._output = output
        self._started = time.monotonic()
        self._processes = multiprocessing.get_context(start_method)
        self._processes.set_forkserver_preload([gpu_steps.__name__])
        self._save()

    def call(self, name: str, step: Step, *arguments: Any) -> dict[str, Any]:
        """Run a step in a new process, and return its result, or {} if it fails."""
        log.info("running: %s", name)
        limit = self._time_limit(_STEP_SECONDS)
        try:
            with ProcessPoolExecutor(1, self._processes) as pool:
                return pool.submit(_call_within, limit, step, arguments).result()
        except BrokenProcessPool:
            self._fail(name, f"its process died, or ran past its {limit} seconds")
        except Exception as error:
            self._fail(name, "".join(traceback.format_exception(error.__cause__ or error)))
        return {}

    def measure(self, name: str, step: Step, *arguments: Any) -> dict[str, Any]:
        """Run a step as `call` does, and record its result under its name."""
        self.results[name] = self.call(name, step, *arguments)
        self._save()
        return self.results[name]

    def run_tests(self) -> None:
        """Run the tests that need a GPU, and record pytest's last line."""
        log.info("running: tests")
        command = [sys.executable, "-m", "pytest", "-m", "gpu", "--verbose", "--tb=short", str(GPU_TESTS)]
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            try:
                limit = self._time_limit(_TEST_SECONDS)
                passed = subprocess.run(command, stdout=output, stderr=output, timeout=limit).returncode == 0
            except subprocess.TimeoutExpired as error:
                output.write(f"\n{error}")
                passed = False
            output.seek(0)
            lines = output.read().splitlines()[-_LOGGED_LINES:]
        self.results["tests"] = "".join(lines[-1:]).strip("= ")
        if not passed:
            self._fail("tests", "\n".join(lines))
        self._save()

    def _time_limit(self, seconds: int) -> int:
        remaining = round(self._started + _TOTAL_SECONDS - time.monotonic())
        return max(1, min(seconds, remaining))

    def _fail(self, name: str, cause: str) -> None:
        log.warning("failed: %s", name)
        self.results["failed"][name] = cause.splitlines()
        self._save()

    def _save(self) -> None:
        files.write_json(self._output, self.results | {"seconds": round(time.monotonic() - self._started)})


def _call_within(seconds: int, step: Step, arguments: Sequence[Any]) -> dict[str, Any]:
    signal.alarm(seconds)  # ends the process, even in a kernel that hangs
    return step(*arguments)


def run(output: str = "gpu-results.json", *, device: str = "cuda", scale: Scale = _FULL_SCALE) -> dict[str, Any]:
    """Run the GPU's tests and benchmarks within ten minutes, and write their results to a file."""
    if device == "cuda":
        devices.require_gpu()
    runner = StepRunner(output, scale.start_method)
    texts = _make_paragraphs(scale.paragraphs)
    runner.measure("machine", gpu_steps.describe_machine, device)
    runner.run_tests()
    weights = runner.results["weights"] = {}  # says of each model whether its weights are real or random
    with tempfile.TemporaryDirectory(prefix="pivotqa-bench-") as folder:
        prepare = gpu_steps.prepare_reader
        verifier = runner.call("verifier's weights", prepare, DEFAULT_VERIFIER, f"{folder}/verifier", texts, scale)
        if verifier:
            weights["verifier"] = verifier["weights"]
            runner.measure("verifier", gpu_steps.time_verifier, verifier["folder"], scale, device)
            runner.measure("reader's training", gpu_steps.time_reader_training, verifier["folder"], device, scale)
        teacher = runner.call("teacher's weights", prepare, DEFAULT_TEACHER, f"{folder}/teacher", texts, scale)
        if teacher:
            weights["teacher"] = teacher["weights"]
            runner.measure("teacher", gpu_steps.time_teacher, teacher["folder"], scale, device)
        for size, name in (("small", metadata.SMALL_NAME), ("base", hub.SHIPPED_NAME)):
            model = runner.call(f"{size}: weights", gpu_steps.prepare_generator, name, f"{folder}/{size}", texts, scale)
            if not model:
                continue
            weights[size] = model["weights"]
            workload = Workload(model["backbone"], model["adapter"], texts, device)
            _compare_generators(runner, size, workload)
            if verifier:
                is_random = model["weights"] == "random"
                beams = metadata.SHIPPED_BEAMS[name]
                runner.measure(f"{size}: pairs", gpu_steps.time_pairs, workload, beams, verifier["folder"], is_random)
            runner.measure(f"{size}: training", gpu_steps.time_generator_training, workload, scale)
    failed = "; ".join(runner.results["failed"])
    if failed:
        raise PivotQAError(f"these steps failed: {failed}. {output} has the causes, and the other figures")
    return runner.results | {"results": files.absolute(output)}


def _compare_generators(runner: StepRunner, size: str, workload: Workload) -> None:
    ours = runner.measure(f"{size}: generator", gpu_steps.time_generator, workload)
    peer = runner.measure(f"{size}: transformers", gpu_steps.time_transformers, workload)
    if ours and peer:
        ours["times_as_fast_as_transformers"] = {
            beams: round(ours["questions_per_second"][beams] / rate, 2)
            for beams, rate in peer["questions_per_second"].items()
            if rate
        }


def _make_paragraphs(count: int) -> list[str]:
    """Draw the demo's sentences at random into paragraphs that all differ, and have about SQuAD's lengths."""
    contexts = dict.fromkeys(question.context for question in read_questions(SAMPLE_QUESTIONS))
    pool = [sentence for context in contexts for sentence in sentences(context)]
    rng = random.Random(0)
    return [" ".join(rng.sample(pool, rng.randint(4, 9))) for _ in range(count)]
