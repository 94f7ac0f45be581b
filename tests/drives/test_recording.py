import base64
import json
import resource
import shutil
import signal
import subprocess
import sys

import jsonschema
import msgspec
import numpy as np
import pytest
from mcap.reader import make_reader

from carmood.analyser import Analyser
from carmood.cli.options import recording_into
from carmood.config import AudioSettings, Config, DriverSettings, RecordSettings, WordsSettings
from carmood.corpora.labels import label_file, read_labels
from carmood.drives.player import read_drive
from carmood.errors import CarmoodError
from carmood.events import EarlyEstimates, Gap, Hold, Mark, Recognition, Release, Reset, Roles
from carmood.messages import Alert, Estimate, decode
from carmood.recording import layout, writer
from carmood.recording.reader import Recording
from carmood.sources.files import read_audio
from tests.drives.processes import started
from tests.needs import need
from tools.rigs import virtual_microphone

NO_WORDS = WordsSettings(enabled=False)


def record(folder, source, **settings):
    with Analyser(Config(words=NO_WORDS, record=RecordSettings(folder=folder, **settings))) as analyser:
        list(analyser.analyse(source))
    return sorted(folder.glob("*.mcap"))


def audio_of(*paths):
    return np.concatenate([item[:, 0] for path in paths for item in read_drive(path) if isinstance(item, np.ndarray)])


def decisions(messages):
    return [each for each in messages if isinstance(each, Estimate | Alert)]


@pytest.fixture(scope="module")
def eventful(tmp_path_factory, speech, angry, vosk_model):
    """A drive with words, a profile, shedding and every event, in files of 12 s: their folder, and its messages."""
    folder = tmp_path_factory.mktemp("eventful")
    config = Config(
        bundle=angry,
        words=WordsSettings(vosk_model=vosk_model),
        driver=DriverSettings(profile=folder / "profile.json", half_life_s=33.0),
        record=RecordSettings(folder=folder / "drive"),
    )
    with Analyser(
        Config(bundle=angry, words=NO_WORDS, driver=msgspec.structs.replace(config.driver, alerts=()))
    ) as earlier:
        earlier.push(speech[: 11 * 16000])
    events = {100: Gap(1.234), 220: Hold(3), 330: Hold(), 340: Release(), 360: Reset(), 400: Gap(2, "no_microphone")}
    events |= {60: EarlyEstimates(False), 150: Recognition(False), 260: Recognition(True), 280: EarlyEstimates(True)}
    messages = []
    with pytest.MonkeyPatch.context() as patch, Analyser(config) as analyser:
        patch.setattr(writer, "MAX_FILE_S", 12)
        for index, block in enumerate(np.array_split(speech, 423)):
            messages += analyser.push(block) + (analyser.handle(events[index]) if index in events else [])
        messages += analyser.finish()
    return folder / "drive", messages


def test_each_rotated_file_alone_reproduces_what_was_decided(carmood, eventful, angry):
    folder, messages = eventful
    replayed, files = [], sorted(folder.iterdir())
    for file in files:
        ran = carmood("replay", "--json", "--recorded-events", "--bundle", angry, file)
        replayed += (part := decisions(map(decode, ran.out.splitlines())))
        assert part == decisions(Recording(file).messages())
    assert len(files) >= 3
    assert replayed == decisions(messages)
    assert {"heard", "off", "pending"} <= {each.words for each in replayed if isinstance(each, Estimate)}
    assert {True, False} == {each.active for each in replayed if isinstance(each, Alert)}


def test_a_recording_is_its_own_reference(carmood, eventful, angry):
    options = ["--against", eventful[0], "--bundle", angry, "--drift=0", "--jobs=1"]
    assert carmood("replay", *sorted(eventful[0].iterdir()), *options, "--recorded-events").status == 0
    assert carmood("replay", *sorted(eventful[0].iterdir()), *options, "--no-words").status == 1


def test_afresh_it_keeps_the_cars_events_and_takes_any_bundle(carmood, eventful):
    files = sorted(eventful[0].iterdir())
    rows = carmood("replay", "--json", "--no-words", *files).rows
    assert {"held", "no_microphone"} <= {row.get("status") for row in rows}
    assert {row["words"] for row in rows if row.get("final")} <= {"off", "none"}
    ran = carmood("replay", "--recorded-events", files[0])
    assert ran.status == 2 and "recorded with the bundle" in ran.err


