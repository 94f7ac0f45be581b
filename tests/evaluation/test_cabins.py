from carmood.analyser import Analyser
from carmood.config import Config, WordsSettings
from carmood.corpora.clips import load_clips
from carmood.corpora.scenes import casts
from carmood.evaluation.cabins import Result, cabins_table, count, count_wirings, run_cast


def test_with_two_microphones_and_a_reference_only_the_driver_counts(data):
    cast = casts(load_clips(data / "speech" / "manifest.csv", corpora=["cremad"], splits=["dev"]))[1]
    with Analyser(Config(words=WordsSettings(enabled=False))) as analyser:
        results = {each.scene: each for each in run_cast(analyser, cast, setups=["console"], wirings=[])}
    assert {scene for scene, each in results.items() if each.alerted} == {
        "answered",
        "falls_silent",
        "over_radio",
        "alone",
    }
    assert not results["falls_silent"].recovered
    assert not results["radio_play"].stated


def test_the_table_counts_drivers_and_leaves_out_what_was_not_run():
    results = [Result("a", "alone", "console", alerted=True), Result("b", "alone", "console")]
    assert count(results) == {"angry driver alone: alerted": {"console": 1}}
    header, _, row = cabins_table(results).splitlines()
    assert "of 2 drivers" in header
    assert [cell.strip() for cell in row.split("|")[2:-1]] == ["1", "-", "-", "-"]


def test_a_fault_is_staged_and_counted(data):
    cast = casts(load_clips(data / "speech" / "manifest.csv", corpora=["cremad"], splits=["dev"]))[1]
    with Analyser(Config(words=WordsSettings(enabled=False))) as analyser:
        results = run_cast(analyser, cast, scenes=[], setups=[], wirings=["driver_hiss", "swapped_enrolled"])
    counts = count_wirings(results)
    assert counts["driver_hiss"]["reported"] == 1
    assert [counts["swapped_enrolled"][name] for name in ("false", "reported")] == [0, 0]
    assert "the same, after enrolment" in cabins_table(results)
