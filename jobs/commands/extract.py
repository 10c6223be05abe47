"""pivotqa extract"""

from jobs import corpus_options, options
from jobs.options import Args, Commands, Result
from jobs.outline import outline_corpus
from qgcore.build.settings import ExtractSettings, Guards, Launch

_EXAMPLE = "pivotqa extract enwiki-pages-articles-multistream.xml.bz2 --output paragraphs"


def register(commands: Commands) -> None:
    parser = commands.add(
        "extract", "turn MediaWiki dumps into prose paragraphs in Parquet", extract, _EXAMPLE, outline_corpus
    )
    parser.add_argument("inputs", nargs="+", metavar="DUMP", help="a file, URL or glob; may be compressed")
    corpus_options.add_corpus(parser)
    corpus_options.add_paragraphs(parser)
    options.add_execution(parser)


def extract(args: Args) -> Result:
    from qgcore.build.job import prepare

    job = prepare(args.inputs, args.output, options.settings_from(args, ExtractSettings), None, Guards())
    from jobs.run.corpus import build_with_report

    return build_with_report(job, options.settings_from(args, Launch))
