"""What a car does to its microphone's signal before we get it. Each function keeps the length and the timing."""

import numpy as np
from scipy import signal

from carmood.sound import HOP, RATE
from carmood.sound.jit import kernel

#: Samples by which WebRTC's suppressor delays the sound.
_WEBRTC_DELAY = 96
_STFT = {"window": np.sqrt(signal.get_window("hann", 512)).astype(np.float32), "nperseg": 512}


def amplified(sound: np.ndarray, gain_db: float) -> np.ndarray:
    """Louder, and clipped at full scale."""
    return np.clip(sound * np.float32(10 ** (gain_db / 20)), -1, 1)


def wiener(sound: np.ndarray, depth_db: float = 20.0, smoothing: float = 0.96) -> np.ndarray:
    """A decision-directed Wiener suppressor, which lowers the noise by `depth_db` at most."""
    spectra = signal.stft(np.pad(sound, (0, 512)), **_STFT)[2]
    power = np.abs(spectra) ** 2
    # Noise power is exponentially distributed, so its lowest fifth ends at 0.22 of its mean. Speech lifts that end.
    noise = np.quantile(power, 0.2, axis=1, keepdims=True) / 0.3 + 1e-20
    gains = _wiener_gains(np.ascontiguousarray((power / noise).T), 10 ** (-depth_db / 20), smoothing)
    return signal.istft(spectra * gains.T, **_STFT)[1][: len(sound)].astype(np.float32)


@kernel
def _wiener_gains(snr: np.ndarray, floor: float, smoothing: float) -> np.ndarray:
    """(frames, bins) power over the noise's -> gains, by Ephraim and Malah's estimate of the speech's share."""
    gains = np.empty_like(snr)
    speech = np.zeros(snr.shape[1])
    for frame in range(len(snr)):
        for line in range(snr.shape[1]):
            prior = smoothing * speech[line] + (1 - smoothing) * max(snr[frame, line] - 1, 0)
            gains[frame, line] = gain = max(prior / (1 + prior), floor)
            speech[line] = gain * gain * snr[frame, line]
    return gains


@kernel
def _follow(values: np.ndarray, attack_s: float, release_s: float) -> np.ndarray:
    """Smoothed with one time constant on the way up and another on the way down."""
    up, down = 1 - np.exp(-1 / (attack_s * RATE)), 1 - np.exp(-1 / (release_s * RATE))
    followed = np.empty(len(values), np.float32)
    level = 0.0
    for index, value in enumerate(values):
        level += (up if value > level else down) * (value - level)
        followed[index] = level
    return followed


def compressed(sound: np.ndarray, ratio: float = 8.0, release_s: float = 0.1, under_db: float = 20.0) -> np.ndarray:
    """Through a compressor whose threshold lies `under_db` below the loud passages, which keep their level."""
    envelope = _follow(np.abs(sound), 0.004, release_s) + np.float32(1e-9)
    loud = float(np.quantile(envelope[::HOP], 0.95))
    return sound * (np.maximum(envelope / loud, 10 ** (-under_db / 20)) ** (1 / ratio - 1)).astype(np.float32)


def gated(sound: np.ndarray, over_db: float = 5.0, release_s: float = 0.05, depth_db: float = np.inf) -> np.ndarray:
    """Through a gate that opens `over_db` above the background, and by default closes to digital silence."""
    envelope = _follow(np.abs(np.diff(sound, prepend=sound[:1])), 0.01, 0.03)
    background, loud = np.quantile(envelope[::HOP], (0.2, 0.9))
    opened = envelope > min(background * 10 ** (over_db / 20), np.sqrt(background * loud))
    gain = _follow(opened.astype(np.float32), 0.002, release_s)
    return sound * np.maximum(np.where(gain > 0.01, gain, 0), 10 ** (-depth_db / 20))


def webrtc_suppressed(sound: np.ndarray, level: int = 2) -> np.ndarray:
    """Through WebRTC's noise suppressor. Levels 0 to 3 take 6, 12, 18 and 21 dB off, after about two seconds."""
    from pywebrtc_audio import NoiseSuppressor

    return NoiseSuppressor(RATE, level=level).process(_whole_hops(sound))[_WEBRTC_DELAY:][: len(sound)]


def webrtc_levelled(sound: np.ndarray, gain_db: float = 0.0) -> np.ndarray:
    """Through WebRTC's adaptive gain control, a fixed `gain_db`, and its limiter."""
    from pywebrtc_audio import GainController

    return GainController(RATE, fixed_gain_db=gain_db).process(_whole_hops(sound))[: len(sound)]


def _whole_hops(sound: np.ndarray) -> np.ndarray:
    return np.pad(amplified(sound, 0), (0, HOP + -len(sound) % HOP)).astype(np.float32)


def front_end(rng: np.random.Generator, sound: np.ndarray) -> np.ndarray:
    """Through a random chain of these, which is empty a third of the time. Speech should be near -26 dBFS."""
    if rng.random() < 0.17:
        sound = amplified(sound, rng.uniform(12, 26))
    if (draw := rng.random()) < 0.22:
        sound = wiener(sound, rng.uniform(10, 28), rng.choice([0.7, 0.9, 0.96, 0.98]))
    elif draw < 0.38:
        sound = webrtc_suppressed(sound, int(rng.integers(1, 4)))
    if rng.random() < 0.12:
        sound = gated(sound, rng.uniform(3, 9), rng.uniform(0.01, 0.08), rng.choice([20, np.inf]))
    if (draw := rng.random()) < 0.2:
        sound = compressed(sound, rng.uniform(3, 12), 0.04 * 10 ** rng.random(), rng.uniform(10, 30))
    elif draw < 0.3:
        sound = webrtc_levelled(sound, rng.uniform(0, 20))
    return sound.astype(np.float32)
