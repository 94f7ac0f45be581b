"""The belief network's middle layers, which are deterministic: words -> phrases -> super-phrases.

They read one word at a time and keep what they need of the past in a small `Context`. That makes the network a chain,
on which exact inference is one forward pass.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Literal, NamedTuple

from carmood.emotions import EMOTIONS, NEUTRAL
from carmood.words.phrase_file import Lexicon
from carmood.words.scope import OPENING, Grammar, Scope

#: A word that was said but not understood.
UNKNOWN = "?"
#: What the words of each list multiply the next phrase's weights by.
EXTENTS = {"stronger": 1.25, "weaker": 0.7}
#: How many words after a request are taken for a name or a title.
NAME_WORDS = 5
#: Requests and politeness speak for calm only mildly, so that an insult beside them still counts.
_REQUEST_EXTENT = 0.3
_POLITE_EXTENT = 0.1
#: What is left of an unlisted word's weights in the scope of a denial, doubt, wish or condition.
_UNCLAIMED_EXTENT = 0.3


class SuperPhrase(NamedTuple):
    """A phrase with its negation and extent. The phrase is a word, a pair of words, or listed under `emotion`."""

    words: tuple[str, ...]
    emotion: str | None = None
    negated: bool = False
    extent: float = 1.0
    #: It is negated from afar, or by a doubt, wish or condition. That does not claim the opposite.
    distant: bool = False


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
    scope: Scope = Scope()
    #: The last listed feeling, and whether a later word can deny it.
    held: SuperPhrase | None = None
    deniable: Literal["no", "if fronted", "yes"] = "no"


START = Context(opening=True, scope=OPENING)


class Spotter:
    def __init__(self, lexicon: Lexicon) -> None:
        self._places = {words[0] for words, name in lexicon.phrases.items() if name == "places"}
        self._lexicon = {words: name for words, name in lexicon.phrases.items() if name != "places"}
        self._grammar = Grammar(lexicon.roles)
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
                found += filter(None, [context.held])
                context, length = Context(previous=UNKNOWN, scope=context.scope._replace(tail=(), linked=False)), 2
            else:
                context = self._interpret(context, words[start : start + length], found)
            start += length
        if last and context.held:
            found.append(context.held)
        return Context(words[start:], *context[1:]), found

    def _interpret(self, context: Context, words: tuple[str, ...], found: list[SuperPhrase]) -> Context:
        listed = self._lexicon.get(words, "")
        emotion = listed.removeprefix("not ")
        if context.name_words and (len(words) == 1 or emotion not in EMOTIONS):
            return Context((), UNKNOWN, name_words=context.name_words - 1)
        if context.held:
            context = self._settle(context, context.held, words, found)
        if listed == "requests" and (len(words) > 1 or context.opening):
            found.append(SuperPhrase(words, NEUTRAL, extent=_REQUEST_EXTENT))
            return Context((), UNKNOWN, name_words=NAME_WORDS)
        if emotion in EMOTIONS and emotion != NEUTRAL:
            return self._feeling(context, SuperPhrase(words, emotion, emotion != listed, context.extent))
        previous, negated, extent, word = context.previous, context.negated, context.extent, words[-1]
        scope = reduce(self._grammar.advance, words, context.scope)
        after = Context((), word, scope=scope, held=context.held, deniable=context.deniable)
        if listed in EXTENTS:
            # The first one rules: "a bit too angry" is weak.
            return after._replace(
                previous=previous, negated=negated, extent=EXTENTS[listed] if extent == 1.0 else extent
            )
        if emotion == NEUTRAL:
            found.append(SuperPhrase(words, NEUTRAL, extent=_POLITE_EXTENT))
            return after._replace(opening=context.opening)
        carries = listed in ("negations", "bridges")
        if negated and not carries:
            found.append(SuperPhrase((word,), None, True))
            return after._replace(previous=UNKNOWN)
        meant = carries or context.scope.spared or not context.scope.reach or self._grammar.has(words, "breaks")
        share = 1.0 if meant else _UNCLAIMED_EXTENT
        found.append(SuperPhrase((word,), None, False, 1.0 if carries else extent * share))
        found.append(SuperPhrase((previous, word), extent=share))
        return after._replace(negated=negated or listed == "negations", extent=extent) if carries else after

    def _feeling(self, context: Context, phrase: SuperPhrase) -> Context:
        """Judge a listed feeling by what came before it, and hold it, as what follows may yet deny it."""
        words, scope, has = phrase.words, context.scope, self._grammar.has
        # The phrase's first word may begin a new clause: "can't breathe it stinks".
        if has(words[:1], "subjects") or has(words[:1], "determiners"):
            scope = self._grammar.advance(scope, words[0])
        fixed = has(words, "outcries") or any(self._lexicon.get((word,)) == "negations" for word in words)
        near = phrase.negated or (context.negated and scope.reach > 0)
        if scope.spared == "superlative" or (scope.limit and has(words, "comparatives")):
            phrase = phrase._replace(extent=EXTENTS["stronger"])
        elif near or (scope.reach and not scope.spared and not fixed):
            denied = phrase._replace(negated=True, extent=1.0, distant=not near)
            return Context((), UNKNOWN, scope=Scope(limit=scope.limit, just_denied=True), held=denied)
        if fixed:
            return Context((), UNKNOWN, held=phrase)
        verb = any(has((word,), "feeling_verbs") for word in words)
        return Context((), UNKNOWN, held=phrase, deniable="yes" if verb else "if fronted")

    def _settle(self, context: Context, held: SuperPhrase, words: tuple[str, ...], found: list[SuperPhrase]) -> Context:
        """Deny the held feeling ("froh bin ich nicht"), restore it ("nothing annoys me more"), or hold it longer."""
        has = self._grammar.has
        if context.deniable != "no" and has(words, "fronting"):
            context = context._replace(deniable="yes")
        if context.deniable == "yes" and has(words, "afterthoughts"):
            # "So sauer war ich nie" is a superlative.
            if not (held.extent > 1 and has(words, "limits")):
                held = held._replace(negated=True, extent=1.0)
        elif context.deniable == "yes" and (has(words, "between") or has(words, "fronting")):
            return context
        elif context.scope.limit and has(words, "restorers"):
            held = SuperPhrase(held.words, held.emotion)
        found.append(held)
        return context._replace(held=None, deniable="no")
