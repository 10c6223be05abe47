"""Templates for words in other languages, with their labels, transliterations, meanings and pronunciations.

A pronunciation is marked, so that one that is only an aside can be dropped later with its brackets.
"""

import re

from qgcore.wiki.wikitext.marks import GAP, SOUND, SOUND_END
from qgcore.wiki.wikitext.templates.call import Call, Renderer, aliases, join_given, require_text

_CODES = """
ab Abkhaz, af Afrikaans, akk Akkadian, ale Aleut, aln Gheg Albanian, am Amharic, an Aragonese, ang Old English,
ar Arabic, arc Aramaic, arz Egyptian Arabic, as Assamese, ast Asturian, ay Aymara, az Azerbaijani, ba Bashkir,
be Belarusian, ber Berber, bg Bulgarian, bn Bengali, bo Tibetan, br Breton, bs Bosnian, ca Catalan, ce Chechen,
ceb Cebuano, chr Cherokee, ckb Central Kurdish, co Corsican, cop Coptic, crh Crimean Tatar, cs Czech,
cu Church Slavonic, cv Chuvash, cy Welsh, da Danish, de German, dv Dhivehi, dz Dzongkha, egy Ancient Egyptian, el Greek,
ell Greek, en English, enm Middle English, eo Esperanto, es Spanish, et Estonian, eu Basque, fa Persian, fi Finnish,
fil Filipino, fj Fijian, fo Faroese, fr French, fro Old French, fy West Frisian, ga Irish, gd Scottish Gaelic,
gkm Medieval Greek, gl Galician, gle Irish, gn Guarani, goh Old High German, got Gothic, gr Greek, grc Ancient Greek,
grc-gre Greek, gu Gujarati, gv Manx, ha Hausa, haw Hawaiian, hbo Biblical Hebrew, he Hebrew, hi Hindi, hr Croatian,
ht Haitian Creole, hu Hungarian, hy Armenian, id Indonesian, ig Igbo, ik Inupiaq, is Icelandic, it Italian,
iu Inuktitut, ja Japanese, jv Javanese, ka Georgian, kk Kazakh, kl Greenlandic, km Khmer, kn Kannada, ko Korean,
ks Kashmiri, ku Kurdish, kw Cornish, ky Kyrgyz, la Latin, lat Latin, lb Luxembourgish, lo Lao, lt Lithuanian,
lv Latvian, mg Malagasy, mi Māori, mk Macedonian, ml Malayalam, mn Mongolian, mnc Manchu, mr Marathi, ms Malay,
mt Maltese, my Burmese, nah Nahuatl, nap Neapolitan, nb Bokmål, nds Low German, ne Nepali, nl Dutch, nn Nynorsk,
no Norwegian, non Old Norse, nv Navajo, oc Occitan, or Odia, os Ossetian, ota Ottoman Turkish, pa Punjabi,
pap Papiamento, peo Old Persian, phn Phoenician, pi Pali, pl Polish, prs Dari, ps Pashto, pt Portuguese, qu Quechua,
rm Romansh, ro Romanian, ru Russian, rus Russian, rw Kinyarwanda, sa Sanskrit, sah Yakut, sc Sardinian, scn Sicilian,
sco Scots, sd Sindhi, se Northern Sami, sga Old Irish, sh Serbo-Croatian, si Sinhala, sk Slovak, sl Slovene, sm Samoan,
sn Shona, so Somali, sq Albanian, sr Serbian, sr-cyr Serbian Cyrillic, sr-cyrl Serbian Cyrillic, su Sundanese,
sux Sumerian, sv Swedish, sw Swahili, syc Classical Syriac, syr Syriac, ta Tamil, te Telugu, tg Tajik, th Thai,
ti Tigrinya, tk Turkmen, tl Tagalog, tli Tlingit, tn Tswana, to Tongan, tr Turkish, tt Tatar, ug Uyghur, uk Ukrainian,
ur Urdu, uz Uzbek, vec Venetian, vi Vietnamese, wo Wolof, xcl Classical Armenian, xh Xhosa, yi Yiddish, yo Yoruba,
yue Cantonese, zh Chinese, zu Zulu
"""
_LANGUAGES = dict(entry.strip().split(" ", 1) for entry in _CODES.split(","))
_CHINESE = {
    "c": "Chinese",
    "s": "simplified Chinese",
    "t": "traditional Chinese",
    "p": "pinyin",
    "hp": "pinyin",
    "w": "Wade–Giles",
    "j": "Jyutping",
    "cy": "Cantonese Yale",
    "poj": "Pe̍h-ōe-jī",
}
_KOREAN = {"hangul": "Korean", "hanja": "Hanja", "rr": "RR", "mr": "MR"}
_IPA_LABELS = {"lang", "local", "ipa", "pron", "also", "us", "uk", "ca", "au", "nz"}
_IPA_SIGNS = {"_": " ", ",_": ", ", "'": "ˈ", ",": "ˌ"}
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(?:-\w+)*")


def _language_name(code: str) -> str:
    return _LANGUAGES.get(code.lower()) or _LANGUAGES.get(code.lower().partition("-")[0], "")


