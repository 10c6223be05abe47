"""The results of the library's functions. Each is a plain dict, and is what the command prints with --json."""

from typing import Any, NotRequired, TypedDict

Counts = dict[str, int]  # by reason, such as "kept" or "too_short"


class DryRunResult(TypedDict, total=False):
    """What a dry run returns in place of its command's usual result. docs/long-jobs.md explains it."""

    stages: list[dict[str, Any]]  # each one's name, amount, unit and hours
    hours: float
    disk_bytes: int
    free_bytes: int | None


class CorpusResult(DryRunResult, total=False):
    """The result of `extract`, `generate` or `rescore`. docs/corpus-format.md lists every group of counts."""

    corpus: str
    shards: int
    pages: Counts
    left_out: Counts
    paragraphs: Counts
    pairs: Counts
    coverage: Counts
    reuse: Counts
    requests: Counts  # these two come only with a server
    tokens: Counts


class ExportResult(TypedDict):
    """The result of `export`."""

    pairs: dict[str, int]  # by the file that holds them
    left_out: NotRequired[Counts]
    held_out: NotRequired[dict[str, int]]  # how many `documents` `of` all
    collection: NotRequired[dict[str, Any]]
    bm25: NotRequired[dict[str, dict[str, float]]]  # recall and nDCG from 0 to 1, for "train" and "test"
    also_relevant: NotRequired[Counts]  # how many other `passages` answer how many `questions`
    negatives: NotRequired[Counts]  # the passages that the reader ruled out
    unchecked: NotRequired[Counts]  # the pairs whose other passages the reader could not judge


class TrainingResult(TypedDict):
    """The result of `train_reader`."""

    reader: str  # its folder
    base: dict[str, str]
    stages: dict[str, dict[str, float]]  # the questions, steps, loss and minutes of "synthetic" and of "gold"
    hardware: str
    settings: dict[str, Any]
    fingerprint: str
    max_answer_tokens: int
    no_answer_threshold: NotRequired[float]
    stored_labels: NotRequired[dict[str, str]]  # by stage, the revision of the teacher whose labels it learnt


class Scores(TypedDict):
    """Exact match and F1 in percent, over a number of questions."""

    exact_match: float
    f1: float
    questions: int


class EvaluationResult(TypedDict, total=False):
    """The result of `evaluate_reader`. Questions that have no answers are not scored."""

    exact_match: float
    f1: float
    questions: int
    missing: int
    answerable: Scores  # these three come only with unanswerable questions
    unanswerable: Scores
    no_answer_threshold: float
    max_answer_tokens: int
    answers_over_limit: int
    questions_shortened: int
    scored_by_characters: int


class Interval(TypedDict):
    """An estimate with its 95% interval."""

    mean: float
    low: float
    high: float


class ComparedReader(TypedDict):
    """One reader's scores in `adapt`."""

    exact_match: Interval
    f1: Interval
    gain_over: dict[str, dict[str, Interval]]  # by control, then by measure
    questions: int
    scored_by_characters: NotRequired[int]
    questions_a_second: float


class AdaptResult(TypedDict):
    """The result of `adapt`."""

    reader: str  # its folder
    paragraphs: int
    pairs: int
    skipped_bad_rows: NotRequired[int]
    scores: NotRequired[dict[str, ComparedReader]]  # by role, if there is a test set
    max_answer_tokens: NotRequired[int]
    verdict: str


class ArmScores(TypedDict):
    """One arm's mean scores in an experiment."""

    exact_match: float
    f1: float
    gain_over: dict[str, dict[str, Interval]]  # by control, then by measure


class TransferResult(DryRunResult, total=False):
    """The result of `transfer`. Only a dry run has the last two keys."""

    scores: dict[str, dict[str, ArmScores]]  # by test set, then by arm
    outputs: dict[str, str]  # the paths of the results, report, curves and readers
    unfinished: list[str]  # the cells that are yet to be scored, if any are
    weights: list[str]  # the folders of the readers that have their weights
    cells: list[dict[str, Any]]
    hardware: str
