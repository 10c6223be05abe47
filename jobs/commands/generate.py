"""pivotqa generate"""

from jobs import options
from jobs.commands.extract import add_corpus_options, extract
from jobs.options import Args, Commands, Result
from qgcore.build.settings import SHIPPED_MIN_QUESTION_SCORE, ExtractSettings, GenerateSettings, Guards, filters_named


def register(commands: Commands) -> None:
    parser = commands.add("generate", "turn dumps or paragraphs into question-answer pairs", generate)
    text = "a dump, a folder written by `extract`, a table of paragraphs, or text, Markdown or HTML documents"
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=text)
    add_corpus_options(parser)
    options.add_setting(parser, ExtractSettings, "text_column", str, "NAME", "of a table (default: text or context)")
    options.add_setting(parser, GenerateSettings, "model", str, "M", "a folder written by `model train`")
    options.add_setting(parser, GenerateSettings, "backbone", str, "M", "a copy of the model's T5, if not on the hub")
    options.add_setting(parser, GenerateSettings, "tagger", str, "M", "take the answers from this named-entity model")
    options.add_setting(parser, GenerateSettings, "per_paragraph", int, "K", "questions to ask of a paragraph")
    options.add_setting(parser, GenerateSettings, "beams", int, "B", "1 is greedy")
    options.add_setting(
        parser, GenerateSettings, "filters", filters_named, "LIST|none", "which filters judge the pairs"
    )
    options.add_setting(parser, GenerateSettings, "reader", str, "M", "the round-trip filter's reader")
    options.add_setting(parser, GenerateSettings, "min_round_trip", float, "F1", "of that reader's answer, 0 to 1")
    text = f"of the filter `unsure` (default: {SHIPPED_MIN_QUESTION_SCORE} for the shipped model, none for another)"
    options.add_setting(parser, GenerateSettings, "min_question_score", float, "X", text)
    options.add_setting(parser, GenerateSettings, "gate", str, "M", "for the filter `standalone`, off unless listed")
    options.add_setting(parser, GenerateSettings, "min_standalone", float, "X", "0 to 1 (default: the gate's own)")
    options.add_setting(parser, ExtractSettings, "shard_size", int, "N", "paragraphs a shard (default: up to 2000)")
    options.add_device(parser)
    options.add_setting(parser, Guards, "previous", str, "DIR", "reuse this corpus's pairs; may be a latest.json")
    parser.add_argument("--force-previous", action="store_true", help="even if another model or decoding made them")
    options.add_setting(parser, Guards, "max_new_paragraphs", int, "N", "stop before inference if more need it")
    parser.add_argument("--dry-run", action="store_true", help="time a small sample, and print what the run would take")


def generate(args: Args) -> Result:
    return extract(args, options.settings_from(args, GenerateSettings))
