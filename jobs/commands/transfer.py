"""pivotqa transfer"""

from jobs import options
from jobs.options import Args, Commands, Result
from jobs.outline import outline_outputs


def register(commands: Commands) -> None:
    example = "pivotqa transfer experiment.toml --dry-run"
    parser = commands.add(
        "transfer",
        "measure what generated pairs are worth to a reader, over a grid",
        transfer,
        example,
        outline_outputs,
    )
    parser.add_argument("config", metavar="CONFIG.toml", help="see docs/configs.md")
    parser.add_argument("--dry-run", action="store_true", help="list the cells, and estimate the time")
    options.add_threads(parser)


def transfer(args: Args) -> Result:
    from jobs.transfer.config import read_transfer_config

    output, experiment = read_transfer_config(args.config)
    from jobs.transfer.experiment import run_experiment
    from jobs.transfer.inputs import ExperimentInputs

    return run_experiment(ExperimentInputs(experiment), output, dry_run=args.dry_run)
