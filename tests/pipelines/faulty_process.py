"""Runs commands, each in a forked process with a fault. Forking spares each of them the import of torch and Beam."""

import contextlib
import io
import json
import mmap
import os
import resource
import signal
import sys
import threading

import pipelines.inference
import pipelines.launch  # noqa: F401
from jobs.cli import main
from qgcore.storage import files


def run(note, arguments, kill_at=None, file_limit=None):
    locate, operations, log = files.locate, [], io.StringIO()

    def counted(url):
        if "/launch/" not in url and threading.current_thread().name != "progress":
            operations.append(url)
        if len(operations) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        return locate(url)

    files.locate = counted
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    # A command's own output could land in the middle of another's line of status.
    with contextlib.redirect_stderr(log), contextlib.redirect_stdout(io.StringIO()):
        status = main(arguments)
    lines = log.getvalue().splitlines()
    note.write(json.dumps({"operations": len(operations), "log": log.getvalue(), "error": lines[-1]}).encode())
    os._exit(status)


running = []
for options in json.load(sys.stdin):
    wait, note = options.pop("wait", True), mmap.mmap(-1, 1 << 20)
    if not (child := os.fork()):
        run(note, **options)
    running.append((child, note))
    while wait and running:
        child, note = running.pop(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(json.dumps({"status": status, **json.loads(note[:].rstrip(b"\0") or "{}")}), flush=True)
