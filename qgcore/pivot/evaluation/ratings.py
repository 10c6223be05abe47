"""People's ratings of generated questions (the paper's Table 2): a blind sheet, and its summary."""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from qgcore.errors import InputError, require_at_least
from qgcore.storage import files, formats, tables, text_files

FORMAT_VERSION = 1
CRITERIA = ("fluency", "answerable", "significance")


def write_sheet(
    predictions: Sequence[str], sheet: str, key: str, sample: int, *, overwrite: bool = False
) -> dict[str, Any]:
    """Each system's question for the same `sample` ids, shuffled. Only the key says whose a question is."""
    require_at_least(1, sample=sample)
    if taken := [url for url in (sheet, key) if files.exists(url) and not overwrite]:
        raise InputError(f"{taken[0]}: exists, and may belong to ratings already given; choose another name")
    systems = {url: _first_questions(url) for url in predictions}
    shared = sorted(set.intersection(*map(set, systems.values())))
    if not shared:
        raise InputError(f"{predictions[0]}: shares no id with the others; write all from the same gold questions")
    rng = random.Random(0)
    items = [(url, id_) for id_ in rng.sample(shared, min(sample, len(shared))) for url in systems]
    rng.shuffle(items)
    rows = [(number, *systems[url][id_], "", "", "") for number, (url, id_) in enumerate(items, 1)]
    owners = {str(number): {"system": url, "id": id_} for number, (url, id_) in enumerate(items, 1)}
    files.write_json(key, {"format_version": FORMAT_VERSION, "items": owners})
    files.write_chunks(sheet, tables.csv_lines([("item", "context", "question", *CRITERIA), *rows]))
    return {"sheet": files.absolute(sheet), "key": files.absolute(key), "items": len(items)}


def _first_questions(url: str) -> dict[str, tuple[str, str]]:
    found: dict[str, tuple[str, str]] = {}
    for line, row in text_files.read_json_lines(url):
        if not isinstance(row, dict) or not row.keys() >= {"id", "context", "question"}:
            raise InputError(f"{url}: line {line} lacks id, context or question; give predictions of `model eval`")
        found.setdefault(str(row["id"]), (row["context"], row["question"]))
    return found


def summarise(sheets: Sequence[str], key: str) -> dict[str, Any]:
    """Each system's mean of each criterion, over all filled cells of all sheets."""
    owners = formats.check_version(text_files.read_json(key), FORMAT_VERSION, key).get("items", {})
    given: dict[str, dict[str, list[float]]] = defaultdict(lambda: {name: [] for name in CRITERIA})
    for url in sheets:
        for line, row in tables.read_table(url, [[name] for name in ("item", *CRITERIA)]):
            if not (owner := owners.get(row["item"].strip().removesuffix(".0"))):
                raise InputError(f"{url}: line {line}: item {row['item']!r} is not in {key}; give the sheet's own key")
            for name in CRITERIA:
                if row[name].strip():
                    given[owner["system"]][name].append(_rating(row[name], f"{url}: line {line}: {name}"))
    if not given:
        raise InputError(f"{sheets[0]}: holds no rating; fill in its last three columns, from 1 to 5")
    summary = {}
    for system, ratings in sorted(given.items()):
        means = {name: fmean(values) for name, values in ratings.items() if values}
        summary[system] = {**means, "average": fmean(means.values()), "ratings": sum(map(len, ratings.values()))}
    return summary


def _rating(cell: str, place: str) -> float:
    try:
        if 1 <= (value := float(cell.replace(",", "."))) <= 5:
            return value
    except ValueError:
        pass
    raise InputError(f"{place} is {cell!r}; give a number from 1 to 5, or leave it empty")
