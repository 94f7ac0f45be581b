"""Make the demo's synthetic drive: a driver, a passenger and a radio in a simulated cabin, on three channels.

    pip install piper-tts huggingface-hub
    python -m tools.generate.cabin_drive carmood/drives/cabin_drive.opus

The channels' roles are driver, cabin and reference. The three Piper voices were trained on LibriVox's public-domain
recordings. Piper reads everything in one tone, so the driver's angry sentences are resynthesised as a shout. No two
runs are the same.
"""

import argparse
import subprocess
from pathlib import Path

import numpy as np

from carmood.corpora.augment import brightened
from carmood.corpora.noise import Generator, rms
from carmood.corpora.simulator import SimulatedCabin
from carmood.corpora.songs import Voice
from carmood.sound import RATE
from tools.generate.demo_drive import SNR_DB, VOICE, load_voice, rumble, say

VOICES = {
    "driver": VOICE,
    "front": "en/en_US/john/medium/en_US-john-medium.onnx",
    "radio": "en/en_GB/cori/high/en_GB-cori-high.onnx",
}
CABIN = 7
#: Seconds of pause before the sentence, who says it, its gain, and its text.
SCRIPT = [
    (1.2, "driver", 1.0, "Navigate to the central station, please."),
    (0.9, "front", 1.5, "I hate this damn traffic!"),
    (0.7, "front", 1.5, "That stupid idiot makes me so angry!"),
    (0.9, "driver", 1.0, "What is the weather like tomorrow?"),
    (1.0, "driver", 1.0, "Turn on the radio."),
    (1.0, "radio", 1.2, "Get out of my house, you liar! I hate you!"),
    (0.5, "radio", 0.8, "Our play continues after the news."),
    (1.2, "driver", 1.6, "Get out of my way, you stupid idiot!"),
    (1.0, "driver", 1.6, "I hate this damn traffic!"),
    (0.6, "front", 1.0, "We still have plenty of time."),
    (0.7, "driver", 1.6, "This makes me so angry!"),
    (1.0, "driver", 1.6, "What the hell are you doing, you idiot!"),
    (0.6, "front", 1.0, "It is a lovely day for a drive."),
    (0.7, "driver", 1.6, "I am really furious now!"),
    (3.0, "driver", 1.0, "How far is it to the next exit?"),
    (1.2, "driver", 1.1, "What a beautiful morning, I love this road."),
    (1.2, "driver", 1.1, "I am so happy to be home."),
    (1.2, "driver", 1.0, "Find a place to park."),
    (1.2, "driver", 1.0, "Thank you, that was a wonderful trip."),
]


def shouted(rng: Generator, speech: np.ndarray) -> np.ndarray:
    """As angry people speak: higher, pressed and bright, with a steep fall on every syllable and at the end."""
    voice, pitches = Voice(speech), []
    usual = np.median(voice.hertz[voice.hertz > 0])
    for start, end in (syllables := voice.syllables()):
        semitones = rng.uniform(5, 9) - 3 * start / syllables[-1][1]
        fall = 9 if end == syllables[-1][1] else 3
        pitches += [
            (start + share * (end - start), usual * 2 ** ((semitones - drop) / 12))
            for share, drop in ((0, 1), (0.3, 0), (0.95, fall))
        ]
    sound = brightened(voice.remade(rng, pitches, []), 12)
    return (pressed := np.tanh(sound / (2 * rms(sound)))) * rms(speech) / rms(pressed)


def perform() -> np.ndarray:
    """(samples, 3)"""
    rng, cabin = np.random.default_rng(0), SimulatedCabin(CABIN, "console")
    voices = {who: load_voice(name) for who, name in VOICES.items()}
    drive, end = np.zeros((120 * RATE, 3), np.float32), 0
    for pause_s, who, gain, text in SCRIPT:
        speech = gain * say(voices[who], text, 0.95 if gain > 1.1 else 1.05)
        speech = shouted(rng, speech) if who == "driver" and gain > 1.1 else speech
        start = end + int(pause_s * RATE)
        end = start + len(speech)
        if who == "radio":
            drive[start:end, 2] = speech
        else:
            heard = cabin.say(rng, who, speech)
            drive[start : start + len(heard), :2] += heard
        print(f"{start / RATE:5.1f} to {end / RATE:4.1f} s  {who:6}  {text}")
    drive = drive[: end + 2 * RATE]
    noise = cabin.diffuse(rng, rumble(len(drive), rng), len(drive)) * 0.05 * 10 ** (-SNR_DB / 20)
    drive[:, :2] += cabin.play(drive[:, 2:]) + noise
    return drive * min(1, 0.9 / np.abs(drive).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    # A lower bit rate would spoil the phases that tell the seats apart. Family 255 has no order of loudspeakers.
    command = f"ffmpeg -y -v error -f f32le -ar {RATE} -ac 3 -i - -b:a 176k -mapping_family 255".split()
    subprocess.run([*command, parser.parse_args().output], input=perform().astype("<f4").tobytes(), check=True)


if __name__ == "__main__":
    main()
