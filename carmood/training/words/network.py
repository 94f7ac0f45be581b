"""Fitting the belief network's weights, discriminatively, on labelled text."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import optimize, sparse
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer

from carmood.bundle import Part
from carmood.classifiers.mlp import log_softmax
from carmood.corpora.texts import Text, read_texts
from carmood.emotions import EMOTIONS, NEUTRAL
from carmood.training.cache import digest, files_digest
from carmood.training.words.held_out import held_out_scores
from carmood.training.words.vocabulary import Vocabulary, read_vocabulary
from carmood.words.network import BeliefNetwork, length_factor, listed_weights, phrase_key
from carmood.words.phrase_file import SHIPPED, Lexicon, read_lexicon
from carmood.words.spelling import split_words
from carmood.words.spotter import UNKNOWN, Spotter, SuperPhrase

#: How much a row of each corpus counts. Commands are few, and are most like what a driver says.
CORPORA = {
    "en": {"goemotions_en": 1.0, "xed_en": 0.6, "commands_en": 7.0},
    "de": {"xed_de": 3.0, "commands_de": 4.0},
}
#: German's corpora hardly hold short, neutral remarks, so a list of such sentences joins them, with this weight.
_EVERYDAY, _EVERYDAY_WEIGHT = "everyday_de", 4.0
#: Super-words for each word, as in the paper. The commonest words have their own, and the rest share these clusters.
_SUPER_WORD_SHARE = 0.189
_CLUSTERS = 256
_PENALTY = 35.0
_PAIR_SCALE = 0.8
_LETTERS_SCALE = 1.0
#: The log-odds that a stem's hint starts from, and how freely the hints and the meanings are fitted.
_HINT_WEIGHT = 1.5
_HINT_SCALE = 3.0
_MEANING_SCALE = 2.0
_SMOOTHING = 1.0
#: Weights are stored as multiples of this, in one byte.
_WEIGHT_STEP = 1 / 24


def words_digest(text_folder: Path) -> str:
    """Changes with the corpora, and with any code or list that the parts depend on."""
    folders = Path(__file__).parent, SHIPPED.parent
    sources = sorted(
        path for folder in folders for ending in ("py", "toml", "txt") for path in folder.rglob(f"*.{ending}")
    )
    return digest(files_digest(sorted(text_folder.glob("*.csv"))), *(path.read_bytes() for path in sources))


def fit_words(text_folder: Path, language: str, cache: Path) -> Part:
    """The bundle part `words_LANGUAGE`, from the training splits of the language's corpora."""
    texts = [text for corpus in CORPORA[language] for text in read_texts(text_folder, corpus, "train")]
    if language == "de":
        texts += everyday_talk()
    lexicon, rng = read_lexicon(language), np.random.default_rng(0)
    vocabulary = read_vocabulary(language, cache)
    held = rng.random(len(texts)) < 0.25
    unseen, seen = ([text for text, out in zip(texts, held, strict=True) if out == side] for side in (True, False))
    rehearsal = BeliefNetwork(fit_network(seen, lexicon, vocabulary, language), lexicon)
    return fit_network(texts, lexicon, vocabulary, language) | held_out_scores(rehearsal, unseen, rng)


def everyday_talk() -> list[Text]:
    _, sentences = Path(__file__).with_name(f"{_EVERYDAY}.txt").read_text(encoding="utf-8").split("\n", 1)
    spelt = (split_words(sentence, "de") for sentence in sentences.split(","))
    return [Text(words, EMOTIONS.index(NEUTRAL), _EVERYDAY) for words in spelt if words]


def fit_network(texts: Sequence[Text], lexicon: Lexicon, vocabulary: Vocabulary, language: str) -> Part:
    """With certain words the roots are a softmax of summed weights, so this is a logistic regression."""
    spotter = Spotter(lexicon)
    spotted = [spotter.spot(text.words) for text in texts]
    ranked = [word for word, _ in Counter(word for text in texts for word in text.words).most_common()]
    common = max(int(_SUPER_WORD_SHARE * len(ranked)) - _CLUSTERS, _CLUSTERS)
    phrases = _learnable(spotted, {"", *ranked[:common]})
    unseen = sorted(set(vocabulary.words) - set(map(phrase_key, phrases)))
    phrases += [SuperPhrase((word,)) for word in unseen]
    columns = {phrase_key(phrase): column for column, phrase in enumerate(phrases)}

    entries, offsets = [], np.zeros((len(texts), len(EMOTIONS)))
    for row, (text, found) in enumerate(zip(texts, spotted, strict=True)):
        for phrase in found:
            amount = phrase.extent * length_factor(len(text.words))
            if phrase.emotion:
                offsets[row] += amount * listed_weights(phrase)
            if (column := columns.get(phrase_key(phrase))) is not None:
                entries.append((amount, row, column))
    amounts, *where = zip(*entries, strict=True)
    counts = sparse.csr_array((amounts, where), shape=(len(texts), len(phrases)))

    targets = np.eye(len(EMOTIONS))[[text.label for text in texts]]
    balanced, tilt = _balance(texts, CORPORA[language] | {_EVERYDAY: _EVERYDAY_WEIGHT})
    shape = _weight_shape(phrases, (counts > 0).T @ (targets * balanced[:, None]))
    # A word of the vocabulary also has weights that are a linear function of its hints and its meaning.
    known = [columns[word] for word in vocabulary.words]
    traits = np.hstack([_HINT_SCALE * vocabulary.hints, _MEANING_SCALE * vocabulary.meanings])
    hinted = _HINT_WEIGHT * vocabulary.hints
    weights, bias = _regress(
        sparse.csr_array(sparse.hstack([counts, sparse.csr_array(counts[:, known] @ traits)])),
        sparse.csr_array(sparse.block_diag([shape, sparse.eye_array(traits.shape[1])])),
        offsets + counts[:, known] @ hinted,
        # Rare emotions overfit when fully weighted up, so half of the balancing is left to the prior.
        targets * (balanced / (targets @ tilt))[:, None],
    )
    weights, by_trait = np.split(weights, [len(phrases)])
    weights[known] += hinted + traits @ by_trait
    rare = {*ranked[common:], *unseen}
    part = _pack(list(columns), weights, np.array([key in rare for key in columns]))
    return part | {"prior": np.exp(log_softmax(bias + np.log(tilt)))}


