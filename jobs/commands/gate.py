"""The commands of the answerability gate, and of the direct answers that it guards."""

import os
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

from jobs.command import command
from jobs.commands.corpus import OutputFolder
from jobs.formatting import format_scores
from qgcore.datasets import marco
from qgcore.datasets.queries import read_labels, read_queries
from qgcore.errors import InputError
from qgcore.gate.settings import PRESETS, AnswerSettings, GateSettings
from qgcore.progress import Progress
from qgcore.settings import Overwrite, RuntimeSettings, Setting, select
from qgcore.storage import files, outputs
from qgcore.storage.hub import SHIPPED_NAME

Labels = Annotated[str, Setting("CSV, TSV or JSON Lines with `query` and `answerable`.", "LABELS", role="input")]
Queries = Annotated[
    str | None,
    Setting(
        "The queries of labels that give only a query_id. Training also takes its TF-IDF from them.",
        "FILE",
        role="input",
    ),
]
TrainedGate = Annotated[str, Setting("`shipped`, `shipped-pairs`, or a folder of `gate train`.", "M", role="model")]


@dataclass(frozen=True)
class TrainGateArguments(RuntimeSettings, GateSettings):
    labels: Labels
    _: KW_ONLY
    output: OutputFolder
    queries: Queries = None
    preset: Annotated[str, Setting("A set of defaults for the other settings.", choices=tuple(PRESETS))] = "default"
    overwrite: Overwrite = False
    given: frozenset[str] = frozenset()


@command(
    "gate train", TrainGateArguments, "pivotqa gate train labels.csv --precision 0.9 --output my-gate", presets=PRESETS
)
def train_gate(arguments: TrainGateArguments) -> dict[str, Any]:
    """Fit a gate to labelled queries."""
    if arguments.given >= {"precision", "caught"}:
        raise InputError("--precision and --caught each choose the threshold; give only one")
    if "metric" in arguments.given and not arguments.trials:
        raise InputError(
            "--metric is what the search maximises, and there is no search; give --trials, or leave it out"
        )
    from jobs.planning.records import recording
    from qgcore.gate import training

    settings = select(GateSettings, arguments)
    output = arguments.output
    with recording(output):
        return training.train_gate(
            arguments.labels, output, settings, arguments.queries, arguments.device, overwrite=arguments.overwrite
        )


@dataclass(frozen=True)
class EvaluateGateArguments(RuntimeSettings):
    labels: Labels
    _: KW_ONLY
    queries: Queries = None
    model: TrainedGate = SHIPPED_NAME
    picture: Annotated[str | None, Setting("Draw the confusion matrix here.", "FILE.png", role="output")] = None
    overwrite: Overwrite = False


@command("gate eval", EvaluateGateArguments, "pivotqa gate eval test.csv --model my-gate --picture confusion.png")
def evaluate_gate(arguments: EvaluateGateArguments) -> dict[str, Any]:
    """Score a gate on labelled queries, beside the majority baseline."""
    if arguments.picture and not arguments.picture.lower().endswith(".png"):
        raise InputError(f"{arguments.picture}: the picture is a PNG; end its name with .png")
    rows = read_labels(arguments.labels, read_queries(arguments.queries) if arguments.queries else ())
    import numpy as np

    from qgcore.gate.model import Gate
    from qgcore.metrics.classification import classification_scores
    from qgcore.runtime import devices

    gate = Gate(arguments.model, devices.choose(arguments.device))
    queries, answerable, groups = zip(*rows, strict=True)
    result = classification_scores(np.array(answerable), np.array(gate.scores(queries)), gate.threshold, groups)
    if arguments.picture:
        from jobs.reports import confusion_png

        outputs.write_output(arguments.picture, [confusion_png(result["confusion"])], overwrite=arguments.overwrite)
    return {"threshold": gate.threshold, **result}


@dataclass(frozen=True)
class PredictArguments(RuntimeSettings):
    file: Annotated[str, Setting("A query on each line, or a table with a `query` column.", role="input")]
    _: KW_ONLY
    model: TrainedGate = SHIPPED_NAME


@command("gate predict", PredictArguments, "pivotqa gate predict queries.txt")
def predict(arguments: PredictArguments) -> list[dict[str, Any]]:
    """Print a JSON line for each query, with its score and whether it is answerable."""
    queries = read_queries(arguments.file)
    from qgcore.gate.model import Gate
    from qgcore.runtime import devices

    gate = Gate(arguments.model, devices.choose(arguments.device))
    return [
        {"query": query.text, "score": score, "answerable": score >= gate.threshold}
        for query, score in zip(queries, gate.scores(queries), strict=True)
    ]


@dataclass(frozen=True)
class AnswerArguments(RuntimeSettings, AnswerSettings):
    query: Annotated[str | None, Setting("The query to answer.")] = None
    _: KW_ONLY
    passages: Annotated[str | None, Setting("A document, or a table with a `text` column.", "FILE", role="input")] = (
        None
    )
    records: Annotated[
        str | None, Setting("MS MARCO QnA records, instead of a query and passages.", "FILE", role="input")
    ] = None
    predictions: Annotated[
        str | None, Setting("Write the records' answers here, as JSON Lines.", "FILE", role="output")
    ] = None
    overwrite: Overwrite = False


@command(
    "answer",
    AnswerArguments,
    'pivotqa answer "Who built the Eiffel Tower?" --passages passages.txt',
    format=format_scores,
)
def answer(arguments: AnswerArguments) -> dict[str, Any]:
    """Give a query's direct answer from passages, or the reason why there is none."""
    if arguments.records and arguments.query is None and not arguments.passages:
        return _answer_records(arguments.records, arguments)
    if arguments.query is None or not arguments.passages or arguments.records or arguments.predictions:
        raise InputError("give QUERY and --passages, or else --records; see `pivotqa answer --help`")
    from qgcore import api
    from qgcore.inputs.passages import read_passages

    return dict(
        api.answer(arguments.query, read_passages(arguments.passages), **vars(select(AnswerSettings, arguments)))
    )


def _answer_records(url: str, arguments: AnswerArguments) -> dict[str, Any]:
    records = marco.read_records(url)
    if arguments.predictions:
        files.require_writable(os.path.dirname(files.absolute(arguments.predictions)))
    from qgcore.gate.answering import Answerer, summarize_answers

    answerer = Answerer(arguments.reader, arguments.gate, arguments.device)
    queries = [record.query for record in records]
    progress = Progress("answering", "queries", len(queries))
    answers = answerer.answers(queries, arguments.min_confidence, progress)
    progress.finish()
    if arguments.predictions:
        rows = ({"query_id": query.id} | answer for query, answer in zip(queries, answers, strict=True))
        lines = (files.json_bytes(row, indent=None) for row in rows)
        outputs.write_output(arguments.predictions, lines, overwrite=arguments.overwrite)
    return summarize_answers(records, answers)
