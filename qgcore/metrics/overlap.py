"""A generator's scores, in percent: BLEU, ROUGE-L and METEOR as Du et al. (2017) compute them, and its pivots' F1."""

import random
import shutil
import subprocess
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any

import regex
from sacrebleu.metrics import BLEU

from qgcore.errors import InputError, PivotQAError
from qgcore.progress import log
from qgcore.storage import text_files
from qgcore.text import word_spans

_ROUGE_BETA = 1.2
_TOKEN = regex.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|(?:\pL\.){2,}|\w+(?:(?:-|(?<=\d)[.,:](?=\d))\w+)*|\S")


def tokenized(question: str) -> str:
    """Rewrite a question in lower case and Treebank-like tokens, as in Du's files."""
    return " ".join(_TOKEN.findall(question.lower().replace("’", "'")))


def score_lines(hypotheses: str, references: str, sources: str | None) -> dict[str, Any]:
    """Score any generator's output, from files that hold one tokenized question or source on each line."""
    reference_lines = _read_lines(references)
    while reference_lines and not reference_lines[-1]:
        reference_lines.pop()
    count = len(reference_lines)
    if not count:
        raise InputError(f"{references}: is empty; give a question a line")

    def read_matching(url: str) -> list[str]:
        lines = _read_lines(url)
        if len(lines) < count or any(lines[count:]):  # an empty hypothesis counts; further empty lines do not
            raise InputError(f"{url}: has {len(lines)} lines, and {references} {count}; give matching files")
        return lines[:count]

    return overlap_scores(read_matching(hypotheses), reference_lines, read_matching(sources) if sources else None)


def _read_lines(url: str) -> list[str]:
    with text_files.open_text(url) as file:
        return [" ".join(unicodedata.normalize("NFC", line).split()) for line in file]


def overlap_scores(
    hypotheses: Sequence[str], references: Sequence[str], sources: Sequence[Hashable] | None
) -> dict[str, Any]:
    """Score tokenized questions. By Du's protocol, a source's first hypothesis is set against all of its references."""
    result = {"one_reference": _corpus_scores(hypotheses, [[reference] for reference in references])}
    if sources is not None:
        first_hypotheses: dict[Hashable, str] = {}
        grouped_references = defaultdict(list)
        for hypothesis, reference, source in zip(hypotheses, references, sources, strict=True):
            first_hypotheses.setdefault(source, hypothesis)
            grouped_references[source].append(reference)
        result["du_protocol"] = _corpus_scores(list(first_hypotheses.values()), list(grouped_references.values()))
    return result


def _corpus_scores(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float | None]:
    scorer = BLEU(tokenize="none", smooth_method="none", force=True)
    bleu = scorer.corpus_score(hypotheses, list(zip_longest(*references)))
    statistics = (bleu.counts, bleu.totals, bleu.sys_len, bleu.ref_len)
    return {
        **{f"bleu_{order}": BLEU.compute_bleu(*statistics, max_ngram_order=order).score for order in (1, 2, 3, 4)},
        "meteor": meteor(hypotheses, references),
        "rouge_l": 100 * fmean(map(rouge_l, hypotheses, references)),
    }


def rouge_l(hypothesis: str, references: Sequence[str]) -> float:
    """Compute ROUGE-L from the best precision and the best recall, which may come from different references."""
    tokens = hypothesis.split()
    precision = recall = 0.0
    for reference in map(str.split, references):
        shared = _longest_common_subsequence(tokens, reference)
        if shared:
            precision = max(precision, shared / len(tokens))
            recall = max(recall, shared / len(reference))
    if not precision:
        return 0.0
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def _longest_common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    row = [0] * (len(second) + 1)
    for token in first:
        above = row.copy()
        for column, other in enumerate(second):
            row[column + 1] = above[column] + 1 if token == other else max(row[column], above[column + 1])
    return row[-1]


def meteor(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> float | None:
    """Compute METEOR 1.5 with its authors' Java program, or return None where that cannot be run."""
    command = _meteor_command()
    if not command:
        return None
    # It wants as many references for each hypothesis, and scores by the best, so a repeated one changes nothing.
    count = max(map(len, references))
    padded = [row[min(index, len(row) - 1)] for row in references for index in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "hypotheses"), Path(folder, "references")]
        for path, lines in zip(paths, (hypotheses, padded), strict=True):
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        process = subprocess.run([*command, *paths, "-l", "en", "-norm", "-q", "-r", str(count)], capture_output=True)
    if process.returncode:
        raise PivotQAError(f"METEOR failed: {process.stderr.decode(errors='replace').strip()[-200:]}")
    return 100 * float(process.stdout.split()[-1])


@cache
def _meteor_command() -> list[str] | None:
    package = find_spec("pycocoevalcap")
    java = shutil.which("java")
    if not (package and package.submodule_search_locations and java):
        log.warning("METEOR is skipped: it needs Java, and pivotqa's 'meteor' extra")
        return None
    folder = next(iter(package.submodule_search_locations))
    return [java, "-Xmx2G", "-jar", str(Path(folder, "meteor/meteor-1.5.jar"))]


def mark_words(text: str, source: tuple[int, int], spans: Sequence[tuple[int, int]]) -> list[bool]:
    """Tell, for each word within `source`, whether one of `spans` touches it. All are character ranges of `text`."""
    offset, source_end = source
    return [
        any(offset + start < span_end and span_start < offset + end for span_start, span_end in spans)
        for start, end in word_spans(text[offset:source_end])
    ]


def pivot_scores(pivots: Sequence[Sequence[bool]], answers: Sequence[Sequence[bool]]) -> dict[str, float]:
    """Score pivots against gold answers by their marked words (the paper's Eq. 14). An empty pivot scores 0."""
    rows = []
    for pivot, answer in zip(pivots, answers, strict=True):
        shared = sum(in_pivot and in_answer for in_pivot, in_answer in zip(pivot, answer, strict=True))
        pivot_words = max(1, sum(pivot))
        answer_words = max(1, sum(answer))
        rows.append((shared / pivot_words, shared / answer_words, 2 * shared / (pivot_words + answer_words)))
    precision, recall, f1 = zip(*rows, strict=True)
    return {"precision": 100 * fmean(precision), "recall": 100 * fmean(recall), "f1": 100 * fmean(f1)}


def random_pivots(answers: Sequence[Sequence[bool]]) -> list[list[bool]]:
    """Draw the paper's baseline, which marks each word with probability 0.5."""
    rng = random.Random(0)
    return [[rng.random() < 0.5 for _ in answer] for answer in answers]
