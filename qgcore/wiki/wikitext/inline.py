"""Render the markup within a line: bold and italics, HTML tags, raised or lowered text, and language variants."""

import re

from qgcore.wiki.wikitext.marks import GAP, HOLE

INLINE_TAGS = (
    "abbr|b|bd[io]|big|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|noinclude|onlyinclude|q|r[bpt]|ruby|s"
    "|samp|small|span|strike|strong|time|tt|u|var|wbr"
)

_QUOTES = re.compile(r"(''+)")
_TAG = re.compile(rf"</?(?i:(br)|{INLINE_TAGS})(?=[\s/>])[^<>]*+>")
_SCRIPT = re.compile(r"<(su[pb])(?: [^<>]*+)?>([^<>]*+)</su[pb] *>", re.IGNORECASE)
_RAISED = dict(zip("0123456789+-−–=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿ", strict=True))
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ORDINAL = re.compile(r"st|nd|rd|th|er?|re|ème|[oaºª]")
_FOOTNOTE = re.compile(r"\[[^][]*\]")

# The language converter's `-{…}-`, by which Chinese, Serbian and some other wikis show a page in two scripts.
_VARIANT = r"(?:ban|crh|gan|iu|kk|ku|mni|sh|shi|sr|tg|tly|uz|wuu|zgh|zh)(?:-[A-Za-z]++)*+"
_VARIANT_MARKUP = re.compile(r"-\{((?:[^{}]++|\{\{[^{}]*+\}\})*+)\}-")
_VARIANT_FLAGS = re.compile(rf"((?:\s*+(?:[ADHNRT-]|{_VARIANT})\s*+;?)*+)\|")
_VARIANT_RULE = re.compile(rf"(?:^|;)\s*+(?:([^;]*?)=>\s*+)?{_VARIANT}\s*+:")
_NAME_EDGES = re.compile(r"[A-Za-z0-9)\]][A-Za-z0-9(\[]")


def strip_quotes(line: str) -> str:
    """Remove bold and italics, keeping the apostrophes that MediaWiki shows."""
    if "'''" not in line:
        return line.replace("''", "")
    parts = _QUOTES.split(line)
    runs = range(1, len(parts), 2)  # the indexes of the runs of quote marks
    bold_runs = [index for index in runs if len(parts[index]) in (3, 4)]
    bold_italic_count = sum(1 for index in runs if len(parts[index]) >= 5)
    italic_count = len(runs) - len(bold_runs)
    for index in runs:
        length = len(parts[index])
        parts[index] = "'" * (1 if length == 4 else max(length - 5, 0))
    if bold_runs and italic_count % 2 and (len(bold_runs) + bold_italic_count) % 2:
        # Both are unbalanced, so one bold mark is really an apostrophe and an italic mark.
        parts[min(bold_runs, key=lambda index: _apostrophe_rank(parts[index - 1]))] += "'"
    return "".join(parts)


def _apostrophe_rank(before: str) -> int:
    """Rank a place for that apostrophe as MediaWiki does: after a one-letter word, after any word, after a space."""
    if before.endswith(" "):
        return 2
    return 0 if before[-2:-1] == " " else 1


def render_tags(text: str) -> str:
    """Remove the tags that only style their text, and render superscripts and subscripts."""
    text = _TAG.sub(lambda tag: " " if tag[1] else "", text)
    for _ in range(2):  # a script within a script
        text = _SCRIPT.sub(_render_script, text)
    return text


def _render_script(element: re.Match[str]) -> str:
    """Put a script on the line where people type it so (H2O, 19th), but never where that would change a number."""
    content = element[2].replace(GAP, "").replace("&minus;", "−").replace("&ndash;", "−").strip()
    before = element.string[max(element.start() - 8, 0) : element.start()].rstrip(GAP)
    if element[1].lower() == "sub":
        return content.translate(_LOWERED) if before[-1:].isdigit() or before.endswith(("/", "⁄")) else content
    if not content or _FOOTNOTE.fullmatch(content):
        return GAP
    if all(character in _RAISED for character in content):
        return "".join(_RAISED[character] for character in content)
    is_power = before[-1:].isdigit() or any(character in "0123456789−+" for character in content)
    if is_power and not _ORDINAL.fullmatch(content) and any(character.isalnum() for character in content):
        return f"^{content}" if content.isalnum() else f"^({content})"
    return content


def resolve_variants(text: str) -> str:
    """Keep the first wording of each choice. The rest of the page stays in the script in which it was typed."""
    text, count = _VARIANT_MARKUP.subn(_variant_text, text)
    return _VARIANT_MARKUP.sub(_variant_text, text) if count else text  # markup within markup


def _variant_text(markup: re.Match[str]) -> str:
    text = markup[1]
    flags: set[str] = set()
    flag_list = _VARIANT_FLAGS.match(text)
    if flag_list:
        text = text[flag_list.end() :]
        flags = set(flag_list[1].replace(";", " ").split())
    if flags & {"H", "T", "-"}:  # a rule for the rest of the page, or for its title
        return GAP
    if flags & {"D", "N"}:  # the rule, or the variant's name, in the words of the wiki's interface
        return HOLE

    first_rule = None if "R" in flags else _VARIANT_RULE.match(text)
    if first_rule:
        next_rule = _VARIANT_RULE.search(text, first_rule.end())
        wording = first_rule[1] or text[first_rule.end() : next_rule.start() if next_rule else None]
        return wording.strip().removesuffix(";")
    if text and not flag_list and _is_inside_name(markup):
        return markup[0]
    return text or GAP


def _is_inside_name(markup: re.Match[str]) -> bool:
    """Tell whether the markup is part of a name, such as 2-{4-aminophenyl}-1H-indole, which is shown as it is."""
    start, end = markup.span()
    return bool(_NAME_EDGES.fullmatch(markup.string[start - 1 : start] + markup.string[end : end + 1]))
