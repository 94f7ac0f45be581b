"""The kinds of value that an expert's options take. A recipe is checked against them."""

from typing import Annotated

from msgspec import Meta

from carmood.sound.syllables import TERMS

Count = Annotated[int, Meta(ge=1, le=8192)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Terms = Annotated[int, Meta(ge=1, le=TERMS)]
