"""Constructed drives, which owe nothing to the bundle's weights."""

import json
import re

import numpy as np

from carmood.drives.player import Audio
from carmood.emotions import EMOTIONS
from carmood.messages import Alert, Estimate, OtherSpeech, Outburst, State
from carmood.recording.reader import Marked


def said(start, emotion="neutral", probability=0.94, reason=None, seconds=1.5, arousal=0.25):
    """Its number is its start."""
    shares = {name: probability if name == emotion else (1 - probability) / 6 for name in EMOTIONS}
    return Estimate(
        t=start + seconds + 0.1,
        utterance=int(start),
        start=start,
        end=start + seconds,
        final=True,
        emotion=None if reason else emotion,
        probabilities=shares,
        reason=reason,
        experts={"encoder": shares, "voice": shares},
        words="off",
        snr_db=20.0,
        speaker="driver",
        arousal=arousal,
    )


def drive(seconds, *things, audio=False):
    """The things in order of time, among valid states."""
    calm = {"valid": True, "status": "ok", "emotion": "neutral", "probabilities": None, "age_s": 0.0, "alerts": []}
    watching = {"alert_kinds": ["anger", "agitation"], "attribution": "position"}
    states = [State(t=(seq + 1) / 2, seq=seq, **calm, **watching) for seq in range(2 * seconds)]
    sound = [Audio(0.0, np.full(16000 * seconds, 0.01, np.float32))] if audio else []
    return sorted([*sound, *things, *states], key=lambda each: each.t)


def alert(t, since, level="notice", ended=None, kind="anger"):
    return Alert(t=t, id=int(since), kind=kind, active=not ended, level=level, since=since, ended=ended)


def eventful(audio=False):
    return drive(
        80,
        said(1),
        said(4, reason="too_noisy"),
        said(7, "joy", 0.7),
        OtherSpeech(t=12.0, start=10.0, end=12.0, why="loudspeaker"),
        said(13, "sadness", 0.3, "low_confidence"),
        Outburst(t=17.0, kind="laughter", start=16.0, end=17.0, probability=0.9, speaker="driver"),
        *(said(start, "anger", 0.99, arousal=0.8) for start in (20, 23, 26)),
        alert(24.6, 24.6),
        alert(27.6, 24.6, "warning"),
        said(29),
        alert(30.6, 24.6, "warning", "recovered"),
        said(70),
        Marked(74.0, "cut off"),
        audio=audio,
    )


def block(page, name):
    return json.loads(re.search(f'id="{name}" type="application/json">(.*?)</script>', page.read_text())[1])
