"""pivotqa run"""

from jobs import options
from jobs.options import Args, Commands, Result
from jobs.outline import outline_outputs
from qgcore.build.settings import Launch


def register(commands: Commands) -> None:
    example = "pivotqa run run.toml --workers 4"
    parser = commands.add(
        "run", "build a corpus, then train and score readers with and without it", run, example, outline_outputs
    )
    parser.add_argument("config", metavar="CONFIG.toml", help="see docs/configs.md")
    options.add_execution(parser)
    options.add_threads(parser)


def run(args: Args) -> Result:
    from jobs.run.chain import run_chain
    from jobs.run.config import read_config

    return run_chain(read_config(args.config), options.settings_from(args, Launch))
