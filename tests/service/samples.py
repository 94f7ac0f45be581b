"""One message of each type."""

from msgspec.structs import replace

from carmood.messages import ActiveAlert, Alert, Estimate, Health, State

ODDS = {"anger": 0.8, "neutral": 0.2}
ESTIMATE = Estimate(
    t=2.5,
    utterance=0,
    start=1.0,
    end=2.2,
    final=True,
    emotion="anger",
    probabilities=ODDS,
    reason=None,
    experts={"voice": ODDS},
    words="heard",
    snr_db=12.0,
)
STATE = State(
    t=3.0, valid=True, status="ok", emotion="anger", probabilities=ODDS, age_s=0.8, alerts=[], alert_kinds=["anger"]
)
ALERT = Alert(t=2.5, id=0, kind="anger", active=True, level="notice", since=2.5)
HEALTH = Health(
    t=3.0,
    microphone="ok",
    level_db=-31.5,
    clipped=0.0,
    samples_lost=0,
    lag_s=0.04,
    recogniser="ok",
    bundle="default-0123",
    recording=False,
    shed=[],
    degraded=[],
)


def state(seq, *alerts):
    active = [ActiveAlert(id=each.id, kind=each.kind, level=each.level, since=each.since) for each in alerts]
    return replace(STATE, seq=seq, alerts=active)
