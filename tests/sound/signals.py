"""Known sounds, and utterances made of them."""

import numpy as np
from scipy.signal import lfilter

from carmood.sound import HOP, RATE
from carmood.sound.frames import Framer
from carmood.sound.utterance import Utterance


def vowel(hertz, formants=(600, 1400, 2500, 3400)):
    """A synthetic vowel whose pitch follows `hertz`, given for every sample."""
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    sound = sum(np.sin(k * phase) / k for k in range(1, int(5000 / hertz.max())))
    for centre in formants:
        radius = np.exp(-np.pi * 90 / RATE)
        sound = lfilter([1], [1, -2 * radius * np.cos(2 * np.pi * centre / RATE), radius**2], sound)
    return 0.3 * sound / np.abs(sound).max()


def utterance_of(samples):
    return Utterance(*Framer()(np.asarray(samples, np.float32)))


def growing(whole, lengths):
    """One utterance, grown to each of these numbers of frames and then to the whole."""
    utterance = Utterance(whole.samples[:0], whole.mel[:0], whole.energy[:0])
    for frames in [*sorted(lengths), len(whole.energy)]:
        utterance.grow(whole.samples[: frames * HOP], whole.mel[:frames], whole.energy[:frames])
        yield utterance
