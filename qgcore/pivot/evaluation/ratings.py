"""People's ratings of generated questions (the paper's Table 2): a blind sheet, and the summary of its ratings."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from qgcore.errors import InputError, require_at_least
from qgcore.progress import log
from qgcore.storage import files, formats, locations, outputs, tables, text_files

FORMAT_VERSION = 1
CRITERIA = ("fluency", "answerable", "significance")


class _Prediction(NamedTuple):
    context: str
    question: str


class _Item(NamedTuple):
    """What the key says about a row of the sheet."""

    system: str  # the name of its predictions file
    id: str
    digest: str | None = None  # of its question. Keys from before 0.3 have none


def write_sheet(
    predictions: Sequence[str], sheet: str, key: str, sample: int, *, overwrite: bool = False
) -> dict[str, Any]:
    """Write each system's question for the same `sample` ids, shuffled. Only the key says whose a question is."""
    require_at_least(1, sample=sample)
    outputs.require_distinct(predictions, [sheet, key])
    systems = {locations.redact(url): _read_predictions(url) for url in predictions}
    shared_ids = sorted(set.intersection(*map(set, systems.values())))
    if not shared_ids:
        raise InputError(f"{predictions[0]}: shares no id with the others; write all from the same gold questions")
    rng = random.Random(0)
    sampled_ids = rng.sample(shared_ids, min(sample, len(shared_ids)))
    order = [(system, question_id) for question_id in sampled_ids for system in systems]
    rng.shuffle(order)

    rows: list[Sequence[object]] = [("item", "context", "question", *CRITERIA)]
    items = {}
    for number, (system, question_id) in enumerate(order, 1):
        prediction = systems[system][question_id]
        rows.append((number, prediction.context, prediction.question, "", "", ""))
        items[str(number)] = _Item(system, question_id, _digest(prediction.question))._asdict()
    with outputs.output_files(overwrite=overwrite) as staged:
        staged.write(key, [files.json_bytes({"format_version": FORMAT_VERSION, "items": items})])
        staged.write(sheet, tables.csv_lines(rows))
    return {"sheet": files.absolute(sheet), "key": files.absolute(key), "items": len(items)}


def summarise(sheets: Sequence[str], key: str) -> dict[str, Any]:
    """Compute each system's mean of each criterion, over all filled cells of all sheets. The key must be theirs."""
    items = _read_key(key)
    ratings: dict[str, dict[str, list[float]]] = defaultdict(lambda: {name: [] for name in CRITERIA})
    for url in sheets:
        context_of: dict[str, str] = {}
        for line, row in tables.read_table(url, [[name] for name in ("item", "question", *CRITERIA)]):
            place = f"{url}: line {line}"
            item = items.get(row["item"].strip().removesuffix(".0"))
            if item is None:
                raise InputError(f"{place}: item {row['item']!r} is not in {key}; give the sheet's own key")
            if item.digest:
                matches = item.digest == _digest(row["question"])
            else:  # all that is known is that the items of one id are about one context
                context = _digest(row.get("context", ""))
                matches = context_of.setdefault(item.id, context) == context
            if not matches:
                raise InputError(
                    f"{place}: is not the question that {key} has from {item.system}; "
                    "give the sheet's own key, and leave its questions as they were"
                )
            for name in CRITERIA:
                if row[name].strip():
                    ratings[item.system][name].append(_parse_rating(row[name], f"{place}: {name}"))
    if not ratings:
        raise InputError(f"{sheets[0]}: holds no rating; fill in its last three columns, from 1 to 5")
    summary = {}
    for system, by_criterion in sorted(ratings.items()):
        means = {name: fmean(values) for name, values in by_criterion.items() if values}
        summary[system] = {**means, "average": fmean(means.values()), "ratings": sum(map(len, by_criterion.values()))}
    return summary


def _read_predictions(url: str) -> dict[str, _Prediction]:
    """Read the first question that a system wrote for each id."""
    predictions: dict[str, _Prediction] = {}
    for line, row in text_files.read_json_lines(url):
        if not isinstance(row, dict) or not row.keys() >= {"id", "context", "question"}:
            raise InputError(f"{url}: line {line} lacks id, context or question; give predictions of `model eval`")
        predictions.setdefault(str(row["id"]), _Prediction(row["context"], row["question"]))
    return predictions


def _read_key(url: str) -> dict[str, _Item]:
    """Read the items by their numbers. Missing digests are taken from the predictions files, where those remain."""
    stored = formats.check_version(text_files.read_json(url), FORMAT_VERSION, url)
    try:
        items = {number: _Item(**item) for number, item in stored["items"].items()}
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{url}: is not the key of a sheet; give the one that `model sheet` wrote") from error
    undigested = {item.system for item in items.values() if not item.digest}
    # A key is data, so it is not allowed to send a request anywhere.
    systems = {name: _read_predictions(name) for name in undigested if "://" not in name and files.exists(name)}
    for number, item in items.items():
        prediction = systems.get(item.system, {}).get(item.id)
        if prediction:
            items[number] = item._replace(digest=_digest(prediction.question))
    unchecked = sorted({item.system for item in items.values() if not item.digest})
    if unchecked:
        log.warning("%s: cannot be fully checked against the sheets without %s", url, ", ".join(unchecked))
    return items


def _digest(text: object) -> str:
    """Hash a text's ASCII letters and digits, which survive whatever a spreadsheet does to quotes and encodings."""
    return formats.digest(re.sub(r"[^A-Za-z0-9]", "", str(text)).lower())


def _parse_rating(cell: str, place: str) -> float:
    try:
        rating = float(cell.replace(",", "."))
    except ValueError:
        rating = 0
    if not 1 <= rating <= 5:
        raise InputError(f"{place} is {cell!r}; give a number from 1 to 5, or leave it empty")
    return rating
