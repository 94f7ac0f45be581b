import os

import pytest


def need(condition, reason):
    """Skip on a user's machine that lacks something. CI has everything, so there it fails."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
