"""`status`: what any output folder holds, and how far the command that writes it has come."""

from contextlib import suppress
from typing import Any

from jobs.planning.records import Record, read_records
from jobs.results_file import RESULTS
from qgcore.build.status import status as corpus_status
from qgcore.errors import InputError
from qgcore.runtime.model_folder import KINDS, checkpoint_state
from qgcore.storage import files, text_files
from qgcore.wiki.dump.mirror import dates_in

Status = dict[str, Any]

_PACE = ("per_second", "seconds_left")  # these mean nothing once a command has stopped
_SHOWN = ("state", "failure", "stage", "done", "total", "unit", *_PACE)


def status(folder: str) -> Status:
    """Describe an output folder. Its `state` is finished, running, failed or stopped.

    The folder's content says what is finished. A command's record adds its stage, its rate and its time left.
    """
    url = files.absolute(folder)
    records = list(read_records(url).values())
    running = [record for record in records if record["state"] == "running"]
    content = _content(url)
    if not (content or records):
        raise InputError(f"{folder}: holds no job; give the folder that a command was told to write")
    described = {"folder": url, **(content or {})}
    if running:
        slowest = max(running, key=lambda record: record.get("seconds_left") or 0)
        machines = [{"host": record["host"], **_shown(record)} for record in running]
        return described | _shown(slowest) | ({"machines": machines} if len(machines) > 1 else {})
    if not records or described.get("state") == "running":  # workers may go on without their launcher
        return described
    if described.get("state") == "finished" and described["holds"] in {kind.name for kind in KINDS}:
        return described | {"replacement": _shown(records[-1])}  # the old model is whole until the new one is
    return described | _shown(records[-1])


def _shown(record: Record) -> Status:
    is_running = record["state"] == "running"
    return {key: record[key] for key in _SHOWN if key in record and (is_running or key not in _PACE)}


def _content(folder: str) -> Status | None:
    """Describe a folder by its files alone, as one that an earlier release wrote must be."""
    corpus = corpus_status(folder)
    if corpus:
        return {"holds": "corpus", **corpus}
    names = set(files.list_names(folder))
    return _model(folder, names) or _results(folder, names) or _chain(folder, names) or _export(names)


def _model(folder: str, names: set[str]) -> Status | None:
    for kind in KINDS:
        if kind.metadata in names:
            return {"holds": kind.name, "state": "finished"}
        if kind.checkpoint in names:
            state = checkpoint_state(f"{folder}/{kind.checkpoint}")
            done = state.get("stage", state).get("seen")
            return {"holds": kind.name, "state": "stopped", "stage": "training", "done": done, "unit": "questions"}
    return None


def _results(folder: str, names: set[str]) -> Status | None:
    results = None
    if RESULTS in names:
        with suppress(InputError):  # it is someone else's file
            results = text_files.read_json(f"{folder}/{RESULTS}")
    if not isinstance(results, dict):
        return None
    if "verdict" in results:
        return {"holds": "adapted reader", "state": "finished", "verdict": results["verdict"]}
    if "tables" not in results:
        return None
    done = len(results["cells"])
    unfinished = len(results.get("unfinished", ()))
    state = "stopped" if unfinished else "finished"
    return {"holds": "experiment", "state": state, "cells": {"done": done, "total": done + unfinished}}


def _chain(folder: str, names: set[str]) -> Status | None:
    """Describe a folder of `run`, `adapt` or `transfer` that has no results, by the part that was begun last."""
    if "readers" in names:
        return {"holds": "experiment", "state": "stopped", "stage": "training"}
    if {"corpus", "reader"} <= names and corpus_status(f"{folder}/corpus"):
        return {"holds": "adapted reader", "state": "stopped", "stage": "training"}
    for name in ["corpus", *(f"{day:%Y%m%d}" for day in dates_in(folder))]:
        corpus = corpus_status(f"{folder}/{name}") if name in names else None
        if corpus:
            return {"holds": "run", **corpus}
    return None


def _export(names: set[str]) -> Status | None:
    return {"holds": "BEIR export", "state": "finished"} if {"corpus.jsonl", "queries.jsonl"} <= names else None
