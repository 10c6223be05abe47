"""pivotqa bench extract | prose | generate | host | job | memory | gpu | plan | reader | faults"""

from pathlib import Path

from jobs import options
from jobs.options import Args, Commands, Result
from qgcore.pairs.settings import GenerateSettings
from qgcore.reader.settings import ReaderSettings

_SAMPLE = str(Path(__file__).parent.parent / "jobs" / "sample" / "train.json")
_SMALL_READER, _SMALL_READER_RATE = "sentence-transformers/all-MiniLM-L6-v2", 1.5e-4
_PEERS = ["transformers_float32", "transformers_bfloat16", "ctranslate2_int8"]
_PRECISIONS = ["float32", "bfloat16"]
_JOB_PARAGRAPHS, _ONE_CORE_PARAGRAPHS = 5000, 100


def register(commands: Commands) -> None:
    example = "pivotqa bench generate"
    group = commands.group("bench", "measure pivotqa beside its peers", example)
    example = "pivotqa bench extract dump.xml.bz2"
    parser = group.add("extract", "time extraction beside wikiextractor and mwparserfromhell", extract, example)
    parser.add_argument("dump", metavar="DUMP", help="the dump to repeat")
    parser.add_argument("--times", type=int, default=10, metavar="N", help="its copies (default: %(default)s)")
    example = "pivotqa bench prose data"
    parser = group.add("prose", "compare extracted prose with what MediaWiki renders", prose, example)
    parser.add_argument("data", metavar="DATA", help="the data folder; see docs/development.md")

    example = "pivotqa bench generate dev-v1.1.json --paragraphs 64"
    parser = group.add("generate", "time the generator beside transformers and CTranslate2", generate, example)
    text = "takes its paragraphs from this file (default: the demo's)"
    parser.add_argument("gold", nargs="?", default=_SAMPLE, metavar="SQUAD", help=text)
    parser.add_argument(
        "--paragraphs", type=int, default=16, metavar="N", help="default: %(default)s; a GPU needs 2000"
    )
    parser.add_argument("--random-weights", action="store_true", help="download no model")
    parser.add_argument("--peer", action="append", choices=_PEERS, help="time only this one; may be repeated")
    options.add_device(parser, threads=1)
    example = "pivotqa bench host dev-v1.1.json"
    parser = group.add("host", "time the work outside the networks, which a GPU would wait for", host, example)
    parser.add_argument("gold", nargs="?", default=_SAMPLE, metavar="SQUAD", help=text)
    parser.add_argument("--paragraphs", type=int, default=32, metavar="N", help="default: %(default)s")
    parser.set_defaults(threads=1)
    example = "pivotqa bench job paragraphs.jsonl --release ../b582bf1\npivotqa bench job paragraphs.jsonl"
    parser = group.add("job", "time the whole of `generate`, beside its peers or over all cores", job, example)
    parser.add_argument("source", metavar="INPUT", help="as for `generate`")
    text = "on one core, compare with the release checked out here, and with a job on CTranslate2 and ONNX Runtime"
    parser.add_argument("--release", metavar="DIR", help=text)
    text = f"default: {_JOB_PARAGRAPHS}, or with --release, {_ONE_CORE_PARAGRAPHS}"
    parser.add_argument("--paragraphs", type=int, metavar="N", help=text)
    example = "pivotqa bench memory paragraphs.jsonl"
    parser = group.add("memory", "measure a worker's peak over N paragraphs, and over ten times N", memory, example)
    parser.add_argument("source", metavar="INPUT", help="as for `generate`")
    parser.add_argument(
        "--paragraphs", type=int, default=_ONE_CORE_PARAGRAPHS, metavar="N", help="default: %(default)s"
    )
    parser = group.add("gpu", "run the GPU's tests and benchmarks, within ten minutes", gpu, "pivotqa bench gpu")
    parser.add_argument("--output", default="gpu-results.json", metavar="FILE", help="default: %(default)s")
    parser.set_defaults(threads=1)
    example = "pivotqa bench plan"
    group.add("plan", "time every step but the models' for a simulated English Wikipedia", plan, example)

    example = "pivotqa bench reader train-v1.1.json --questions 256 --precision float32"
    parser = group.add("reader", "time a reader's training beside the transformers Trainer", reader, example)
    parser.add_argument("gold", metavar="SQUAD", help="the questions to train on")
    parser.add_argument("--test", metavar="SQUAD", help="also score each reader on this")
    parser.add_argument("--model", default=_SMALL_READER, metavar="M", help="default: %(default)s")
    parser.add_argument("--questions", type=int, default=128, metavar="N", help="default: %(default)s")
    parser.add_argument("--epochs", type=int, default=1, metavar="N", help="default: %(default)s")
    parser.add_argument("--precision", choices=_PRECISIONS, help="the Trainer's (default: both)")
    options.add_device(parser)

    summary = "run a tiny job under seeded store faults and kills, and check its rows"
    parser = group.add("faults", summary, faults, "pivotqa bench faults --faults 100")
    parser.add_argument("--faults", type=int, default=1000, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: %(default)s")


def faults(args: Args) -> Result:
    from benchmarks.faults.run import run

    return run(args.faults, args.seed)


def extract(args: Args) -> Result:
    from benchmarks.extract import run

    return run(args.dump, args.times)


def prose(args: Args) -> Result:
    from benchmarks.prose import run

    return run(args.data)


def generate(args: Args) -> Result:
    from benchmarks.generate import run

    return run(args.gold, args.paragraphs, args.threads, args.device, args.random_weights, args.peer or _PEERS)


def host(args: Args) -> Result:
    from benchmarks.generate import spread_paragraphs
    from benchmarks.host import run

    return run(spread_paragraphs(args.gold, args.paragraphs), GenerateSettings(device="cpu"))


def job(args: Args) -> Result:
    from benchmarks.job import run
    from benchmarks.job_comparison import compare

    if args.release is None:
        return run(args.source, _JOB_PARAGRAPHS if args.paragraphs is None else args.paragraphs)
    return compare(args.source, _ONE_CORE_PARAGRAPHS if args.paragraphs is None else args.paragraphs, args.release)


def memory(args: Args) -> Result:
    from benchmarks.memory import run

    return run(args.source, args.paragraphs)


def gpu(args: Args) -> Result:
    from benchmarks.gpu import run
    from qgcore.runtime.devices import require_gpu

    require_gpu()
    return run(args.output)


def plan(_: Args) -> Result:
    from benchmarks.plan import run

    return run()


def reader(args: Args) -> Result:
    from benchmarks.reader import run

    settings = ReaderSettings(args.model, args.epochs, learning_rate=_SMALL_READER_RATE, gold_limit=args.questions)
    return run(args.gold, settings, [args.precision] if args.precision else _PRECISIONS, args.test, args.device)
