"""pivotqa rescore"""

from jobs import corpus_options, options
from jobs.options import Args, Commands, Result
from jobs.outline import outline_corpus
from qgcore.build.settings import ExtractSettings, LaunchSettings
from qgcore.pairs.settings import GenerateSettings

_EXAMPLE = "pivotqa rescore corpus --min-round-trip 1 --output strict\npivotqa rescore theirs.json --output cleaned"


def register(commands: Commands) -> None:
    parser = commands.add(
        "rescore", "score and filter existing pairs into a new corpus", rescore, _EXAMPLE, outline_corpus
    )
    parser.add_argument("input", metavar="INPUT", help="a corpus, or anyone's pairs in a gold format; may be a glob")
    corpus_options.add_corpus(parser)
    corpus_options.add_shard_size(parser)
    corpus_options.add_filters(parser)
    corpus_options.add_unanswerable(parser)
    options.add_execution(parser)
    options.add_device(parser)


def rescore(args: Args) -> Result:
    extraction, settings = options.settings_from(args, ExtractSettings), GenerateSettings.from_flat(vars(args))
    from qgcore.build.job import prepare_rescoring

    job = prepare_rescoring(args.input, args.output, extraction, settings, overwrite=args.overwrite)
    from jobs.run.corpus import build_with_report

    return build_with_report(job, options.settings_from(args, LaunchSettings))
