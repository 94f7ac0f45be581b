import numpy as np
import pytest

from carmood.sources.ring import Ring


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("seed", range(5))
def test_every_frame_is_read_in_order_or_counted_as_lost(channels, seed):
    random = np.random.default_rng(seed)
    stream = np.arange(40_000 * channels, dtype=np.float32).reshape(-1, channels)
    ring, written, taken, overruns = Ring(100, channels), 0, 0, 0
    for _ in range(500):
        count = int(random.choice([0, 1, 7, 40, 100, 130], p=[0.1, 0.2, 0.3, 0.3, 0.05, 0.05]))
        ring.write(stream[written : written + count].tobytes())
        written += count
        waiting = written - taken
        frames, lost = ring.read(most := int(random.integers(0, 90)))
        assert (lost, len(frames)) == ((waiting, 0) if waiting > 100 else (0, min(most, waiting)))
        np.testing.assert_array_equal(frames, stream[taken : taken + len(frames)])
        taken += lost + len(frames)
        overruns += bool(lost)
        assert ring.waiting == written - taken
    assert overruns


def test_what_was_read_outlives_later_writes():
    ring = Ring(4, 1)
    ring.write(np.ones(4, np.float32).tobytes())
    frames, _ = ring.read(4)
    ring.write(np.zeros(4, np.float32).tobytes())
    assert frames.sum() == 4
