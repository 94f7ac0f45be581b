import re
import shutil
import struct
import subprocess
import sys
import tracemalloc

import av
import numpy as np
import pytest
import soundfile

from carmood.drives import CABIN_DRIVE
from carmood.errors import CarmoodError
from carmood.sources.files import read_audio, read_blocks
from tests.needs import need


def tone(rate=16000, seconds=3):
    return 0.4 * np.sin(2 * np.pi * 440 * np.arange(seconds * rate) / rate)


def assert_is_the_tone(samples, error):
    assert abs(len(samples) - 48000) < 1200
    assert np.sqrt(np.mean((samples[2000:46000] - tone()[2000:46000]) ** 2)) < error


@pytest.fixture
def wav(tmp_path):
    soundfile.write(tmp_path / "tone.wav", tone(), 16000)
    return tmp_path / "tone.wav"


@pytest.mark.parametrize(
    ("name", "options", "rate", "channels", "error"),
    [
        ("a.wav", {"subtype": "PCM_U8"}, 8000, 1, 0.01),
        ("a.wav", {"subtype": "PCM_16"}, 44100, 2, 1e-3),
        ("a.wav", {"subtype": "PCM_24", "format": "WAVEX"}, 48000, 6, 1e-3),
        ("a.wav", {"subtype": "PCM_32"}, 96000, 1, 1e-3),
        ("a.wav", {"subtype": "FLOAT"}, 16000, 1, 1e-6),
        ("a.wav", {"subtype": "DOUBLE"}, 22050, 2, 1e-3),
        ("a.wav", {"subtype": "ULAW"}, 8000, 1, 0.01),
        ("a.wav", {"subtype": "IMA_ADPCM"}, 32000, 2, 0.01),
        ("a.wav", {"subtype": "MS_ADPCM"}, 32000, 1, 0.01),
        ("a.wav", {"subtype": "GSM610"}, 8000, 1, 0.05),
        ("a.wav", {"subtype": "G721_32"}, 8000, 1, 0.02),
        ("a.aiff", {}, 44100, 2, 1e-3),
        ("a.wav", {"format": "RF64"}, 48000, 2, 1e-3),
        ("a.flac", {}, 44100, 2, 1e-3),
        ("a.ogg", {}, 44100, 2, 0.02),
        ("a.opus", {"format": "OGG", "subtype": "OPUS"}, 48000, 1, 0.02),
        ("a.mp3", {}, 44100, 1, 0.005),
        ("flac named.wav", {"format": "FLAC"}, 16000, 1, 1e-3),
    ],
)
def test_common_formats_give_the_same_sound(tmp_path, name, options, rate, channels, error):
    soundfile.write(tmp_path / name, np.tile(tone(rate)[:, None], channels), rate, **options)
    assert_is_the_tone(read_audio(tmp_path / name), error)


def write_video(path, *, sound=True):
    with av.open(str(path), "w") as file:
        video = file.add_stream("mpeg4", rate=1, width=32, height=32) if path.suffix == ".mp4" else None
        audio = file.add_stream("aac", rate=48000, layout="stereo") if sound else None
        if video:
            file.mux(video.encode(av.VideoFrame(32, 32, "yuv420p")) + video.encode(None))
        if audio:
            frame = av.AudioFrame.from_ndarray(np.tile(tone(48000), (2, 1)).astype(np.float32), "fltp", "stereo")
            frame.sample_rate, frame.pts = 48000, 0
            file.mux(audio.encode(frame) + audio.encode(None))
    return path


@pytest.mark.parametrize("name", ["dashcam.mp4", "memo.m4a"])
def test_the_audio_track_of_a_video_is_read(tmp_path, name):
    assert_is_the_tone(read_audio(write_video(tmp_path / name)), 0.02)


def test_a_video_without_sound_or_without_ffmpeg_says_so(tmp_path, monkeypatch):
    mute = write_video(tmp_path / "mute.mp4", sound=False)
    with pytest.raises(CarmoodError, match=r"mute\.mp4: it has no audio track"):
        read_audio(mute)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(CarmoodError, match="need `av`"):
        read_audio(mute)


@pytest.mark.parametrize(
    ("riff_size", "data_size"), [(0, 0), (36, 0), (8, 0), (36 + 4001, 4001), (2**32 - 1, 2**32 - 1), (2**31, 2**31)]
)
def test_a_wav_with_an_unfinished_header_is_read_in_full(wav, caplog, riff_size, data_size):
    whole = read_audio(wav)
    content = bytearray(wav.read_bytes())
    struct.pack_into("<I", content, 4, riff_size)
    struct.pack_into("<I", content, 40, data_size)
    wav.write_bytes(content + b"\x01")
    assert np.array_equal(read_audio(wav), whole) and not caplog.text


