"""The commands that build, inspect and export a corpus."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, cast

from jobs.command import command
from jobs.formatting import format_corpus
from jobs.planning.long_command import LongCommand
from jobs.results import CorpusResult, ExportResult
from qgcore.build.settings import CorpusSettings, ExtractSettings, Inputs, LaunchSettings, ParagraphSettings, RunChecks
from qgcore.export.settings import ExportSettings
from qgcore.pairs.settings import FilterSettings, GenerateSettings
from qgcore.settings import DryRun, Overwrite, Setting, select

if TYPE_CHECKING:
    from qgcore.build.job import Job

OutputFolder = Annotated[str, Setting("The folder to write.", "DIR", role="output")]
CorpusFolder = Annotated[str, Setting("The output folder of `extract`, `generate` or `rescore`.", "DIR", role="input")]


def _build(long_command: LongCommand, job: "Job", launch: LaunchSettings) -> CorpusResult:
    from jobs.planning.corpus import CorpusPlan
    from jobs.run.corpus import build_with_report

    plan = CorpusPlan(job, launch, timed=long_command.dry_run)
    work = partial(build_with_report, job, launch)
    return cast(CorpusResult, long_command.carry_out(job.output, plan.stages, work, plan.figures, is_corpus=True))


@dataclass(frozen=True)
class ExtractArguments(LaunchSettings, CorpusSettings, ParagraphSettings):
    inputs: Inputs
    _: KW_ONLY
    output: OutputFolder
    dry_run: DryRun = False


@command(
    "extract",
    ExtractArguments,
    "pivotqa extract enwiki.xml.bz2 --output paragraphs\npivotqa extract docs/ --output passages",
    format=format_corpus,
)
def extract(arguments: ExtractArguments) -> CorpusResult:
    """Turn dumps, documents or tables into paragraphs in Parquet.

    The same call resumes an interrupted run, or finds it finished.

    Returns:
        The corpus's folder, and the counts of what was kept and left out.

    Example:
        >>> pivotqa.extract("docs/", output="passages")["paragraphs"]["kept"]
    """
    long_command = LongCommand(dry_run=arguments.dry_run)
    from qgcore.build.job import prepare

    extraction = select(ExtractSettings, arguments)
    job = prepare(arguments.inputs, arguments.output, extraction, None, RunChecks(), overwrite=arguments.overwrite)
    return _build(long_command, job, select(LaunchSettings, arguments))


@dataclass(frozen=True)
class GenerateArguments(LaunchSettings, RunChecks, GenerateSettings, ExtractSettings):
    inputs: Inputs
    _: KW_ONLY
    output: OutputFolder
    dry_run: DryRun = False


@command(
    "generate",
    GenerateArguments,
    "pivotqa generate enwiki.xml.bz2 --sample 1000 --exclude dev-v1.1.json --output corpus\n"
    "pivotqa generate docs/ --output mine",
    format=format_corpus,
)
def generate(arguments: GenerateArguments) -> CorpusResult:
    """Turn dumps, documents, tables or paragraphs into question-answer pairs.

    The same call resumes an interrupted run, or finds it finished.

    Returns:
        The corpus's folder, and the counts of what was kept and left out. A dry run returns its estimate instead.

    Example:
        >>> pivotqa.generate("enwiki.xml.bz2", output="corpus", sample=1000, exclude="dev-v1.1.json")["pairs"]["kept"]
    """
    long_command = LongCommand(dry_run=arguments.dry_run)
    from qgcore.build.job import prepare

    job = prepare(
        arguments.inputs,
        arguments.output,
        select(ExtractSettings, arguments),
        select(GenerateSettings, arguments),
        select(RunChecks, arguments),
        overwrite=arguments.overwrite,
    )
    return _build(long_command, job, select(LaunchSettings, arguments))


@dataclass(frozen=True)
class RescoreArguments(LaunchSettings, CorpusSettings, FilterSettings):
    input: Annotated[str, Setting("A corpus, or anyone's pairs in a gold format. It may be a glob.", role="input")]
    _: KW_ONLY
    output: OutputFolder
    dry_run: DryRun = False


@command(
    "rescore",
    RescoreArguments,
    "pivotqa rescore corpus --min-quality 0.9 --output strict\npivotqa rescore theirs.json --output cleaned",
    format=format_corpus,
)
def rescore(arguments: RescoreArguments) -> CorpusResult:
    """Score and filter existing pairs into a new corpus.

    It writes no question, and runs only the scorers that are new or changed.

    Returns:
        The new corpus's folder, and the counts of what was kept and rejected.

    Example:
        >>> pivotqa.rescore("corpus", output="strict", min_quality=0.9)["pairs"]["kept"]
    """
    long_command = LongCommand(dry_run=arguments.dry_run)
    from qgcore.build.job import prepare_rescoring

    job = prepare_rescoring(
        arguments.input,
        arguments.output,
        select(ExtractSettings, arguments),
        select(FilterSettings, arguments),
        overwrite=arguments.overwrite,
    )
    return _build(long_command, job, select(LaunchSettings, arguments))


@dataclass(frozen=True)
class ExportArguments(ExportSettings):
    corpus: Annotated[
        Sequence[str], Setting("A corpus; or reviewed sheets or gold files, which are merged.", "INPUT", role="input")
    ]
    _: KW_ONLY
    output: Annotated[str, Setting("The file to write, or the folder for `beir`.", "PATH", role="output")]
    overwrite: Overwrite = False


@command("export", ExportArguments, "pivotqa export corpus --format squad --output pairs.json")
def export(arguments: ExportArguments) -> ExportResult:
    """Write a corpus's pairs for other tools, or for people to review.

    Returns:
        The number of pairs in each file, the counts of those left out, and for `beir` the scores of BM25.

    Example:
        >>> pivotqa.export("corpus", format="squad", output="pairs.json", hold_out=0.1)["pairs"]
    """
    from qgcore.export import exporting

    settings = select(ExportSettings, arguments)
    return cast(
        ExportResult, exporting.export(arguments.corpus, arguments.output, settings, overwrite=arguments.overwrite)
    )


@dataclass(frozen=True)
class CorpusArguments:
    corpus: CorpusFolder


@dataclass(frozen=True)
class StatusArguments:
    folder: Annotated[str, Setting("The output folder of any command.", "DIR", role="input")]


@command("status", StatusArguments, "pivotqa status gs://bucket/corpus\npivotqa status reader")
def status(arguments: StatusArguments) -> dict[str, Any]:
    """Tell whether a job is running, stopped, failed or finished, with its stage, rate and time left."""
    from jobs.planning.status import status

    return status(arguments.folder)


@command("verify", CorpusArguments, "pivotqa verify corpus")
def verify(arguments: CorpusArguments) -> dict[str, int]:
    """Check a corpus's checksums, schema, offsets, ids and counts."""
    from qgcore.corpus.verify import verify

    return verify(arguments.corpus)


@dataclass(frozen=True)
class ReportArguments:
    corpus: CorpusFolder
    _: KW_ONLY
    gold: Annotated[str | None, Setting("Compare the pairs with these questions.", role="input")] = None
    overwrite: Overwrite = False


@command("report", ReportArguments, "pivotqa report corpus --gold dev-v1.1.json")
def report(arguments: ReportArguments) -> dict[str, Any]:
    """Write a corpus's report.html, data card and README.md again."""
    from qgcore.report.corpus import rewrite_report

    return rewrite_report(arguments.corpus, arguments.gold, overwrite=arguments.overwrite)
