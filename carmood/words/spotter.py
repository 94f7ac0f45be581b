"""The belief network's middle layers, which are deterministic: words -> phrases -> super-phrases.

They read one word at a time and keep what they need of the past in a small `Context`. That makes the network a chain,
on which exact inference is one forward pass.
"""

from collections.abc import Iterable
from typing import NamedTuple

from carmood.emotions import EMOTIONS, NEUTRAL
from carmood.words.phrase_file import Lexicon

#: A word that was said but not understood.
UNKNOWN = "?"
#: What the words of each list multiply the next phrase's weights by.
EXTENTS = {"stronger": 1.25, "weaker": 0.7}
#: How many words after a request are taken for a name or a title.
NAME_WORDS = 5
#: Requests and politeness speak for calm only mildly, so that an insult beside them still counts.
_REQUEST_EXTENT = 0.3
_POLITE_EXTENT = 0.1


class SuperPhrase(NamedTuple):
    """A phrase with its negation and extent. The phrase is a word, a pair of words, or listed under `emotion`."""

    words: tuple[str, ...]
    emotion: str | None = None
    negated: bool = False
    extent: float = 1.0


class Context(NamedTuple):
    #: Words that may yet become a listed phrase or a place's name.
    pending: tuple[str, ...] = ()
    #: The first word of the next pair; the empty one opens the utterance.
    previous: str = ""
    negated: bool = False
    extent: float = 1.0
    name_words: int = 0
    #: Nothing but politeness has been said yet, so "please call Joy" is still a request.
    opening: bool = False


START = Context(opening=True)


class Spotter:
    def __init__(self, lexicon: Lexicon) -> None:
        self._places = {words[0] for words, name in lexicon.items() if name == "places"}
        self._lexicon = {words: name for words, name in lexicon.items() if name != "places"}
        self._beginnings = {words[:length] for words in self._lexicon for length in range(2, len(words))}

    def spot(self, words: Iterable[str]) -> list[SuperPhrase]:
        """The super-phrases of a whole utterance."""
        return self.read(START, tuple(words), last=True)[1]

    def read(
        self, context: Context, words: tuple[str, ...], *, last: bool = False
    ) -> tuple[Context, list[SuperPhrase]]:
        """Take more words, and give the super-phrases that they complete."""
        words = context.pending + words
        found: list[SuperPhrase] = []
        start = 0
        while start < len(words):
            length, reach = 1, 2
            while start + reach <= len(words):
                run = words[start : start + reach]
                if run in self._lexicon:
                    length = reach
                if run not in self._beginnings:
                    break
                reach += 1
            if start + reach > len(words) and not last:
                break
            if length == 1 and start + 1 < len(words) and words[start + 1] in self._places:
                context, length = Context(previous=UNKNOWN), 2
            else:
                context = self._interpret(context, words[start : start + length], found)
            start += length
        return Context(words[start:], *context[1:]), found

    def _interpret(self, context: Context, words: tuple[str, ...], found: list[SuperPhrase]) -> Context:
        _, previous, negated, extent, name_words, opening = context
        listed = self._lexicon.get(words, "")
        emotion = listed.removeprefix("not ")
        word = words[-1]
        if name_words and (len(words) == 1 or emotion not in EMOTIONS):
            return Context((), UNKNOWN, name_words=name_words - 1)
        if listed == "requests" and (len(words) > 1 or opening):
            found.append(SuperPhrase(words, NEUTRAL, extent=_REQUEST_EXTENT))
            return Context((), UNKNOWN, name_words=NAME_WORDS)
        if listed in EXTENTS:
            # The first one rules: "a bit too angry" is weak.
            return Context((), previous, negated, EXTENTS[listed] if extent == 1.0 else extent)
        if emotion == NEUTRAL:
            found.append(SuperPhrase(words, NEUTRAL, extent=_POLITE_EXTENT))
            return Context((), word, opening=opening)
        if emotion in EMOTIONS:
            negated = negated or emotion != listed
            found.append(SuperPhrase(words, emotion, negated, 1.0 if negated else extent))
            return Context((), UNKNOWN)
        carries = listed in ("negations", "bridges")
        if negated and not carries:
            found.append(SuperPhrase((word,), None, True))
            return Context((), UNKNOWN)
        found.append(SuperPhrase((word,), None, False, 1.0 if carries else extent))
        found.append(SuperPhrase((previous, word)))
        return Context((), word, negated or listed == "negations", extent) if carries else Context((), word)
