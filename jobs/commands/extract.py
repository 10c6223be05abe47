"""pivotqa extract"""

from jobs import corpus_options, options
from jobs.options import Args, Commands, Result
from jobs.outline import outline_corpus
from qgcore.build.settings import ExtractSettings, LaunchSettings, RunChecks

_EXAMPLE = "pivotqa extract enwiki.xml.bz2 --output paragraphs\npivotqa extract docs/ --output passages"


def register(commands: Commands) -> None:
    parser = commands.add(
        "extract", "turn dumps, documents or tables into paragraphs in Parquet", extract, _EXAMPLE, outline_corpus
    )
    corpus_options.add_inputs(parser)
    corpus_options.add_corpus(parser)
    corpus_options.add_paragraphs(parser)
    options.add_execution(parser)


def extract(args: Args) -> Result:
    from qgcore.build.job import prepare

    extraction = options.settings_from(args, ExtractSettings)
    job = prepare(args.inputs, args.output, extraction, None, RunChecks(), overwrite=args.overwrite)
    from jobs.run.corpus import build_with_report

    return build_with_report(job, options.settings_from(args, LaunchSettings))