def _learnable(spotted: list[list[SuperPhrase]], common: set[str]) -> list[SuperPhrase]:
    """Every word; pairs and denials of common words seen twice; and listed emotions, whose strength is adjusted."""
    seen = Counter(SuperPhrase(*phrase[:3]) for found in spotted for phrase in found)

    def learnable(phrase: SuperPhrase) -> bool:
        if phrase.emotion:
            return phrase.emotion != NEUTRAL and not phrase.negated
        if len(phrase.words) == 1 and not phrase.negated:
            return phrase.words != (UNKNOWN,)
        return seen[phrase] > 1 and common.issuperset(phrase.words)

    return sorted(filter(learnable, seen), key=phrase_key)


def _balance(texts: Sequence[Text], corpus_weights: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
    """Row weights that balance each corpus, and the square root of each emotion's weight in the first corpus."""
    sizes = Counter((text.corpus, text.label) for text in texts)
    even = {corpus: np.mean([size for key, size in sizes.items() if key[0] == corpus]) for corpus, _ in sizes}
    rows = [corpus_weights[text.corpus] * even[text.corpus] / sizes[text.corpus, text.label] for text in texts]
    first = next(iter(corpus_weights))
    return np.array(rows), np.sqrt([even[first] / max(sizes[first, label], 1) for label in range(len(EMOTIONS))])


def _weight_shape(phrases: list[SuperPhrase], occurrences: np.ndarray) -> sparse.csr_array:
    """(phrases, parameters): a phrase's weights are its own parameter plus, for a word, those of its letter groups.

    Its own is the less penalised the more the paper's count of P(emotion | phrase) departs from even.
    """
    seen = occurrences.any(axis=1)
    given = (occurrences + _SMOOTHING) / (occurrences[seen] + _SMOOTHING).sum(axis=0)
    given /= given.sum(axis=1, keepdims=True)
    telling = np.sqrt(np.abs((given * np.log(given * len(EMOTIONS))).sum(axis=1)))
    own = telling / telling[seen].mean() * [_PAIR_SCALE if len(phrase.words) > 1 else 1.0 for phrase in phrases]
    words = [phrase.words[0] if phrase_key(phrase) == phrase.words[0] else "" for phrase in phrases]
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=4, use_idf=False).fit_transform(words)
    return sparse.csr_array(sparse.hstack([sparse.diags_array(own), _LETTERS_SCALE * letters]))


def _regress(
    counts: sparse.csr_array, shape: sparse.csr_array, offsets: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise the penalised cross-entropy against weighted `targets`. Gives (phrases, 7) weights and the bias."""
    mass = targets.sum(axis=1)
    # Dividing each parameter by the root of its rough curvature lets L-BFGS do with few steps.
    curvature = np.append(_PENALTY + 0.1 * (shape.power(2).T @ (counts.power(2).T @ mass)), 0.1 * mass.sum())
    step = curvature[:, None] ** -0.5

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = flat.reshape(-1, len(EMOTIONS)) * step
        free, bias = parameters[:-1], parameters[-1]
        outputs = log_softmax(counts @ (shape @ free) + bias + offsets)
        error = np.exp(outputs) * mass[:, None] - targets
        gradient = np.vstack([shape.T @ (counts.T @ error) + _PENALTY * free, error.sum(axis=0)])
        return _PENALTY / 2 * (free**2).sum() - (outputs * targets).sum(), (gradient * step).ravel()

    start = np.zeros(len(step) * len(EMOTIONS))
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxcor": 5, "ftol": 1e-6})
    parameters = found.x.reshape(-1, len(EMOTIONS)) * step
    return shape @ parameters[:-1], parameters[-1]


def _pack(keys: list[str], weights: np.ndarray, rare: np.ndarray) -> Part:
    """Cluster the rare words into super-words by their weights, and store each distinct row of weights once."""
    if len(np.unique(weights[rare], axis=0)) > _CLUSTERS:
        clusters = KMeans(_CLUSTERS, n_init=1, max_iter=30, random_state=0).fit(weights[rare])
        weights[rare] = clusters.cluster_centers_[clusters.labels_]
    steps = np.clip(np.round(weights / _WEIGHT_STEP), -127, 127).astype(np.int8)
    kept = np.flatnonzero(steps.any(axis=1))
    distinct, rows = np.unique(steps[kept], axis=0, return_inverse=True)
    return {
        "keys": np.frombuffer("\n".join(keys[index] for index in kept).encode(), np.uint8),
        "rows": rows.astype(np.uint32),
        "weights": distinct,
        "weight_step": np.array(_WEIGHT_STEP),
    }
