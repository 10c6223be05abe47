"""The first cut: comments, and the elements whose content is not wikitext or not prose."""

import re

from qgcore.wiki.wikitext.formulas import render_chemistry, render_math
from qgcore.wiki.wikitext.marks import BREAK, DISPLAY, GAP, HOLE, literal

_STAND_INS = {
    **dict.fromkeys(["ref", "includeonly", "indicator", "templatestyles", "section", "phonos"], GAP),
    **dict.fromkeys(["references", "gallery", "imagemap", "timeline", "graph", "mapframe", "table"], BREAK),
    **dict.fromkeys(["inputbox", "categorytree", "templatedata", "charinsert", "style", "script"], BREAK),
    **dict.fromkeys(["pre", "syntaxhighlight", "source", "poem", "score", "ul", "ol", "dl"], DISPLAY),
    **dict.fromkeys(["hiero", "maplink"], HOLE),
}
_RENDERERS = {
    "nowiki": lambda text: GAP + literal(text.replace("\n", " ")),
    "math": render_math,
    "chem": render_chemistry,
    "ce": render_chemistry,
}
_NAMES = [*_STAND_INS, *_RENDERERS]
_OPENING = re.compile(rf"<(?:!--|(?ai:({'|'.join(_NAMES)}))(?=[\s/>])([^<>]*+)>)")
_CLOSING = {name: re.compile(rf"</(?i:{name})\s*+>") for name in _NAMES}
_REST_OF_LINE = re.compile(r"[ \t]*+\n")


def cut_opaque(text: str) -> str:
    """Replace each such element by a mark or by its plain text. One that never closes stays, as broken markup."""
    kept: list[str] = []
    unclosed = set()  # remembered, or each further opening would search to the end again
    done = position = 0
    while opening := _OPENING.search(text, position):
        start, position = opening.span()
        if opening[1] is None:
            end = text.find("-->", position)
            position = len(text) if end < 0 else end + 3
            stand_in = ""
            # A comment alone on its line takes the line with it, and so parts no paragraph.
            before = text[done:start].rstrip(" \t")
            if before.endswith("\n") and (rest := _REST_OF_LINE.match(text, position)):
                start, position = done + len(before) - 1, rest.end() - 1
        else:
            name, attributes = opening[1].lower(), opening[2]
            if attributes.endswith("/"):
                stand_in = GAP
            elif name not in unclosed and (closing := _CLOSING[name].search(text, position)):
                if name in ("syntaxhighlight", "source") and "inline" in attributes:
                    name = "nowiki"
                elif "block" in attributes and name in ("math", "chem"):
                    name = "pre"
                stand_in = _STAND_INS.get(name) or _RENDERERS[name](text[position : closing.start()])
                position = closing.end()
            else:
                unclosed.add(name)
                continue
        kept += text[done:start], stand_in
        done = position
    kept.append(text[done:])
    return "".join(kept)
