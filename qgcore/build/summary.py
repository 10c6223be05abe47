"""What a job tells its user when it ends: its counts, and warnings of what it had to leave out."""

from typing import Any

from qgcore.build.job import Job
from qgcore.corpus.manifest import Manifest
from qgcore.inputs.exclusion import describe_exclusion
from qgcore.pairs.filters.foreign import language_note
from qgcore.progress import log

_SHOWN_EXAMPLES = 5
# The losses that are warned of, by the count's group and reason. Bad rows come last, to be in a run's last lines.
_LOSSES = {
    ("unmatched", "titles"): "titles of --include matched no article (a redirect is not followed)",
    ("unmatched", "categories"): "categories matched no article",
    ("requests", "refused"): "requests were refused by the writer's server",
    ("requests", "bad_reply"): "replies of the writer's server had no text",
    ("requests", "server_error"): "requests made the writer's server fail, and their candidates were rejected",
    ("server_pairs", "no_pair_in_reply"): "replies of the writer's server had no pair",
    ("server_pairs", "not_in_text"): "answers of the writer's server are not in their paragraph",
    ("coverage", "failed"): "paragraphs made a model fail",
    ("reuse", "damaged_shards"): "shards of the previous corpus are damaged, and were generated anew",
    ("answers", "not_in_text"): "answers that are not in their row's text were left out",
    ("answers", "ambiguous"): "answers that occur more than once, with no answer_start to say where, were left out",
    ("answers", "too_long"): "answers that are too long were left out",
    ("answers", "unreadable"): "cells of answers could not be read",
    ("questions", "too_long"): "questions whose paragraph is too long were left out",
    ("questions", "wrong_offset"): "questions whose answer is not at its answer_start were left out",
    ("offsets", "wrong_further_answer"): "further answers that are not at their answer_start were left out",
    ("pages", "malformed"): "malformed pages were left out",
    ("pages", "too_deep"): "pages that nest too deep were left out",
    ("pages", "failed"): "pages on which the cleaner failed were left out",
    ("pages", "unreadable"): "files could not be read, and were left out",
    ("paragraphs", "bad_row"): "bad rows were left out",
}


def summarise_corpus(job: Job, manifest: Manifest) -> dict[str, Any]:
    """Log the warnings about a job's finished corpus, and return its counts."""
    counts = manifest["counts"]
    paragraphs = counts["paragraphs"]
    if job.excluded and not any(reason.startswith("excluded") for reason in paragraphs):
        log.info("--exclude matched nothing; %s", "; ".join(describe_exclusion(url) for url, _ in job.excluded))

    wanted_share = manifest["recipe"].get("selection", {}).get("unanswerable")
    if wanted_share:
        unanswerable = counts.get("unanswerable", {})
        share = (unanswerable.get("kept", 0) + unanswerable.get("given", 0)) / max(1, counts["pairs"]["kept"])
        if share < 0.9 * wanted_share:
            log.warning(
                "%s", f"{share:.0%} of the kept rows are unanswerable, and not {wanted_share:.0%}; no more were found"
            )
    language_warning = language_note(manifest)
    if language_warning:
        log.warning("%s", language_warning)
    if not paragraphs["kept"]:
        has_no_articles = job.inputs[0].kind == "dump" and not counts.get("pages", {}).get("article")
        cause = "holds no articles" if has_no_articles else "gave no paragraph to keep"
        log.warning("%s: %s, so the corpus is empty", ", ".join(source.url for source in job.inputs[:3]), cause)
    for damage in manifest["partial"]:
        log.warning("the corpus is partial: %s", damage)

    for (group, reason), loss in _LOSSES.items():
        count = counts.get(group, {}).get(reason)
        if count:
            examples = manifest["examples"].get(f"{group}/{reason}", [])[:_SHOWN_EXAMPLES]
            log.warning("%d %s%s", count, loss, f", such as: {'; '.join(examples)}" if examples else "")
    return {"corpus": job.output, "shards": len(manifest["shards"]), **counts}
