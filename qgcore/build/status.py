"""How far the corpus job in a folder has come, from what it has left there."""

from typing import Any

from qgcore.build import activity
from qgcore.build.commit_log import Commit, CommitLog, Run
from qgcore.build.job import Job
from qgcore.build.phases import commit, extract, plan
from qgcore.build.phases.finish import has_finished
from qgcore.corpus.manifest import REPORT, is_finished, read_manifest
from qgcore.pairs.server.tokens import read_spent
from qgcore.storage import files

READING = "reading"  # the task of the first phase


def shard_task(job: Job) -> str:
    """Name what a job does to its shards."""
    if job.can_write:
        return "generating"
    return "scoring" if job.generation else "writing"


def status(folder: str) -> dict[str, Any] | None:
    """Describe the corpus job in a folder, if it has one. Its `state` is finished, running, failed or stopped.

    A finished corpus that a stopped or failed --overwrite was to replace is still finished, and `replacement` then
    describes that run.
    """
    corpus = files.absolute(folder)
    run = CommitLog(corpus).read_run()
    log = CommitLog(corpus, run["token"] if run else None)
    if not is_finished(corpus):
        return _progress(log, run) if run else None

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
    heartbeats = {
        phase: list(filter(activity.is_alive, activity.heartbeats(log, phase, names))) for phase, names in done.items()
    }
    failure = activity.read_failure(log)
    state = "running" if any(heartbeats.values()) else "stopped"
    progress: dict[str, Any] = {
        "corpus": log.folder,
        "state": "failed" if failure else state,
        "failure": failure and failure.message,
        "splits": {"done": len(done[extract.PHASE]), "total": run.get("splits") or None},
    }
    tokens = read_spent(log.work_folder)
    if tokens:
        progress["tokens"] = tokens
    reports = [beat["report"] for beat in heartbeats[activity.WHOLE_JOB] if beat.get("report") and not failure]
    launchers_report = reports[0] if reports else {}
    planned = log.read(plan.PHASE, plan.NAME)
    if not planned:
        phase = "select" if log.read(extract.SUMMARY, extract.SUMMARY) else "extract"
        return progress | {"phase": phase, "stage": READING} | launchers_report
    rows = plan.rows_by_shard(planned)
    committed = [count for name, count in rows.items() if name in done[commit.PHASE]]
    is_finishing = len(committed) == len(rows)
    return progress | {
        "phase": "finish" if is_finishing else "generate",
        "stage": "writing the report" if is_finishing else "making shards",
        "shards": {"done": len(committed), "total": len(rows)},
        "paragraphs": {"done": sum(committed), "total": sum(rows.values())},
        **({} if failure else _pace(heartbeats[commit.PHASE], sum(rows.values()) - sum(committed))),
        **launchers_report,
    }


def _pace(heartbeats: list[Commit], paragraphs_left: int) -> dict[str, Any]:
    """Add up the rates of the shards that are under way. On a service, no launcher stays to measure the job's."""
    rate = sum(beat["done"] / beat["seconds"] for beat in heartbeats if beat.get("seconds"))
    if not rate:
        return {}
    under_way = sum(beat["done"] for beat in heartbeats)
    return {"unit": "paragraphs", "per_second": rate, "seconds_left": (paragraphs_left - under_way) / rate}