def test_any_mcap_reader_finds_audio_schemas_and_identities_but_no_text(eventful, speech, bundle):
    pcm, topics, text = b"", set(), b""
    for path in sorted(eventful[0].iterdir()):
        assert path.stat().st_mode & 0o777 == 0o600
        with path.open("rb") as file:
            reader = make_reader(file, validate_crcs=True)
            schemas = reader.get_summary().schemas.items()
            validators = {id: jsonschema.Draft202012Validator(json.loads(schema.data)) for id, schema in schemas}
            for schema, channel, message in reader.iter_messages():
                validators[schema.id].validate(row := json.loads(message.data))
                topics.add(channel.topic)
                if schema.name == "foxglove.RawAudio":
                    assert (row["format"], row["sample_rate"], row["number_of_channels"]) == ("pcm-s16", 16000, 1)
                    pcm += base64.b64decode(row["data"])
                else:
                    text += message.data
            header = {key: json.loads(value) for key, value in next(reader.iter_metadata()).metadata.items()}
    stored = np.frombuffer(pcm, "<i2") / 32768
    differs = np.abs(stored - speech.clip(-1, 1)) > 1 / 32768
    assert not stored[differs].any() and differs.sum() == pytest.approx(4 * 16000, rel=0.1), "all but the two holds"
    assert topics >= {"audio", "event", "emotion.estimate", "emotion.state", "emotion.alert"}
    assert b'"event":"words"' in text and not any(word in text for word in (b"station", b"weather", b"radio"))
    assert header["bundle"].startswith(bundle.manifest.name) and header["vosk_model"]
    assert header["config"]["driver"]["half_life_s"] == 33
    assert eventful[0].stat().st_mode & 0o777 == 0o700


def test_files_keep_within_their_limit_and_lose_nothing_between(tmp_path, speech):
    pcm = np.rint(np.tile(speech, 2) * 32767).astype(np.int16)
    files = record(tmp_path / "drive", [pcm], file_mb=1)
    assert len(files) > 2 and all(file.stat().st_size <= 1e6 for file in files)
    assert np.array_equal(audio_of(*files), pcm / 32768)


def test_old_recordings_go_only_when_asked_and_nothing_else_does(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 100 * 16000)
    (tmp_path / "holiday.mcap").write_bytes(bytes(3_000_000))
    first = record(tmp_path, [noise], file_mb=1)
    assert sum(file.stat().st_size for file in first[:-1]) > 3e6
    *kept, holiday = record(tmp_path, [noise], file_mb=1, keep_mb=2)
    assert holiday.name == "holiday.mcap"
    assert kept[0].name > first[-2].name and 0.6e6 < sum(file.stat().st_size for file in kept) <= 2e6


def test_after_kill_9_at_most_the_last_second_is_lost(tmp_path, carmood):
    script = """if True:
        import os, pathlib, sys, numpy
        from carmood.analyser import Analyser, Config
        from carmood.config import RecordSettings, WordsSettings
        record = RecordSettings(folder=pathlib.Path(sys.argv[1]))
        analyser = Analyser(Config(words=WordsSettings(enabled=False), record=record))
        for _ in range(174):
            analyser.push(numpy.full(320, 100, "int16"))
        os.kill(os.getpid(), 9)
    """
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "drive"], timeout=120).returncode == -signal.SIGKILL
    (file,) = (tmp_path / "drive").iterdir()
    assert len(audio_of(file)) >= 174 * 320 - 16000
    ran = carmood("replay", "--recorded-events", file)
    assert ran.status == 0 and "was not closed" in ran.err


def test_a_file_cut_anywhere_gives_its_beginning_or_a_clear_error(tmp_path, short):
    (file,) = record(tmp_path / "drive", [short[:64000]])
    whole, content, random = audio_of(file), file.read_bytes(), np.random.default_rng(0)
    lengths = set()
    for place in [0, 3, *random.integers(0, 2000, 30), *random.integers(0, len(content), 40)]:
        for rest in (b"", bytes(4096)):
            file.write_bytes(content[:place] + rest)
            try:
                found = np.concatenate([whole[:0], *(e[:, 0] for e in read_drive(file) if isinstance(e, np.ndarray))])
            except CarmoodError as error:
                assert file.name in str(error)
                continue
            lengths.add(len(found))
            assert np.array_equal(found, whole[: len(found)])
    assert len(lengths) > 4


