"""How far the job in a folder has come, from what it has left there."""

import os
import socket
import time
from typing import Any

from qgcore.build import activity
from qgcore.build.commit_log import Commit, CommitLog, Run
from qgcore.build.phases import commit, extract, plan
from qgcore.build.phases.finish import has_finished
from qgcore.corpus.manifest import REPORT, is_finished, read_manifest
from qgcore.errors import InputError
from qgcore.storage import files

SILENT_SECONDS = 600  # after which a job on another machine is taken to have stopped


def status(folder: str) -> dict[str, Any]:
    """Describe the job in a folder. Its `state` is finished, running, failed or stopped.

    A finished corpus that a stopped or failed --overwrite was to replace is still finished, and `replacement` then
    describes that run.
    """
    corpus = files.absolute(folder)
    run = CommitLog(corpus).read_run()
    log = CommitLog(corpus, run["token"] if run else None)
    if not is_finished(corpus):
        if not run:
            raise InputError(f"{folder}: holds no job; give the output folder of `extract`, `generate` or `rescore`")
        return _progress(log, run)

    replacement = _progress(log, run) if run and run["replaces"] and not has_finished(log) else None
    if replacement and replacement["state"] == "running":
        return replacement
    manifest = read_manifest(corpus)
    failure = activity.read_failure(log)
    return {
        "corpus": corpus,
        "state": "finished",
        "finished": manifest["finished"],
        "failure": failure and failure.message,  # of a check, or of the replacement
        **manifest["counts"],
        "report": f"{corpus}/{REPORT}",
        **({"replacement": replacement} if replacement else {}),
    }


def _progress(log: CommitLog, run: Run) -> dict[str, Any]:
    done = {phase: set(log.names(phase)) for phase in (activity.WHOLE_JOB, extract.PHASE, commit.PHASE)}
    heartbeats = (beat for phase, names in done.items() for beat in activity.heartbeats(log, phase, names))
    failure = activity.read_failure(log)
    state = "running" if any(map(_is_alive, heartbeats)) else "stopped"
    progress = {
        "corpus": log.folder,
        "state": "failed" if failure else state,
        "failure": failure and failure.message,
        "splits": {"done": len(done[extract.PHASE]), "total": run.get("splits") or None},
    }
    planned = log.read(plan.PHASE, plan.NAME)
    if not planned:
        return progress | {"phase": "select" if log.read(extract.SUMMARY, extract.SUMMARY) else "extract"}
    rows = plan.rows_by_shard(planned)
    committed = [count for name, count in rows.items() if name in done[commit.PHASE]]
    return progress | {
        "phase": "finish" if len(committed) == len(rows) else "generate",
        "shards": {"done": len(committed), "total": len(rows)},
        "paragraphs": {"done": sum(committed), "total": sum(rows.values())},
    }


def _is_alive(heartbeat: Commit) -> bool:
    if heartbeat["host"] != socket.gethostname() or os.name != "posix":
        return time.time() - heartbeat["time"] < SILENT_SECONDS
    try:
        os.kill(heartbeat["pid"], 0)  # sends nothing
    except ProcessLookupError:
        return False
    except PermissionError:  # it is another user's process
        return True
    return True
