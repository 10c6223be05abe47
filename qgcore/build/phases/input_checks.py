"""The checks that end the extract phase: was enough of the input read, and did --include or --category choose any?"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from qgcore.counters import Counters
from qgcore.errors import InputError, PivotQAError
from qgcore.inputs import answers
from qgcore.inputs.choice import UNMATCHED, Choice, Criterion
from qgcore.inputs.reading import SplitReport

MAX_FAILED_SHARE = 0.01  # of a dump's pages, and of a table's rows
ALLOWED_FAILURES = 5  # however small the input, unless they are most of it

_FAILED_PAGES = ("failed", "too_deep", "malformed")
_MAX_UNMATCHED_EXAMPLES = 1000


def check_losses(counters: Counters, reports: Sequence[SplitReport], *, allow_partial: bool) -> list[str]:
    """Raise the first serious loss of input. With `allow_partial`, describe them all instead."""
    losses = [
        *(InputError(damage) for report in reports for damage in report.damage),
        *_failed_pages(counters),
        *_bad_rows(counters, sum(report.table_rows for report in reports)),
        *_unread_folders(reports),
        *_missing_answers(counters),
    ]
    if losses and not allow_partial:
        remedy = "fix or fetch the input again, or keep what was read with --allow-partial"
        raise type(losses[0])(f"{losses[0]}; {remedy}")
    return list(map(str, losses))


def check_choice(choice: Choice, reports: Sequence[SplitReport], counters: Counters) -> None:
    """Count the titles and categories that chose no article, and refuse a run in which none did."""
    matched = {Criterion(*criterion) for report in reports for criterion in report.chosen_by}
    unmatched = sorted(choice.criteria() - matched)
    if not matched:
        names = ", ".join(repr(criterion.name) for criterion in unmatched[:3])
        others = " or the others" if len(unmatched) > 3 else ""
        remedy = "check the spelling; redirects, subcategories and categories that a template adds are not followed"
        raise InputError(f"no article was chosen by {names}{others}; {remedy}")
    for index, criterion in enumerate(unmatched):
        counters.add(UNMATCHED, criterion.kind, example=criterion.name if index < _MAX_UNMATCHED_EXAMPLES else None)


def _failed_pages(counters: Counters) -> Iterator[PivotQAError]:
    failed = Counter({reason: counters.counts["pages"][reason] for reason in _FAILED_PAGES})
    tried = failed.total() + counters.counts["pages"]["article"]
    if _are_too_many(failed.total(), tried):
        share = f"{failed.total():,} of {tried:,} pages, over {MAX_FAILED_SHARE:.0%}"
        yield PivotQAError(f"the cleaner failed on {share}, such as {_example(counters, 'pages', failed)!r}")


def _bad_rows(counters: Counters, table_rows: int) -> Iterator[InputError]:
    bad = counters.counts["paragraphs"]["bad_row"]
    if _are_too_many(bad, table_rows):
        share = f"{bad:,} of {table_rows:,} rows cannot be read, over {MAX_FAILED_SHARE:.0%}"
        yield InputError(f"{counters.examples['paragraphs/bad_row'][0]}; {share}")


def _unread_folders(reports: Sequence[SplitReport]) -> Iterator[InputError]:
    """Find the folders of which most documents and tables could not be read."""
    read: Counter[str] = Counter()
    unread: dict[str, list[str]] = defaultdict(list)
    for report in reports:
        read.update(report.files_read)
        for folder, causes in report.files_unread.items():
            unread[folder] += causes
    for folder, causes in unread.items():
        if len(causes) > read[folder]:
            share = f"{len(causes):,} of its {len(causes) + read[folder]:,} documents and tables cannot be read"
            yield InputError(f"{folder}: {share}, such as {causes[0]}")


def _missing_answers(counters: Counters) -> Iterator[InputError]:
    """Notice if most given answers are not in their rows, as when the wrong column was named."""
    counts = counters.counts["answers"]
    lost = Counter({reason: counts[reason] for reason in (answers.NOT_IN_TEXT, answers.UNREADABLE)})
    if lost.total() > counts.total() / 2:
        share = f"{lost.total():,} of {counts.total():,} answers are not in their row's text"
        yield InputError(f"{_example(counters, 'answers', lost)}; {share}")


def _are_too_many(failures: int, total: int) -> bool:
    return failures > max(MAX_FAILED_SHARE * total, min(ALLOWED_FAILURES, total / 2))


def _example(counters: Counters, group: str, reasons: Counter[str]) -> str:
    ((commonest, _),) = reasons.most_common(1)
    return counters.examples[f"{group}/{commonest}"][0]
