"""The sums that a manifest's counts must keep. A job checks them before it finishes, and `verify` afterwards."""

from collections import Counter
from collections.abc import Iterator

from qgcore.corpus.manifest import Manifest


def imbalances(manifest: Manifest) -> Iterator[str]:
    """Each sum that does not hold, in words."""
    counts = {group: Counter(reasons) for group, reasons in manifest["counts"].items()}
    paragraphs, pairs = counts["paragraphs"], counts.get("pairs", Counter())

    def rows(table: str) -> int:
        return sum(shard[table]["rows"] for shard in manifest["shards"] if table in shard)

    sums = [
        ("paragraphs", paragraphs["kept"], rows("paragraphs"), "in its shards"),
        ("pairs", pairs["kept"], rows("pairs"), "in its shards"),
        ("rejected pairs", pairs.total() - pairs["kept"], rows("rejected"), "in its shards"),
    ]
    if "paragraphs_read" in manifest:
        sums.append(("paragraphs", paragraphs.total(), manifest["paragraphs_read"], "read from the input"))
    if "generation" in manifest["recipe"]:
        sums.append(("coverage", counts.get("coverage", Counter()).total(), paragraphs["kept"], "paragraphs"))
    if reuse := counts.get("reuse"):
        sums.append(("reuse", reuse["new"] + reuse["reused"], paragraphs["kept"], "paragraphs"))
    if "questions" in counts:
        given = pairs.total() - counts.get("unanswerable", Counter()).total()
        sums.append(("given questions", counts["questions"]["usable"], given, "candidates"))
    for what, counted, found, where in sums:
        if counted != found:
            yield f"miscounts the {what} ({counted:,} counted, {found:,} {where})"
