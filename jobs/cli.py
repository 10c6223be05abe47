"""The `pivotqa` command."""

import importlib
import json
from collections.abc import Sequence

from jobs import console
from jobs.options import Commands, Parser
from qgcore.errors import INTERRUPTED, InputError, PivotQAError
from qgcore.progress import log
from qgcore.storage.retries import is_store_failure

_COMMANDS = "demo extract generate run verify report export model reader score transfer gate answer dataflow bench"


def build_parser() -> Parser:
    parser = Parser(prog="pivotqa", description="Question-answer corpora from Wikipedia, and what they are worth.")
    commands = Commands(parser)
    for name in _COMMANDS.split():
        importlib.import_module(f"jobs.commands.{name}").register(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status: 0 done, 1 failed, 2 bad input, 130 interrupted."""
    console.set_up()
    parser = build_parser()
    try:
        args, rest = parser.parse_known_args(argv)
        if "beam_args" in args:
            args.beam_args = rest
        elif rest:
            parser.error(f"unrecognized arguments: {' '.join(rest)}")
        result = args.run(args)
    except PivotQAError as error:
        log.error("pivotqa: %s", error)
        return 2 if isinstance(error, InputError) else 1
    except Exception as error:
        if not is_store_failure(error):
            raise
        log.error(
            "pivotqa: a disk, store or server failed (%s); the same command goes on from the last saved work", error
        )
        return 1
    except KeyboardInterrupt:
        log.error("pivotqa: %s", INTERRUPTED)
        return 130
    if isinstance(result, list):
        print("\n".join(map(json.dumps, result)))
    else:
        print(json.dumps(result, indent=1) if args.json else console.outline(result))
    return 0
