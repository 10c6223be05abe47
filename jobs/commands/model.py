"""pivotqa model ..."""

from jobs.commands import model_eval, model_ratings, model_train
from jobs.options import Commands


def register(commands: Commands) -> None:
    example = "pivotqa model train my-questions.json --start shipped --output mine"
    group = commands.group("model", "train and judge question generators", example)
    for command in (model_train, model_eval, model_ratings):
        command.register(group)
