"""What an utterance is: speech, a song, a scream, laughter or some other sound."""

from typing import Literal, NamedTuple, get_args

Kind = Literal["speech", "song", "scream", "laughter", "other"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Sound(NamedTuple):
    kind: Kind
    probability: float
