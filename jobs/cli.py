"""The `pivotqa` command."""

import importlib
import json
import os
import sys
import tempfile
import traceback
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

from jobs import console
from jobs.options import Args, Commands, Parser
from qgcore.errors import INTERRUPTED, InputError, PivotQAError, is_out_of_memory
from qgcore.progress import log
from qgcore.runtime.threads import limit_threads
from qgcore.storage.retries import is_store_failure

_COMMANDS = """
    demo extract generate rescore run status verify report export
    model reader adapt score transfer gate answer dataflow
"""
_SHOWN_CHARACTERS = 200  # of an unexpected error's own message


def build_parser() -> Parser:
    summary = "Question-answer corpora from Wikipedia, and what they are worth."
    parser = Parser(prog="pivotqa", description=summary, example="pivotqa demo\npivotqa generate --help")
    parser.add_argument("--version", action="version", version=_version())
    commands = Commands(parser)
    for name in _COMMANDS.split():
        importlib.import_module(f"jobs.commands.{name}").register(commands)
    return parser


def _version() -> str:
    try:
        return f"pivotqa {version('pivotqa')}"
    except PackageNotFoundError:  # `make gpu` runs from a checkout
        return "pivotqa (not installed)"


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status: 0 done, 1 failed, 2 bad input, 130 interrupted."""
    console.set_up()
    try:
        args = _parse(argv)
        console.set_verbose("verbose" in args)
        limit_threads(getattr(args, "threads", None))
        text = _run(args)
    except KeyboardInterrupt:
        log.debug("interrupted here:", exc_info=True)
        log.error("pivotqa: %s", INTERRUPTED)
        return 130
    except Exception as error:
        log.debug("failed here:", exc_info=True)
        log.error("pivotqa: %s", _explain(error))
        return 2 if isinstance(error, InputError) else 1
    finally:
        console.clear_progress()
    try:
        print(text, flush=True)
    except BrokenPipeError:  # as under `| head`; Python would flush once more at exit, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0


def _parse(argv: Sequence[str] | None) -> Args:
    parser = build_parser()
    args, rest = parser.parse_known_args(argv)
    if "beam_args" in args:
        args.beam_args = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return args


def _run(args: Args) -> str:
    """The command's result, as it is to be printed."""
    result = args.run(args)
    if isinstance(result, list):
        return "\n".join(map(json.dumps, result))
    return json.dumps(result, indent=1) if args.json else args.show(result)


def _explain(error: Exception) -> str:
    if isinstance(error, PivotQAError):
        return str(error)
    if is_out_of_memory(error):
        return "the machine ran out of memory; free some, or use fewer workers, a smaller batch or a smaller model"
    if is_store_failure(error):
        return f"a disk, store or server failed ({error}); the same command goes on from the last saved work"
    cause = f"{type(error).__name__}: {error}"[:_SHOWN_CHARACTERS]
    return f"unexpected error ({cause}); {_save_traceback(error)}"


def _save_traceback(error: Exception) -> str:
    """Returns how to find it."""
    try:
        with tempfile.NamedTemporaryFile(prefix="pivotqa-error-", suffix=".txt", delete=False) as file:
            lines = [f"{_version()} on Python {sys.version}\n", *traceback.format_exception(error)]
            file.write("".join(lines).encode(errors="backslashreplace"))
    except OSError:
        return "pass --verbose to see its traceback"
    return f"its traceback is in {file.name}"
