"""The command that scores question generators against gold questions."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from jobs.command import command
from jobs.commands.reader import Limit, TestSet
from jobs.formatting import format_percentages
from qgcore.datasets import splits
from qgcore.datasets.squad import Answer, Question, drop_wrong_offsets, read_test_set
from qgcore.errors import InputError
from qgcore.pivot.metadata import folder_of, read_metadata
from qgcore.pivot.settings import Decoding, PerParagraph
from qgcore.reader.settings import DEFAULT_READER
from qgcore.settings import Overwrite, RuntimeSettings, Setting, select
from qgcore.storage import files, hub, outputs

if TYPE_CHECKING:
    from qgcore.pivot.model.pivot_model import PivotModel

_HEAT_MAP_QUESTIONS = 60


@dataclass(frozen=True)
class EvaluateModelArguments(RuntimeSettings):
    gold: TestSet
    _: KW_ONLY
    model: Annotated[
        Sequence[str],
        Setting("`shipped`, `base` or a folder of `model train`; several are averaged.", "M", role="model"),
    ] = (hub.SHIPPED_NAME,)
    pivot: Annotated[
        str,
        Setting(
            "What the model is told: the answer, only its sentence, or neither.", choices=("gold", "sentence", "free")
        ),
    ] = "gold"
    half: Annotated[str, Setting("Which half of the articles to score.", choices=splits.HALVES)] = "all"
    ids: Annotated[str | None, Setting("Score only the questions that this file lists.", "FILE", role="input")] = None
    limit: Limit = None
    predictions: Annotated[str | None, Setting("Write the questions here, as JSON Lines.", "FILE", role="output")] = (
        None
    )
    heat_map: Annotated[
        str | None, Setting("Write an HTML page of some paragraphs' pivots.", "FILE", role="output")
    ] = None
    beams: Annotated[int, Setting("The beam width; 1 is greedy.", "B", ge=1)] = Decoding.beams
    per_paragraph: PerParagraph = Decoding.per_paragraph
    reader: Annotated[str, Setting("The reader for the round trip, or `none`.", "M", role="model")] = DEFAULT_READER
    reference: Annotated[bool, Setting("Decode in float32, over the whole vocabulary.")] = False
    overwrite: Overwrite = False

    def __post_init__(self) -> None:
        if self.pivot != "free" and self.per_paragraph != Decoding.per_paragraph:
            raise InputError(
                "--per-paragraph counts the pivots that the model picks; add --pivot free, or leave it out"
            )


@command(
    "model eval",
    EvaluateModelArguments,
    "pivotqa model eval dev-v1.1.json --half report --limit 500",
    format=format_percentages,
)
def evaluate_model(arguments: EvaluateModelArguments) -> dict[str, Any]:
    """Score a generator's questions and pivots against gold questions."""
    import torch

    from qgcore.metrics.bootstrap import across_seeds
    from qgcore.pivot.checkpoints import load_model
    from qgcore.pivot.evaluation.evaluator import GeneratorEvaluator
    from qgcore.reader.prediction import load_reader
    from qgcore.runtime import devices

    questions = _choose_questions(arguments)
    names = list(dict.fromkeys(arguments.model))
    _check_models_and_outputs(arguments, names)
    hardware = devices.choose(arguments.device)
    reader = None if arguments.reader == "none" else load_reader(hub.pin(arguments.reader), hardware)
    evaluator = GeneratorEvaluator(questions, arguments.pivot, select(Decoding, arguments), reader)
    scores = {}
    with outputs.output_files(overwrite=arguments.overwrite) as staged:
        for name in names:
            model = load_model(folder_of(name))
            if arguments.reference:
                model.use_whole_vocabulary()
                model.place(replace(hardware, dtype=torch.float32), merge=True)
            else:
                model.place(devices.choose(arguments.device, allow_int8=True), merge=True)
            scores[name], rows = evaluator.evaluate(model)
            if arguments.predictions:
                staged.write(arguments.predictions, (files.json_bytes(row, indent=None) for row in rows))
            if arguments.heat_map:
                staged.write(arguments.heat_map, [_heat_map(model, questions)])
    summary = scores[names[0]] if len(names) == 1 else {"models": scores, **across_seeds(list(scores.values()))}
    return {**summary, "gold": evaluator.gold()}


def _choose_questions(arguments: EvaluateModelArguments) -> list[Question]:
    questions = read_test_set(arguments.gold)
    listed = set(splits.with_ids(questions, arguments.ids) if arguments.ids else questions)
    questions = [question for question in splits.half(questions, arguments.half) if question in listed]
    answerable = [question for question in drop_wrong_offsets(questions, arguments.gold) if question.answers]
    if not answerable:
        raise InputError(f"{arguments.ids or arguments.gold}: has no answerable question to score; give some")
    return splits.whole_paragraphs(answerable, arguments.limit)


def _check_models_and_outputs(arguments: EvaluateModelArguments, names: Sequence[str]) -> None:
    from qgcore.pivot.evaluation.evaluator import require_fit

    for name in names:
        shape = read_metadata(folder_of(name)).shape
        require_fit(name, shape, arguments.pivot)
        if arguments.heat_map and not shape.has_pivot:
            raise InputError(f"{name}: has no pivot to show; leave out --heat-map")
    for url in filter(None, (arguments.predictions, arguments.heat_map)):
        if len(names) > 1:
            raise InputError(f"{url}: would hold the output of one model only; give one --model")
        files.require_writable(os.path.dirname(files.absolute(url)))


def _heat_map(model: "PivotModel", questions: Sequence[Question]) -> bytes:
    """Render the paper's Figure 3, which shades each word by its probability of being in the pivot."""
    from jobs.reports import render_page
    from qgcore.pivot.evaluation.generator_outputs import TextSpan, word_pivot_probabilities

    answers_by_text: dict[str, list[Answer]] = defaultdict(list)
    for question in splits.whole_paragraphs(questions, _HEAT_MAP_QUESTIONS):
        answers_by_text[question.context].append(question.answers[0])
    paragraphs = []
    for text, answers in answers_by_text.items():
        pieces = []  # each is a text, its probability, and whether a gold answer covers it
        position = 0
        for (start, end), probability in word_pivot_probabilities(model, TextSpan(text, 0, len(text))):
            is_gold = any(start < answer.end and answer.start < end for answer in answers)
            pieces += [(text[position:start], 0.0, False), (text[start:end], probability, is_gold)]
            position = end
        paragraphs.append([*pieces, (text[position:], 0.0, False)])
    return render_page("heat_map.html", paragraphs=paragraphs)
