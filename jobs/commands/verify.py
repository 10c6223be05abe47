"""pivotqa verify"""

from jobs.options import Args, Commands, Result


def register(commands: Commands) -> None:
    example = "pivotqa verify corpus"
    parser = commands.add("verify", "check a corpus's checksums, schema, offsets, ids and counts", check, example)
    parser.add_argument("corpus", metavar="DIR", help="a folder written by `extract` or `generate`")


def check(args: Args) -> Result:
    from qgcore.corpus.verify import verify

    return verify(args.corpus)
