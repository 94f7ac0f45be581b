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
