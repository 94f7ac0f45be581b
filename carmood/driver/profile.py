"""What is known of one driver, kept in a file between runs."""

import glob
import hashlib
import logging
import os
import re
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np

from carmood.bundle import Bundle
from carmood.channels.microphones import Seating
from carmood.driver.mood import Habit
from carmood.plumbing.storage import replacing
from carmood.speakers.voices import ENROLMENT_S, Voiceprint

FORMAT = 1
MAX_BYTES = 1 << 20
#: "FROM-TO", as `voiceprint_model` names them -> weights over a bias, from an earlier default bundle's voiceprints.
VOICEPRINT_MAPS = Path(__file__).with_name("voiceprint_maps.npz")
_NO_HABIT = msgspec.Raw(b"null")
log = logging.getLogger(__name__)


class Known(msgspec.Struct, frozen=True):
    habit: Habit | None = None
    voiceprint: Voiceprint | None = None
    #: Whether the voiceprint rests on enough speech to tell the driver by.
    enrolled: bool = False
    seating: Seating | None = None


class _Versioned(msgspec.Struct):
    format: int


class _Voice(msgspec.Struct):
    #: A digest of the model that made it. Bundles that share the model share the voiceprint.
    model: str
    mean: tuple[float, ...]
    seconds: float


class _Stored(_Versioned, omit_defaults=True):
    bundle: str
    #: Only its own bundle can read it.
    habit: msgspec.Raw
    voice: _Voice | None = None
    seating: Seating | None = None


class _Unusable(Exception):
    """The file holds something that this carmood must neither use nor replace."""


def voiceprint_model(bundle: Bundle) -> str:
    model = bundle.parts.get("voiceprint", {})
    return hashlib.sha256(b"".join(model[name].tobytes() for name in sorted(model))).hexdigest()[:12]


def _write(path: Path, content: bytes) -> None:
    """After a power cut at any point, the file is the old profile or the new one."""
    path = path.resolve()
    missing = [folder for folder in reversed(path.parents) if not folder.exists()]
    for folder in missing:
        folder.mkdir(mode=0o700, exist_ok=True)
    with replacing(path, synced=True) as file:
        file.write(content)
    if os.geteuid() == 0:
        # What root writes into the service's folder must be the service's to read.
        for each in (*missing, path):
            os.chown(each, (above := each.parent.stat()).st_uid, above.st_gid, follow_symlinks=False)