def test_a_flipped_byte_costs_half_a_second_at_most_keeps_the_clock_and_is_reported(tmp_path, short, caplog):
    (file,) = record(tmp_path / "drive", [short[:96000]])
    whole, content, random = audio_of(file), file.read_bytes(), np.random.default_rng(0)
    losses = 0
    for place in [*range(0, 4000, 37), *random.integers(0, len(content), 80)]:
        file.write_bytes(content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :])
        caplog.clear()
        items = [each for each in read_drive(file) if isinstance(each, np.ndarray | Gap)]
        found = np.concatenate(
            [np.full(round(e.seconds * 16000), 9.0) if isinstance(e, Gap) else e[:, 0] for e in items]
        )
        lost = len(whole) - np.count_nonzero(found == whole[: len(found)])
        assert lost <= 9600 and (not lost or "damaged" in caplog.text)
        losses += lost > 0
    assert losses > 40


def test_damage_is_reported_in_every_replay_of_a_folder_and_nothing_compared_never_passes(tmp_path, short, carmood):
    (file,) = record(tmp_path / "drive", [short[:96000]])
    content = bytearray(file.read_bytes())
    content[len(content) // 4] ^= 1
    file.write_bytes(content)
    for _ in range(2):
        assert "is damaged" in carmood("replay", "--no-words", file.parent).err
    (silent,) = record(tmp_path / "silent", [np.zeros(16000)])
    ran = carmood("replay", "--no-words", silent, "--against", silent)
    assert ran.status == 1 and "no speech to compare" in ran.out


def test_all_channels_and_their_roles_are_kept_but_no_held_audio(tmp_path, short, carmood):
    roles, pcm = (
        ("reference", "driver"),
        np.rint(np.column_stack([short[::-1], short])[:64000] * 32767).astype(np.int16),
    )
    config = Config(words=NO_WORDS, audio=AudioSettings(roles=roles), record=RecordSettings(folder=tmp_path / "drive"))
    with Analyser(config) as analyser:
        list(analyser.analyse([pcm[:16000], Hold(1.0), pcm[16000:]]))
    (file,) = (tmp_path / "drive").iterdir()
    pcm[16000:32000] = 0
    items = list(read_drive(file))
    assert items[0] == Roles(roles)
    assert np.array_equal(np.concatenate([each for each in items if isinstance(each, np.ndarray)]), pcm / 32768)
    assert carmood("replay", "--json", "--no-words", file).rows[-1]["t"] == 4


def test_each_property_of_each_schema_has_one_type_as_lichtblick_demands(eventful):
    def check(schema):
        assert schema["type"] in ("object", "array", "string", "number", "integer", "boolean")
        assert not schema.keys() & {"anyOf", "oneOf"}
        for inner in {"object": lambda: schema["properties"].values(), "array": lambda: [schema["items"]]}.get(
            schema["type"], tuple
        )():
            check(inner)

    with next(eventful[0].iterdir()).open("rb") as file:
        schemas = {each.name: json.loads(each.data) for each in make_reader(file).get_summary().schemas.values()}
    for schema in schemas.values():
        check(schema)
    assert schemas["foxglove.RawAudio"]["properties"]["data"]["contentEncoding"] == "base64"
    assert "anger" in schemas["carmood.Estimate"]["properties"]["probabilities"]["properties"]


def test_keep_mb_deletes_only_in_the_config_s_own_folder_counts_every_file_and_says_so(tmp_path, caplog):
    config = Config(record=RecordSettings(folder=tmp_path, file_mb=1, keep_mb=2))
    assert recording_into(config, tmp_path / "archive").record.keep_mb is None
    assert recording_into(config, tmp_path / "archive" / "..").record.keep_mb == 2
    for day in (1, 2, 3):
        (tmp_path / f"000001-2027010{day}T000000Z.mcap").write_bytes(bytes(900_000))
    with caplog.at_level("INFO"):
        kept = record(tmp_path, [np.zeros(160)], file_mb=1, keep_mb=2)
    assert [each.name[:15] for each in kept[:-1]] == ["000001-20270103"] and caplog.text.count("deleted") == 2


def test_without_audio_only_messages_and_marks_are_kept_and_they_replay(tmp_path, short, carmood):
    (file,) = record(tmp_path / "drive", [short[:80000], Mark("bump"), Hold(0.1), short[80000:]], audio=False)
    recording = Recording(file)
    assert list(recording.inputs()) == [Mark("bump")] and not recording.snapshot and file.stat().st_size < 40_000
    replayed = carmood("replay", "--json", "--no-words", file).out.splitlines()
    assert decisions(map(decode, replayed)) == decisions(recording.messages()) != []
    assert "compared with itself" in carmood("replay", "--no-words", file, "--against", file).err


def test_export_gives_the_audio_on_the_replay_s_clock_and_labels_that_are_read_back(tmp_path, short, carmood):
    (file,) = record(tmp_path / "drive", [short[:80000], Gap(2.0), Mark("=1+1\tnow"), short[80000:]])
    assert carmood("export", file.parent, "--out", tmp_path / "out").status == 0
    wav = tmp_path / "out" / f"{file.stem}.wav"
    assert np.array_equal(read_audio(wav), np.insert(audio_of(file), 80000, np.zeros(32000)))
    sure = [each for each in Recording(file).messages() if isinstance(each, Estimate) and each.final and each.emotion]
    assert read_labels(label_file(wav)) == [(each.start, each.end, each.emotion) for each in sure] != []
    assert "7.0,7.0,mark,,,'=1+1" in wav.with_suffix(".csv").read_text() and wav.stat().st_mode & 0o077 == 0
    ran = carmood("export", file, "--out", tmp_path / "out")
    assert ran.status == 2 and "exists already" in ran.err


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    (file,) = record(tmp_path / "drive", [np.zeros(16000)])
    monkeypatch.setattr(layout, "FORMAT", 0)
    with pytest.raises(CarmoodError, match=r"format 3.*upgrade"):
        Recording(file)


def test_a_write_that_fails_ends_the_recording_and_not_the_monitor(tmp_path, short, caplog):
    with Analyser(Config(words=NO_WORDS)) as analyser:
        expected = list(analyser.analyse([pcm := np.rint(short * 32767).astype(np.int16)]))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Analyser(Config(words=NO_WORDS, record=RecordSettings(folder=tmp_path / "drive"))) as analyser:
        assert analyser.recording
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
        try:
            messages = list(analyser.analyse([pcm]))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert not analyser.recording
    assert messages == expected
    assert caplog.text.count("cannot record") == 1
    assert len(audio_of(*(tmp_path / "drive").iterdir())) > 3 * 16000


def test_it_leaves_the_disk_its_last_space(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(writer, "MIN_FREE_BYTES", 2 * shutil.disk_usage(tmp_path).total)
    assert record(tmp_path / "drive", [np.zeros(16000)]) == []
    assert "of the disk is free" in caplog.text


def test_a_total_limit_must_hold_two_files():
    with pytest.raises(msgspec.ValidationError, match="at least 200"):
        msgspec.convert({"keep_mb": 150}, RecordSettings)


def test_record_writes_the_microphone_and_health_says_so(tmp_path, short, carmood):
    need(virtual_microphone.available(), "PulseAudio is not installed")
    command = [sys.executable, "-m", "carmood", "record", "--no-words", "--json", "--device=carmic"]
    with virtual_microphone.VirtualMicrophone() as microphone:
        microphone.play(np.tile(short, 10))
        (tmp_path / "file").touch()
        failed = subprocess.run([*command, tmp_path / "file/x"], env=microphone.env, capture_output=True, timeout=120)
        with started([*command, tmp_path / "drive"], env=microphone.env, stdout=subprocess.PIPE) as process:
            rows = []
            while not (rows and rows[-1].get("final")):
                rows.append(json.loads(process.stdout.readline()))
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert process.returncode == 0
    assert failed.returncode == 2 and b"cannot record" in failed.stderr
    assert {row["recording"] for row in rows if row["topic"] == "health"} == {True}
    (file,) = (tmp_path / "drive").iterdir()
    recorded = list(Recording(file).messages())
    assert "health" in {each.topic for each in recorded} and decisions(recorded)
    replayed = carmood("replay", "--json", "--recorded-events", file).out.splitlines()
    assert decisions(map(decode, replayed)) == decisions(recorded)
