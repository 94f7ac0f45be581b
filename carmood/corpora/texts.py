"""The labelled text corpora that the belief network learns from."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError
from carmood.words.spelling import split_words

_PLACEHOLDER = re.compile(r"\[[A-Z]+\]")


class Text(NamedTuple):
    words: list[str]
    #: Index into `EMOTIONS`.
    label: int
    corpus: str


def read_texts(folder: Path, corpus: str, split: str) -> list[Text]:
    """One split of `CORPUS.csv`, whose name ends in its language and whose columns are text, emotion and split."""
    path, language = folder / f"{corpus}.csv", corpus.rpartition("_")[2]
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [
                Text(split_words(_PLACEHOLDER.sub(" ", row["text"]), language), EMOTIONS.index(row["emotion"]), corpus)
                for row in csv.DictReader(file)
                if row["split"] == split
            ]
    except OSError as error:
        raise CarmoodError(f"cannot read the text corpus {path}: {error.strerror}") from error
    except (KeyError, ValueError) as error:
        raise CarmoodError(
            f"{path} must be UTF-8 with the columns text, emotion ({', '.join(EMOTIONS)}) and split"
        ) from error
