"""Control characters by which one step of the cleaner tells the next what stood in the text. XML cannot hold them."""

import re

CALL = "\x01"  # with CALL_END, around the number of a template that has not been rendered
CALL_END = "\x02"
GAP = "\x03"  # a footnote or tag: a sentence is whole without it
BREAK = "\x04"  # a box, picture or the edge of a quotation: it parts two sentences into two paragraphs
DISPLAY = "\x05"  # code, verse or a list set apart: a sentence that runs into it is cut
HOLE = "\x06"  # text that has no plain form
PICTURE = "\x07"  # a small image, which in mid-sentence stands for a word
SOUND = "\x0e"  # with SOUND_END, around a pronunciation
SOUND_END = "\x0f"
ASIDE = "\x10"  # a figure that the dump does not hold: a hole, unless its brackets can go with it
FORMULA = "\x11"  # precedes rendered math, which is no prose when alone on its line
ANGLE = "\x12"  # "<", hidden from mwparserfromhell, which is very slow on unclosed tags
NOTE = "\x13"  # a citation, or a tag that holds words: a gap, unless it stands where a word would
MARKS = CALL + CALL_END + GAP + BREAK + DISPLAY + HOLE + PICTURE + SOUND + SOUND_END + ASIDE + FORMULA + ANGLE + NOTE

CALLS = re.compile(f"{CALL}([0-9]+){CALL_END}")

_ENTITIES = {ord(character): f"&#{ord(character)};" for character in "[]{}<>|'=*#:;!_"}
_ENTITY_OR_MARKUP = re.compile(r"&#?\w+;|[][{}<>|'=*#:;!_]")


def literal(text: str) -> str:
    """Escape text so that no later step takes it for markup. Entities still count, as they do inside <nowiki>."""
    return _ENTITY_OR_MARKUP.sub(lambda match: match[0] if len(match[0]) > 1 else _ENTITIES[ord(match[0])], text)
