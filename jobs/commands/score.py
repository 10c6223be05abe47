"""pivotqa score"""

from jobs.options import Args, Commands, Result
from jobs.outline import outline_scores
from qgcore.metrics.answers import score_files


def register(commands: Commands) -> None:
    example = "pivotqa score dev-v1.1.json answers.json"
    parser = commands.add(
        "score", "give the exact match and F1 of a predictions file, in percent", score, example, outline_scores
    )
    parser.add_argument("gold", metavar="GOLD", help="questions in the format of SQuAD 1.1 or 2.0")
    parser.add_argument("predictions", metavar="PREDICTIONS", help="a JSON object of question ids and answers")


def score(args: Args) -> Result:
    return score_files(args.gold, args.predictions)
