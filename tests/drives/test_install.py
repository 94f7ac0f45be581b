import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.needs import need

ROOT = Path(__file__).parents[2]


def test_replay_works_when_installed_from_a_wheel_and_from_git(wav, tmp_path):
    """The dependencies are this environment's, so nothing is downloaded."""
    need((ROOT / ".git").exists() and shutil.which("git"), "this is no git checkout")
    pip, offline = [sys.executable, "-m", "pip", "-q"], ["--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "wheel", *offline, "--wheel-dir", tmp_path, ROOT], check=True, timeout=300)
    site = tmp_path / "site"
    # Both go to one place, so that the second finds the kernels that the first compiled.
    environment = os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(tmp_path / "numba")}

    def run(*command):
        return subprocess.run(
            command, cwd=tmp_path, env=environment, check=True, timeout=300, stdout=subprocess.PIPE
        ).stdout

    outputs = []
    for source in (*tmp_path.glob("carmood-*.whl"), f"git+{ROOT.as_uri()}"):
        shutil.rmtree(site, ignore_errors=True)
        subprocess.run([*pip, "install", *offline, "--no-compile", "--target", site, source], check=True, timeout=300)
        assert run(sys.executable, "-c", "import carmood; print(carmood.__file__)").startswith(bytes(site))
        outputs.append(run(site / "bin" / "carmood", "replay", "--no-words", "--json", wav, "--report=report.html"))
        assert "<canvas" in (tmp_path / "report.html").read_text()
        assert (site / "carmood" / "drives" / "synthetic_drive.opus").exists()
        (tmp_path / "report.html").unlink()
    # The first compiled its kernels, and the second read them from the cache.
    assert b"emotion.estimate" in outputs[0] and outputs[0] == outputs[1]
