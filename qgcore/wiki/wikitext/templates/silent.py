"""Templates that add nothing to the prose: footnotes, maintenance tags, hatnotes and boxes."""

import re

from qgcore.wiki.wikitext.marks import BREAK, DISPLAY, GAP, NOTE
from qgcore.wiki.wikitext.templates.call import Call, Renderer, aliases


def _tag_text(call: Call) -> str:
    """Keep the words that a maintenance tag doubts. An unnamed argument may be such words, or only a reason."""
    return call.get("text") or (NOTE if call.positional else GAP)


TEMPLATES = aliases(
    {
        "r, rp, ref, refn, snf, note, notetag, ref label, note label, cref, cref2, zwsp, page, pn": GAP,
        "reference page, listref, inflation-fn, inflation/fn, in lang, link language, subscription": GAP,
        "citation, wayback, webarchive, sep entry, london gazette": NOTE,
        "cn, fact, citation need, citeneeded, cite needed, uncited, not verified in body, nvb, qn, vs, or": _tag_text,
        "who, whom, by whom, when, where, which, why, how, what, who says, says who, according to whom": _tag_text,
        "clarify, clarifyme, explain, elucidate, specify, vague, ambiguous, dubious, disputed, quantify": _tag_text,
        "failed verification, fv, not in citation given, not in source, verify source, verify credibility": _tag_text,
        "better source, bsn, unreliable source, unreliable medical source, self-published source, sps, rs": _tag_text,
        "request quotation, quote without source, editorialising, editorializing, peacock term, weasel word": _tag_text,
        "dead link, dl, dn, cbignore, update after, update-small, full, registration required, open access": _tag_text,
        "anchor, anchors, shy, soft hyphen, wbr, zwj, zwnj, lrm, rlm, void, ^, dummy ref, noteta": GAP,
        "extinct, kia, flagicon, flag icon, increase, decrease, steady": GAP,
        "defaultsort:, displaytitle:, short description, italic title, good article, featured article": GAP,
        "main, main article, further, further information, details, see also, also, broader, about, for": BREAK,
        "distinguish, hatnote, other uses, clear, clr, -, clear left, clear right, reflist, notelist, portal": BREAK,
        "multiple image, wide image, gallery, bar box, legend, listen, quote box, rquote, commons category": BREAK,
        "contains special characters, expand section, multiple issues, unreferenced, refimprove, update": BREAK,
        "plainlist, flatlist, ubl, unbulleted list, bulleted list, ordered list, columns-list, poem quote": DISPLAY,
        "poemquote, verse translation, numblk, equation box 1": DISPLAY,
    }
)
TEMPLATES["#tag:"] = lambda call: GAP if call.get(1).lower() == "ref" else DISPLAY

FAMILIES: dict[str, Renderer] = {
    r"sfn\w*|efn(?:[- ]\w+)?|\w{2,3} icon|use .+ (?:dates|english|spelling)|pp(?:-.+)?": GAP,
    r"cite .+": NOTE,
    r".+[- ](?:inline|needed|missing|required)|.+\?": _tag_text,
    r"(?:infobox|redirect|toc|campaignbox|location map|politics of|history of|more citations)\b.*": BREAK,
    r".*(?:sidebar|navbox|taxobox|speciesbox|weather ?box|[- ]stub)": BREAK,
}

_DATED = re.compile(
    r"(?:\| *+(?:reason|post-text) *+=[^|]*+)?\| *+date *+= *+[A-Za-z]++ \d{4} *+(?:\| *+reason *+=[^|]*+)?"
)


def is_dated_tag(arguments: str) -> bool:
    """Tell whether these are a maintenance tag's arguments, whatever its name: a month, and at most a reason."""
    return bool(_DATED.fullmatch(arguments))
