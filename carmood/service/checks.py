"""What `carmood doctor` checks. Each finding that is not `ok` says how to mend it."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import soundfile
from msgspec.structs import replace

from carmood.analyser import Analyser
from carmood.bundle import load_bundle
from carmood.bus.endpoints import find_control
from carmood.channels.advice import channel_faults
from carmood.channels.inspector import EMPTY
from carmood.channels.microphones import inspect
from carmood.client import Subscriber
from carmood.config import AudioSettings, BusSettings, Config, RecordSettings
from carmood.drives import SYNTHETIC_DRIVE
from carmood.errors import CarmoodError
from carmood.events import Gap, Role, Roles
from carmood.messages import Channel, Estimate, Health
from carmood.monitor import warm_up
from carmood.service.health import describe_microphone
from carmood.service.orders import SWITCHED_OFF, is_off
from carmood.service.publisher import Publisher
from carmood.sound import RATE
from carmood.sources.microphone import Microphone
from carmood.speakers.suggest import suggest_roles

LISTEN_S = 3.0
#: To suggest roles: the seconds of speech and of playback, and those that the user gets to change over.
SAMPLE_S, CHANGE_S = 6.0, 3.0
QUIET_DB, LOUD_DB = -75.0, -10.0
MOST_CLIPPED = 0.001
#: Seconds of the synthetic drive that are timed, and the share of real time above which little headroom is left.
TIMED_S = 12
BUSY = 0.6


class Finding(NamedTuple):
    verdict: Literal["ok", "warn", "fail"]
    subject: str
    text: str


def examine(config: Config) -> Iterator[Finding]:
    """Check everything. A running monitor may hold the microphone, so then its own health is read."""
    portaudio = _check_portaudio()
    yield portaudio
    endpoint, health = _check_endpoint(config.bus)
    yield endpoint
    if health:
        yield from _check_running(health)
    elif is_off():
        yield Finding("warn", "microphone", SWITCHED_OFF)
    elif portaudio.verdict == "ok":
        yield from _check_microphone(config.audio)
    yield from _check_analysis(config)


def _check_portaudio() -> Finding:
    """In a process of its own, since PortAudio aborts or hangs on a bad ALSA set-up, without a word."""
    program = "import sounddevice; print(sounddevice.get_portaudio_version()[1].partition(',')[0])"
    try:
        probe = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=15)
    except subprocess.TimeoutExpired:
        return Finding("fail", "portaudio", "it hangs while it lists the devices; restart the sound server")
    if probe.returncode < 0:
        return Finding("fail", "portaudio", "it aborts while it lists the devices; give ALSA a `pcm.default`")
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2]
        return Finding("fail", "portaudio", f"{cause}; install it (on Debian: apt install libportaudio2)")
    return Finding("ok", "portaudio", probe.stdout.strip())


def _check_endpoint(settings: BusSettings) -> tuple[Finding, Health | None]:
    try:
        if not _monitor_runs(settings):
            with Publisher(settings, source="live") as publisher:
                return Finding("ok", "endpoint", f"{publisher.endpoint} is free"), None
        if settings.keys:
            return Finding("ok", "endpoint", "a monitor has it; read its health with `carmood listen --key`"), None
        with Subscriber(settings.endpoint, ["health"], silence_s=LISTEN_S) as subscriber:
            health, place = subscriber.receive(LISTEN_S), subscriber.endpoints[0]
    except CarmoodError as error:
        return Finding("fail", "endpoint", str(error)), None
    if isinstance(health, Health):
        return Finding("ok", "endpoint", f"a monitor is publishing on {place}"), health
    return Finding("fail", "endpoint", f"the monitor on {place} sends no health; restart it"), None


def _monitor_runs(settings: BusSettings) -> bool:
    try:
        return bool(find_control(settings.endpoint))
    except CarmoodError as error:
        if isinstance(error.__cause__, PermissionError):
            raise
        return False


def _check_running(health: Health) -> Iterator[Finding]:
    yield Finding("ok", "monitor", f"it runs the bundle {health.bundle}, and its words are {health.recogniser}")
    if health.off:
        yield Finding("warn", "microphone", SWITCHED_OFF)
    elif health.microphone == "ok":
        yield Finding("ok", "microphone", "the running monitor hears it")
        yield judge_level(health.level_db, health.clipped)
        yield from judge_channels(health.channels)
    else:
        yield Finding("fail", "microphone", f"{health.microphone} in the running monitor; its log says how to mend it")
    if health.shed:
        yield Finding("warn", "load", f"the running monitor has shed {', '.join(health.shed)}; give it more CPU")


def _check_microphone(settings: AudioSettings) -> Iterator[Finding]:
    try:
        with Microphone(settings) as microphone:
            heard = _listen(microphone, LISTEN_S)
    except CarmoodError as error:
        yield Finding("fail", "microphone", str(error))
        return
    yield Finding("ok" if microphone.meter.sounded else "fail", "microphone", describe_microphone(microphone))
    if microphone.meter.sounded:
        yield judge_level(*microphone.meter.read())
        if settings.roles:
            yield from judge_channels(inspect(heard, settings.roles))
        if "reference" in settings.roles and heard[:, np.equal(settings.roles, "reference")].var() < EMPTY:
            yield Finding("warn", "reference", "it is silent; if the loudspeakers were playing, check its wire")
    if microphone.channels > 1 and not (settings.roles or settings.channel):
        advice = "with roles they tell the driver from others: `carmood doctor --suggest-roles` finds those"
        yield Finding("ok", "channels", f"it has {microphone.channels}; {advice}")


def _listen(microphone: Microphone, seconds: float) -> np.ndarray:
    """The next so many seconds that it delivers, as (samples, channels)."""
    blocks: list[np.ndarray] = []
    missing_s = 0.0
    for item in microphone:
        if not isinstance(item, Gap):
            blocks.append(item)
        elif item.cause == "no_microphone" and (
            microphone.problem or (missing_s := missing_s + item.seconds) > LISTEN_S
        ):
            raise CarmoodError(describe_microphone(microphone))
        if sum(map(len, blocks)) >= seconds * RATE:
            break
    return np.concatenate(blocks)


def find_roles(settings: AudioSettings, ask: Callable[[str], None], bundle: Path | None = None) -> Iterator[Finding]:
    """Suggest a role for each channel. `ask` tells the user what to do next."""
    channels = settings.channels or len(settings.roles) or None
    with Microphone(replace(settings, roles=(), channel=None, channels=channels)) as microphone:
        _listen(microphone, 0.1)
        if microphone.channels == 1:
            raise CarmoodError(
                f"{microphone.device!r} gives one channel, which needs no role; "
                "name a card from `carmood devices` with --device, or say with --channels how many it has"
            )
        ask(f"With the loudspeakers silent, talk from the driver's seat for the next {CHANGE_S + SAMPLE_S:.0f} s.")
        _listen(microphone, CHANGE_S)
        speech = _listen(microphone, SAMPLE_S)
        ask(f"Now be quiet, and have the loudspeakers play music for the next {CHANGE_S + SAMPLE_S:.0f} s.")
        _listen(microphone, CHANGE_S)
        playback = _listen(microphone, SAMPLE_S)
    roles, reasons = suggest_roles(load_bundle(bundle).parts["seats"], speech, playback)
    for number, (role, reason) in enumerate(zip(roles, reasons, strict=True), 1):
        yield Finding("ok", f"channel {number}", f"{role}: {reason}")
    listed = ", ".join(f'"{role}"' for role in roles)
    yield Finding("ok", "roles", f"use --roles {','.join(roles)}, or under [audio] in the config: roles = [{listed}]")


def judge_channels(channels: list[Channel]) -> Iterator[Finding]:
    faults = channel_faults(channels).values()
    # A passenger who talks to a silent driver looks like swapped wires, so that alone is no failure.
    sure = any(each.status not in ("ok", "swapped") for each in channels)
    yield from (Finding("fail" if sure else "warn", "channels", text) for text in faults)
    if len(channels) > 1 and not faults:
        yield Finding("ok", "channels", f"no fault found in {', '.join(each.role for each in channels)}")


def judge_level(level_db: float | None, clipped: float) -> Finding:
    if clipped > MOST_CLIPPED:
        return Finding("warn", "level", f"{clipped:.1%} of the samples clip; lower the capture gain (alsamixer, F4)")
    if level_db is None:
        return Finding("warn", "level", "digital silence; unless it has a noise gate, unmute it (alsamixer, F4)")
    if level_db < QUIET_DB:
        return Finding("warn", "level", f"under {QUIET_DB:.0f} dBFS; raise the capture gain (alsamixer, F4)")
    if level_db > LOUD_DB:
        return Finding("warn", "level", f"{level_db:.0f} dBFS leaves no room for a shout; lower the capture gain")
    return Finding("ok", "level", f"{level_db:.0f} dBFS, no clipping")


def _check_analysis(config: Config) -> Iterator[Finding]:
    try:
        bundle = load_bundle(config.bundle)
    except CarmoodError as error:
        yield Finding("fail", "bundle", str(error))
        return
    warm_up(bundle, config)
    # The check must not record its test sound, nor learn it as the driver's voice.
    config = replace(config, record=RecordSettings(), driver=replace(config.driver, profile=None))
    try:
        yield from _check_with(config)
    except CarmoodError as error:
        yield Finding("fail", "vosk", str(error))
        if config.words.enabled:
            yield from (each for each in _check_with(_without_words(config)) if each.subject != "vosk")


def _without_words(config: Config) -> Config:
    return replace(config, words=replace(config.words, enabled=False))


def _check_with(config: Config) -> list[Finding]:
    """Analyse the synthetic drive. Wall time counts, so that limits and busy cores show."""
    samples = soundfile.read(SYNTHETIC_DRIVE, dtype="float32", frames=2 * TIMED_S * RATE)[0]
    first, timed = np.array_split(samples, 2)
    timed = _as_captured(timed, config.audio.roles)
    with Analyser(config) as analyser:
        analyser.handle(Roles(()))
        messages = analyser.push(first) + analyser.handle(Roles(config.audio.roles))
        began = time.perf_counter()
        messages += analyser.push(timed) + analyser.finish()
        load = (time.perf_counter() - began) / (len(timed) / RATE)
        identity, absent, recogniser = analyser.bundle.identity, analyser.monitor.absent_experts, analyser.recogniser
    bundle = Finding("ok", "bundle", identity)
    if absent:
        bundle = Finding("warn", "bundle", f"{identity} runs without {', '.join(absent)}; install the `prosody` extra")
    if not config.words.enabled:
        vosk = Finding("ok", "vosk", "words are switched off")
    elif recogniser is None:
        vosk = Finding("warn", "vosk", "no model, so the voice alone counts; run `carmood models fetch`")
    elif any(isinstance(each, Estimate) and each.words == "heard" for each in messages):
        vosk = Finding("ok", "vosk", "it heard the test speech")
    else:
        vosk = Finding("fail", "vosk", "it heard nothing in the test speech; fetch the model again")
    return [bundle, vosk, judge_load(load)]


def _as_captured(speech: np.ndarray, roles: tuple[Role, ...]) -> np.ndarray:
    """The mono test sound as the driver's speech on these channels, with a hiss to keep the echo canceller at work."""
    hiss = np.random.default_rng(0).standard_normal(len(speech), np.float32) / 100
    channels = {"driver": speech, "cabin": np.roll(speech, 4) / 3 + hiss[::-1] / 10, "reference": hiss, "ignore": hiss}
    return np.column_stack([channels[role] for role in roles or ["driver"]])


def judge_load(load: float) -> Finding:
    """`load` is the time taken over the length of the talk."""
    text = f"steady talk takes {load:.0%} of real time"
    if load < BUSY:
        return Finding("ok", "cpu", text)
    return Finding("warn" if load < 1 else "fail", "cpu", f"{text}; give it more CPU, or use --no-words")
