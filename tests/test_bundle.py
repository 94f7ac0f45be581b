import json
import re
import shutil

import numpy as np
import pytest

from carmood.bundle import MANIFEST, NOTICES, SHIPPED, load_bundle, save_bundle
from carmood.emotions import EMOTIONS
from carmood.errors import CarmoodError


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "bundle")


def test_the_shipped_bundle_is_small_whole_and_may_be_used_commercially(bundle):
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 30e6
    assert bundle.classes == EMOTIONS
    assert {"encoder", "cepstral_gmm", "prosody_ubm"} <= set(bundle.manifest.experts.values())
    assert bundle.parts["cepstral_gmm"]["means"].shape == (7, 512, 39)
    notices = (SHIPPED / NOTICES).read_text()
    assert "Commercial use is allowed" in notices
    assert "Copyright (c) 2022 OpenAI\n\nPermission is hereby granted" in notices
    assert not re.search("-NC|RAVDESS|nEMO|EMOVO", notices + (SHIPPED / MANIFEST).read_text())
    assert bundle.parts.keys() <= {name for names in bundle.manifest.notices for name in names.split(", ")}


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
        ({"format": 4, "classes": 7}, "upgrade carmood"),
        ({"features": {"rate": 8000}}, "other feature settings"),
        ({"checksums": {}}, "lacks"),
        ({"classes": None}, "damaged"),
        ({"classes": ["neutral", "disgust", "fear", "joy", "anger", "sadness", "surprise"]}, "changed after training"),
        ({"alerts": {"anger": {"notice": 99}}}, "changed after training"),
        ({"experts": {"encoder": "encoder"}}, "changed after training"),
        ({"seal": ""}, "changed after training"),
        ({"format": 1}, "changed after training"),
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
