"""Fits the detector on synthetic scenes. It opens on speech, screams and laughter, and not on noise or music."""

import numpy as np
import torch
from torch import Tensor, nn

from carmood.bundle import Part
from carmood.corpora.noise import Generator
from carmood.plumbing.progress import track
from carmood.sound import RATE
from carmood.sound.detector import INPUTS, STEP, STEP_FRAMES, detector_inputs, new_trackers
from carmood.sound.frames import Framer
from carmood.training.scenes import NOBODY
from carmood.training.sounds.material import Material
from carmood.training.sounds.mixes import mix
from carmood.voice.sounds import Kind

STEPS = 200
WIDTH = 64
BATCH = 64
#: The network answers this many steps late, which lets it hear a little of what follows.
DELAY = 2
VOICES: dict[Kind, float] = {"speech": 0.75, "scream": 0.18, "laughter": 0.07}
#: What plays behind a voice, and with no voice.
BEHIND = {"nothing": 0.6, "passing": 0.16, "music": 0.08, "song": 0.16}
ALONE = {"nothing": 0.15, "passing": 0.53, "music": 0.05, "song": 0.27}
#: A song that opens the detector is still set aside later, while a driver who is shut out is lost.
SONG_WEIGHT = 0.4


def _example(rng: Generator, material: Material) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Up to STEPS of inputs (steps, INPUTS), whether each step is a voice, and how much it counts."""
    voices, behind = (VOICES, BEHIND) if rng.random() < 0.68 else ({}, ALONE)
    playing = rng.choice(list(behind), p=list(behind.values()))
    scene, kinds = mix(rng, material, STEPS * STEP_FRAMES, voices, playing)
    inputs, ages = detector_inputs(Framer()(scene.samples).mel, new_trackers())
    lines = np.r_[np.full(DELAY, NOBODY), scene.lines[::STEP_FRAMES][:-DELAY]]
    # NOBODY picks the last.
    weights = np.array([*(3 if kind == "scream" else 1 for kind in kinds), SONG_WEIGHT if playing == "song" else 1])
    # The detector passes over digital silence and starts afresh after it, so a gated scene gives one such stretch.
    stretches = np.cumsum(ages == 1)
    kept = (ages > 0) & (stretches == stretches[rng.integers(STEPS)])
    return inputs[kept], lines[kept] != NOBODY, weights[lines[kept]]


class _Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Linear(INPUTS, WIDTH)
        self.memory = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.output = nn.Linear(WIDTH, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.output(self.memory(self.front(inputs).relu())[0])[..., 0]


def fit_detector(material: Material, *, hours: float, epochs: int, seed: int) -> Part:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    count = max(BATCH, int(hours * 3600 * RATE / STEP / STEPS))
    inputs = torch.zeros(count, STEPS, INPUTS, dtype=torch.float16)
    truth, weights = torch.zeros(2, count, STEPS)
    for index in track(range(count), "detector: making scenes"):
        for rows, values in zip((inputs, truth, weights), _example(rng, material), strict=True):
            rows[index, : len(values)] = torch.from_numpy(values)

    network = _Network()
    batches = [batch for _ in range(epochs) for batch in torch.randperm(count)[: count // BATCH * BATCH].split(BATCH)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=len(batches), pct_start=0.1)
    for batch in track(batches, "detector: fitting"):
        optimiser.zero_grad()
        logits = network(inputs[batch].float())
        nn.functional.binary_cross_entropy_with_logits(logits, truth[batch], weights[batch]).backward()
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
