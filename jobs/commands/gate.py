"""pivotqa gate train | eval | predict"""

from dataclasses import fields, replace

from jobs import options
from jobs.options import Args, Commands, Result
from qgcore.datasets.queries import read_labels, read_queries
from qgcore.errors import InputError
from qgcore.gate.metadata import PAIRS_NAME
from qgcore.gate.settings import CLASSIFIERS, FEATURES, PRESETS, GateSettings
from qgcore.storage.hub import SHIPPED_NAME


def register(commands: Commands) -> None:
    example = "pivotqa gate predict queries.txt"
    group = commands.group("gate", "tell which queries can be answered as they stand", example)
    example = "pivotqa gate train labels.csv --precision 0.9 --output my-gate"
    trainer = group.add("train", "fit a gate to labelled queries", train, example)
    example = "pivotqa gate eval test.csv --model my-gate --picture confusion.png"
    judge = group.add("eval", "score a gate on labelled queries, beside the majority baseline", evaluate, example)
    example = "pivotqa gate predict queries.txt"
    user = group.add("predict", "print a JSON line for each query: query, score, answerable", predict, example)
    user.add_argument("file", metavar="FILE", help="a query a line; or CSV, TSV or JSON Lines with a `query` column")
    for parser in (trainer, judge):
        parser.add_argument("labels", metavar="LABELS", help="CSV, TSV or JSON Lines with `query` and `answerable`")
        text = "queries for labels that give only a query_id; in training, also the corpus for TF-IDF"
        parser.add_argument("--queries", metavar="FILE", help=text)
    for parser in (judge, user):
        text = f"`{PAIRS_NAME}`, or a folder written by `gate train` (default: %(default)s)"
        parser.add_argument("--model", default=SHIPPED_NAME, metavar="M", help=text)
    judge.add_argument("--picture", metavar="FILE.png", help="draw the confusion matrix here")

    options.add_output(trainer)
    flags = trainer.section("the classifier")
    flags.add_argument("--preset", choices=PRESETS, default="default", help="the other flags change it")
    flags.add_argument("--classifier", choices=CLASSIFIERS, help=f"default: {GateSettings.classifier}")
    flags.add_argument("--features", choices=FEATURES, help=f"default: {GateSettings.features}")
    flags.add_argument("--encoder", metavar="M", help=f"a BERT-style model (default: {GateSettings.encoder})")
    flags.add_argument("--vectors", metavar="FILE", help="GloVe or word2vec text (default: the encoder's)")
    flags.add_argument("--trials", type=int, metavar="N", help=f"of the search (default: {GateSettings.trials})")
    aims = flags.add_mutually_exclusive_group()
    aims.add_argument("--precision", type=float, metavar="X", help="choose the threshold for this (default: use 0.5)")
    text = "or to stop this share of the unanswerable; 0 uses 0.5 (default: 0; paper presets: a third)"
    aims.add_argument("--caught", type=float, metavar="X", help=text)
    flags.add_argument("--seed", type=int, metavar="S", help=f"default: {GateSettings.seed}")
    for parser in (trainer, judge, user):
        options.add_device(parser)


def train(args: Args) -> Result:
    given = {field.name: value for field in fields(GateSettings) if (value := vars(args).get(field.name)) is not None}
    settings = replace(PRESETS[args.preset], **given)
    from qgcore.gate.training import train_gate

    return train_gate(args.labels, args.output, settings, args.queries, args.device)


def evaluate(args: Args) -> Result:
    if args.picture and not args.picture.lower().endswith(".png"):
        raise InputError(f"{args.picture}: the picture is a PNG; end its name with .png")
    rows = read_labels(args.labels, read_queries(args.queries) if args.queries else ())
    import numpy as np

    from qgcore.gate.model import Gate
    from qgcore.metrics.classification import classification_scores
    from qgcore.runtime import devices

    gate = Gate(args.model, devices.choose(args.device))
    queries, answerable, groups = zip(*rows, strict=True)
    result = classification_scores(np.array(answerable), np.array(gate.scores(queries)), gate.about.threshold, groups)
    if args.picture:
        from jobs.reports.confusion import write_confusion

        write_confusion(args.picture, result["confusion"])
    return {"threshold": gate.about.threshold, **result}


def predict(args: Args) -> list[Result]:
    queries = read_queries(args.file)
    from qgcore.gate.model import Gate
    from qgcore.runtime import devices

    gate = Gate(args.model, devices.choose(args.device))
    scored = zip(queries, gate.scores(queries), strict=True)
    return [{"query": q.text, "score": score, "answerable": score >= gate.about.threshold} for q, score in scored]
