import pytest

from carmood.corpora.labels import Label, label_file, read_labels
from carmood.errors import CarmoodError


@pytest.mark.parametrize(
    "text",
    [
        "start,end,emotion\n1.5,3,anger\n83.25,3723,joy\n",
        "\ufeffDrive 7\r\n\r\nLabel;Start (s);End (s)\r\nHappy ;83,250;3723\r\n;;\r\nANGRY;1,5;3\r\n",
        "from\tto\temotion\tnote\n0:01.5\t0:03\tanger\tcut off\n1:23.25\t1:02:03\tjoy\n",
        "start;end;emotion\n1,5;3;anger\n8,325E+01;3.723,0;joy\n",
        'start,end,emotion\n1.500,3,anger\n83.25,"3,723.00",joy\n',
        "1.500000\t3.000000\tanger\n\\\t100.0\t4000.0\n83.250000\t3723.000000\tjoy",
        "1,500000\t3,000000\tanger\r\n83,250000\t3723,000000\tjoy\r\n\r\n",
        '"1.5"\t"3"\t"anger"\n"\\"\t"100"\t"4000"\n"83.25"\t"3723"\t"joy"\n',
        "1.5\t3\tanger\n2\t2\tmark: left turn\n4\t5\tunsure\n83.25\t3723\tjoy: at last\n",
    ],
)
def test_labels_as_people_and_audacity_save_them(tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels") == [Label(1.5, 3, "anger"), Label(83.25, 3723, "joy")]


def test_every_fault_is_listed_with_its_row(tmp_path):
    (tmp_path / "a.csv").write_text("start;end;emotion\n1;2;grumpy\n5;4;joy\nnan;7;joy\n1,234;2000;joy\n8;9\n")
    with pytest.raises(CarmoodError) as raised:
        read_labels(tmp_path / "a.csv")
    for fault in ("2: 'grumpy' is none", "3: it ends at 4 s", "4: 'nan' is no time", "5: '1,234' is ambiguous", "6: "):
        assert f"row {fault}" in str(raised.value)


@pytest.mark.parametrize(("rows", "limit"), [(100_001, "100,000 labels"), (2_000_000, "10 MB")])
@pytest.mark.parametrize(("header", "row"), [("", "1\t2\tjoy\n"), ("start,end,emotion\n", "1,2,joy\n")])
def test_a_huge_file_is_refused_with_the_limit(tmp_path, header, row, rows, limit):
    (tmp_path / "a.txt").write_text(header + row * rows)
    with pytest.raises(CarmoodError, match=limit):
        read_labels(tmp_path / "a.txt")


def test_two_label_files_of_one_drive_must_agree(tmp_path):
    (tmp_path / "a.csv").write_text("start,end,emotion\n1,2,angry\n")
    (tmp_path / "a.txt").write_text("1.000\t2.000\tanger\n")
    assert label_file(tmp_path / "a.wav") == tmp_path / "a.csv"
    (tmp_path / "a.txt").write_text("1\t2\tjoy\n")
    with pytest.raises(CarmoodError, match="different labels"):
        label_file(tmp_path / "a.wav")


def test_a_bundles_own_classes_are_labels_too(tmp_path):
    (tmp_path / "a.txt").write_text("1\t1\tIdle\n")
    assert read_labels(tmp_path / "a.txt", ["negative", "idle"]) == [Label(1, 1, "idle")]


def written(folder, rows):
    (folder / "a.csv").write_text("start,end,emotion\n" + rows.replace(";", "\n"))
    return folder / "a.csv"


def test_a_label_inside_a_longer_one_is_cut_out_of_it_with_a_word(tmp_path, caplog):
    path = written(tmp_path, "20,40,anger;0,60,neutral;25,30,passenger;40.2,45,radio;50,55,neutral;0,60,Neutral")
    assert [" ".join(f"{each:g}" for each in label[:2]) + f" {label.emotion}" for label in read_labels(path)] == [
        *("0 20 neutral", "20 25 anger", "25 30 not the driver", "30 40 anger", "40.2 45 not the driver"),
        *("45 50 neutral", "50 55 neutral", "55 60 neutral"),
    ]
    assert "3 labels cut out of longer ones, such as row 2: anger lies inside the neutral of row 7" in caplog.text


@pytest.mark.parametrize(
    "rows",
    ["5,10,joy;0,10.5,neutral;0,10.5,anger", "0,4,joy;0,10,anger;5,15,neutral", "0,4,joy;5,8,anger;5.1,7.9,neutral"],
)
def test_labels_that_contradict_each_other_are_refused_with_both_rows(tmp_path, rows):
    with pytest.raises(CarmoodError, match=r"row [34]: neutral contradicts the anger of row [34] from"):
        read_labels(written(tmp_path, rows))


def test_edges_that_overlap_a_little_are_no_contradiction(tmp_path, caplog):
    assert read_labels(written(tmp_path, "0,10,neutral;9,20,anger")) == [(0, 10, "neutral"), (9, 20, "anger")]
    assert not caplog.text


@pytest.mark.parametrize(
    ("drive", "download"),
    [
        ("monday.mcap", "monday (1).csv"),
        ("monday.mcap", "monday(12).CSV"),
        ("8:30 why?.wav", "8_30 why_ (2).csv"),
        ("ju\u0308rgen.wav", "j\u00fcrgen.csv"),
    ],
)
def test_a_download_is_found_under_the_name_that_a_browser_gave_it(tmp_path, drive, download):
    written(tmp_path, "1,2,joy").rename(tmp_path / download)
    assert label_file(tmp_path / drive) == tmp_path / download
    written(tmp_path, "1,2,fear").rename((tmp_path / drive).with_suffix(".csv"))
    with pytest.raises(CarmoodError, match="different labels"):
        label_file(tmp_path / drive)


def test_another_drives_labels_are_not_taken_for_a_second_download(tmp_path):
    for name in ("monday (1).wav", "monday (1).csv", "monday 2.csv", "last monday.csv"):
        (tmp_path / name).touch()
    assert label_file(tmp_path / "monday.wav") is None


@pytest.mark.parametrize("rest", ["3,4,joy,yes\n5,6,fear,no\n", '3,4,"joy","yes"\n'])
def test_an_unclosed_quote_swallows_no_labels(tmp_path, rest):
    (path := tmp_path / "a.csv").write_text(f'start,end,emotion,words\n1,2,anger,"get out,\nnow"\n{rest}')
    assert read_labels(path)[:2] == [(1, 2, "anger"), (3, 4, "joy")]
    path.write_text(f'start,end,emotion,words\n1,2,anger,"get out\n{rest}')
    with pytest.raises(CarmoodError, match=r"row 2 runs on .* unclosed quote"):
        read_labels(path)
