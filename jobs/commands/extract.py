"""pivotqa extract"""

import argparse

from jobs import options
from jobs.options import Args, Commands, Result
from qgcore.build.settings import DUMP_WORDS, ExtractSettings, GenerateSettings, Guards, Launch


def register(commands: Commands) -> None:
    parser = commands.add("extract", "turn MediaWiki dumps into prose paragraphs in Parquet", extract)
    parser.add_argument("inputs", nargs="+", metavar="DUMP", help="a file, URL or glob; may be compressed")
    add_corpus_options(parser)


def add_corpus_options(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser)
    options.add_setting(parser, ExtractSettings, "sample", int, "N", "take a uniform sample of N paragraphs")
    options.add_setting(parser, ExtractSettings, "seed", int, "S", "of the sample")
    options.add_setting(parser, ExtractSettings, "min_words", int, "N", f"of a paragraph (of a dump: {DUMP_WORDS[0]})")
    options.add_setting(parser, ExtractSettings, "max_words", int, "N", f"of a paragraph (of a dump: {DUMP_WORDS[1]})")
    options.add_exclude(parser)
    options.add_setting(parser, ExtractSettings, "licence", str, "NAME", "of text that is not Wikipedia's")
    parser.add_argument("--allow-partial", action="store_true", help="keep what a damaged dump gave")
    options.add_execution(parser)


def extract(args: Args, generation: GenerateSettings | None = None) -> Result:
    from qgcore.build.job import prepare

    extraction, guards = options.settings_from(args, ExtractSettings), options.settings_from(args, Guards)
    job = prepare(args.inputs, args.output, extraction, generation, guards)
    if generation and args.dry_run:
        from qgcore.build.estimate import estimate

        return estimate(job)
    from jobs.reports.report import describe
    from pipelines.launch import build_corpus

    return build_corpus(job, describe, options.settings_from(args, Launch))
