"""Question tokens as text, with the characters that the vocabulary lacks restored from the paragraph."""

import regex
from tokenizers import Tokenizer

from qgcore.pivot.model.windows import UNKNOWN
from qgcore.text import UNSPELLABLE

_WORD_WITH_GAP = regex.compile(rf"\w*(?:{UNSPELLABLE}\w*)+")


def detokenize(tokenizer: Tokenizer, tokens: list[int], paragraph: str) -> str:
    text = tokenizer.decode(tokens, skip_special_tokens=False)
    added = tokenizer.get_added_tokens_decoder()
    for token in added.keys() & set(tokens):
        if added[token].special:
            text = text.replace(added[token].content, UNSPELLABLE)
    if UNSPELLABLE in text:
        encoding = tokenizer.encode(paragraph, add_special_tokens=False)
        gaps = {
            paragraph[a:b] for token, (a, b) in zip(encoding.ids, encoding.offsets, strict=True) if token == UNKNOWN
        }
        text = _WORD_WITH_GAP.sub(lambda word: _restore(word[0], gaps, paragraph), text)
    return " ".join(text.split())


def _restore(word: str, gaps: set[str], paragraph: str) -> str:
    """The paragraph's word that fits, if exactly one does."""
    gap = f"(?:{'|'.join(map(regex.escape, gaps))})"
    pattern = gap.join(map(regex.escape, word.split(UNSPELLABLE)))
    fits = set(regex.findall(rf"(?<!\w){pattern}(?!\w)", paragraph)) if gaps else set()
    return fits.pop() if len(fits) == 1 else word
