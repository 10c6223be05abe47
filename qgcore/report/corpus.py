"""A corpus's pages for people: report.html, the data card, and README.md.

The README is the data card under the Hugging Face hub's front matter, by which `datasets` loads the corpus. A page that
the user has edited is not replaced unasked.
"""

import hashlib
import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any

from qgcore.corpus import teacher_spans
from qgcore.corpus.manifest import DATA_CARD, FORMAT_VERSION, REPORT, WORK, Manifest, other_recipes, read_manifest
from qgcore.corpus.shard_files import files_of, first_damage
from qgcore.datasets.squad import Answer, question_from_row, read_questions, subset
from qgcore.errors import InputError
from qgcore.pairs.filters.foreign import language_note
from qgcore.pairs.filters.quality import is_calibrated
from qgcore.pairs.filters.table import reason_meanings, score_meanings
from qgcore.progress import log
from qgcore.report import reasons, statistics
from qgcore.report.render import render
from qgcore.storage import files
from qgcore.storage.locations import base_name

README = "README.md"

_SHOWN_ROWS = {"pairs": 150, "rejected": 100}
_SHOWN_DOCUMENTS = 200
_SHOWN_HEADINGS = 20
_SHOWN_PASSAGES = 3
_SHOWN_TEACHER_SPANS = 3
# The stages of the funnel, with the outcomes that go on to the next stage.
_STAGES = {"pages": ("article", "document"), "paragraphs": ("kept",), "pairs": ("kept",)}
_LOW_KEEP_RATE = 0.3  # about half of what the default models and filters keep on Wikipedia
# The hub refuses an upload whose licence is not one of its ids.
_HUB_LICENCES = {
    *("apache-2.0", "mit", "bsd-2-clause", "bsd-3-clause", "gfdl", "odbl", "odc-by", "cc0-1.0"),
    *(f"cc-by{terms}-{version}" for terms in ("", "-sa", "-nc", "-nc-sa") for version in ("3.0", "4.0")),
}
# A page's last line, its seal, is a comment with a digest of the rest, so that an edit shows.
_SEAL = b"<!-- pivotqa replaces this file unless it has been edited: %s -->\n"
_SEALED = re.compile(b"(.*)" + _SEAL % b"[0-9a-f]{16}", re.DOTALL)


def rewrite_report(folder: str, gold: str | None = None, *, overwrite: bool = False) -> dict[str, str]:
    """Write a finished corpus's pages again, and return where its data card and its report are.

    `gold` names questions for the report to set the pairs beside. An edited report or data card is refused unless
    `overwrite` is set, and then nothing is written.
    """
    folder = files.absolute(folder)
    manifest = read_manifest(folder)
    damage = first_damage(files_of(folder, manifest["shards"]))  # the report counts all rows, though it shows a sample
    if damage:
        raise damage
    pages = _render_pages(folder, manifest, gold)
    edited = _find_edited(folder, manifest, pages)
    for name in edited:
        if name != README and not overwrite:
            raise InputError(f"{folder}/{name}: has been edited; move it away, or pass --overwrite")
    _write_pages(folder, manifest, pages, keep=[name for name in edited if name == README])
    return {"data_card": f"{folder}/{DATA_CARD}", "report": f"{folder}/{REPORT}"}


def write_report(folder: str, manifest: Manifest, gold: str | None = None) -> None:
    """Write a corpus's pages as a step of its job. An edited page stays as it is, with a warning."""
    pages = _render_pages(folder, manifest, gold)
    _write_pages(folder, manifest, pages, keep=_find_edited(folder, manifest, pages))