class Profile:
    """Neither call raises: a profile that fails must not stop the monitor. `problem` says what is wrong.

    A file that was made for another bundle is left whole, and this bundle's profile grows beside it.
    """

    def __init__(self, path: Path, bundle: Bundle) -> None:
        #: The file in use: the one that was named, or the one beside it.
        self.path = self._named = path
        self.problem: str | None = None
        self._bundle, self._blank = bundle, Habit.blank(len(bundle.classes))
        self._model = voiceprint_model(bundle)
        self._content: bytes | None = None
        self._writable = self._exists = False

    def load(self) -> Known | None:
        """What is stored, which may be nothing yet; or None where the file cannot be used."""
        try:
            known = self._open()
        except _Unusable as error:
            self._writable = False
            self._complain(f"{error}; it is kept but not used, so move it away or name another")
            return None
        self._content, self._writable, self.problem = self._encode(known), True, None
        self._exists = self.path.exists()
        return known

    def save(self, known: Known, *, enrolled: bool = False) -> None:
        """It costs nothing when there is nothing new. A voice just `enrolled` replaces that in other bundles' files."""
        if not self._writable or (content := self._encode(known)) in (None, self._content):
            return
        try:
            # It may have been deleted since, or something else put there.
            if not (found := self._read(self.path)) and self._exists and not enrolled:
                return self._complain("was deleted, and is written again only after an enrolment")
            if found and found.bundle != self._bundle.identity:
                raise _Unusable(f"was made for the bundle {found.bundle}, not {self._bundle.identity}")
            _write(self.path, content or b"")
            for path, other in self._others().items() if enrolled else ():
                if other.voice:
                    # Its tone was that of whoever was enrolled before.
                    stored = _Stored(FORMAT, other.bundle, _NO_HABIT, self._voice(known), known.seating)
                    _write(path, msgspec.json.encode(stored))
            self._content, self._exists, self.problem = content, True, None
        except _Unusable as error:
            self._complain(f"{error}; it is kept, and nothing is saved")
        except OSError as error:
            self._complain(f"cannot be written: {error.strerror}")

    def yield_to_other_writer(self) -> None:
        self._writable = False
        self._complain("is in use by another carmood, so this one does not change it")

    def _open(self) -> Known:
        identity, self.path = self._bundle.identity, self._named
        named = own = self._read(self.path)
        if named and named.bundle != identity:
            self.path = self._beside(identity)
            if (own := self._read(self.path)) is None:
                log.info("the profile %s is of the bundle %s, and stays as it is", self._named, named.bundle)
                log.info("the profile of the bundle %s grows in %s", identity, self.path)
        stored = [each for each in (own, *self._others().values()) if each]
        found = sorted((each.voice for each in stored if each.voice), key=lambda voice: voice.model != self._model)
        voices = filter(None, map(self._carried_over, found))
        seating = next((each.seating for each in stored if each.seating), None)
        habit, voice = self._habit(own) if own else None, next(voices, None)
        if voice is None:
            if own is None and named and named.voice:
                log.warning("this bundle tells voices apart in another way, so enrol the driver again")
            return Known(habit, seating=seating)
        size = self._bundle.parts["voiceprint"].get("size", len(voice.mean))
        if len(voice.mean) != size or not 0 < voice.seconds < 1e6 or np.abs(voice.mean).max() > 1e6:
            raise _Unusable("is damaged: its voiceprint is out of range")
        voiceprint = Voiceprint(np.array(voice.mean, np.float32), voice.seconds)
        return Known(habit, voiceprint, voice.seconds >= ENROLMENT_S, seating)

    def _carried_over(self, voice: _Voice) -> _Voice | None:
        if voice.model == self._model:
            return voice
        with np.load(VOICEPRINT_MAPS) as maps:
            matrix = maps.get(f"{voice.model}-{self._model}")
        if matrix is None or len(voice.mean) != len(matrix) - 1:
            return None
        return _Voice(self._model, tuple((np.array([*voice.mean, 1]) @ matrix).tolist()), voice.seconds)

    def _others(self) -> dict[Path, _Stored]:
        """This driver's profiles for other bundles: the file that was named, and those that grew beside it."""
        named, others = self._named, {}
        for path in (named, *sorted(named.parent.glob(f"{glob.escape(named.stem)}.*{glob.escape(named.suffix)}"))):
            with suppress(_Unusable):
                if path != self.path and (stored := self._read(path)) and path in (named, self._beside(stored.bundle)):
                    others[path] = stored
        return others

    def _beside(self, identity: str) -> Path:
        return self._named.with_stem(f"{self._named.stem}.{re.sub(r'[^A-Za-z0-9_-]', '_', identity)[-100:]}")

    def _voice(self, known: Known) -> _Voice | None:
        heard = known.voiceprint
        return _Voice(self._model, tuple(heard.mean.tolist()), heard.seconds) if heard else None

    def _habit(self, stored: _Stored) -> Habit:
        try:
            habit = msgspec.json.decode(stored.habit, type=Habit | None) or self._blank
        except (msgspec.DecodeError, RecursionError) as error:
            raise _Unusable(f"is damaged: {error}") from error
        if stored.bundle != self._bundle.identity or not habit.fits(len(self._bundle.classes)):
            raise _Unusable("is damaged: its numbers are out of range")
        return habit

    def _encode(self, known: Known) -> bytes | None:
        """None where nothing has been learnt."""
        habit, voice = known.habit or self._blank, self._voice(known)
        if not (habit.weight or voice):
            return None
        encode = msgspec.json.encode
        return encode(_Stored(FORMAT, self._bundle.identity, msgspec.Raw(encode(habit)), voice, known.seating)) + b"\n"

    def _complain(self, problem: str) -> None:
        problem = f"the profile {self.path} {problem}"
        if problem != self.problem:
            log.warning(problem)
        self.problem = problem

    @staticmethod
    def _read(path: Path) -> _Stored | None:
        try:
            if not path.exists():
                return None
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                raise _Unusable("is no profile")
            text = path.read_text(encoding="utf-8-sig")
            if (found := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
                raise _Unusable(f"has format {found}, and this carmood reads {FORMAT}")
            return msgspec.json.decode(text, type=_Stored)
        except OSError as error:
            raise _Unusable(f"cannot be read: {error.strerror}") from error
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise _Unusable(f"is damaged: {error}") from error
