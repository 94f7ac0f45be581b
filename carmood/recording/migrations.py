"""Messages that an earlier release stored, as today's."""

import msgspec

from carmood.messages import Estimate, Message, decode


class _Marked(msgspec.Struct):
    retracted: bool | None = None


def decode_stored(payload: bytes | str) -> Message:
    """Release 0.1.0 did not mark a retracted estimate: it was the only kind in which no expert had voted."""
    message = decode(payload)
    if isinstance(message, Estimate) and msgspec.json.decode(payload, type=_Marked).retracted is None:
        message.retracted = message.experts.keys() == {"voice"}
    return message
