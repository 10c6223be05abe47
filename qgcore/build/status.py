"""How far the job in a folder has come, from what it has left there."""

import os
import socket
import time
from dataclasses import replace
from typing import Any

from qgcore.build import activity
from qgcore.build.commit_log import Commit, CommitLog
from qgcore.build.phases import commit, extract, plan
from qgcore.corpus.manifest import REPORT, is_finished, read_manifest
from qgcore.errors import InputError
from qgcore.storage import files

SILENT_SECONDS = 600  # after which a job on another machine is taken to have stopped


def status(folder: str) -> dict[str, Any]:
    """`state` is finished, running, failed or stopped."""
    log = CommitLog(files.absolute(folder))
    run, finished = log.read_run(), is_finished(log.folder)
    if not (run or finished):
        raise InputError(f"{folder}: holds no job; give the output folder of `extract`, `generate` or `rescore`")
    log = replace(log, token=(run or {}).get("token"))
    failure = activity.read_failure(log)
    if finished:
        manifest = read_manifest(log.folder)
        return {
            "corpus": log.folder,
            "state": "finished",
            "finished": manifest["finished"],
            "failure": failure and failure.message,  # a check that it then did not pass
            **manifest["counts"],
            "report": f"{log.folder}/{REPORT}",
        }
    done = {phase: set(log.names(phase)) for phase in (activity.WHOLE_JOB, extract.PHASE, commit.PHASE)}
    beats = (beat for phase, names in done.items() for beat in activity.heartbeats(log, phase, names))
    state = "failed" if failure else "running" if any(map(_is_alive, beats)) else "stopped"
    found: dict[str, Any] = {"corpus": log.folder, "state": state, "failure": failure and failure.message}
    found["splits"] = {"done": len(done[extract.PHASE]), "total": (run or {}).get("splits") or None}
    if not (planned := log.read(plan.PHASE, plan.NAME)):
        return found | {"phase": "select" if log.read(extract.SUMMARY, extract.SUMMARY) else "extract"}
    rows = plan.rows_by_shard(planned)
    committed = [count for name, count in rows.items() if name in done[commit.PHASE]]
    return found | {
        "phase": "finish" if len(committed) == len(rows) else "generate",
        "shards": {"done": len(committed), "total": len(rows)},
        "paragraphs": {"done": sum(committed), "total": sum(rows.values())},
    }


def _is_alive(beat: Commit) -> bool:
    is_here = beat["host"] == socket.gethostname() and os.name == "posix"
    return _process_exists(beat["pid"]) if is_here else time.time() - beat["time"] < SILENT_SECONDS


def _process_exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)  # sends nothing
    except (ProcessLookupError, PermissionError) as error:
        return isinstance(error, PermissionError)
    return True
