"""Question tokens as text, with the characters that the vocabulary lacks restored from the paragraph."""

from functools import lru_cache

import regex
from tokenizers import Tokenizer

from qgcore.pivot.model.windows import UNKNOWN
from qgcore.text import UNSPELLABLE

_WORD_WITH_GAP = regex.compile(rf"\w*(?:{UNSPELLABLE}\w*)+")


def detokenize(tokenizer: Tokenizer, tokens: list[int], paragraph: str) -> str:
    text = tokenizer.decode(tokens, skip_special_tokens=False)
    special = _special_tokens(tokenizer)
    for token in special.keys() & tokens:
        text = text.replace(special[token], UNSPELLABLE)
    if UNSPELLABLE in text:
        encoding = tokenizer.encode(paragraph, add_special_tokens=False)
        gaps = {
            paragraph[a:b] for token, (a, b) in zip(encoding.ids, encoding.offsets, strict=True) if token == UNKNOWN
        }
        text = _WORD_WITH_GAP.sub(lambda word: _restore(word[0], gaps, paragraph), text)
    return " ".join(text.split())


@lru_cache(maxsize=2)
def _special_tokens(tokenizer: Tokenizer) -> dict[int, str]:
    return {token: added.content for token, added in tokenizer.get_added_tokens_decoder().items() if added.special}


def _restore(word: str, gaps: set[str], paragraph: str) -> str:
    """The paragraph's word that fits, if exactly one does."""
    gap = f"(?:{'|'.join(map(regex.escape, gaps))})"
    pattern = gap.join(map(regex.escape, word.split(UNSPELLABLE)))
    fits = set(regex.findall(rf"(?<!\w){pattern}(?!\w)", paragraph)) if gaps else set()
    return fits.pop() if len(fits) == 1 else word
