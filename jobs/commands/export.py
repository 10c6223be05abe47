"""pivotqa export"""

from jobs import corpus_options, options
from jobs.options import Args, Commands, Result
from qgcore.export.settings import FORMATS, ExportSettings
from qgcore.pairs.filters import table


def register(commands: Commands) -> None:
    example = "pivotqa export corpus --format squad --output pairs.json"
    parser = commands.add("export", "write a corpus's pairs for other tools, or for people to review", write, example)
    parser.add_argument("corpus", metavar="DIR", help="a folder written by `generate`")
    parser.add_argument("--format", required=True, type=str.lower, choices=FORMATS)
    parser.add_argument("--output", required=True, metavar="PATH", help="the file to write; for beir, the folder")
    flags = parser.section("which pairs")
    corpus_options.add_new_thresholds(flags)
    options.add_setting(flags, ExportSettings, "hold_out", float, "SHARE", "of the documents, written apart")
    options.add_setting(flags, ExportSettings, "sample", int, "N", "write only a random N pairs to a file")


def write(args: Args) -> Result:
    from qgcore.export.exporting import export

    thresholds = {setting: least for setting in table.thresholds() if (least := vars(args)[setting]) is not None}
    return export(args.corpus, args.output, ExportSettings(args.format, thresholds, args.hold_out, args.sample))
