"""With the defaults, nothing that is said leaves the process."""

import re
import shutil
from pathlib import Path

import zmq

import carmood.messages
from carmood.analyser import Analyser
from carmood.config import Config, WordsSettings
from carmood.messages import Estimate, Health
from tests.needs import need


def test_the_daemon_connects_nowhere_writes_no_audio_and_repeats_no_word(live, microphone, talk, vosk_model, tmp_path):
    need(shutil.which("strace"), "strace is not installed")
    with Analyser(Config(words=WordsSettings(vosk_model=vosk_model)), keep_text=True) as analyser:
        analyser.push(talk[: 12 * 16000])
        spoken = set(re.findall(r"[a-z]{4,}", " ".join(analyser.recogniser.texts.values())))

    trace = tmp_path / "trace"
    calls = "trace=socket,connect,bind,sendto,sendmsg,sendmmsg,open,openat,creat"
    tracer = ["strace", "-f", "--seccomp-bpf", "-s", "0", "-e", calls, "-o", str(trace)]
    with live("--vosk-model", vosk_model, under=tracer) as daemon:
        daemon.expect(Health, microphone="ok", recogniser="ok")
        with zmq.Context.instance().socket(zmq.SUB) as raw:
            raw.subscribe(b"")
            raw.connect(daemon.endpoint)
            quiet = b" ".join(b" ".join(raw.recv_multipart()) for _ in range(4)).decode() + daemon.log
            started = len(trace.read_text().splitlines())
            microphone.play(talk)
            for _ in range(2):
                daemon.expect(Estimate, words="heard", within_s=110)
            limits = [Path(f"/proc/{each.pid}/limits").read_text() for each in daemon.family()[1:]]
            held_open = {file.path for each in daemon.family()[1:] for file in each.open_files() if file.mode != "r"}
            daemon.family()[1].terminate()
            assert daemon.process.wait(30) == 0
            published = []
            while raw.poll(200):
                published += raw.recv_multipart()

    output = b" ".join(published).decode() + daemon.log
    assert '"heard"' in output
    vocabulary = set(re.findall(r"[a-z]+", quiet + Path(carmood.messages.__file__).read_text()))
    assert len(spoken - vocabulary) >= 5
    assert not (spoken - vocabulary) & set(re.findall(r"[a-z]+", output.lower()))

    lines = trace.read_text().splitlines()
    assert any("connect(" in line and "AF_UNIX" in line for line in lines), "the trace sees connections"
    # Importing vosk imports urllib3, which binds a socket to ::1 to learn whether there is IPv6, and closes it.
    assert [
        line for line in lines if "AF_INET" in line and not re.search(r'socket\(AF_INET6|bind\(.*"::1"', line)
    ] == []
    # Start-up opens locks, devices and caches. Once there is something to hear, only compiled code may be written.
    writing = [number for number, line in enumerate(lines) if re.search(r"O_WRONLY|O_RDWR|O_CREAT|creat\(", line)]
    assert writing, "the trace sees files opened for writing"
    assert [lines[n] for n in writing if n >= started and not re.search(r"__pycache__|\.nb[ic]", lines[n])] == []
    assert all(path.endswith(".log") or path.startswith("/dev/shm/jack") for path in held_open), held_open
    assert all(re.search(r"core file size +0 +0 ", each) for each in limits)
