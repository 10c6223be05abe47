"""pivotqa bench extract | prose"""

from jobs.options import Args, Commands, Result


def register(commands: Commands) -> None:
    group = commands.group("bench", "measure pivotqa beside its peers")
    parser = group.add("extract", "time extraction beside wikiextractor and mwparserfromhell", extract)
    parser.add_argument("dump", metavar="DUMP", help="the dump to repeat")
    parser.add_argument("--times", type=int, default=10, metavar="N", help="its copies (default: %(default)s)")
    parser = group.add("prose", "compare extracted prose with what MediaWiki renders", prose)
    parser.add_argument("data", metavar="DATA", help="the data folder; see docs/development.md")


def extract(args: Args) -> Result:
    from jobs.benchmarks.extract import run

    return run(args.dump, args.times)


def prose(args: Args) -> Result:
    from jobs.benchmarks.prose import run

    return run(args.data)
