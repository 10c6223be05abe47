"""pivotqa model sheet | ratings"""

from jobs.options import Args, Commands, Result
from qgcore.pivot.evaluation import ratings


def register(group: Commands) -> None:
    example = "pivotqa model sheet first.jsonl second.jsonl --output sheet.csv --key key.json"
    parser = group.add("sheet", "write a blind, shuffled sheet of questions for people to rate", sheet, example)
    parser.add_argument("predictions", nargs="+", metavar="PREDICTIONS", help="a file of `model eval` for each system")
    parser.add_argument("--output", required=True, metavar="CSV", help="the sheet to write")
    parser.add_argument("--key", required=True, metavar="JSON", help="to write; keep it from the raters")
    parser.add_argument("--sample", type=int, default=100, metavar="N", help="for each system (default: %(default)s)")
    example = "pivotqa model ratings rater1.csv rater2.csv --key key.json"
    parser = group.add("ratings", "give each system's mean ratings", summary, example)
    parser.add_argument("sheets", nargs="+", metavar="CSV", help="each rater's filled sheet")
    parser.add_argument("--key", required=True, metavar="JSON", help="as `model sheet` wrote it")


def sheet(args: Args) -> Result:
    return ratings.write_sheet(args.predictions, args.output, args.key, args.sample)


def summary(args: Args) -> Result:
    return ratings.summarise(args.sheets, args.key)
