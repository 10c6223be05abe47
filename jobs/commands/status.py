"""pivotqa status"""

from jobs.options import Args, Commands, Result


def register(commands: Commands) -> None:
    summary = "tell how far a running, failed or finished job has come"
    parser = commands.add("status", summary, show, "pivotqa status gs://bucket/corpus")
    parser.add_argument("corpus", metavar="DIR", help="the output folder of `extract`, `generate` or `rescore`")


def show(args: Args) -> Result:
    from qgcore.build.status import status

    return status(args.corpus)
