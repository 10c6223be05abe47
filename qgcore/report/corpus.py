"""A corpus's report.html, data card and README.md."""

import posixpath
from typing import Any

from qgcore.corpus import statistics
from qgcore.corpus.manifest import DATA_CARD, REPORT
from qgcore.datasets.squad import Answer, question_from_row, read_questions, subset
from qgcore.metrics.language import foreign_warning
from qgcore.pairs.filters.quality import is_calibrated
from qgcore.pairs.filters.table import reason_meanings, score_meanings
from qgcore.report import reasons
from qgcore.report.readme import write_readme
from qgcore.report.render import render, write_page
from qgcore.storage import files

_SHOWN = {"pairs": 150, "rejected": 100}
_STAGES = {"pages": ("article", "document"), "paragraphs": ("kept",), "pairs": ("kept",)}  # and what goes on from each
_LOW_KEEP_RATE = 0.3  # about half of what the default models and filters keep on Wikipedia


def describe(folder: str, manifest: dict[str, Any], gold: str | None = None) -> None:
    """`gold` names questions to set the pairs beside."""
    samples = {"pairs": statistics.sample(folder, manifest, "pairs")}
    samples["rejected"] = statistics.sample(folder, manifest, "rejected", _SHOWN["rejected"])
    profiles = {"This corpus": statistics.profile([q for q in map(question_from_row, samples["pairs"]) if q.answers])}
    if gold:
        answered = [question for question in read_questions(gold) if question.answers]
        profiles[posixpath.basename(gold)] = statistics.profile(subset(answered, statistics.MOST_PAIRS, seed=0))
    counts = manifest["counts"]
    facts = {
        "name": posixpath.basename(folder.rstrip("/")),
        "manifest": manifest,
        "given": manifest["recipe"].get("generation", {}).get("writer") == "given",
        "funnel": {stage: (counts[stage], passing) for stage, passing in _STAGES.items() if stage in counts},
        "inputs": [posixpath.basename(source["url"]) for source in manifest["inputs"]],
        "recipe": {part: dict(_flat(settings)) for part, settings in manifest["recipe"].items()},
    }
    shown = [_shown(row) for table, count in _SHOWN.items() for row in samples[table][:count]]
    pair_reasons = {"kept": "Passed every filter"} | reason_meanings()
    verified = "verifier" in manifest["recipe"].get("generation", {})
    details = {
        "profiles": profiles,
        "surveyed": len(samples["pairs"]),
        "pairs": shown,
        "meanings": {"pages": reasons.PAGES, "paragraphs": reasons.PARAGRAPHS, "pairs": pair_reasons},
        "scores": {
            name: text for name, text in score_meanings().items() if any(name in row["scores"] for row in shown)
        },
        "trade_off": statistics.quality_trade_off(folder, manifest) if verified else [],
        "calibrated": verified and is_calibrated(manifest["recipe"]["generation"]),
        "foreign": foreign_warning(counts.get("language", {}).get("not_english", 0), counts["paragraphs"]["kept"]),
        "low_keep_rate": _low_keep_rate(counts.get("pairs", {})),
    }
    write_page(f"{folder}/{REPORT}", "report.html", **facts, **details)
    card = render("data_card.md", **facts)
    files.write_bytes(f"{folder}/{DATA_CARD}", card)
    write_readme(folder, manifest, card)


def _low_keep_rate(pairs: dict[str, int]) -> dict[str, Any] | None:
    """The rate and the commonest reason, if few candidates were kept."""
    kept, total = pairs.get("kept", 0), sum(pairs.values())
    if kept >= _LOW_KEEP_RATE * total:
        return None
    return {"rate": kept / total, "reason": max(sorted(pairs.keys() - {"kept"}), key=pairs.__getitem__)}


def _flat(settings: dict[str, Any]) -> list[tuple[str, str]]:
    def text(value: Any) -> str:
        if isinstance(value, dict):  # a model or a file; where it lay is no part of the recipe
            name = value["name"] if not value["name"].startswith("/") else posixpath.basename(value["name"])
            return f"{name} at {value['revision'][:12]}"
        return ", ".join(map(text, value)) if isinstance(value, list) else str(value)

    return [(name, text(value)) for name, value in settings.items() if value not in (None, [])]


def _shown(row: dict[str, Any]) -> dict[str, Any]:
    (answer,), context = question_from_row(row).answers or [Answer("", 0)], row["context"]
    link = row["url"] if (row["url"] or "").startswith(("https://", "http://")) else None
    parts = context[: answer.start], answer.text, context[answer.end :]
    scores = {name: value for name, value in row["scores"].items() if value is not None}
    return row | {"reason": row.get("reason", "kept"), "parts": parts, "link": link, "scores": scores}
