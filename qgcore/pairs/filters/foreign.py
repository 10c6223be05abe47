"""Pairs in other languages, which no model that knows only English may score or judge.

Such a pair has the score `foreign`. A reader that the user names checks it as usual. Otherwise the server that wrote it
answers its question, and without a server it goes unchecked. pivotqa's own generators write English whatever they are
given, so their questions never count as foreign.
"""

from collections.abc import Mapping
from typing import Any

from qgcore.metrics.language import foreign_warning
from qgcore.pairs.candidate import Candidate
from qgcore.pairs.writer import has_pivot_questions
from qgcore.storage import hub

FOREIGN = "foreign"
SERVER_ROUND_TRIP = "server_round_trip"
SCORES = {
    FOREIGN: "1 if the paragraph is not in English, so that no model which knows only English has scored the pair",
    SERVER_ROUND_TRIP: "The overlap (F1, 0 to 1) between the answer and the server's own answer to the question",
}


def knows_only_english(model: hub.ModelRef) -> bool:
    """Tell whether a model is one of pivotqa's defaults, which are English. Any other is the user's to vouch for."""
    is_default = model.name in hub.DEFAULT_REVISIONS or model.revision in hub.DEFAULT_REVISIONS.values()
    return is_default or model.name.startswith(hub.SHIPPED_NAME)


def checked_by(candidate: Candidate) -> str:
    """Name what has answered a foreign pair's question: `reader`, `server` or `nothing`."""
    if "round_trip" in candidate.scores:
        return "reader"
    return "server" if SERVER_ROUND_TRIP in candidate.scores else "nothing"


def language_note(manifest: Mapping[str, Any]) -> str | None:
    """Say what other languages mean for a corpus's pairs, if it has enough of them to matter."""
    counts = manifest["counts"]
    if has_pivot_questions(manifest["recipe"].get("generation", {})):
        return foreign_warning(counts.get("language", {}).get("not_english", 0), counts["paragraphs"]["kept"])
    checks = counts.get("foreign_checked_by")
    if not checks:
        return None
    shares = ", ".join(f"{checker}: {count:,}" for checker, count in checks.items())
    note = (
        f"{sum(checks.values()):,} pairs are not in English, so no model that knows only English has judged or "
        f"labelled them (checked by {shares})"
    )
    return f"{note}; to check them, give a --reader that knows their language" if "nothing" in checks else note