@pytest.mark.parametrize("trailer", [b"LIST\x0c\0\0\0INFOICMT\0\0\0\0", b"ID3\3\0\0\0\0\0\0", b"TAG" + bytes(125)])
def test_metadata_after_the_audio_is_not_taken_for_sound(wav, trailer):
    content = bytearray(wav.read_bytes() + trailer)
    if trailer.startswith(b"LIST"):
        struct.pack_into("<I", content, 4, len(content) - 8)
    wav.write_bytes(content)
    assert len(read_audio(wav)) == 48000


@pytest.mark.parametrize("name", ["cut.wav", "cut.aiff", "cut.flac", "cut.ogg", "cut.mp3"])
def test_a_file_is_read_up_to_the_cut_with_a_warning(tmp_path, caplog, name):
    soundfile.write(tmp_path / name, np.random.default_rng(0).normal(0, 0.1, 320000), 16000)
    assert len(read_audio(tmp_path / name)) == 320000 and not caplog.text
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    assert 130000 < len(read_audio(tmp_path / name)) < 170000 and f"{name} is cut off" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.wav", b"", "empty"),
        ("a.wav", b"Dear diary,\n" * 99, "not audio"),
        ("a.wav", b"RIFF\0\0\0\0WAVEfmt ", "header"),
        ("a.mp4", b"Dear diary,\n" * 99, "damaged"),
        ("a.raw", bytes(1000), "standard input"),
        ("a.wav", None, "No such file"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(CarmoodError, match=f"{name}: .*{cause}"):
        read_audio(tmp_path / name)


@pytest.mark.parametrize("subtype", ["GSM610", "G721_32", "IMA_ADPCM"])
def test_a_long_compressed_wav_is_decoded_as_libsndfile_decodes_it_even_with_a_stale_size(tmp_path, subtype):
    soundfile.write(path := tmp_path / "long.wav", np.tile(tone(), 30), 16000, subtype)
    with soundfile.SoundFile(path) as file:
        expected = file.read(file.frames, dtype="float32")
    content = bytearray(path.read_bytes())
    assert np.array_equal(read_audio(path)[: 90 * 16000], expected[: 90 * 16000])
    struct.pack_into("<I", content, content.index(b"data") + 4, 0)
    path.write_bytes(content[:4] + bytes(4) + content[8:])
    assert np.array_equal(read_audio(path)[: 90 * 16000], expected[: 90 * 16000])


def encoded(samples, form, *options):
    """As ffmpeg writes it into a pipe, where it cannot go back to note the length."""
    need(shutil.which("ffmpeg"), "ffmpeg is not installed")
    command = ["ffmpeg", "-v", "error", "-f", "f32le", "-ar", "16000", "-ac", str(samples[0].size), "-i", "-"]
    command += [*options, "-f", form, "-"]
    return subprocess.run(command, input=samples.tobytes(), capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("form", "options", "parts"),
    [
        ("mp3", ["-ar", "44100", "-q:a", "4"], 1),
        ("mp3", ["-q:a", "4"], 3),
        ("opus", [], 3),
        ("ogg", [], 2),
        ("flac", [], 1),
        ("flac", [], 2),
        ("adts", [], 2),
    ],
)
def test_piped_and_joined_files_are_read_whole(tmp_path, caplog, speech, form, options, parts):
    talk = np.concatenate([np.random.default_rng(0).normal(0, 0.3, 8000).astype(np.float32), speech[:88000]])
    (tmp_path / "drive").write_bytes(b"".join(encoded(each, form, *options) for each in np.split(talk, parts)))
    assert len(read_audio(tmp_path / "drive")) == pytest.approx(len(talk), abs=2600 * parts) and not caplog.text


def test_joined_mp3s_with_their_own_length_headers_and_rates_are_read_whole(tmp_path):
    for rate in (44100, 22050):
        soundfile.write(tmp_path / f"{rate}.mp3", tone(rate), rate)
    (tmp_path / "both.mp3").write_bytes(
        (tmp_path / "44100.mp3").read_bytes() * 2 + (tmp_path / "22050.mp3").read_bytes()
    )
    assert len(read_audio(tmp_path / "both.mp3")) == pytest.approx(9 * 16000, rel=0.04)


def test_a_wav_without_samples_is_no_error(tmp_path):
    soundfile.write(tmp_path / "none.wav", np.zeros(0), 16000)
    assert len(read_audio(tmp_path / "none.wav")) == 0


def test_any_damage_to_a_header_gives_samples_or_a_clear_error(wav):
    random, clean = np.random.default_rng(0), wav.read_bytes()[:2044]
    outcomes = set()
    for _ in range(300):
        content = bytearray(clean)
        content[random.integers(12, 44)] = random.integers(256)
        wav.write_bytes(content)
        try:
            outcomes.add(bool(np.isfinite(read_audio(wav)).all()))
        except CarmoodError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(("skip", "raw"), [(0, "None"), (44, "None"), (44, "RawFormat(16000, 1)")])
def test_standard_input_takes_wav_or_raw_pcm(wav, skip, raw):
    script = f"from carmood.sources.files import *\nfor b in read_blocks('-', raw={raw}): os.write(1, b.tobytes())"
    done = subprocess.run([sys.executable, "-c", script], input=wav.read_bytes()[skip:], capture_output=True)
    assert np.array_equal(np.frombuffer(done.stdout, np.float32), read_audio(wav))


def test_a_long_file_is_never_held_whole(wav):
    with wav.open("ab") as file:
        file.truncate(44 + 3600 * 32000)
    tracemalloc.start()
    count = sum(map(len, read_blocks(wav)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3600 * 16000
    assert peak < 10e6


def chord(channels):
    """Channel n, counted from 1, holds a tone of 400 n Hz."""
    return 0.3 * np.sin(2 * np.pi * 400 * np.outer(np.arange(16000) / 16000, 1 + np.arange(channels))).astype("f4")


def order(path):
    spectrum = np.abs(np.fft.rfft(np.concatenate([*read_blocks(path, mix=False)])[4000:12000], axis=0))
    return [round(peak / 200) for peak in spectrum.argmax(axis=0)]


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        *((channels, "-c:a libvorbis") for channels in range(3, 10)),
        (3, "-af channelmap=0|1|2:3.0 -c:a libopus"),
        (5, "-c:a libopus -mapping_family 1"),
        (6, "-c:a libopus"),
        (8, "-c:a libopus"),
        (3, "-c:a libopus -mapping_family 255"),
        (3, "-c:a flac"),
        (6, "-c:a flac"),
        (3, "-map 0 -map 0 -c:a libvorbis"),
    ],
)
def test_channels_keep_their_order_through_ogg(tmp_path, channels, options):
    (tmp_path / "a.ogg").write_bytes(encoded(chord(channels), "ogg", *options.split()))
    assert order(tmp_path / "a.ogg") == [*range(1, channels + 1)]


@pytest.mark.parametrize("codec", ["VORBIS", "OPUS"])
def test_channels_keep_the_order_in_which_libsndfile_was_given_them(tmp_path, codec):
    soundfile.write(tmp_path / "a.ogg", chord(3), 16000, codec)
    assert order(tmp_path / "a.ogg") == [1, 2, 3]


def test_ffmpeg_and_carmood_both_find_the_demos_reference_in_its_third_channel(tmp_path):
    need(shutil.which("ffmpeg"), "ffmpeg is not installed")
    subprocess.run(["ffmpeg", "-v", "error", "-i", CABIN_DRIVE, "-t", "4", tmp_path / "a.wav"], check=True)
    for path in (CABIN_DRIVE, tmp_path / "a.wav"):
        # The driver speaks, and the radio is still off.
        driver, cabin, reference = np.concatenate([*read_blocks(path, mix=False)])[:60000].std(axis=0)
        assert min(driver, cabin) > 10 * reference


@pytest.fixture(scope="module")
def beep_at_15_s():
    samples = np.random.default_rng(0).normal(0, 0.03, 20 * 16000).astype("f4")
    samples[15 * 16000 :][:1600] += 0.8 * np.sin(0.3 * np.arange(1600))
    return samples


@pytest.mark.parametrize("overwritten", [False, True])
@pytest.mark.parametrize("form", ["ogg", "opus", "flac", "webm", "mpegts"])
def test_what_follows_a_hole_keeps_its_time(tmp_path, caplog, beep_at_15_s, form, overwritten):
    (path := tmp_path / "drive").write_bytes(content := encoded(beep_at_15_s, form))
    assert len(read_audio(path)) == pytest.approx(320000, abs=1600) and not caplog.text
    quarter = len(content) // 4
    path.write_bytes(content[:quarter] + bytes(quarter * overwritten) + content[2 * quarter :])
    assert np.argmax(np.abs(read_audio(path)) > 0.6) / 16000 == pytest.approx(15, abs=0.05)
    assert 5 <= float(re.search(r"has lost (\S+) s of its audio, in 1 hole from 0:0[345]", caplog.text)[1]) < 10.1
