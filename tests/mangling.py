"""Seeded damage to valid input, for the property that a parser gives a result or a CarmoodError."""

import random
import re

from carmood.errors import CarmoodError

ODD = [b"", b"\0", b"\xff", b"null", b"true", b"-1", b"0", b"nan", b"inf", b"1e999", b"9" * 5000, b"[]", b"{}", b'""']
ODD += [b'"\\u0000"', b'"\\ud800"', b'"~nobody-here/x"', b"1979-05-27", b"[" * 2000, b'{"a":' * 700, b"{a=" * 700]
ODD += [b"[" * 1500 + b"]" * 1500, b"a." * 2000 + b"a"]


def mangled(valid, count=500):
    """Each has one to three of its tokens replaced by an odd one or by another of its own."""
    chance = random.Random(0)
    for _ in range(count):
        tokens = re.findall(rb'"[^"\n]*"|[\w.]+|\s+|.', chance.choice(valid))
        for _ in range(chance.randint(1, 3)):
            at = chance.choice([n for n, token in enumerate(tokens) if len(token) > 1 or chance.random() < 0.3] or [0])
            tokens[at] = chance.choice(chance.choice([ODD, ODD, tokens]))
        yield b"".join(tokens)


def outcomes(parse, inputs):
    """How many were taken and how many refused. Any other exception fails the test."""
    counts = [0, 0]
    for each in inputs:
        try:
            parse(each)
            counts[0] += 1
        except CarmoodError:
            counts[1] += 1
    return counts
