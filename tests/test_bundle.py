import json
import shutil

import numpy as np
import pytest

from carmood.bundle import MANIFEST, SHIPPED, load_bundle, save_bundle
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "bundle")


def test_the_shipped_bundle_is_small_whole_and_says_that_it_is_non_commercial(bundle):
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 25e6
    assert bundle.classes == EMOTIONS
    assert {"encoder", "cepstral_gmm", "prosody_ubm"} <= set(bundle.manifest.experts.values())
    assert bundle.parts["cepstral_gmm"]["means"].shape == (7, 512, 39)
    assert "non-commercial" in bundle.manifest.licence


def test_a_bundle_saved_over_an_older_one_loads_the_same(bundle, copy):
    save_bundle(bundle, copy)
    loaded = load_bundle(copy)
    assert loaded.identity == bundle.identity
    np.testing.assert_equal(loaded.parts, bundle.parts)
    assert [path.name for path in copy.parent.iterdir()] == ["bundle"]


def test_saving_never_replaces_other_files(bundle, copy):
    (copy / "notes.txt").write_text("mine")
    for place in copy, copy / "notes.txt", copy.parent:
        with pytest.raises(CarmoodError, match="holds more than a bundle"):
            save_bundle(bundle, place)
    assert (copy / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2, "classes": 7}, "upgrade carmood"),
        ({"features": {"rate": 8000}}, "other feature settings"),
        ({"checksums": {}}, "lacks"),
        ({"classes": None}, "damaged"),
    ],
)
def test_a_manifest_that_does_not_fit_is_refused(copy, change, complaint):
    (copy / MANIFEST).write_text(json.dumps(json.loads((copy / MANIFEST).read_text()) | change))
    with pytest.raises(CarmoodError, match=complaint):
        load_bundle(copy)


def test_a_damaged_or_missing_file_is_named(copy):
    (copy / "voice.npz").write_bytes((copy / "voice.npz").read_bytes()[:-1])
    with pytest.raises(CarmoodError, match=r"voice\.npz is damaged"):
        load_bundle(copy)
    (copy / "voice.npz").unlink()
    with pytest.raises(CarmoodError, match=r"cannot read .*voice\.npz"):
        load_bundle(copy)
