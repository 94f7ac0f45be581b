"""The dependencies that are needed as source, pinned by hand."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from tools.package import CACHE, pip, run


class Source(NamedTuple):
    name: str
    version: str
    sha256: str
    #: Its folder in Debian's pool, if it is no Python package.
    pool: str = ""

    @property
    def stem(self) -> str:
        return f"{self.name}-{self.version}"


PARSELMOUTH = Source("praat_parselmouth", "0.4.7", "6dd81d246ce1eef5fd93d8cbdaf1bef61ca40ef1d2fc12aa23996a28071181e6")
#: Vosk imports it. It is pure Python, but published without a wheel.
SRT = Source("srt", "3.5.3", "4884315043a4f0740fd1f878ed6caa376ac06d70e135f306a6dc44632eed0cc0")
#: By a wheel's name and version, the sources that go into a package with it, as the GPL and the LGPL ask.
COPYLEFT = {
    ("praat-parselmouth", PARSELMOUTH.version): [PARSELMOUTH],
    ("python-can", "4.6.1"): [
        Source("python_can", "4.6.1", "290fea135d04b8504ebff33889cc6d301e2181a54099116609f940825ffe5005")
    ],
    ("soxr", "1.2.0"): [Source("soxr", "1.2.0", "e48aa895fe907029c83b0c3b3e711514d99fc70caf5cb30e85f932b797fefeef")],
    ("soundfile", "0.14.0"): [
        Source("libsndfile", "1.2.2", "ffe12ef8add3eaca876f04087734e6e8e029350082f3251f565fa9da55b52121", "libs"),
        Source("lame", "3.100", "ddfe36cab873794038ae2c1210557ad34857a4b6bdc515785d1da9e175b1da1e", "l"),
    ],
}
_POOL = "http://deb.debian.org/debian/pool/main"


def fetch_source(source: Source) -> Path:
    path = CACHE / "sources" / f"{source.stem}.tar.gz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            if source.pool:
                url = f"{_POOL}/{source.pool}/{source.name}/{source.name}_{source.version}.orig.tar.gz"
                run(
                    "/usr/lib/apt/apt-helper",
                    "-qq",
                    "download-file",
                    url,
                    Path(scratch, path.name),
                    f"SHA256:{source.sha256}",
                )
            else:
                (pin := Path(scratch, "pin.txt")).write_text(
                    f"{source.name}=={source.version} --hash=sha256:{source.sha256}"
                )
                pip("download", "--no-deps", f"--no-binary={source.name}", "--requirement", pin, "--dest", scratch)
            Path(scratch, path.name).rename(path)
    return path
