"""The two dependencies that are needed as source, pinned by hand."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from tools.package import CACHE, pip


class Source(NamedTuple):
    name: str
    version: str
    sha256: str

    @property
    def stem(self) -> str:
        return f"{self.name}-{self.version}"


#: Its source goes into every package that holds its wheel, as the GPL asks.
PARSELMOUTH = Source("praat_parselmouth", "0.4.7", "6dd81d246ce1eef5fd93d8cbdaf1bef61ca40ef1d2fc12aa23996a28071181e6")
#: Vosk imports it. It is pure Python, but published without a wheel.
SRT = Source("srt", "3.5.3", "4884315043a4f0740fd1f878ed6caa376ac06d70e135f306a6dc44632eed0cc0")


def fetch_source(source: Source) -> Path:
    path = CACHE / "sources" / f"{source.stem}.tar.gz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            (pin := Path(scratch, "pin.txt")).write_text(
                f"{source.name}=={source.version} --hash=sha256:{source.sha256}"
            )
            pip("download", "--no-deps", f"--no-binary={source.name}", "--requirement", pin, "--dest", scratch)
            Path(scratch, path.name).rename(path)
    return path
