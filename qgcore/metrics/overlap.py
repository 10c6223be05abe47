"""BLEU, ROUGE-L and METEOR of generated questions, in percent, as Du et al. (2017) compute them."""

from collections.abc import Hashable, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any

import regex
from sacrebleu.metrics import BLEU

from qgcore.errors import InputError
from qgcore.metrics.meteor import meteor
from qgcore.storage import text_files

_ROUGE_BETA = 1.2
_TOKEN = regex.compile(r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|(?:\pL\.){2,}|\w+(?:(?:-|(?<=\d)[.,:](?=\d))\w+)*|\S")


def tokenized(question: str) -> str:
    """Lower case and Treebank-like tokens, as in Du's files."""
    return " ".join(_TOKEN.findall(question.lower().replace("’", "'")))


def overlap_scores(
    hypotheses: Sequence[str], references: Sequence[str], sources: Sequence[Hashable] | None
) -> dict[str, Any]:
    """Of tokenized lines. By Du's protocol, a source's first hypothesis is set against all of its references."""
    result = {"one_reference": _scores(hypotheses, [[reference] for reference in references])}
    if sources is not None:
        groups: dict[Hashable, tuple[str, list[str]]] = {}
        for hypothesis, reference, source in zip(hypotheses, references, sources, strict=True):
            groups.setdefault(source, (hypothesis, []))[1].append(reference)
        result["du_protocol"] = _scores(*zip(*groups.values(), strict=True))
    return result


def _scores(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float | None]:
    whole = BLEU(tokenize="none", smooth_method="none", force=True).corpus_score(
        hypotheses, list(zip_longest(*references))
    )
    counts = whole.counts, whole.totals, whole.sys_len, whole.ref_len
    return {
        **{f"bleu_{order}": BLEU.compute_bleu(*counts, max_ngram_order=order).score for order in (1, 2, 3, 4)},
        "meteor": meteor(hypotheses, references),
        "rouge_l": 100 * fmean(map(rouge_l, hypotheses, references)),
    }


def rouge_l(hypothesis: str, references: Sequence[str]) -> float:
    """From the best precision and the best recall, which may come from different references."""
    own = hypothesis.split()
    shared = [(_common_length(own, tokens), len(tokens)) for tokens in map(str.split, references)]
    if not (longest := max(length for length, _ in shared)):
        return 0.0
    precision, recall = longest / len(own), max(length / total for length, total in shared if total)
    return (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)


def _common_length(first: Sequence[str], second: Sequence[str]) -> int:
    """Of the longest common subsequence."""
    row = [0] * (len(second) + 1)
    for token in first:
        above = row.copy()
        for at, other in enumerate(second):
            row[at + 1] = above[at] + 1 if token == other else max(row[at], above[at + 1])
    return row[-1]


def score_lines(hypotheses: str, references: str, sources: str | None) -> dict[str, Any]:
    """Of any generator's output: files with a question a line, split on white space as they are."""
    columns, urls = [], list(filter(None, (hypotheses, references, sources)))
    for url in urls:
        with text_files.open_text(url) as file:
            columns.append([" ".join(line.split()) for line in file])
    while columns[1] and not columns[1][-1]:  # an empty hypothesis counts; empty lines at the end do not
        columns[1].pop()
    if not (count := len(columns[1])):
        raise InputError(f"{references}: is empty; give a question a line")
    for url, lines in zip(urls, columns, strict=True):
        if len(lines) < count or any(lines[count:]):
            raise InputError(f"{url}: has {len(lines)} lines, and {references} {count}; give matching files")
    return overlap_scores(columns[0][:count], columns[1], columns[2][:count] if sources else None)
