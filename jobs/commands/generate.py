"""pivotqa generate"""

from jobs import corpus_options, options
from jobs.options import Args, Commands, Result
from jobs.outline import outline_corpus
from qgcore.build.settings import ExtractSettings, LaunchSettings, RunChecks
from qgcore.pairs.chat import KEY
from qgcore.pairs.settings import GenerateSettings
from qgcore.pivot.settings import SHIPPED_BEAMS, Decoding

_EXAMPLE = "pivotqa generate enwiki.xml.bz2 --sample 1000 --output corpus\npivotqa generate docs/ --output mine"


def register(commands: Commands) -> None:
    parser = commands.add(
        "generate", "turn dumps or paragraphs into question-answer pairs", generate, _EXAMPLE, outline_corpus
    )
    corpus_options.add_inputs(parser)
    corpus_options.add_corpus(parser)
    corpus_options.add_shard_size(parser)
    corpus_options.add_paragraphs(parser)

    flags = parser.section("how questions are written")
    text = (
        "shipped; base, which is better and slower, for GPUs; a folder written by `model train`; "
        "or with --writer-url, the server's name for its model"
    )
    options.add_setting(flags, GenerateSettings, "model", str, "M", text)
    text = f"have this OpenAI-compatible server word the questions; its key, if it wants one, is read from {KEY}"
    options.add_setting(flags, GenerateSettings, "writer_url", str, "URL", text)
    options.add_setting(flags, GenerateSettings, "backbone", str, "M", "a copy of the model's T5, if not on the hub")
    options.add_setting(flags, GenerateSettings, "tagger", str, "M", "take the answers from this named-entity model")
    text = "ask about every answer in this column of a table: a text, a JSON list or SQuAD's answers"
    options.add_setting(flags, ExtractSettings, "answers_column", str, "NAME", text)
    options.add_setting(flags, GenerateSettings, "per_paragraph", int, "K", "questions to ask of a paragraph")
    beams = f"1 is greedy (default: {SHIPPED_BEAMS} for the shipped model, and {Decoding.beams} for others)"
    options.add_setting(flags, GenerateSettings, "beams", int, "B", beams)
    text = "above 0, sample each question, seeded by --seed, in place of the search"
    options.add_setting(flags, GenerateSettings, "temperature", float, "T", text)
    corpus_options.add_filters(parser)
    corpus_options.add_unanswerable(parser)

    flags = parser.section("what it costs")
    options.add_setting(flags, RunChecks, "previous", str, "DIR", "reuse this corpus's pairs; may be a latest.json")
    flags.add_argument("--force-previous", action="store_true", help="even if another model or decoding wrote them")
    options.add_setting(flags, RunChecks, "max_new_paragraphs", int, "N", "stop before inference if more are new")
    flags.add_argument("--dry-run", action="store_true", help="time a small sample, and print what the run would take")
    options.add_execution(parser)
    options.add_device(parser)


def generate(args: Args) -> Result:
    extraction, checks = options.settings_from(args, ExtractSettings), options.settings_from(args, RunChecks)
    settings = GenerateSettings.from_flat(vars(args))
    from qgcore.build.job import prepare

    job = prepare(args.inputs, args.output, extraction, settings, checks, overwrite=args.overwrite)
    if job.previous:
        from qgcore.build.identity import warn_of_other_passages

        warn_of_other_passages(job, job.previous.url)
    if args.dry_run:
        from qgcore.build.estimate import estimate

        return estimate(job)
    from jobs.run.corpus import build_with_report

    return build_with_report(job, options.settings_from(args, LaunchSettings))
