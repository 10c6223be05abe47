"""pivotqa answer"""

import os

from jobs import options
from jobs.options import Args, Commands, Result
from jobs.outline import outline_scores
from qgcore.api import answer
from qgcore.datasets import marco
from qgcore.errors import InputError
from qgcore.gate import evaluation
from qgcore.gate.settings import MIN_CONFIDENCE
from qgcore.progress import Progress
from qgcore.reader.settings import DEFAULT_VERIFIER
from qgcore.storage import files
from qgcore.storage.hub import SHIPPED_NAME


def register(commands: Commands) -> None:
    example = 'pivotqa answer "Who built the Eiffel Tower?" --passages passages.txt'
    parser = commands.add(
        "answer", "give a query's direct answer from passages, or the reason for none", run, example, outline_scores
    )
    parser.add_argument("query", nargs="?", metavar="QUERY")
    parser.add_argument("--passages", metavar="FILE", help="a document, or a table with a `text` column")
    flags = parser.section("many queries")
    flags.add_argument("--records", metavar="FILE", help="MS MARCO QnA records, in place of QUERY and --passages")
    flags.add_argument("--predictions", metavar="FILE", help="write the records' answers here, as JSON Lines")
    flags = parser.section("the models")
    text = "a trained reader on the hub, or its folder (default: %(default)s)"
    flags.add_argument("--reader", default=DEFAULT_VERIFIER, metavar="M", help=text)
    text = "a folder written by `gate train`, or `none` (default: %(default)s)"
    flags.add_argument("--gate", default=SHIPPED_NAME, metavar="M", help=text)
    text = "give no answer below this (default: %(default)s)"
    flags.add_argument("--min-confidence", type=float, default=MIN_CONFIDENCE, metavar="X", help=text)
    options.add_device(parser)


def run(args: Args) -> Result:
    if args.records and args.query is None and not args.passages:
        return _in_bulk(args)
    if args.query is None or not args.passages or args.records or args.predictions:
        raise InputError("give QUERY and --passages, or else --records; see `pivotqa answer --help`")
    from qgcore.inputs.passages import read_passages

    chosen = {name: vars(args)[name] for name in ("reader", "gate", "min_confidence", "device")}
    return answer(args.query, read_passages(args.passages), **chosen)


def _in_bulk(args: Args) -> Result:
    records = marco.read_records(args.records)
    if args.predictions:
        files.require_writable(os.path.dirname(files.absolute(args.predictions)))
    from qgcore.gate.answering import Answerer

    answerer, queries = Answerer(args.reader, args.gate, args.device), [record.query for record in records]
    results = answerer.answers(queries, args.min_confidence, progress := Progress("answering", "queries", len(queries)))
    progress.finish()
    if args.predictions:
        files.write_json_lines(
            args.predictions, ({"query_id": q.id} | r for q, r in zip(queries, results, strict=True))
        )
    return evaluation.summary(records, results)
