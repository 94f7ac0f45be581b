"""The error that users are meant to read."""


class CarmoodError(Exception):
    """Bad input or a bad set-up. The text names the cause and how to mend it."""
