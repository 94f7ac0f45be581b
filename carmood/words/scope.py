"""How far a denial, doubt, wish or condition reaches in words that have no punctuation.

A scope opens at such a word and closes where a new clause seems to begin. `phrases/LANGUAGE_scope.toml` lists the words
of each role.
"""

from typing import Literal, NamedTuple

from carmood.words.phrase_file import BEGINNING, Roles

#: How many words without a role a scope passes before its verb has come, and after.
_SUBJECT_REACH = 6
_PREDICATE_REACH = 3
_LIMIT = frozenset(["limits"])


class Scope(NamedTuple):
    #: The last words, as far as they begin an entry.
    tail: tuple[str, ...] = ()
    #: How many more words without a role it passes. At 0 it is closed.
    reach: int = 0
    #: The clause still lacks its verb ("nobody in this car"), so the next one is no new clause.
    awaits_verb: bool = False
    #: The last word was a verb that a subject may follow ("can't say I", "nor am I").
    linked: bool = False
    #: The opener can make a superlative ("never been so").
    limit: bool = False
    #: The next phrase is meant although it stands in the scope: as a "superlative", or as a "given" thing.
    spared: Literal["", "superlative", "given"] = ""
    #: It has closed on a feeling, and an alternative opens it again ("not happy or excited").
    just_denied: bool = False


OPENING = Scope(tail=(BEGINNING,))


class Grammar:
    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._beginnings = {words[:length] for words in roles for length in range(1, len(words))}

    def has(self, words: tuple[str, ...], role: str) -> bool:
        return role in self._roles.get(words, ())

    def advance(self, scope: Scope, word: str) -> Scope:
        """The scope after one more word. The longest entry that ends in this word gives its roles."""
        run = (*scope.tail, word)
        endings = [run[start:] for start in range(len(run))]
        found = [self._roles[ending] for ending in endings if ending in self._roles]
        # An entry that is only a limit leaves its last words their role: "could not" still denies.
        roles = next((each for each in found if each != _LIMIT), frozenset()) | (_LIMIT if _LIMIT in found else set())
        tail = next((ending for ending in endings if ending in self._beginnings), ())
        return Scope(tail, *_following(scope, roles)[1:])


def _following(scope: Scope, roles: frozenset[str]) -> Scope:
    limit = (scope.limit and not scope.just_denied) or "limits" in roles
    if "doubts" in roles:
        return Scope((), _SUBJECT_REACH, awaits_verb="verbs" not in roles, linked=True, limit=limit)
    if "negative_subjects" in roles:
        return Scope((), _SUBJECT_REACH, awaits_verb=True, limit=limit)
    if "negations" in roles:
        return Scope((), _PREDICATE_REACH, limit=limit)
    if "alternatives" in roles and (scope.reach or scope.just_denied):
        return Scope((), _PREDICATE_REACH)
    if not scope.reach or "breaks" in roles:
        return Scope()
    if "comparisons" in roles and limit:
        return scope._replace(spared="superlative", linked=False)
    if "subjects" in roles and not scope.linked:
        return Scope()
    if "reports" in roles:
        return Scope((), _SUBJECT_REACH, awaits_verb=True, linked=True, limit=limit)
    if "verbs" in roles:
        return Scope((), _PREDICATE_REACH, linked=True, limit=limit) if scope.awaits_verb else Scope()
    if "subjects" in roles:
        return scope._replace(linked=False, spared="")
    if "determiners" in roles:
        return scope if scope.linked else scope._replace(spared="given")
    if roles & {"fillers", "limits"}:
        return scope._replace(limit=limit)
    return scope._replace(reach=scope.reach - 1, linked=False, spared="")
