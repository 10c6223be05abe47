"""METEOR 1.5, by its authors' Java program."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from qgcore.errors import PivotQAError
from qgcore.progress import log


@cache
def _command() -> list[str] | None:
    carrier, java = find_spec("pycocoevalcap"), shutil.which("java")
    if not (carrier and carrier.submodule_search_locations and java):
        log.warning("METEOR is skipped: it needs Java, and pivotqa's 'meteor' extra")
        return None
    return [java, "-Xmx2G", "-jar", str(Path(next(iter(carrier.submodule_search_locations)), "meteor/meteor-1.5.jar"))]


def meteor(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> float | None:
    """In percent; None where it cannot be run."""
    if not (command := _command()):
        return None
    # It wants as many references for each hypothesis, and scores by the best, so a repeated one changes nothing.
    most = max(map(len, references))
    padded = [row[min(at, len(row) - 1)] for row in references for at in range(most)]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("hypotheses", "references")]
        for path, lines in zip(paths, (hypotheses, padded), strict=True):
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        done = subprocess.run([*command, *paths, "-l", "en", "-norm", "-q", "-r", str(most)], capture_output=True)
    if done.returncode:
        raise PivotQAError(f"METEOR failed: {done.stderr.decode(errors='replace').strip()[-200:]}")
    return 100 * float(done.stdout.split()[-1])
