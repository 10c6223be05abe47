"""pivotqa reader train | eval"""

from jobs import options
from jobs.options import Args, Commands, Result
from jobs.outline import outline_scores
from qgcore.reader.settings import ReaderSettings

_HELD_OUT = "other questions, some unanswerable, on which to choose a no-answer threshold"


def register(commands: Commands) -> None:
    example = "pivotqa reader train --synthetic corpus --gold train-v1.1.json --output reader"
    group = commands.group("reader", "train or evaluate a BERT-style reader", example)
    parser = group.add(
        "train", "fine-tune a reader on generated pairs, gold questions, or both in that order", train, example
    )
    options.add_setting(parser, ReaderSettings, "model", str, "M", "a BERT-style model on the hub, or its folder")
    options.add_output(parser)
    flags = parser.section("what it learns from")
    flags.add_argument("--gold", metavar="SQUAD", help="questions in SQuAD's format")
    options.add_setting(flags, ReaderSettings, "gold_limit", int, "N", "train on a sample of N gold questions")
    flags.add_argument("--synthetic", metavar="DIR", help="a corpus written by `generate`, or a SQuAD file")
    options.add_setting(flags, ReaderSettings, "synthetic_limit", int, "N", "train on a sample of N generated pairs")
    flags.add_argument("--held-out", metavar="SQUAD", help=f"{_HELD_OUT}, which the reader stores")
    flags = parser.section("training")
    options.add_setting(flags, ReaderSettings, "epochs", int, "N", "passes over the gold questions")
    options.add_setting(flags, ReaderSettings, "synthetic_epochs", int, "N", "passes over the generated pairs")
    options.add_setting(flags, ReaderSettings, "learning_rate", float, "X", "the peak rate")
    options.add_setting(flags, ReaderSettings, "batch_size", int, "N", "questions a step")
    options.add_setting(flags, ReaderSettings, "seed", int, "S", "of the samples, the order and the first weights")
    flags = parser.section("for a reader that is already trained")
    text = "learn this stronger reader's answers to the generated questions, with its doubts"
    options.add_setting(flags, ReaderSettings, "teacher", str, "M", text)
    text = "train low-rank adapters of this rank, such as 16, and merge them; they want a rate of about 5e-4"
    options.add_setting(flags, ReaderSettings, "rank", int, "R", text)
    options.add_device(parser)

    example = "pivotqa reader eval reader dev-v1.1.json --predictions answers.json"
    parser = group.add("eval", "give a reader's exact match and F1, in percent", evaluate, example, outline_scores)
    parser.add_argument("model", metavar="MODEL", help="a trained reader on the hub, or its folder")
    parser.add_argument("gold", metavar="GOLD", help="questions in SQuAD's format")
    parser.add_argument("--limit", type=int, metavar="N", help="score a fixed sample of N questions")
    parser.add_argument("--predictions", metavar="FILE", help="write the answers here, as JSON")
    parser.add_argument("--held-out", metavar="SQUAD", help=f"{_HELD_OUT}, in place of the reader's own")
    options.add_device(parser)


def train(args: Args) -> Result:
    settings = options.settings_from(args, ReaderSettings)
    from qgcore.reader.training import train_reader

    return train_reader(args.output, settings, args.gold, args.synthetic, args.device, args.held_out)


def evaluate(args: Args) -> Result:
    from qgcore.reader.evaluation import evaluate_reader

    return evaluate_reader(args.model, args.gold, args.limit, args.predictions, args.device, args.held_out)
