import subprocess

from tests.needs import need


def need_namespaces():
    probe = subprocess.run("unshare --mount --net --pid --fork true", shell=True, capture_output=True)
    need(probe.returncode == 0, "making private namespaces needs root")
