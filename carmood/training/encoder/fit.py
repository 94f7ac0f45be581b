"""Fitting the encoder expert: new branches with torch, or without it new heads that start from the shipped ones."""

import numpy as np

from carmood.bundle import Part, load_bundle
from carmood.emotions import NEUTRAL
from carmood.plumbing.progress import track
from carmood.training.examples import Examples
from carmood.training.heads import Gaussians, anchored, fit_gaussians, head_arrays
from carmood.training.recipe import BranchRecipe
from carmood.voice.encoder import EncoderExpert, strangeness

#: No corpus here has ratings of arousal, so each emotion's usual one is the target.
AROUSAL = {"anger": 0.9, "disgust": 0.5, "fear": 0.7, "joy": 0.7, "neutral": 0.3, "sadness": 0.15, "surprise": 0.75}
#: The frozen mean's share in the scores. The branches share the rest.
FROZEN_SHARE = 0.27
SHRINKAGE = 0.1
#: The utterances that a shipped class mean, and the shipped covariance, count for beside the user's.
MEAN_PRIOR, COVARIANCE_PRIOR = 20, 1000
#: The directions of the branches' embeddings in which strangeness is measured.
STRANGE_DIRECTIONS = 24
#: On a new voice an emotion lies about this share of the way from neutral that it does in training.
RESTRAINT = 0.7
#: The log-odds of everyday talk, as a second kind of neutral, against any class.
EVERYDAY_ODDS = -1.2


def fit_encoder(examples: Examples, seed: int, *, branches: tuple[BranchRecipe, ...] = ()) -> Part:
    """Without new `branches` to tune, the shipped ones stay."""
    if branches:
        from carmood.training.encoder.tuning import tune_embedder

        part, prior = tune_embedder(examples, branches, seed), None
    else:
        part, prior = _shipped()
    expert = EncoderExpert(part)
    rows = np.array([expert.embed(tokens) for tokens in track(examples.features, "encoder: embedding")])
    plain, relative = (fit_gaussians(each, examples) for each in (rows, anchored(rows, examples, seed)))
    if prior:
        plain, relative = (_adapted(each, examples, *prior) for each in (plain, relative))
    else:
        part["arousal"] = _arousal(rows, examples)
    part |= {"class_means": plain.means.astype(np.float32), "covariance": plain.covariance.astype(np.float16)}
    part |= _familiar(plain, int(part["blocks"][1]), rows)
    if prior or NEUTRAL not in examples.classes:
        return part | head_arrays(*(_summed(each, part["blocks"]) for each in (plain, relative)))
    return part | _heads_for_strangers(plain, relative, part["blocks"], rows, examples)


def _heads_for_strangers(
    plain: Gaussians, relative: Gaussians, blocks: np.ndarray, rows: np.ndarray, examples: Examples
) -> Part:
    """Emotions are expected nearer to neutral than actors have them, and everyday talk gets a mean of its own."""
    neutral = examples.classes.index(NEUTRAL)
    plain, relative = (
        each._replace(means=each.means[neutral] + RESTRAINT * (each.means - each.means[neutral]))
        for each in (plain, relative)
    )
    talk = ~np.isin(examples.corpora, examples.corpora[examples.labels != neutral])
    if not talk.any():
        return head_arrays(_summed(plain, blocks), _summed(relative, blocks))
    means = np.vstack((plain.means, np.average(rows[talk], axis=0, weights=examples.shares[talk])))
    weights, bias = _summed(plain._replace(means=means), blocks)
    return head_arrays((weights[:, :-1], bias[:-1]), _summed(relative, blocks)) | {
        "everyday": np.append(weights[:, -1], bias[-1] + EVERYDAY_ODDS).astype(np.float32),
        "neutral": np.array(neutral),
    }


def _shipped() -> tuple[Part, tuple[dict[str, np.ndarray], np.ndarray]]:
    """Its embedder and arousal, and its class means by name with their covariance."""
    bundle = load_bundle()
    part = bundle.parts["encoder"]
    means = dict(zip(np.array(bundle.classes)[part["seen"]].tolist(), part["class_means"], strict=True))
    return {name: part[name] for name in ("onnx", "blocks", "arousal")}, (means, part["covariance"].astype(float))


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


def _summed(gaussians: Gaussians, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted sum of one head for each block. A joint head would trust the branches, which know these clips."""
    branches = len(blocks) - 2
    shares = [FROZEN_SHARE, *[(1 - FROZEN_SHARE) / branches] * branches]
    heads = [
        Gaussians(gaussians.means[:, block], gaussians.covariance[block, block]).discriminant(SHRINKAGE)
        for block in map(slice, blocks[:-1], blocks[1:])
    ]
    weights = np.concatenate([share * weights for share, (weights, _) in zip(shares, heads, strict=True)])
    return weights, np.array(shares) @ np.array([bias for _, bias in heads])


def _arousal(rows: np.ndarray, examples: Examples) -> np.ndarray:
    """A ridge regression: (width + 1,), the last being the bias."""
    from sklearn.linear_model import Ridge

    targets = np.array([AROUSAL.get(name, 0.5) for name in examples.classes])[examples.labels]
    model = Ridge(alpha=0.3).fit(rows.astype(float), targets, sample_weight=examples.shares)
    return np.append(model.coef_, model.intercept_).astype(np.float32)


def _familiar(gaussians: Gaussians, start: int, rows: np.ndarray) -> Part:
    """The arrays that `strangeness` reads. The frozen mean is left out, as any new microphone moves that."""
    variances, directions = np.linalg.eigh(gaussians.covariance[start:, start:])
    whitener = np.zeros((rows.shape[1], STRANGE_DIRECTIONS), np.float32)
    whitener[start:] = directions[:, -STRANGE_DIRECTIONS:] / np.sqrt(variances[-STRANGE_DIRECTIONS:].clip(1e-6))
    part = {"whitener": whitener, "whitened_means": (gaussians.means @ whitener).astype(np.float32)}
    scale = np.float32(np.sqrt(max(strangeness(part, rows).mean(), 0.5)))
    return {name: array / scale for name, array in part.items()}
