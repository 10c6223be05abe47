"""One small job, launched again and again on the faulty store, and checked against an undisturbed run."""

import io
import os
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.faults.store import KILL_AFTER, KILL_BEFORE, OUTAGE, PROTOCOL, Faults, FaultyStore, Request
from jobs.cli import main
from qgcore.build import previous
from qgcore.build.phases import commit, generate
from qgcore.corpus.manifest import TABLES, WORK, read_manifest
from qgcore.corpus.shard_files import table_rows
from qgcore.corpus.verify import verify
from qgcore.errors import PivotQAError
from qgcore.storage import retries

Plan = Mapping[Request, str]

_DUMP = Path(__file__).parents[2] / "jobs" / "sample" / "dump.xml"
_OUTPUT = f"{PROTOCOL}://bucket/out"
_SMALL_JOB = "--per-paragraph 2 --beams 1 --shard-size 3 --workers 1 --threads 1 --device cpu"
_STOPPING = (OUTAGE, KILL_BEFORE, KILL_AFTER)


class Trials:
    """Trials of a job that reads a dump and a previous corpus, reuses one shard and generates three."""

    def __init__(self, folder: Path, model: str) -> None:
        FaultyStore.root = folder
        self._out = folder / "bucket/out"
        self._half_done = folder / "half-done"
        self._journal = folder / "journal"
        self._out.parent.mkdir()
        shutil.copy(_DUMP, self._out.parent)
        self._command = ["generate", f"{PROTOCOL}://bucket/dump.xml", "--model", model, "--filters", "none"]
        self._command += _SMALL_JOB.split()
        self.struck = Counter[str]()
        self.launches = 0

        self._options = ["--sample", "3", "--output", f"{PROTOCOL}://bucket/old"]
        self._launch({})
        self._options = ["--sample", "12", "--output", _OUTPUT, "--previous", f"{PROTOCOL}://bucket/old"]
        self.requests = {"fresh": self._requests()}
        self._expected = self._content()

        commits = [request for request in self.requests["fresh"] if request.kind.startswith("copy out/pairs")]
        self._start("fresh")
        self._launch({commits[2]: OUTAGE})  # three shards are committed, and the last of them is half published
        shutil.copytree(self._out, self._half_done)
        self.requests["resumed"] = self._requests()
        self.struck.clear()

    def run(self, start: str, plans: Sequence[Plan]) -> str | None:
        """Launch with each plan, and once more if the job has not finished. Return what went wrong, if anything did.

        `start` is "fresh", or "resumed" for a folder in which the job is half done.
        """
        self._start(start)
        for plan in [*plans, {}]:
            before = self._commits()
            status, last_line = self._launch(plan)
            notes = self._journal.read_text().split()
            self.struck.update(note for note in notes if not note.startswith("shard-"))
            if before.keys() & notes or not before.items() <= self._commits().items():
                return "a committed shard was made again"
            if OUTAGE in plan.values() and OUTAGE not in notes:
                return "the request that was to fail was never made"
            if status == 0:
                break
            if not set(notes) & set(_STOPPING):
                return f"passing faults stopped the job: {last_line}"
            if OUTAGE in notes and (status != 1 or "502 Bad Gateway" not in last_line):
                return f"an outage was not named as one: {last_line}"
        try:
            return None if self._content() == self._expected else "the rows or counts differ"
        except PivotQAError as error:
            return str(error)

    def _start(self, start: str) -> None:
        shutil.rmtree(self._out, ignore_errors=True)
        if start == "resumed":
            shutil.copytree(self._half_done, self._out)

    def _requests(self) -> list[Request]:
        status, last_line = self._launch({})
        if status:
            raise PivotQAError(f"the job fails with no fault at all ({last_line})")
        return self._last_requests

    def _commits(self) -> dict[str, bytes]:
        return {path.stem: path.read_bytes() for path in (self._out / WORK / commit.PHASE).glob("*.json")}

    def _content(self) -> list[Any]:
        verify(_OUTPUT)
        return [read_manifest(_OUTPUT)["counts"], *(list(table_rows(_OUTPUT, table)) for table in TABLES)]

    def _launch(self, plan: Plan) -> tuple[int, str]:
        """Launch the job, in a fork if it is to be killed, and return its exit status and the last line printed."""
        self.launches += 1
        self._journal.write_text("")
        previous.shards_of.cache_clear()  # as in a new process, or its requests would be spared
        if not {KILL_BEFORE, KILL_AFTER} & set(plan.values()):
            return self._launch_here(plan)
        child = os.fork()
        if not child:
            try:
                os._exit(self._launch_here(plan)[0])
            finally:
                os._exit(1)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), ""

    def _launch_here(self, plan: Plan) -> tuple[int, str]:
        printed = io.StringIO()
        run_models = generate.with_scored_candidates

        def noting(content: generate.ShardContent, *rest: Any) -> generate.ShardContent:
            self._note(content.shard.name)
            return run_models(content, *rest)

        with (
            mock.patch.object(FaultyStore, "faults", Faults(plan, self._note)) as faults,
            mock.patch.object(generate, "with_scored_candidates", noting),
            mock.patch.object(retries, "RETRY_SECONDS", [0] * len(retries.RETRY_SECONDS)),
            mock.patch("tempfile.tempdir", str(FaultyStore.root)),  # where a traceback goes during an outage
            redirect_stderr(printed),
            redirect_stdout(io.StringIO()),
        ):
            status = main([*self._command, *self._options])
        self._last_requests = faults.requests
        return status, printed.getvalue().rstrip().rpartition("\n")[2]

    def _note(self, word: str) -> None:
        """Append a word to the journal, which is a file so that it outlives a kill."""
        with self._journal.open("a") as journal:
            print(word, file=journal)
