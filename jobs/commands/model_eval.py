"""pivotqa model eval | score"""

import os
from dataclasses import replace

from jobs import options
from jobs.options import Args, Commands, Result
from jobs.outline import outline
from qgcore.datasets import splits
from qgcore.datasets.squad import Question, drop_wrong_offsets, read_test_set
from qgcore.errors import InputError, require_at_least
from qgcore.pivot.metadata import folder_of, read_metadata
from qgcore.pivot.settings import Decoding
from qgcore.reader.settings import DEFAULT_READER
from qgcore.storage import files, hub
from qgcore.storage.hub import SHIPPED_NAME


def register(group: Commands) -> None:
    example = "pivotqa model eval dev-v1.1.json --half report --limit 500"
    parser = group.add(
        "eval", "judge a generator on gold questions; all scores are in percent", evaluate, example, _show
    )
    parser.add_argument("gold", metavar="GOLD", help="questions in SQuAD's format")
    text = f"`base`, or a folder written by `model train` (default: {SHIPPED_NAME}); repeat it to combine several seeds"
    parser.add_argument("--model", action="append", metavar="M", help=text)
    text = "what the model is told: the answer (the default), only its sentence, or neither"
    parser.add_argument("--pivot", choices=["gold", "sentence", "free"], default="gold", help=text)
    flags = parser.section("which questions")
    flags.add_argument("--half", choices=splits.HALVES, default="all", help="of the articles (default: all)")
    flags.add_argument("--ids", metavar="FILE", help="score only the questions that it lists")
    flags.add_argument("--limit", type=int, metavar="N", help="score a fixed sample of N questions")
    flags = parser.section("files to write")
    flags.add_argument("--predictions", metavar="FILE", help="write the generated questions here, as JSON Lines")
    flags.add_argument("--heat-map", metavar="FILE", help="write an HTML page of some paragraphs' pivots")
    flags = parser.section("decoding and scoring")
    options.add_setting(flags, Decoding, "beams", int, "B", "1 is greedy")
    options.add_setting(flags, Decoding, "per_paragraph", int, "K", "free pivots a paragraph")
    text = "for the round trip, or `none` (default: %(default)s)"
    flags.add_argument("--reader", default=DEFAULT_READER, metavar="M", help=text)
    flags.add_argument("--reference", action="store_true", help="decode in float32, over the whole vocabulary")
    options.add_device(parser)

    example = "pivotqa model score generated.txt gold.txt --sources sentences.txt"
    parser = group.add("score", "give BLEU, METEOR and ROUGE-L of any generator's questions", score, example, _show)
    parser.add_argument("hypotheses", metavar="HYPOTHESES", help="a tokenized question a line")
    parser.add_argument("references", metavar="REFERENCES", help="the gold question for each line")
    parser.add_argument("--sources", metavar="FILE", help="the sentence of each line, for Du's protocol")


def evaluate(args: Args) -> Result:
    names, decoding, questions = args.model or [SHIPPED_NAME], options.settings_from(args, Decoding), _questions(args)
    shapes = {name: read_metadata(folder_of(name)).shape for name in names}
    for url in filter(None, (args.predictions, args.heat_map)):
        if len(shapes) > 1:
            raise InputError(f"{url}: would hold the output of one model only; give one --model")
        files.require_writable(os.path.dirname(files.absolute(url)))
    import torch

    from jobs.reports.heat_map import write_heat_map
    from qgcore.metrics.bootstrap import across_seeds
    from qgcore.pivot.checkpoints import load_model
    from qgcore.pivot.evaluation.evaluator import GeneratorEvaluator, require_fit
    from qgcore.reader.prediction import load_reader
    from qgcore.runtime import devices

    for name, shape in shapes.items():
        require_fit(name, shape, args.pivot)
        if args.heat_map and not shape.has_pivot:
            raise InputError(f"{name}: has no pivot to show; leave out --heat-map")
    hardware, tuned = devices.choose(args.device), devices.choose(args.device, allow_int8=True)
    for_models = replace(hardware, dtype=torch.float32) if args.reference else tuned
    reader = None if args.reader == "none" else load_reader(hub.pin(args.reader), hardware)
    evaluator, results = GeneratorEvaluator(questions, args.pivot, decoding, reader), {}
    for name in shapes:
        model = load_model(folder_of(name))
        if args.reference:
            model.common_pieces = torch.arange(model.network.sizes.vocabulary)
        model.place(for_models, merge=True)
        results[name], rows = evaluator.evaluate(model)
        if args.predictions:
            files.write_json_lines(args.predictions, rows)
        if args.heat_map:
            write_heat_map(args.heat_map, model, questions)
    scores = results[names[0]] if len(results) == 1 else {"models": results, **across_seeds(list(results.values()))}
    return {**scores, "gold": evaluator.gold()}


def _show(result: Result) -> str:
    return f"{outline(result)}\nScores and shares are in percent."


def _questions(args: Args) -> list[Question]:
    require_at_least(1, limit=args.limit)
    questions = read_test_set(args.gold)
    listed = set(splits.with_ids(questions, args.ids) if args.ids else questions)
    questions = [question for question in splits.half(questions, args.half) if question in listed]
    if not (answered := [question for question in drop_wrong_offsets(questions, args.gold) if question.answers]):
        raise InputError(f"{args.ids or args.gold}: has no answerable question to score; give some")
    return splits.whole_paragraphs(answered, args.limit)


def score(args: Args) -> Result:
    from qgcore.metrics.overlap import score_lines

    return score_lines(args.hypotheses, args.references, args.sources)
