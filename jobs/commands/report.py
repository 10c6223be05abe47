"""pivotqa report"""

from jobs.options import Args, Commands, Result
from qgcore.corpus.manifest import DATA_CARD, REPORT, read_manifest
from qgcore.corpus.shard_files import files_of, first_damage
from qgcore.storage import files


def register(commands: Commands) -> None:
    example = "pivotqa report corpus --gold dev-v1.1.json"
    parser = commands.add("report", "write a corpus's report.html, data card and README.md again", report, example)
    parser.add_argument("corpus", metavar="DIR", help="a folder written by `extract` or `generate`")
    parser.add_argument("--gold", metavar="SQUAD", help="set the pairs beside these questions")


def report(args: Args) -> Result:
    from qgcore.report.corpus import describe

    folder = files.absolute(args.corpus)
    manifest = read_manifest(folder)
    if damage := first_damage(files_of(folder, manifest["shards"])):  # it counts all, though it shows a sample
        raise damage
    describe(folder, manifest, args.gold)
    return {"data_card": f"{folder}/{DATA_CARD}", "report": f"{folder}/{REPORT}"}
