"""pivotqa run"""

from jobs import options
from jobs.options import Args, Commands, Result
from jobs.outline import outline_outputs
from qgcore.build.settings import LaunchSettings
from qgcore.errors import InputError


def register(commands: Commands) -> None:
    example = "pivotqa run run.toml --workers 4\npivotqa run run.toml --dry-run --price-per-hour 0.05"
    parser = commands.add(
        "run", "build a corpus, then train and score readers with and without it", run, example, outline_outputs
    )
    parser.add_argument("config", metavar="CONFIG.toml", help="see docs/configs.md")
    text = "time a small sample, and print what the corpus would take, on Dataflow if the config is for it"
    parser.add_argument("--dry-run", action="store_true", help=text)
    parser.add_argument("--price-per-hour", type=float, metavar="X", help="of one machine; a dry run then gives a cost")
    options.add_execution(parser)
    options.add_threads(parser)


def run(args: Args) -> Result:
    from jobs.run.chain import run_chain
    from jobs.run.config import read_config

    config, launch = read_config(args.config), options.settings_from(args, LaunchSettings)
    if not args.dry_run:
        if args.price_per_hour is not None:
            raise InputError("--price-per-hour is for an estimate; add --dry-run")
        return run_chain(config, launch)
    if launch.beam_args:
        raise InputError(f"{launch.beam_args[0]} is no option of a dry run; see --help")
    from jobs.deployment.cost import estimate_run

    return estimate_run(config, args.price_per_hour, overwrite=launch.overwrite)
