"""What a reader would see as damage, judged from the text alone. It shares nothing with the cleaner."""

import re

_SIGNS = {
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
_PATTERNS = {name: re.compile(pattern) for name, pattern in _SIGNS.items()}


def visible_damage(text: str) -> str | None:
    """The first sign of damage. A slip that the article itself holds counts too, as it cannot be told apart."""
    return next((name for name, pattern in _PATTERNS.items() if pattern.search(text)), None)
