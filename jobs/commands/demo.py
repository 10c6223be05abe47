"""pivotqa demo"""

import textwrap
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path

from jobs import options
from jobs.console import printable
from jobs.options import Args, Commands, Result
from jobs.outline import outline
from qgcore.build.settings import LaunchSettings
from qgcore.reader.examples import ParquetDataset

CONFIG = str(Path(__file__).parent.parent / "sample" / "demo.toml")

_SHOWN_ARTICLES = 3  # by the first paragraph of each
_COLUMNS = 100
_NOTE = "The sample is too small to measure what pairs are worth to a reader; `pivotqa run` does that on real data."


def register(commands: Commands) -> None:
    summary = "make question-answer pairs from the ten articles that ship with pivotqa"
    parser = commands.add("demo", summary, demo, "pivotqa demo", _show)
    parser.add_argument("--output", default="pivotqa-demo", metavar="DIR", help="default: %(default)s")
    options.add_execution(parser)
    options.add_threads(parser)


def demo(args: Args) -> Result:
    from jobs.run.chain import run_chain
    from jobs.run.config import read_config

    config = replace(read_config(CONFIG), output=args.output)
    result = run_chain(config, options.settings_from(args, LaunchSettings))
    outputs = result["outputs"]
    articles = (list(pairs) for _, pairs in groupby(ParquetDataset(outputs["corpus"]), lambda pair: pair.title))
    examples = [
        {"title": pair.title, "context": pair.context, "question": pair.text, "answer": pair.answers[0].text}
        for pairs in islice(articles, _SHOWN_ARTICLES)
        for pair in pairs
        if pair.context == pairs[0].context
    ]
    # Scripts may look up an experiment's keys, though the demo runs none.
    outputs |= {"results": None, "curves": None, "readers": None, "report": outputs["corpus_report"]}
    return {"counts": result["counts"], "scores": {}, "note": _NOTE, "examples": examples, "outputs": outputs}


def _show(result: Result) -> str:
    lines = []
    for (title, context), pairs in groupby(result["examples"], lambda pair: (pair["title"], pair["context"])):
        lines += [title, *textwrap.wrap(context, _COLUMNS)]
        lines += [line for pair in pairs for line in (f"  Q: {pair['question']}", f"  A: {pair['answer']}")]
        lines.append("")
    paths = {name: result["outputs"][name] for name in ("corpus", "report")}
    return "\n".join([*map(printable, lines), outline(result["counts"] | paths)])
