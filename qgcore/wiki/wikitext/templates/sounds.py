"""Pronunciations. They are marked, so that those that are only an aside can be dropped with their brackets."""

import re

from qgcore.wiki.wikitext.marks import GAP, SOUND, SOUND_END
from qgcore.wiki.wikitext.templates.call import Call, Renderer, aliases

_LABELS = {"lang", "local", "ipa", "pron", "also", "us", "uk", "ca", "au", "nz"}
_SIGNS = {"_": " ", ",_": ", ", "'": "ˈ", ",": "ˌ"}
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(?:-\w+)*")


def _sound(text: str) -> str:
    return SOUND + text.replace("(", "&#40;").replace(")", "&#41;") + SOUND_END


def _english(call: Call) -> str:
    return _sound(
        "/" + "".join(_SIGNS.get(part, part) for part in call.positional if part.lower() not in _LABELS) + "/"
    )


def _phonetic(text: str) -> str:
    return _sound(f"&#91;{text}&#93;")


def _ipa(call: Call) -> str:
    """With a language it tells how a name is said. Alone, it is a symbol that the sentence speaks of."""
    if call.get(2) and _LANGUAGE_CODE.fullmatch(call.get(1)):
        return _phonetic(call.get(2))
    return call.need(1)


def _audio(call: Call) -> str:
    """Its label is often the very name that is spoken."""
    label = call.get(2)
    return _sound("") if not label or re.search(r"(?i)listen|pronunciation|audio|^/", label) else label


TEMPLATES = aliases(
    {
        "ipa": _ipa,
        "ipac-en, ipacen": _english,
        "respell": lambda call: _sound("-".join(call.positional).replace("-_-", " ")),
        "ipablink": "&#91;{2|1}&#93;",
        "ipaslink": "/{2|1}/",
        "ipalink, ipa link": "{2|1}",
        "angbr ipa": "⟨{1}⟩",
        "audio, audio-nohelp": _audio,
        "pronunciation, pronounced, pron-en, pronen, proneng, audio-ipa": lambda call: _sound(
            call.get(1) if "." not in call.get(1) else ""
        ),
        "pronunciation needed, needs ipa, need ipa": GAP,
    }
)

FAMILIES: dict[str, Renderer] = {
    r"ipac-[\w-]+": lambda call: _phonetic("".join(call.positional)),
    r"ipa-[\w-]+": lambda call: _phonetic(call.need(1)),
}
