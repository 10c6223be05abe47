"""Drop pronunciations and other asides, with the brackets and commas that they would leave behind."""

import re

from qgcore.wiki.wikitext.marks import ASIDE, GAP, HOLE, SOUND, SOUND_END

_SOUND = f"{SOUND}[^{SOUND}{SOUND_END}]*+{SOUND_END}"
_LABEL = (
    r"(?:(?:[A-Z][a-z]++ ){0,2}(?:[Pp]ronounced|[Pp]ronunciation)(?: in [A-Z][a-z]++| as)?:?"
    r"|(?:[A-Z][A-Za-z.]*+ ?){1,3}+:|also|or|often|locally|commonly|sometimes|US|UK|IPA)"
)
_LABELLED = rf"(?:(?<![^ (,;{GAP}]){_LABEL}[ ,{GAP}]*+){{0,3}}+{_SOUND}"
_SOUNDS = re.compile(rf"{_LABELLED}(?:[ ,{GAP}]{{0,8}}+{_LABELLED})*+[ {GAP}]*+")
_AFTER_NAME = re.compile(rf"(?<=''')[ {GAP}]*+{_SOUND}(?:[ ,{GAP}]*+{_SOUND})*+[ {GAP}]*+")
_NEEDS_OBJECT = re.compile(r"\b(?:as|to|is|are|was|of|the|a|like|from|than|with|and|in|for|by|not|becomes?) $")
_BRACKETS = re.compile(r"\((?:[^()]++|\([^()]*+\))*+\)")
_CLAUSE_END = re.compile(r";(?= )(?![^()]{0,200}\))")
_SEPARATORS = re.compile(rf"&#?\w++;|[ ,;{GAP}]++")  # an entity's semicolon parts nothing
_GAP_BEFORE_STOP = re.compile(rf" {GAP}[ {GAP}]{{0,20}}+(?=[,.;:)](?!\w))")
_DOUBLED_COMMA = re.compile(rf",{GAP}++ ?(?=[,.;](?!\w))")


def drop_sounds_after_name(line: str) -> str:
    """Drop the pronunciation in `'''Name''' /neɪm/ is`. It needs the bold marks, so it runs before they go."""
    return _AFTER_NAME.sub(GAP + " " + GAP, line)


def drop_asides(text: str) -> str:
    """Drop what is only an aside. A pronunciation that its sentence needs is kept."""
    if "(" in text:
        text = _BRACKETS.sub(_tidy_brackets, text)
    if SOUND in text:
        text = text.replace(SOUND + SOUND_END, GAP).replace(SOUND, "").replace(SOUND_END, "")
    if " " + GAP in text:
        text = _GAP_BEFORE_STOP.sub(GAP, text)
    text = _DOUBLED_COMMA.sub("", text)
    return text.replace(GAP, "").replace(ASIDE, HOLE)


def _tidy_brackets(brackets: re.Match[str]) -> str:
    text = brackets[0]
    if text.isprintable():  # holds no mark
        return text
    if "(" in text[1:]:
        text = "(" + _BRACKETS.sub(_tidy_brackets, text[1:])
    if ASIDE in text:
        text = "(" + ";".join(GAP if ASIDE in clause else clause for clause in _CLAUSE_END.split(text[1:-1])) + ")"
    if SOUND in text:
        text = _SOUNDS.sub(_drop_sounds, text)
    if GAP not in text:
        return text
    text = _SEPARATORS.sub(_tidy_separators, text)
    return GAP if text == "()" else text


def _drop_sounds(sounds: re.Match[str]) -> str:
    """Drop a run of pronunciations if it makes up a clause, or ends one that is whole without it."""
    text = sounds.string
    start, end = sounds.span()
    opens_clause = text[max(start - 8, 0) : start].rstrip(" " + GAP).endswith(("(", ";"))
    closes_clause = text.startswith((",", ";", ")", "or "), end) or (opens_clause and not text[end].islower())
    return GAP if closes_clause and not _NEEDS_OBJECT.search(text, max(start - 10, 0), start) else sounds[0]


def _tidy_separators(run: re.Match[str]) -> str:
    """Reduce the separators around something dropped to the strongest one, or to none beside a bracket."""
    if GAP not in run[0]:
        return run[0]
    if run.string[run.start() - 1] == "(" or run.string[run.end()] == ")":
        return ""
    separator = next((mark for mark in ";," if mark in run[0]), "")
    return f"{separator} " if " " in run[0] else separator
