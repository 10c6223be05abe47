"""The command that builds a corpus from the sample that ships with the package, and prints some of its pairs."""

import textwrap
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from jobs.command import command
from jobs.commands.corpus import OutputFolder
from jobs.console import printable
from jobs.formatting import format_result
from jobs.planning.long_command import LongCommand
from jobs.run.config import read_config
from qgcore.build.settings import LaunchSettings
from qgcore.corpus.shard_files import table_rows
from qgcore.settings import select

CONFIG = str(Path(__file__).parent.parent / "sample" / "demo.toml")
_SHOWN_ARTICLES = 3
_COLUMNS = 100


@dataclass(frozen=True, kw_only=True)
class DemoArguments(LaunchSettings):
    output: OutputFolder = "pivotqa-demo"


def _format_demo(result: dict[str, Any]) -> str:
    lines = []
    for (title, context), pairs in groupby(result["examples"], lambda pair: (pair["title"], pair["context"])):
        lines += [title, *textwrap.wrap(context, _COLUMNS)]
        for pair in pairs:
            lines += [f"  Q: {pair['question']}", f"  A: {pair['answer']}"]
        lines.append("")
    paths = {"corpus": result["outputs"]["corpus"], "report": result["outputs"]["corpus_report"]}
    return "\n".join([*map(printable, lines), format_result(result["counts"] | paths)])


@command("demo", DemoArguments, "pivotqa demo", format=_format_demo)
def demo(arguments: DemoArguments) -> dict[str, Any]:
    """Make question-answer pairs from the ten articles that ship with pivotqa."""
    from jobs.run.chain import Chain

    config = replace(read_config(CONFIG), output=arguments.output)
    chain = Chain(config, select(LaunchSettings, arguments))
    result = LongCommand(dry_run=False).carry_out(config.output, chain.stages, chain.run)
    return result | {"examples": _first_paragraphs_pairs(result["outputs"]["corpus"])}


def _first_paragraphs_pairs(corpus: str) -> list[dict[str, str]]:
    """Take the pairs of the first paragraph of each of the first articles, so that none is picked by hand."""
    examples = []
    for title, group in islice(groupby(table_rows(corpus, "pairs"), lambda row: row["title"]), _SHOWN_ARTICLES):
        rows = list(group)
        examples += [
            {
                "title": title,
                "context": row["context"],
                "question": row["question"],
                "answer": row["answers"]["text"][0],
            }
            for row in rows
            if row["context"] == rows[0]["context"]
        ]
    return examples
