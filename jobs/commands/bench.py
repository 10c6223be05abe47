"""pivotqa bench extract | prose | generate | job | plan"""

from pathlib import Path

from jobs import options
from jobs.options import Args, Commands, Result

_SAMPLE = str(Path(__file__).parent.parent / "sample" / "train.json")


def register(commands: Commands) -> None:
    group = commands.group("bench", "measure pivotqa beside its peers")
    parser = group.add("extract", "time extraction beside wikiextractor and mwparserfromhell", extract)
    parser.add_argument("dump", metavar="DUMP", help="the dump to repeat")
    parser.add_argument("--times", type=int, default=10, metavar="N", help="its copies (default: %(default)s)")
    parser = group.add("prose", "compare extracted prose with what MediaWiki renders", prose)
    parser.add_argument("data", metavar="DATA", help="the data folder; see docs/development.md")

    parser = group.add("generate", "time the generator beside transformers and CTranslate2", generate)
    text = "takes its paragraphs from this file (default: the demo's)"
    parser.add_argument("gold", nargs="?", default=_SAMPLE, metavar="SQUAD", help=text)
    parser.add_argument(
        "--paragraphs", type=int, default=16, metavar="N", help="default: %(default)s; a GPU needs 2000"
    )
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="default: %(default)s")
    parser.add_argument("--random-weights", action="store_true", help="download no model")
    options.add_device(parser)
    parser = group.add("job", "time the whole of `generate` on this machine's cores", job)
    parser.add_argument("source", metavar="INPUT", help="as for `generate`")
    parser.add_argument("--paragraphs", type=int, default=5000, metavar="N", help="default: %(default)s")
    group.add("plan", "time the planning of a simulated English Wikipedia", plan)


def extract(args: Args) -> Result:
    from jobs.benchmarks.extract import run

    return run(args.dump, args.times)


def prose(args: Args) -> Result:
    from jobs.benchmarks.prose import run

    return run(args.data)


def generate(args: Args) -> Result:
    from jobs.benchmarks.generate import run

    return run(args.gold, args.paragraphs, args.threads, args.device, args.random_weights)


def job(args: Args) -> Result:
    from jobs.benchmarks.job import run

    return run(args.source, args.paragraphs)


def plan(_: Args) -> Result:
    from jobs.benchmarks.plan import run

    return run()
