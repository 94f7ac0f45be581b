"""Phrase files: what drivers say, and the small words that change its meaning."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.tomlfile import Settings, load_toml
from carmood.words.spelling import split_words

SHIPPED = Path(__file__).parent / "phrases"
MAX_WORDS = 12

#: Stands for the utterance's beginning in an entry of a scope file.
BEGINNING = "^"

#: A run of words -> the name of the list that it stands in.
Phrases = dict[tuple[str, ...], str]
#: A run of words -> the lists of the language's scope file that it stands in.
Roles = dict[tuple[str, ...], frozenset[str]]


class Lexicon(NamedTuple):
    phrases: Phrases
    roles: Roles


class PhraseFile(Settings, frozen=True):
    """The shipped files in `phrases/` explain each list."""

    anger: tuple[str, ...] = ()
    disgust: tuple[str, ...] = ()
    fear: tuple[str, ...] = ()
    joy: tuple[str, ...] = ()
    neutral: tuple[str, ...] = ()
    sadness: tuple[str, ...] = ()
    surprise: tuple[str, ...] = ()
    negations: tuple[str, ...] = ()
    late_negations: tuple[str, ...] = ()
    bridges: tuple[str, ...] = ()
    stronger: tuple[str, ...] = ()
    weaker: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()
    places: tuple[str, ...] = ()


def read_lexicon(language: str, own: Path | None = None) -> Lexicon:
    """The shipped phrases of a language, overruled by the user's own. A negated emotion's list is `not EMOTION`."""
    lexicon: Phrases = {}
    late_negations = []
    for path in filter(None, [SHIPPED / f"{language}.toml", own]):
        listed: Phrases = {}
        for words, name in _entries(path, language):
            if name == "late_negations":
                late_negations.append(words)
            elif listed.setdefault(words, name) != name:
                raise CarmoodError(f'{path}: "{" ".join(words)}" is in both `{listed[words]}` and `{name}`; keep one')
        lexicon |= listed
    negated = {
        words + negation: f"not {name}"
        for words, name in lexicon.items()
        if name in EMOTIONS and len(words) > 1
        for negation in late_negations
    }
    roles: Roles = {}
    for words, role in _roles(language, lexicon):
        roles[words] = roles.get(words, frozenset()) | {role}
    return Lexicon(negated | lexicon, roles)


def _roles(language: str, phrases: Phrases) -> Iterator[tuple[tuple[str, ...], str]]:
    for words, name in phrases.items():
        if name == "negations":
            yield words, name
        elif name in ("bridges", "stronger", "weaker") and len(words) == 1:
            yield words, "fillers"
    for role, texts in tomllib.loads((SHIPPED / f"{language}_scope.toml").read_text(encoding="utf-8")).items():
        for text in texts:
            yield (BEGINNING,) * text.startswith(BEGINNING) + tuple(split_words(text, language)), role


def _entries(path: Path, language: str) -> Iterator[tuple[tuple[str, ...], str]]:
    file = load_toml(path, PhraseFile)
    for name in PhraseFile.__struct_fields__:
        for text in filter(str.strip, getattr(file, name)):
            words = tuple(split_words(text, language))
            most = 1 if name == "places" else MAX_WORDS
            if not 1 <= len(words) <= most:
                raise CarmoodError(
                    f'{path}: "{text[:80]}" in `{name}` has {len(words)} words; the range is 1 to {most}'
                )
            if any(letter.isdigit() for letter in text):
                raise CarmoodError(f'{path}: spell out the number in "{text[:80]}", as the recogniser does')
            yield words, name
