"""pivotqa export"""

from jobs import options
from jobs.options import Args, Commands, Result
from qgcore.build.settings import FORMATS, ExportSettings


def register(commands: Commands) -> None:
    parser = commands.add("export", "write a corpus's pairs for other tools, or for people to review", write)
    parser.add_argument("corpus", metavar="DIR", help="a folder written by `generate`")
    parser.add_argument("--format", required=True, type=str.lower, choices=FORMATS)
    parser.add_argument("--output", required=True, metavar="PATH", help="the file to write; for beir, the folder")
    options.add_setting(parser, ExportSettings, "min_round_trip", float, "F1", "select again at this threshold")
    options.add_setting(parser, ExportSettings, "min_question_score", float, "X", "select again at this threshold")
    options.add_setting(parser, ExportSettings, "min_standalone", float, "X", "select again at this threshold")
    options.add_setting(parser, ExportSettings, "hold_out", float, "SHARE", "of the documents, written apart")
    options.add_setting(parser, ExportSettings, "sample", int, "N", "write only a random N pairs to a file")


def write(args: Args) -> Result:
    from qgcore.export import export

    return export(args.corpus, args.output, options.settings_from(args, ExportSettings))
