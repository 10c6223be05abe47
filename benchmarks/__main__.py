"""The command line of the benchmarks: `python -m benchmarks NAME` prints that benchmark's results as JSON."""

import argparse
import inspect
import json
import logging
import pkgutil
import sys
from collections.abc import Callable
from typing import Any

from qgcore.errors import InputError, PivotQAError
from qgcore.progress import log
from qgcore.runtime.threads import limit_threads

# Only the chosen one is imported, since most load torch or Beam.
BENCHMARKS = {
    "commands": "benchmarks.commands:time_corpus_commands",
    "documents": "benchmarks.commands:time_documents",
    "extract": "benchmarks.extract:run",
    "faults": "benchmarks.faults.run:run",
    "generate": "benchmarks.generate:run",
    "gpu": "benchmarks.gpu:run",
    "host": "benchmarks.host:run",
    "job": "benchmarks.job:compare_speed",
    "memory": "benchmarks.job:measure_memory",
    "pdf-cost": "benchmarks.documents:measure_cost",
    "pdf-libraries": "benchmarks.documents:compare_libraries",
    "pdf-memory": "benchmarks.documents:measure_memory",
    "pdf-sample": "benchmarks.documents:sample_pages",
    "plan": "benchmarks.plan:run",
    "prose": "benchmarks.prose:run",
    "reader": "benchmarks.reader:run",
}


def make_parser(name: str, benchmark: Callable[..., Any]) -> argparse.ArgumentParser:
    """Give a benchmark an argument for each required parameter, and a flag for each optional one before the `*`."""
    parser = argparse.ArgumentParser(f"python -m benchmarks {name}", description=benchmark.__doc__)
    for parameter in inspect.signature(benchmark).parameters.values():
        if parameter.default is parameter.empty:
            parser.add_argument(parameter.name)
        elif parameter.kind != parameter.KEYWORD_ONLY:
            default = parameter.default
            parser.add_argument(
                f"--{parameter.name}", type=type(default), default=default, help=f"default: {default!r}"
            )
    return parser


def main(argv: list[str]) -> int:
    """Run the benchmark that the arguments name, with one thread, and return the exit status."""
    chooser = argparse.ArgumentParser("python -m benchmarks", description="See docs/benchmarks.md.")
    chooser.add_argument("name", choices=BENCHMARKS)
    name = chooser.parse_args(argv[:1]).name
    limit_threads(1)
    benchmark = pkgutil.resolve_name(BENCHMARKS[name])
    arguments = make_parser(name, benchmark).parse_args(argv[1:])
    try:
        print(json.dumps(benchmark(**vars(arguments)), indent=1))
    except PivotQAError as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


if __name__ == "__main__":
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    sys.exit(main(sys.argv[1:]))
