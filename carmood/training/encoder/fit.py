"""Fitting the encoder expert: its layers tuned anew with torch, or without it new heads on the shipped layers."""

from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta

from carmood.bundle import Part, load_bundle
from carmood.emotions import NEUTRAL
from carmood.plumbing.progress import track
from carmood.training.cache import code_digest, digest, examples_digest, remember
from carmood.training.examples import Examples
from carmood.training.heads import Gaussians, anchored, fit_gaussians
from carmood.training.recipe import TrunkRecipe
from carmood.voice.encoder import HEADS, EncoderExpert

#: No corpus here has ratings of arousal, so each emotion's usual one is the target.
AROUSAL = {"anger": 0.9, "disgust": 0.5, "fear": 0.7, "joy": 0.7, "neutral": 0.3, "sadness": 0.15, "surprise": 0.75}
#: For the scores and for the contrast: the share of the frozen block that its discriminant reads, that discriminant's
#: shrinkage, and its weight beside the tuned head. Noise and microphones move the deviation, the block's second half,
#: so that helps only against the same voice's habit.
FROZEN = ((0.5, 0.1, 0.7), (1.0, 0.4, 0.7))
SHRINKAGE = 0.2
#: The utterances that a shipped class mean, and the shipped covariance, count for beside the user's.
MEAN_PRIOR, COVARIANCE_PRIOR = 20, 1000
#: The heads learn from about so many utterances at most.
MOST_ROWS = 20_000
#: The fusion takes about a third of the scores, as emotions carry over poorly. Where everyday talk leads, that is sure.
STEEPNESS = 2.0


def fit_encoder(
    examples: Examples,
    seed: int,
    cache: Path | None = None,
    trunk: TrunkRecipe = TrunkRecipe(),  # noqa: B008 (frozen)
    *,
    epochs: Annotated[float, Meta(ge=0, le=1000)] = 0.0,
    layers: Annotated[int, Meta(ge=1, le=4)] = 2,
) -> Part:
    """With `epochs`, so many `layers` that follow the trunk's are tuned. Without, the shipped ones stay."""
    some = examples.select(np.arange(len(examples.labels)) % (1 + len(examples.labels) // MOST_ROWS) == 0)
    if not epochs:
        return _refitted(some, seed)
    from carmood.training.encoder.tuning import tune_embedder

    def tuned() -> Part:
        # Talk that is only ever neutral would teach that any unknown microphone is neutral.
        acted = examples.select(~_everyday(examples))
        part = tune_embedder(acted, trunk, layers, epochs, seed)
        return part | {"rows": _embedded(part, some)}

    key = digest(examples_digest(examples), code_digest(tune_embedder), trunk, layers, epochs, seed, MOST_ROWS)
    part = remember(cache / f"tuned-{key}.npz", tuned) if cache else tuned()
    rows, head = part.pop("rows"), part.pop("head")
    frozen = rows[:, : part["blocks"][1]]
    heads = []
    for each, (share, shrinkage, weight) in zip((frozen, anchored(frozen, some, seed)), FROZEN, strict=True):
        own = weight * fit_gaussians(each[:, : int(share * each.shape[1])], some).discriminant(shrinkage)
        unread = np.zeros((each.shape[1] + 1 - len(own), own.shape[1]))
        heads.append(np.vstack((own[:-1], unread, head[:-1], own[-1] + head[-1])))
    part["arousal"] = np.insert(_arousal(frozen, some), -1, np.zeros(len(head) - 1))
    gaussians = fit_gaussians(rows, some)
    return part | _arrays(gaussians, heads) | _everyday_line(gaussians, rows, some, heads[0])


def _embedded(part: Part, examples: Examples) -> np.ndarray:
    expert = EncoderExpert(part)
    return np.array([expert.embed(tokens) for tokens in track(examples.features, "encoder: embedding")])


def _arrays(gaussians: Gaussians, heads: list[np.ndarray]) -> Part:
    part: Part = {"class_means": gaussians.means.astype(np.float32)}
    part["covariance"] = gaussians.covariance.astype(np.float16)
    for prefix, head in zip(HEADS, heads, strict=True):
        part |= {f"{prefix}weights": head[:-1].astype(np.float32), f"{prefix}bias": head[-1].astype(np.float32)}
    return part


def _everyday(examples: Examples) -> np.ndarray:
    """Which utterances are of a corpus that is only ever neutral."""
    moved = np.array(examples.classes)[examples.labels] != NEUTRAL
    return ~np.isin(examples.corpora, examples.corpora[moved])


def _everyday_line(gaussians: Gaussians, rows: np.ndarray, examples: Examples, head: np.ndarray) -> Part:
    """Reading aloud and giving commands sound unlike an actor's neutral, so they get a second neutral score."""
    if not (talk := _everyday(examples)).any():
        return {}
    neutral = examples.classes.index(NEUTRAL)
    means = np.vstack((gaussians.means, np.average(rows[talk], axis=0, weights=examples.shares[talk])))
    own = gaussians._replace(means=means).discriminant(SHRINKAGE)
    everyday = own[:, -1] - own[:, neutral] + head[:, neutral]
    # Any new microphone sounds a little like it, so it has the odds of one class among all.
    everyday[-1] -= np.log(len(examples.classes))
    return {"everyday": everyday.astype(np.float32), "neutral": np.array(neutral), "steepness": np.array(STEEPNESS)}


def _refitted(examples: Examples, seed: int) -> Part:
    """One head for each block, summed, which starts from the shipped class means and covariance."""
    bundle = load_bundle()
    shipped = bundle.parts["encoder"]
    part = {name: shipped[name] for name in ("onnx", "blocks", "arousal")}
    means = dict(zip(np.array(bundle.classes)[shipped["seen"]].tolist(), shipped["class_means"], strict=True))
    rows = _embedded(part, examples)
    both = [
        _adapted(fit_gaussians(each, examples), examples, means, shipped["covariance"].astype(float))
        for each in (rows, anchored(rows, examples, seed))
    ]
    heads = []
    for each in both:
        blocks = map(slice, part["blocks"][:-1], part["blocks"][1:])
        own = [Gaussians(each.means[:, at], each.covariance[at, at]).discriminant(SHRINKAGE) for at in blocks]
        heads.append(np.vstack((*(head[:-1] for head in own), sum(head[-1] for head in own))))
    return part | _arrays(both[0], heads)


def _adapted(own: Gaussians, examples: Examples, means: dict[str, np.ndarray], covariance: np.ndarray) -> Gaussians:
    """Between the user's statistics and the shipped ones, which are first moved to the user's channel."""
    known = np.array([name in means for name in examples.classes])
    counts = np.bincount(examples.labels)[known, None]
    adapted = own.means.copy()
    if known.any():
        prior = np.array([means[name] for name in examples.classes if name in means])
        prior += (own.means[known] - prior).mean(axis=0)
        adapted[known] = (counts * own.means[known] + MEAN_PRIOR * prior) / (counts + MEAN_PRIOR)
    share = COVARIANCE_PRIOR / (COVARIANCE_PRIOR + len(examples.labels))
    return Gaussians(adapted, share * covariance + (1 - share) * own.covariance)


def _arousal(rows: np.ndarray, examples: Examples) -> np.ndarray:
    """A ridge regression: (width + 1,), the last being the bias."""
    from sklearn.linear_model import Ridge

    targets = np.array([AROUSAL.get(name, 0.5) for name in examples.classes])[examples.labels]
    model = Ridge(alpha=0.3).fit(rows, targets, sample_weight=examples.shares)
    return np.append(model.coef_, model.intercept_).astype(np.float32)
