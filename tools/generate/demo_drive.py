"""Make the synthetic drive of a lone driver: a Piper voice (LJ Speech, public domain) over synthetic cabin noise.

    pip install piper-tts huggingface-hub
    python -m tools.generate.demo_drive carmood/drives/synthetic_drive.opus

Piper reads everything in one tone, so the emotion is in the words. Its output is random: no two runs are the same.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig
from scipy import signal

from carmood.sound import RATE

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SNR_DB = 18
#: Seconds of pause before the sentence, its duration against the voice's usual, its gain, and its text.
SCRIPT = [
    (1.5, 1.05, 1.0, "Navigate to the central station, please."),
    (1.4, 1.05, 1.0, "What is the weather like tomorrow?"),
    (1.4, 1.05, 1.0, "Turn on the radio."),
    (2.2, 0.95, 1.6, "Get out of my way, you stupid idiot!"),
    (1.0, 0.95, 1.6, "I hate this damn traffic!"),
    (1.0, 0.95, 1.6, "This makes me so angry!"),
    (1.0, 0.95, 1.6, "What the hell are you doing, you idiot!"),
    (1.0, 0.95, 1.6, "I am really furious now!"),
    (3.0, 1.05, 1.0, "How far is it to the next exit?"),
    (1.4, 1.0, 1.1, "What a beautiful morning, I love this road."),
    (1.2, 1.0, 1.1, "I am so happy to be home."),
    (1.4, 1.05, 1.0, "Find a place to park."),
]


def load_voice(name: str = VOICE) -> PiperVoice:
    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name + ending) for ending in ("", ".json")))


def say(voice: PiperVoice, text: str, duration: float = 1.0) -> np.ndarray:
    """`text` at 16 kHz and an RMS of 0.05."""
    chunks = voice.synthesize(text, SynthesisConfig(length_scale=duration))
    samples = soxr.resample(
        np.concatenate([chunk.audio_float_array for chunk in chunks]), voice.config.sample_rate, RATE
    )
    return 0.05 * samples / samples.std()


def rumble(length: int, rng: np.random.Generator) -> np.ndarray:
    """Road noise, falling by 6 dB an octave above 120 Hz, and an engine's hum, at an RMS of 1."""
    road = signal.sosfilt(signal.butter(1, [30, 120], "bandpass", fs=RATE, output="sos"), rng.normal(size=length))
    turns = np.cumsum(42 + 6 * np.sin(np.arange(length) / RATE / 4)) / RATE
    noise = road / road.std() + sum(0.5 / order * np.sin(2 * np.pi * order * turns) for order in (1, 2, 3))
    return noise / noise.std()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    output = parser.parse_args().output
    voice = load_voice()
    pieces = []
    for pause_s, duration, gain, text in SCRIPT:
        pieces += [np.zeros(int(pause_s * RATE)), gain * say(voice, text, duration)]
        end = sum(map(len, pieces))
        print(f"{(end - len(pieces[-1])) / RATE:5.1f} to {end / RATE:4.1f} s  {text}")
    drive = np.concatenate([*pieces, np.zeros(2 * RATE)])
    drive += 0.05 * 10 ** (-SNR_DB / 20) * rumble(len(drive), np.random.default_rng(0))
    soundfile.write(output, drive, RATE, format="OGG", subtype="OPUS", compression_level=0.91)


if __name__ == "__main__":
    main()
