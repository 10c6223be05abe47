"""pivotqa adapt"""

from jobs import corpus_options, options
from jobs.adapt.settings import PARAGRAPHS, Adaptation
from jobs.options import Args, Commands, Result
from jobs.outline import outline_adaptation
from qgcore.build.settings import ExtractSettings, LaunchSettings

_EXAMPLE = (
    "pivotqa adapt reviews.jsonl --model distilbert-base-cased-distilled-squad --test questions.json --output mine"
)


def register(commands: Commands) -> None:
    summary = "train a reader further on questions generated from your text, and measure the change"
    parser = commands.add("adapt", summary, run, _EXAMPLE, outline_adaptation)
    corpus_options.add_inputs(parser)
    parser.add_argument("--model", required=True, metavar="READER", help="a trained reader on the hub, or its folder")
    options.add_output(parser)
    flags = parser.section("people's questions about such text")
    flags.add_argument("--gold", metavar="GOLD", help="train on these too, last")
    flags.add_argument("--test", metavar="GOLD", help="measure the change on these; their paragraphs are left out")
    options.add_setting(flags, Adaptation, "test_limit", int, "N", "score a fixed sample of N of them")
    flags = parser.section("the recipe")
    options.add_setting(flags, Adaptation, "teacher", str, "M", "a stronger reader, which labels the questions")
    options.add_setting(flags, Adaptation, "generator", str, "M", "shipped, base, or a folder written by `model train`")
    options.add_setting(flags, Adaptation, "per_paragraph", int, "K", "questions to ask of a paragraph")
    corpus_options.add_paragraphs(parser, sample=PARAGRAPHS)
    options.add_execution(parser)
    options.add_device(parser)


def run(args: Args) -> Result:
    settings, extraction = options.settings_from(args, Adaptation), options.settings_from(args, ExtractSettings)
    from jobs.adapt.adapting import adapt

    return adapt(args.inputs, args.output, settings, extraction, options.settings_from(args, LaunchSettings))
