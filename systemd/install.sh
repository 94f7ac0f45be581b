#!/bin/sh
# Install or upgrade carmood from this package or checkout; --help says more. PYTHON names another interpreter.
exec "${PYTHON:-/usr/bin/python3}" -B -E -s "$(dirname "$(readlink -f "$0")")/installer.py" "$@"
