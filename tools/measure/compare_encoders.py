"""Compare ways to cut Whisper's encoder, frozen under a linear layer, on dev: with each corpus heard and left out.

A choice that helps only where the corpus was heard has learnt the corpus or its microphone, and not the emotion.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

from carmood.bundle import load_bundle
from carmood.corpora.clips import load_clips
from carmood.emotions import EMOTIONS
from carmood.evaluation.metrics import uar
from carmood.plumbing.progress import track
from carmood.training.encoder.learner import BFLOAT16
from carmood.training.encoder.whisper import Whisper
from carmood.training.features import extract
from carmood.training.recipe import CabinRecipe
from carmood.voice.encoder import LogMel

TRAINED = ("cremad", "ravdess", "emodb", "nemo")
CLIPS_PER_CORPUS = 700


def pooled(whisper: Whisper, features: list[np.ndarray]) -> np.ndarray:
    """(utterances, 2 * width): the mean and deviation over time, averaged over the half-rate layers."""
    lengths = np.array([len(each) // 16 * 16 for each in features])
    result = np.empty((len(features), 2 * whisper.width), np.float32)
    for length in track(np.unique(lengths), "encoding"):
        rows = np.flatnonzero(lengths == length)
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16):
            outputs = torch.stack(whisper(torch.from_numpy(np.stack([features[row][:length] for row in rows]))))
        normal = torch.nn.functional.layer_norm(outputs.float(), (whisper.width,))
        result[rows] = torch.cat([normal.mean(2), normal.std(2)], 2).mean(0)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the corpora folder")
    parser.add_argument("cuts", nargs="+", metavar="MODEL,LAYERS,FULL_RATE_LAYERS", help="such as base,3,1")
    parser.add_argument("--cache", type=Path, default=Path("build/cache"))
    arguments = parser.parse_args()
    manifest, rng, clips = arguments.data / "speech" / "manifest.csv", np.random.default_rng(0), []
    for corpus in (*TRAINED, "emovo"):
        for split in ("train", "dev") if corpus in TRAINED else ("dev",):
            listed = load_clips(manifest, corpora=[corpus], splits=[split])
            clips += [listed[index] for index in rng.permutation(len(listed))[:CLIPS_PER_CORPUS]]
    detector = load_bundle().parts["detector"]
    both = extract(clips, detector, [LogMel], arguments.cache, cabin=CabinRecipe(copies=1))
    clean = np.arange(len(both.clips)) < len(extract(clips, detector, [LogMel], arguments.cache).clips)
    labels, corpora = both.labels(EMOTIONS), np.array([clip.corpus for clip in both.clips])
    train = np.array([clip.split == "train" for clip in both.clips])

    print(f"| encoder | cabin copies | corpus heard: mean | left out: {' | '.join(TRAINED)} | emovo | mean |")
    print("|---" * 9 + "|")
    for name in arguments.cuts:
        model, *counts = name.split(",")
        weights = Path(hf_hub_download(f"openai/whisper-{model}", "model.safetensors"))
        inputs = StandardScaler().fit_transform(pooled(Whisper(weights, *map(int, counts)), both.features[LogMel]))

        def recall(fitted: np.ndarray, corpus: str, inputs: np.ndarray = inputs) -> float:
            scored = clean & ~train & (corpora == corpus)
            ridge = RidgeClassifier(inputs.shape[1], class_weight="balanced").fit(inputs[fitted], labels[fitted])
            return 100 * uar(labels[scored], ridge.predict(inputs[scored]))

        for copies, rows in ("no", train & clean), ("yes", train):
            heard = np.mean([recall(rows, corpus) for corpus in TRAINED])
            left_out = [recall(rows & (corpora != corpus), corpus) for corpus in (*TRAINED, "emovo")]
            figures = " | ".join(f"{each:.1f}" for each in (heard, *left_out, np.mean(left_out)))
            print(f"| {name} | {copies} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
