"""How close the extracted prose is to what a reader of Wikipedia sees."""

import re
from collections import Counter, defaultdict
from typing import Any

from benchmarks.strip_code import stripped_articles
from qgcore.counters import Counters
from qgcore.paragraph import Paragraph
from qgcore.storage.text_files import read_json_lines
from qgcore.wiki.articles import read_paragraphs
from qgcore.wiki.dump.splits import plan_splits
from qgcore.wiki.wikitext.cleaner import clean

MIN_WORDS = 10  # shorter lines are mostly labels and typed lists, and would dilute every rate

_UNIT_POWER = re.compile(r"(?<![A-Za-z])([kcdmμn]?m|mi|ft|in|yd|(?<=/)s)([²³])")
# What a reader would see as damage, judged from the text alone. These share nothing with the cleaner.
_DAMAGE_SIGNS = {
    "wiki markup": r"\{\{|\}\}|\[\[|\]\]|\{\||\|\}|'''?\w|^[*#:;|!=]|==|__[A-Z]+__|\[https?://",
    "HTML": r"</?[a-zA-Z]+(?: [^<>]*)?/?>|<!--|-->|&#?\w+;|\b(?:style|class|align|colspan|rowspan)=",
    "caption": r"\b(?:thumb|upright|\d+px)\||\b(?:File|Image|Category):\S",
    "formula": r"\\[a-zA-Z]{2,}|formula_\d|[\x00-\x08\x0b-\x1f\ufffd]",
    "emptied brackets": r"(?<!\w)\(\s*\)|\(\s*[,;:]|[,;:]\s*\)|\(\s|\s\)",
    "stranded punctuation": r'\w\s+[,;](?:\s|$)|\w\s+\.(?:\s+[A-Z]|$)|,\s*[,;]|,\s*\.(?!\.|\d| \.)|(?<!\S)""|^[,;.)] ',
    "missing words": r"\b(?:the|an|approximately|than|between)[,.;)](?:\s|$)|\S  +[a-z]"
    r"|\b(?:the|an|of|approximately|between) (?:of|and|is|was)\b(?![-'])|\b(?:is|was|are|about) (?:long|wide|tall)[,.]",
    "cut sentence": r"^(?:where|which|and|or|is|was|are|with|of|to)\b|\b(?:the|an|of|by|as|is|are|and|that|to),?$|,$",
}
_DAMAGE_PATTERNS = {name: re.compile(pattern) for name, pattern in _DAMAGE_SIGNS.items()}


def run(data: str) -> dict[str, Any]:
    """Compare the extracted prose with what MediaWiki rendered, on the files of the data folder."""
    wiki = data.rstrip("/") + "/wiki"
    bench = f"{wiki}/dumps/bench-multistream.xml.bz2"
    rendered = [row for _, row in read_json_lines(f"{wiki}/rendered-2016.jsonl.xz")]
    counters = Counters()
    texts = [paragraph.text for paragraph in _extract(bench, counters) if _is_long(paragraph.text)]
    stripped = [line.strip() for text in stripped_articles(bench) for line in text.split("\n") if _is_long(line)]
    left_out = counters.counts["paragraphs"]
    prose = len(texts) + left_out.total()  # a flawed paragraph counts whatever its length
    return {
        "cases": check_cases([case for _, case in read_json_lines(f"{wiki}/cases.jsonl")]),
        "rendered": compare_rendered(rendered, _extract(f"{wiki}/dumps/enwiki-2016.xml.bz2", Counters())),
        "visibly_damaged": {
            "pivotqa": _count_damage(texts),
            # The two ends of the scale, by the same judge.
            "mediawiki": _count_damage([row["text"] for row in rendered]),
            "strip_code": _count_damage(stripped),
        },
        "left_out": {
            "holes": _share(left_out["hole"], prose),
            "any_flaw": _share(left_out.total(), prose),
            "reasons": dict(left_out.most_common()),
        },
    }


def check_cases(cases: list[dict[str, Any]]) -> dict[str, Any]:
    """Clean each case's wikitext, and compare it with the paragraphs or strings that the case expects."""
    failed = []
    for case in cases:
        paragraphs = [prose.text for prose in clean(case["wikitext"]) if not prose.flaw]
        joined = " ".join(paragraphs)
        if (
            paragraphs != [_normalize_spaces(text) for text in case.get("paragraphs", paragraphs)]
            or any(_normalize_spaces(text) not in joined for text in case.get("contains", []))
            or any(text in joined for text in case.get("lacks", []))
        ):
            failed.append(case["id"])
    return {"passed": len(cases) - len(failed), "of": len(cases), "failed": failed}


def compare_rendered(rendered: list[dict[str, Any]], extracted: list[Paragraph]) -> dict[str, Any]:
    """Count the rendered paragraphs whose article gave that very text, but for runs of white space.

    The reference has lost the markup of km<sup>2</sup>, so the `folded` measures take km² and km2 for the same.
    """
    shares: dict[str, Any] = {}
    for name, form in (("exact", str), ("folded", fold_units)):
        by_title = defaultdict(set)
        for paragraph in extracted:
            by_title[paragraph.title].add(form(paragraph.text))
        matched = [row for row in rendered if form(_normalize_spaces(row["text"])) in by_title[row["title"]]]
        templated = (sum(bool(row["templates"]) for row in rows) for rows in (matched, rendered))
        shares |= {name: _share(len(matched), len(rendered)), f"templated_{name}": _share(*templated)}
    return shares


def visible_damage(text: str) -> str | None:
    """Name the first sign of damage. A slip that the article itself holds counts too, as it cannot be told apart."""
    return next((name for name, pattern in _DAMAGE_PATTERNS.items() if pattern.search(text)), None)


def fold_units(text: str) -> str:
    """Write the powers of units as plain digits, as in km2."""
    return _UNIT_POWER.sub(lambda unit: unit[1] + {"²": "2", "³": "3"}[unit[2]], text)


def _extract(dump: str, counters: Counters) -> list[Paragraph]:
    return [paragraph for split in plan_splits(dump) for paragraph in read_paragraphs(split, counters)]


def _count_damage(texts: list[str]) -> dict[str, Any]:
    signs = Counter(filter(None, map(visible_damage, texts)))
    return _share(signs.total(), len(texts)) | {"signs": dict(signs.most_common())}


def _share(count: int, total: int) -> dict[str, Any]:
    return {"count": count, "of": total, "percent": round(100 * count / total, 2) if total else None}


def _is_long(text: str) -> bool:
    return len(text.split()) >= MIN_WORDS


def _normalize_spaces(text: str) -> str:
    return " ".join(text.split())
