"""One spelling for typed and recognised words: no capitals, punctuation, contractions or umlauts."""

import re
import unicodedata
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_LETTERS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"} | dict.fromkeys("\u2018\u2019`\u00b4", "'"))
_ENDINGS = {"m": "am", "re": "are", "ve": "have", "ll": "will", "d": "would"}
_BEFORE_IS = {"it", "that", "this", "he", "she", "what", "there", "here", "who", "where", "how", "when"} | {
    "nobody",
    "one",
    "nothing",
    "anyone",
    "anybody",
    "everyone",
    "everybody",
}
_BEFORE_NOT = ("do", "does", "did", "is", "are", "was", "were", "have", "has", "had", "could", "should", "would")
#: Keyed without the apostrophe, which people often leave out.
_CONTRACTIONS = {f"{verb}nt": (verb, "not") for verb in _BEFORE_NOT} | {
    "neednt": ("need", "not"),
    "mustnt": ("must", "not"),
    "cant": ("can", "not"),
    "cannot": ("can", "not"),
    "wont": ("will", "not"),
    "aint": ("is", "not"),
    "im": ("i", "am"),
    "ive": ("i", "have"),
    "its": ("it", "is"),
    "thats": ("that", "is"),
    "whats": ("what", "is"),
    "youre": ("you", "are"),
    "lets": ("let", "us"),
}


def split_words(text: str, language: str) -> list[str]:
    found = _WORD.findall(unicodedata.normalize("NFC", text).casefold().translate(_LETTERS))
    if language != "en":
        return [word.replace("'", "") for word in found]
    return [part for word in found for part in _expand(word)]


@lru_cache(maxsize=4096)
def _expand(word: str) -> tuple[str, ...]:
    plain = word.replace("'", "")
    stem, _, ending = word.rpartition("'")
    if plain in _CONTRACTIONS:
        return _CONTRACTIONS[plain]
    if stem and ending in _ENDINGS:
        return stem, _ENDINGS[ending]
    if stem in _BEFORE_IS and ending == "s":
        return stem, "is"
    return (plain,)
