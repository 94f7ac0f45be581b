"""Fits the speech detector on synthetic scenes: real speech and other sounds, put into a random cabin."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from carmood.bundle import Part
from carmood.corpora.augment import Cabin, microphone, room, speech_frames, stretched
from carmood.corpora.noise import Generator, rms
from carmood.plumbing.progress import track
from carmood.sound import HOP, RATE
from carmood.sound.detector import INPUTS, STEP, STEP_FRAMES, detector_inputs, new_trackers
from carmood.sound.frames import Framer

SCENE = 250 * STEP
WIDTH = 64
BATCH = 64
#: The network answers this many steps late, which lets it hear a little of what follows.
DELAY = 2


def scene(rng: Generator, clips: Sequence[np.ndarray], cabin: Cabin) -> tuple[np.ndarray, np.ndarray]:
    """Five seconds as the detector's inputs (steps, INPUTS), and whether each step is speech."""
    sound = np.zeros(SCENE, np.float32)
    speech = np.zeros(SCENE // HOP, bool)
    talk = rng.random() < 0.65
    frame = int(rng.choice([0, int(rng.integers(200))]))
    while talk and frame < len(speech) - 30:
        clip = clips[int(rng.integers(len(clips)))]
        clip = clip[rng.integers(max(1, len(clip) - SCENE)) :][:SCENE]
        clip = stretched(clip, rng.uniform(0.88, 1.14))
        truth = speech_frames(clip)
        # Some recordings begin in the middle of a word.
        skipped = int(truth.argmax()) if frame == 0 and rng.random() < 0.3 else 0
        truth = truth[skipped:][: len(speech) - frame]
        gain = 10 ** rng.uniform(-0.25, 0.25) / rms(clip)
        sound[frame * HOP :][: len(truth) * HOP] = clip[skipped * HOP :][: len(truth) * HOP] * gain
        speech[frame : frame + len(truth)] = truth
        frame += len(truth) + int(rng.integers(150))
    if rng.random() < (0.15 if talk else 0.85):
        start = rng.choice([0, int(rng.integers(SCENE // 2))])
        sound[start:] += cabin.passing(rng, SCENE - start) * (10 ** (-rng.uniform(5, 25) / 20) if talk else 1)
    snr_db = rng.uniform(-7, 20) if rng.random() < 0.7 else rng.uniform(20, 70)
    sound = room(rng, sound) + cabin.steady(rng, SCENE) * 10 ** (-snr_db / 20)
    inputs, _ = detector_inputs(Framer()(microphone(rng, sound)).mel, new_trackers())
    return inputs, np.r_[np.zeros(DELAY, bool), speech[::STEP_FRAMES][:-DELAY]]


class _Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Linear(INPUTS, WIDTH)
        self.memory = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.output = nn.Linear(WIDTH, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.output(self.memory(self.front(inputs).relu())[0])[..., 0]


def fit_detector(clips: Sequence[np.ndarray], cabin: Cabin, *, hours: float, epochs: int, seed: int) -> Part:
    """`clips` are clean speech."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    count = max(BATCH, int(hours * 3600 * RATE / SCENE))
    inputs = torch.empty(count, SCENE // STEP, INPUTS, dtype=torch.float16)
    truth = torch.empty(count, SCENE // STEP)
    for index in track(range(count), "detector: making scenes"):
        inputs[index], truth[index] = map(torch.from_numpy, scene(rng, clips, cabin))

    network = _Network()
    batches = [batch for _ in range(epochs) for batch in torch.randperm(count)[: count // BATCH * BATCH].split(BATCH)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=len(batches), pct_start=0.1)
    for batch in track(batches, "detector: fitting"):
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(network(inputs[batch].float()), truth[batch]).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()

    fitted = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    names = {
        "front": "front.{}",
        "from_input": "memory.{}_ih_l0",
        "from_hidden": "memory.{}_hh_l0",
        "output": "output.{}",
    }
    return {
        name: np.ascontiguousarray(np.vstack((fitted[key.format("weight")].T, fitted[key.format("bias")])))
        for name, key in names.items()
    }
