"""Turn Wikipedia dumps or any text into question-answer pairs, and train better readers with them.

Each function does what the command of the same name does, and takes that command's settings as keywords.

Example:
    >>> import pivotqa
    >>> pivotqa.generate("docs/", output="corpus")
    >>> pivotqa.open_corpus("corpus").to_arrow()
"""

from jobs.commands.corpus import export, extract, generate, rescore
from jobs.commands.experiments import adapt, transfer
from jobs.commands.reader import evaluate_reader, train_reader
from jobs.parser import installed_version
from jobs.results import AdaptResult, CorpusResult, EvaluationResult, ExportResult, TrainingResult, TransferResult
from pivotqa.corpus import Corpus, open_corpus
from qgcore.api import DirectAnswer, Generator, answer
from qgcore.errors import InputError, PivotQAError

__version__ = installed_version()

__all__ = [
    "AdaptResult",
    "Corpus",
    "CorpusResult",
    "DirectAnswer",
    "EvaluationResult",
    "ExportResult",
    "Generator",
    "InputError",
    "PivotQAError",
    "TrainingResult",
    "TransferResult",
    "adapt",
    "answer",
    "evaluate_reader",
    "export",
    "extract",
    "generate",
    "open_corpus",
    "rescore",
    "train_reader",
    "transfer",
]
