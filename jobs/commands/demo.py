"""pivotqa demo"""

from dataclasses import replace
from pathlib import Path

from jobs import options
from jobs.options import Args, Commands, Result
from qgcore.build.settings import Launch

CONFIG = str(Path(__file__).parent.parent / "sample" / "demo.toml")

_SHOWN_PAIRS = 6


def register(commands: Commands) -> None:
    parser = commands.add("demo", "run the whole chain on the small sample that ships with pivotqa", demo)
    parser.add_argument("--output", default="pivotqa-demo", metavar="DIR", help="default: %(default)s")
    options.add_execution(parser)
    options.add_threads(parser)


def demo(args: Args) -> Result:
    from jobs.run.chain import run_chain
    from jobs.run.config import read_config
    from qgcore.reader.examples import Streamed

    config = replace(read_config(CONFIG), output=args.output)
    result = run_chain(config, options.settings_from(args, Launch))
    pairs = Streamed(result["outputs"]["corpus"], _SHOWN_PAIRS)
    return {
        "counts": result["counts"],
        "scores": result["scores"],
        "note": "Reader scores at this size only show that the chain works.",
        "examples": [{"title": p.title, "question": p.text, "answer": p.answers[0].text} for p in pairs],
        "outputs": result["outputs"],
    }
