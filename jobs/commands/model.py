"""pivotqa model train"""

from jobs import options
from jobs.options import Args, Commands, Result
from qgcore.pivot.settings import TrainSettings


def register(commands: Commands) -> None:
    group = commands.group("model", "train the question generator")
    parser = group.add("train", "train a question generator; the same command resumes a killed run", train)
    parser.add_argument("gold", metavar="SQUAD", help="questions in SQuAD's format")
    options.add_output(parser)
    options.add_setting(parser, TrainSettings, "backbone", str, "M", "a T5 model on the hub, or its folder")
    options.add_setting(parser, TrainSettings, "minutes", float, "M", "stop after this much training")
    options.add_setting(parser, TrainSettings, "epochs", int, "N", "stop after this many passes")
    options.add_setting(parser, TrainSettings, "gold_limit", int, "N", "train on a sample of N questions")
    options.add_setting(parser, TrainSettings, "seed", int, "S", "of the sample, the order and the first weights")
    options.add_exclude(parser)
    options.add_device(parser)


def train(args: Args) -> Result:
    settings = options.settings_from(args, TrainSettings)
    from qgcore.pivot.training import train_generator

    return train_generator(args.gold, args.output, settings, args.exclude, args.device)
