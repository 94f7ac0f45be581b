"""What is known about words before any labelled text is read. All of it is model-labelled.

A list of stems labels words and their compounds. German has little labelled text, so a multilingual model also gives
each common word a meaning, by which what is learnt about one word carries over to its like.
"""

import re
import tomllib
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from carmood.bundle import Part
from carmood.emotions import EMOTIONS
from carmood.plumbing.progress import track
from carmood.training.cache import digest, remember
from carmood.words.spelling import split_words

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
#: How many of the commonest words get a meaning, and how many are searched for stems.
_MEANT_WORDS = {"de": 30_000}
_SEARCHED_WORDS = 150_000
_BATCH_TOKENS = 1024
#: The meaning of a word of this frequency counts half, and that of commoner ones less (Arora et al. 2017).
_HALVING_FREQUENCY = 2e-3


class Vocabulary(NamedTuple):
    words: list[str]
    #: (words, 7): 1 where the word has a stem of that emotion.
    hints: np.ndarray
    #: (words, width), zero for rare words.
    meanings: np.ndarray


def read_vocabulary(language: str, cache: Path) -> Vocabulary:
    import wordfreq

    listed = [word for word in wordfreq.top_n_list(language, _SEARCHED_WORDS) if word.isalpha()]
    meanings = _meanings(language, cache) if language in _MEANT_WORDS else np.zeros((0, 0))
    spelt = [_spell(word) for word in listed]
    hints = stem_hints(spelt, language)
    # Of two spellings of one word, the commoner stays.
    first = np.unique(spelt, return_index=True)[1]
    kept = first[(first < len(meanings)) | hints[first].any(axis=1)]
    padded = np.pad(meanings, ((0, 1), (0, 0)))
    return Vocabulary([spelt[index] for index in kept], hints[kept], padded[np.minimum(kept, len(meanings))])


def stem_hints(words: list[str], language: str) -> np.ndarray:
    hints = np.zeros((len(words), len(EMOTIONS)))
    path = Path(__file__).with_name(f"stems_{language}.toml")
    for emotion, stems in tomllib.loads(path.read_text(encoding="utf-8")).items():
        pattern = re.compile("|".join(".*".join(map(_spell, stem.split("*"))) for stem in stems.split()))
        hints[:, EMOTIONS.index(emotion)] = [bool(pattern.fullmatch(word)) for word in words]
    return hints


def _spell(word: str) -> str:
    """German's spelling leaves a word whole, where English's would part a contraction."""
    return "".join(split_words(word, "de"))


def _meanings(language: str, cache: Path) -> np.ndarray:
    """(commonest words, width)."""
    import wordfreq

    words = [word for word in wordfreq.top_n_list(language, _MEANT_WORDS[language]) if word.isalpha()]
    vectors = remember(cache / f"meanings-{digest(TEACHER, REVISION, words)}.npz", partial(_embed, words))["vectors"]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    frequencies = np.array([wordfreq.word_frequency(word, language) for word in words])
    return (vectors - vectors.mean(axis=0)) / (1 + frequencies / _HALVING_FREQUENCY)[:, None]


def _embed(words: list[str]) -> Part:
    """The teacher's sentence vector of each word alone, computed with 8-bit weights."""
    import torch
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer
    from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic
    from transformers import AutoModel

    tokenizer = Tokenizer.from_file(hf_hub_download(TEACHER, "tokenizer.json", revision=REVISION))
    tokenizer.no_padding()
    teacher = AutoModel.from_pretrained(TEACHER, revision=REVISION).eval()
    model = quantize_dynamic(teacher, {torch.nn.Linear: per_channel_dynamic_qconfig})
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(words)]
    by_length = defaultdict(list)
    for index, ids in enumerate(tokens):
        by_length[len(ids)].append(index)
    batches = [
        indices[start : start + _BATCH_TOKENS // length]
        for length, indices in by_length.items()
        for start in range(0, len(indices), _BATCH_TOKENS // length)
    ]
    vectors = np.zeros((len(words), model.config.hidden_size), np.float32)
    with torch.inference_mode():
        for batch in track(batches, "meanings of words"):
            vectors[batch] = model(torch.tensor([tokens[index] for index in batch])).last_hidden_state.mean(1).numpy()
    return {"vectors": vectors}
