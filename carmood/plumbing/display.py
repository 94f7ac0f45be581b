"""Times, names and colours, as people see them."""

#: From the Okabe-Ito palette, which the colour-blind can tell apart.
COLOURS = {
    "anger": "#d55e00",
    "disgust": "#009e73",
    "fear": "#cc79a7",
    "joy": "#e6b800",
    "neutral": "#a6adb5",
    "sadness": "#0072b2",
    "surprise": "#56b4e9",
}
#: Why speech was set aside.
GROUNDS = {"position": "another seat", "loudspeaker": "the loudspeakers", "voice": "another voice", "song": "a song"}


def clock(seconds: float) -> str:
    """Stream time as m:ss.s, with hours where there are any."""
    if round(seconds * 10) < 0:
        return f"-{clock(-seconds)}"
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{tenths / 10:04.1f}" if hours else f"{minutes}:{tenths / 10:04.1f}"


def spoken(name: str | None) -> str:
    """A status or reason without its underscores."""
    return (name or "").replace("_", " ")


def printable(text: object) -> str:
    """The text with control characters and undecodable bytes spelt out, so that a file name cannot steer a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(text))


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"
