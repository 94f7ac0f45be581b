"""GMM scoring and streaming MFCCs, beside the libraries that do the same."""

from collections.abc import Iterator

import kaldi_native_fbank
import librosa
import numpy as np
from sklearn.mixture import GaussianMixture

from carmood.bundle import load_bundle
from carmood.classifiers.gmm import Mixtures
from carmood.sound import HOP, MEL_BANDS, RATE, WINDOW
from carmood.sound.cepstra import STATICS, Cepstra, extend_cepstra
from carmood.sound.frames import Framer
from carmood.sound.utterance import Utterance
from carmood.sources.portaudio import BLOCK_S
from tools.benchmark.material import Material
from tools.benchmark.timing import Row, against, side_by_side

LIVE_BLOCK = round(BLOCK_S * RATE)


def rows(material: Material) -> Iterator[Row]:
    samples = np.concatenate(material.clips("librispeech", 4))
    frames = Cepstra()(Utterance(*Framer()(samples)))
    yield from _gmm(frames, LIVE_BLOCK // HOP, "a live block", "10x")
    yield from _gmm(frames, 100, "as the monitor scores an early estimate", "")
    yield _product(frames)
    yield from _mfcc(samples)


def _gmm(frames: np.ndarray, size: int, why: str, target: str) -> Iterator[Row]:
    part = load_bundle().parts["cepstral_gmm"]
    mixtures, peers = Mixtures(part), []
    for weights, means, variances in zip(mixtures.weights, mixtures.means, mixtures.variances, strict=True):
        peers.append(peer := GaussianMixture(len(weights), covariance_type="diag"))
        peer.weights_, peer.means_, peer.precisions_cholesky_ = (
            each.astype(np.float32) for each in (weights, means, variances**-0.5)
        )
    blocks = np.split(frames[:1000], 1000 // size)
    ours, theirs = side_by_side(
        lambda: [mixtures.log_likelihoods(block) for block in blocks],
        lambda: [peer.score_samples(block) for block in blocks for peer in peers],
    )
    yield against(f"seven GMMs, {size} frames a call ({why})", ours, "scikit-learn", theirs, 10, target)


def _product(frames: np.ndarray) -> Row:
    mixtures = Mixtures(load_bundle().parts["cepstral_gmm"])
    terms = np.hstack([frames, frames**2])
    matrix = np.ones((terms.shape[1], mixtures.weights.size), np.float32)
    out = np.empty((len(terms), matrix.shape[1]), np.float32)
    ours, floor = side_by_side(lambda: mixtures.log_likelihoods(frames), lambda: np.matmul(terms, matrix, out=out))
    return against("seven GMMs, one large block", ours, "the bare product", floor, len(frames) / 100, "0.5x")


def _mfcc(samples: np.ndarray) -> Iterator[Row]:
    starts = range(0, len(samples) - LIVE_BLOCK - WINDOW, LIVE_BLOCK)

    def ours() -> None:
        framer, done, count = Framer(), 0, len(samples) // HOP
        mel, energy, out = (np.empty(shape, np.float32) for shape in ((count, MEL_BANDS), count, (count, 3 * STATICS)))
        for start in starts:
            frames = framer(samples[start : start + LIVE_BLOCK])
            end = done + len(frames.energy)
            mel[done:end], energy[done:end] = frames.mel, frames.energy
            extend_cepstra(mel[:end], energy[:end], out[:end], done)
            done = end

    def kaldi() -> None:
        options = kaldi_native_fbank.MfccOptions()
        options.frame_opts.dither, options.frame_opts.window_type = 0, "hamming"
        stream, done = kaldi_native_fbank.OnlineMfcc(options), 0
        for start in starts:
            stream.accept_waveform(RATE, samples[start : start + LIVE_BLOCK].tolist())
            for frame in range(done, done := stream.num_frames_ready):
                stream.get_frame(frame)

    def with_librosa() -> None:
        for start in starts:
            block = samples[start : start + LIVE_BLOCK + 512 - HOP]
            settings = {"n_fft": 512, "win_length": WINDOW, "hop_length": HOP, "window": "hamming", "center": False}
            librosa.feature.mfcc(y=block, sr=RATE, n_mfcc=STATICS, n_mels=23, **settings)

    own, *peers = side_by_side(ours, kaldi, with_librosa, rounds=3)
    measure = f"streaming MFCCs, {1000 * BLOCK_S:.0f} ms blocks (peers without deltas)"
    for name, seconds in zip(("kaldi-native-fbank", "librosa"), peers, strict=True):
        yield against(measure, own, name, seconds, len(samples) / RATE, "2x")
