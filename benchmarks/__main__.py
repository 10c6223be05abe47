"""The command line of the benchmarks: `python -m benchmarks NAME` prints that benchmark's results as JSON."""

import argparse
import importlib
import json
import logging
import sys

from qgcore.errors import InputError, PivotQAError
from qgcore.runtime.threads import limit_threads

# Each is a module with `add_arguments(parser)` and a `run` function that takes those arguments as keywords.
BENCHMARKS = {
    "extract": "time extraction beside wikiextractor and mwparserfromhell",
}


def main() -> int:
    """Run the benchmark that the command line names, and return the exit status."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    commands = parser.add_subparsers(dest="name", required=True)
    for name, summary in BENCHMARKS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in sys.argv[1:2]:  # importing every benchmark would load torch and Beam into each measurement
            importlib.import_module(f"benchmarks.{name}").add_arguments(command)
    arguments = vars(parser.parse_args())
    benchmark = importlib.import_module(f"benchmarks.{arguments.pop('name')}")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pivotqa").setLevel(logging.INFO)
    limit_threads(arguments.get("threads", 1))
    try:
        print(json.dumps(benchmark.run(**arguments), indent=1))
    except PivotQAError as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
