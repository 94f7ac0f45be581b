"""Model-written sentences that deny or express a feeling."""

from pathlib import Path
from typing import NamedTuple


class Sentence(NamedTuple):
    text: str
    language: str
    emotion: str
    denied: bool

    def is_met_by(self, found: str) -> bool:
        return (found == self.emotion) != self.denied


def read_sentences(split: str) -> list[Sentence]:
    sentences = []
    for line in Path(__file__).with_name(f"{split}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            language, emotion = line.strip("[]").split()
        elif not line.startswith("#"):
            sentences += [Sentence(text, language, emotion[1:], emotion[0] == "-") for text in line.split(" | ")]
    return sentences
