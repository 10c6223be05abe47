"""pivotqa extract"""

import argparse

from jobs import options
from jobs.options import Args, Commands, Result
from qgcore.corpus.settings import ExtractSettings, GenerateSettings


def register(commands: Commands) -> None:
    parser = commands.add("extract", "turn MediaWiki dumps into prose paragraphs in Parquet", extract)
    parser.add_argument("inputs", nargs="+", metavar="DUMP", help="a file, URL or glob; may be compressed")
    options.add_setting(parser, ExtractSettings, "min_words", int, "N", "leave out shorter paragraphs")
    options.add_setting(parser, ExtractSettings, "max_words", int, "N", "leave out longer paragraphs")
    add_corpus_options(parser)


def add_corpus_options(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser)
    options.add_setting(parser, ExtractSettings, "sample", int, "N", "take a uniform sample of N paragraphs")
    options.add_setting(parser, ExtractSettings, "seed", int, "S", "of the sample")
    options.add_exclude(parser)
    parser.add_argument("--allow-partial", action="store_true", help="keep what a damaged dump gave")
    options.add_execution(parser)


def extract(args: Args, generation: GenerateSettings | None = None) -> Result:
    from qgcore.corpus.job import prepare

    job = prepare(args.inputs, args.output, options.settings_from(args, ExtractSettings), generation)
    from pipelines.launch import build_corpus

    return build_corpus(job, workers=args.workers, overwrite=args.overwrite, beam_args=args.beam_args)