def _quoted(meaning: str) -> str:
    return f"&#39;{meaning}&#39;"


def _labelled(call: Call, code: str, text_index: int) -> str:
    """Render "Russian: мир, romanized: mir, lit. 'peace'". A language that is not listed goes without its label."""
    text = call.require("text", text_index)
    has_labels = call.get("label") != "none"
    label = call.get("label") or _language_name(code)
    spelling = call.get("translit", "r", text_index + 1)
    meaning = call.get("lit", "translation", text_index + 2)
    if has_labels and label:
        text = f"{label}: {text}"
    if spelling:
        text += f", romanized: {spelling}" if has_labels else f", {spelling}"
    if meaning:
        text += f", lit. {_quoted(meaning)}"
    return text


def _spellings(call: Call, labels: dict[str, str]) -> str:
    """List a word in each script that is given. An unnamed argument stands for the first of `labels`."""
    first_key = next(iter(labels))
    has_labels = not call.is_off("labels")
    parts = []
    for key, label in labels.items():
        spelling = call.get(key, 1) if key == first_key else call.get(key)
        if spelling:
            parts.append(f"{label}: {spelling}" if has_labels else spelling)
    meaning = call.get("l", "lit")
    if meaning:
        parts.append(f"lit. {_quoted(meaning)}" if has_labels else _quoted(meaning))
    return require_text("; ".join(parts))


def _japanese(call: Call, order: tuple[int, ...] = (1, 2, 3)) -> str:
    """Render the arguments English, kanji and rōmaji in this order, then a note inside the brackets and one after."""
    parts = {key: call.get(key) for key in order if call.get(key)}
    if call.is_on("lead"):
        parts |= {key: f"{label}: {parts[key]}" for key, label in ((2, "Japanese"), (3, "Hepburn")) if key in parts}
    if 1 not in parts and 3 in parts:  # with no English, the rōmaji comes first
        del parts[3]
        parts = {3: call.get(3), **parts}
    head, *rest = list(parts.values()) or [""]
    bracketed = join_given(", ", *rest, call.get("extra", 4))
    return join_given(" ", require_text(head), bracketed and f"({bracketed})", call.get("extra2", 5))


def _etymology(call: Call) -> str:
    """Render a word's origins. The arguments come in threes: language, word, meaning."""
    origins = []
    for first in (1, 4, 7):
        meaning = call.get(first + 2)
        origins.append(
            join_given(" ", _language_name(call.get(first)), call.get(first + 1), meaning and _quoted(meaning))
        )
    return "from " + require_text(join_given(" and ", *origins))


def _sound(text: str) -> str:
    """Mark text as a pronunciation. Its own brackets are escaped, so that they are not taken for the sentence's."""
    return SOUND + text.replace("(", "&#40;").replace(")", "&#41;") + SOUND_END


def _english_ipa(call: Call) -> str:
    symbols = "".join(_IPA_SIGNS.get(part, part) for part in call.positional if part.lower() not in _IPA_LABELS)
    return _sound(f"/{symbols}/")


def _phonetic(text: str) -> str:
    return _sound(f"&#91;{text}&#93;")


def _ipa(call: Call) -> str:
    """Render a pronunciation if a language is given, and otherwise a symbol that the sentence speaks of."""
    if call.get(2) and _LANGUAGE_CODE.fullmatch(call.get(1)):
        return _phonetic(call.get(2))
    return call.require(1)


def _audio(call: Call) -> str:
    """Keep a recording's label, which is often the very name that is spoken, unless it only says "listen"."""
    label = call.get(2)
    return _sound("") if not label or re.search(r"(?i)listen|pronunciation|audio|^/", label) else label


TEMPLATES = aliases(
    {
        "lang, rtl-lang, script, wikt-lang, langr": lambda call: call.require(
            "text", 3 if "wikt" in call.name else 2, 2
        ),
        "langx, native name": lambda call: _labelled(call, call.get(1), 2),
        "transl, transliteration, translit, tlit": "{3|2}",
        "iast, iast3, polytonic, nastaliq, nq, hebrew, nihongo2, nihongo foot, noitalics, pie, my, bo-textonly": "{1}",
        "zh, lang-zh, chinese": lambda call: _spellings(call, _CHINESE),
        "korean": lambda call: _spellings(call, _KOREAN),
        "nihongo, nihongo4": _japanese,
        "nihongo3": lambda call: _japanese(call, (3, 2, 1)),
        "nihongo krt": lambda call: _japanese(call, (2, 3, 1)),
        "etymology, ety": _etymology,
        "lit, lit., literal translation, literally": lambda call: "lit. " + " or ".join(map(_quoted, call.positional)),
        "translation, trans": lambda call: "transl. " + " – ".join(call.positional),
        # Pronunciations
        "ipa": _ipa,
        "ipac-en, ipacen": _english_ipa,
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
    r"lang-[\w-]+": lambda call: _labelled(call, call.name.removeprefix("lang-"), 1),
    r"script/.+": "{1}",
    r"ipac-[\w-]+": lambda call: _phonetic("".join(call.positional)),
    r"ipa-[\w-]+": lambda call: _phonetic(call.require(1)),
}