def most_doubtful(documents: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Choose the summaries of documents that the report shows, with the files that lost the most first."""

    def doubt(document: Mapping[str, Any]) -> tuple[bool, float]:
        left_out = document["left_out"]
        losses = len(document["pages_without_text"]) + left_out.get("hole", 0) + left_out.get("fragment", 0)
        return document["passages"] == 0, losses / max(1, document["passages"])

    chosen = sorted(documents, key=doubt, reverse=True)[:_SHOWN_DOCUMENTS]
    return [{**document, "headings": document["headings"][:_SHOWN_HEADINGS]} for document in chosen]


def _write_pages(folder: str, manifest: Manifest, pages: Mapping[str, bytes], keep: list[str]) -> None:
    """Seal and write each page, but for those in `keep`, which the user has edited."""
    for name, page in pages.items():
        url = f"{folder}/{name}"
        if name in keep:
            log.warning("%s: is your own, and is left as it is; for a new one, move it away and run `report`", url)
            continue
        if manifest["format_version"] < FORMAT_VERSION and files.exists(url):
            # Without a seal, a small edit may have gone unseen.
            files.write_once(f"{folder}/{WORK}/earlier-{name}", files.read_bytes(url))
        files.write_bytes(url, _seal(page))


def _find_edited(folder: str, manifest: Manifest, pages: Mapping[str, bytes]) -> list[str]:
    """List the pages in the folder that the user wrote or changed."""
    edited = []
    for name, page in pages.items():
        url = f"{folder}/{name}"
        if not files.exists(url):
            continue
        stored = b"" if files.is_folder(url) else files.read_bytes(url)
        sealed = _SEALED.fullmatch(stored)
        if sealed:
            is_untouched = _seal(sealed[1]) == stored
        else:
            is_untouched = manifest["format_version"] < FORMAT_VERSION and _looks_generated(name, stored, page)
        if not is_untouched:
            edited.append(name)
    return edited


def _seal(page: bytes) -> bytes:
    """Append a digest of a page to it, by which a later edit shows."""
    return page + _SEAL % hashlib.sha256(page).hexdigest()[:16].encode()


def _looks_generated(name: str, stored: bytes, page: bytes) -> bool:
    """Tell whether a page with no seal, as earlier releases wrote them, shows no sign of an edit."""
    if name == REPORT:
        return stored.startswith(b"<!doctype html>") and b"Corpus report:" in stored and stored.endswith(b"</html>\n")

    def prose(card: bytes) -> list[bytes]:
        lines = (line for line in card.splitlines() if not line.startswith((b"|", b"# Data card:")))
        return b" ".join(lines).split()

    return name == DATA_CARD and prose(stored) == prose(page)


def _render_pages(folder: str, manifest: Manifest, gold: str | None) -> dict[str, bytes]:
    """Render the report, the data card and the README, by their file names."""
    counts = manifest["counts"]
    facts = {
        "name": base_name(folder.rstrip("/")),
        "manifest": manifest,
        "given": manifest["recipe"].get("generation", {}).get("writer") == "given",
        "funnel": {stage: (counts[stage], passing) for stage, passing in _STAGES.items() if stage in counts},
        "inputs": [base_name(source["url"]) for source in manifest["inputs"]],
        "recipe": {part: _describe_settings(settings) for part, settings in manifest["recipe"].items()},
    }
    card = render("data_card.md", **facts, other_recipes=other_recipes(manifest)) + b"\n"
    report = render("report.html", **facts, **_pair_details(folder, manifest, gold), **_file_details(folder, manifest))
    return {REPORT: report, DATA_CARD: card, README: _front_matter(manifest).encode() + card}


def _pair_details(folder: str, manifest: Manifest, gold: str | None) -> dict[str, Any]:
    """Gather the report's sample of pairs, their statistics, and any warnings about them."""
    counts = manifest["counts"]
    generation = manifest["recipe"].get("generation", {})
    kept = statistics.sample_rows(folder, manifest, "pairs")
    rejected = statistics.sample_rows(folder, manifest, "rejected", _SHOWN_ROWS["rejected"])
    shown = [_describe_pair(row) for row in kept[: _SHOWN_ROWS["pairs"]] + rejected]

    answerable = [question for question in map(question_from_row, kept) if question.answers]
    profiles = {"This corpus": statistics.profile(answerable)}
    if gold:
        answerable = [question for question in read_questions(gold) if question.answers]
        profiles[base_name(gold)] = statistics.profile(subset(answerable, statistics.MAX_PAIRS, seed=0))

    is_verified = "verifier" in generation
    pair_reasons = {"kept": "Passed every filter"} | reason_meanings()
    return {
        "profiles": profiles,
        "surveyed": len(kept),
        "pairs": shown,
        "meanings": {"pages": reasons.PAGES, "paragraphs": reasons.PARAGRAPHS, "pairs": pair_reasons},
        "scores": {
            name: text for name, text in score_meanings().items() if any(name in row["scores"] for row in shown)
        },
        "trade_off": statistics.quality_trade_off(folder, manifest) if is_verified else [],
        "calibrated": is_verified and is_calibrated(generation),
        "foreign": language_note(manifest),
        "low_keep_rate": _low_keep_rate(counts.get("pairs", {})),
    }


def _file_details(folder: str, manifest: Manifest) -> dict[str, Any]:
    """Gather the report's account of how each document was read."""
    documents = manifest.get("documents", [])
    document_ids = [document["document_id"] for document in documents]
    unread = (manifest["examples"].get(f"pages/{reason}", []) for reason in ("unreadable", "other_format"))
    return {
        "documents": documents,
        "passages": statistics.sample_passages(folder, manifest, document_ids, _SHOWN_PASSAGES),
        "left_out_meanings": reasons.PARAGRAPHS | reasons.BLOCKS,
        "unread_files": [example for examples in unread for example in examples][:_SHOWN_DOCUMENTS],
    }


def _low_keep_rate(pairs: dict[str, int]) -> dict[str, Any] | None:
    """Return the keep rate and the commonest reason for rejection, if few candidates were kept."""
    kept = pairs.get("kept", 0)
    total = sum(pairs.values())
    if kept >= _LOW_KEEP_RATE * total:
        return None
    return {"rate": kept / total, "reason": max(sorted(pairs.keys() - {"kept"}), key=pairs.__getitem__)}


def _describe_settings(settings: dict[str, Any]) -> dict[str, str]:
    """Put each setting of a recipe's part into words."""

    def describe(value: Any) -> str:
        if isinstance(value, dict):  # a model or a file
            name = posixpath.basename(value["name"]) if value["name"].startswith(("/", "./")) else value["name"]
            return f"{name} at {value['revision'][:12]}"
        return ", ".join(map(describe, value)) if isinstance(value, list) else str(value)

    return {name: describe(value) for name, value in settings.items() if value not in (None, [])}


def _describe_pair(row: dict[str, Any]) -> dict[str, Any]:
    """Prepare a pair's row for the report, with its context split around the answer."""
    answer, *_ = question_from_row(row).answers or [Answer("", 0)]
    return row | {
        "reason": row.get("reason", "kept"),
        "parts": (row["context"][: answer.start], answer.text, row["context"][answer.end :]),
        "teacher_answers": [
            (row["context"][start:end], probability)
            for start, end, probability in teacher_spans.from_row(row)[:_SHOWN_TEACHER_SPANS]
        ],
        "link": row["url"] if (row["url"] or "").startswith(("https://", "http://")) else None,
        "page": row.get("page"),
        "scores": {name: value for name, value in row["scores"].items() if value is not None},
    }


def _front_matter(manifest: Manifest) -> str:
    """Write the hub's YAML header. It holds none of the user's text, so nothing needs quoting."""
    lines = ["---"]
    if manifest.get("licence"):
        hub_id = "-".join(manifest["licence"].lower().split())
        lines.append(f"license: {hub_id if hub_id in _HUB_LICENCES else 'other'}")
    default_table = "pairs" if "selection" in manifest["recipe"] else "paragraphs"
    if default_table == "pairs":
        lines += ["task_categories: [question-answering]", "task_ids: [extractive-qa]"]
    tables = [
        name for name in ("pairs", "paragraphs", "rejected") if any(name in shard for shard in manifest["shards"])
    ]
    lines += ["tags: [pivotqa]", "configs:" if tables else "configs: []"]
    for table in tables:
        lines += [f"- config_name: {table}", f"  data_files: {table}/shard-*.parquet"]
        if table == default_table:
            lines.append("  default: true")
    return "\n".join([*lines, "---", "", ""])
