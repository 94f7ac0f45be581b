import pytest

from carmood.corpora.clips import load_clips
from carmood.errors import CarmoodError

CLEAN = "path,emotion,speaker,split\nin/a.wav,anger,Ada,train\nin/b.wav,joy,Bob,dev\n"


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.fixture
def manifest(tmp_path):
    def write(text, encoding="utf-8"):
        touch(tmp_path, "in/a.wav", "in/b.wav", "in/c.wav")
        (tmp_path / "clips.csv").write_bytes(text.encode(encoding))
        return tmp_path / "clips.csv"

    return write


def brief(clips):
    return [(clip.path.name, clip.emotion, clip.speaker, clip.split) for clip in clips]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("anger", "Angry").replace("joy", "happy").replace("dev", "Validation"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        "My recordings, May\n\n" + CLEAN,
        CLEAN.replace("path,emotion,speaker", "File Name,Label,Speaker ID").replace("/", "\\"),
        CLEAN + CLEAN,
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(manifest, text):
    assert brief(load_clips(manifest(text))) == [("a.wav", "anger", "Ada", "train"), ("b.wav", "joy", "Bob", "dev")]


def test_every_fault_is_listed_with_its_row(manifest):
    rows = "gone.wav,anger,Ada,train\n\nin/c.wav,grumpy,Cy,train\nin/c.wav,fear,ada,test\nin/a.wav,joy,Ada,train\n"
    with pytest.raises(CarmoodError) as error:
        load_clips(manifest(f"Title\n{CLEAN}{rows}"))
    for fault in ("row 5: missing file", "row 7: unknown label 'grumpy'", "Ada is in train (row 3) and test (row 8)"):
        assert fault in str(error.value)
    assert "row 9" in str(error.value)


def test_a_misspelt_split_is_not_silently_left_out(manifest):
    with pytest.raises(CarmoodError, match="row 3: the split 'tset'"):
        load_clips(manifest(CLEAN.replace("dev", "tset")), splits=["train"])


def test_a_file_name_from_macos_is_found(manifest, tmp_path):
    touch(tmp_path, "ju\u0308rgen.wav")
    assert load_clips(manifest("path,emotion\nj\u00fcrgen.wav,joy\n"))[0].path.exists()


@pytest.mark.parametrize(
    ("text", "encoding", "named"),
    [(CLEAN, "utf-16", "UTF-8"), ("a,b\n1,2\n", "utf-8", "header"), ("path,emotion\n", "utf-8", "no clips")],
)
def test_an_unusable_manifest_says_why(manifest, text, encoding, named):
    with pytest.raises(CarmoodError, match=named):
        load_clips(manifest(text, encoding))


def test_labels_are_mapped_or_left_out(manifest):
    path = manifest("path,emotion\nin/a.wav,Angry\nin/b.wav,calm\nin/c.wav,E\n")
    assert [clip.emotion for clip in load_clips(path, labels={"E": ""})] == ["anger"]
    two = load_clips(path, classes=("NEG", "IDL"), labels={"anger": "NEG", "calm": "IDL", "e": "NEG"})
    assert [clip.emotion for clip in two] == ["NEG", "IDL", "NEG"]
    assert [clip.emotion for clip in load_clips(path, classes=("calm", "E"))] == ["calm", "E"]


def test_a_choice_that_matches_nothing_names_what_there_is(manifest):
    assert brief(load_clips(manifest(CLEAN), splits=["dev"])) == [("b.wav", "joy", "Bob", "dev")]
    with pytest.raises(CarmoodError, match="split: dev, train"):
        load_clips(manifest(CLEAN), splits=["test"])


def test_unnamed_speakers_may_be_in_two_splits_and_are_reported(manifest, caplog):
    clips = load_clips(manifest(CLEAN.replace("Ada", "calls-unknown").replace("Bob", "calls-unknown")))
    assert [clip.speaker for clip in clips] == ["", ""] and clips[0].group != clips[1].group
    assert "2 of 2 clips have no known speaker" in caplog.text


def test_folders_name_the_emotion_the_speaker_and_the_split(tmp_path):
    touch(tmp_path, "Angry/ada/1.wav", "bob/sad/2.WAV", "joy/3.flac", "joy/._3.flac", "joy/x.txt", "test/fear/cy/4.wav")
    assert sorted(brief(load_clips(tmp_path))) == [
        ("1.wav", "anger", "ada", ""),
        ("2.WAV", "sadness", "bob", ""),
        ("3.flac", "joy", "", ""),
        ("4.wav", "fear", "cy", "test"),
    ]
    with pytest.raises(CarmoodError, match="unknown label 'grumpy'"):
        load_clips(touch(tmp_path, "grumpy/5.wav"))


def test_corpora_as_downloaded_are_read_once_each(tmp_path):
    touch(tmp_path, "AudioMP3/1001_DFA_ANG_XX.mp3", "AudioWAV/1001_DFA_ANG_XX.wav", "wav/03a01Fa.wav")
    touch(tmp_path, "Actor_12/03-01-06-01-02-01-12.wav", "again/Actor_12/03-01-06-01-02-01-12.wav")
    assert sorted((clip.speaker, clip.emotion, clip.sex, clip.path.suffix) for clip in load_clips(tmp_path)) == [
        ("cremad-1001", "anger", "", ".wav"),
        ("emodb-03", "joy", "m", ".wav"),
        ("ravdess-12", "fear", "f", ".wav"),
    ]


@pytest.mark.parametrize("corpus", ["cremad", "emodb", "ravdess"])
def test_file_names_say_what_the_corpus_manifest_says(data, corpus):
    listed = load_clips(data / "speech" / "manifest.csv", corpora=[corpus])
    named = {clip.path: clip for clip in load_clips(data / "speech" / corpus)}
    for clip in listed:
        found = named[clip.path]
        assert (found.emotion, found.speaker, found.sex or clip.sex) == (clip.emotion, clip.speaker, clip.sex)


def test_a_driver_may_be_called_joy(tmp_path, caplog):
    touch(tmp_path, "joy/monday.wav", "joy/tuesday.wav", "sad/friday.mcap", "anger/ada/1.wav")
    (tmp_path / "joy/monday (1).csv").write_text("start,end,emotion\n0,9,neutral\n3,5,not the driver\n")
    (tmp_path / "joy/mondya.csv").touch()
    (tmp_path / "anger/ada/1.txt").write_text("What she said.")
    assert [(clip.path.name, clip.emotion, clip.speaker, clip.span) for clip in load_clips(tmp_path)] == [
        ("1.wav", "anger", "ada", None),
        ("monday.wav", "neutral", "joy", (0, 3)),
        ("monday.wav", "neutral", "joy", (5, 9)),
    ]
    assert "mondya.csv is not used" in caplog.text
    (tmp_path / "sad/friday.csv").write_text("start,end,emotion\n0,9,grumpy\n")
    with pytest.raises(CarmoodError, match="grumpy"):
        load_clips(tmp_path)


def test_a_manifests_stretches_overlap_by_the_same_rules(manifest):
    rows = "path,start,end,emotion\nin/a.wav,0,9,neutral\nin/a.wav,3,5,Passenger\nin/b.wav,4,12,anger\n"
    assert [clip.span for clip in load_clips(manifest(rows))] == [(0, 3), (5, 9), (4, 12)]
    with pytest.raises(CarmoodError, match="row 4: anger contradicts the neutral of row 2 from 6 to 9 s"):
        load_clips(manifest(rows.replace("b.wav,4", "a.wav,6")))
    dialogue = "path,start,end,emotion,speaker\nin/a.wav,0,9,neutral,Ada\nin/a.wav,6,12,anger,Bob\n"
    assert [clip.span for clip in load_clips(manifest(dialogue))] == [(0, 9), (6, 12)]
