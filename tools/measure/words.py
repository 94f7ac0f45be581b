"""Print the figures of docs/words.md. Choose on dev; run test once.

text:         the belief network on the text corpora
denials:      the belief network on sentences that deny or express a feeling; with --vosk-model, the English ones are
              synthesised and recognised (needs piper-tts)
confidences:  word confidences against known texts, CREMA-D's and synthesised ones (needs piper-tts)
fusion:       voice alone against voice and words, on speech whose wording is neutral
"""

import argparse
import shutil
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import Literal

import numpy as np

from carmood.bundle import load_bundle
from carmood.cli.options import add_analysis_options, read_config
from carmood.config import Config, WordsSettings
from carmood.corpora.clips import Clip, load_clips
from carmood.corpora.texts import read_texts
from carmood.emotions import EMOTIONS, NEUTRAL
from carmood.evaluation.conditions import UNCHANGED, Condition
from carmood.evaluation.evaluator import Evaluator
from carmood.evaluation.metrics import calibration_error, class_recalls
from carmood.evaluation.scores import score
from carmood.evaluation.tables import percent, table
from carmood.plumbing.progress import track
from carmood.recogniser.confidences import Hypotheses, word_slots
from carmood.recogniser.models import check_model, fetch_model, make_overlay
from carmood.recogniser.recogniser import BLOCK_BYTES, to_pcm
from carmood.recogniser.worker import Decoder
from carmood.sources.files import read_audio
from carmood.training.words.network import CORPORA
from carmood.words.network import Slot, certain, load_network
from carmood.words.spelling import split_words
from tools.measure.denials import read_sentences
from tools.measure.shared import car_noises

#: CREMA-D's sentences, by the code in its file names.
SENTENCES = {
    "IEO": "It's eleven o'clock",
    "TIE": "That is exactly what happened",
    "IOM": "I'm on my way to the meeting",
    "IWW": "I wonder what this is about",
    "TAI": "The airplane is almost full",
    "MTI": "Maybe tomorrow it will be cold",
    "IWL": "I would like a new alarm clock",
    "ITH": "I think I have a doctor's appointment",
    "DFA": "Don't forget a jacket",
    "ITS": "I think I've seen this before",
    "TSI": "The surface is slick",
    "WSI": "We'll stop in a couple of minutes",
}
BINS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 1.0)
LANGUAGES: tuple[Literal["en", "de"], ...] = ("en", "de")


def car_noise(data: Path, split: str, snr_db: float) -> Condition:
    return Condition(noise=car_noises(data, split), snr_db=snr_db)


def some_clips(data: Path, corpus: str, split: str, most: int | None) -> list[Clip]:
    clips = load_clips(data / "speech" / "manifest.csv", corpora=[corpus], splits=[split])
    return [clips[index] for index in np.random.default_rng(0).permutation(len(clips))[:most]]


def measure_text(config: Config, data: Path, split: str, most: int | None) -> None:
    bundle, rows = load_bundle(config.bundle), []
    for language in LANGUAGES:
        network = load_network(bundle, WordsSettings(language=language))
        for corpus in [*CORPORA[language], *["brighter_de"] * (language == "de")]:
            texts = read_texts(data / "text", corpus, split)[:most]
            found = [network.infer(certain(text.words)).argmax() for text in texts]
            recalls = class_recalls(np.array([text.label for text in texts]), np.array(found), len(EMOTIONS))
            shown = ["-" if np.isnan(recall) else f"{100 * recall:.0f}" for recall in recalls]
            rows.append([corpus, len(texts), f"{100 * np.nanmean(recalls):.1f}", *shown])
    print(table(["corpus", "texts", "UAR", *EMOTIONS], rows))


def open_decoder(config: Config) -> Decoder:
    overlay = make_overlay(check_model(config.words.vosk_model or fetch_model("en")))
    decoder = Decoder(str(overlay))
    shutil.rmtree(overlay)
    return decoder


def decode(decoder: Decoder, samples: np.ndarray) -> Hypotheses:
    decoder.recycle_if_due()
    pcm = to_pcm(samples)
    for start in range(0, len(pcm), BLOCK_BYTES):
        decoder.hear(pcm[start : start + BLOCK_BYTES])
    return decoder.finish()


def spoken_slots(config: Config, texts: list[str]) -> list[list[Slot]]:
    from tools.generate.demo_drive import load_voice, say

    voice, decoder = load_voice(), open_decoder(config)
    spoken = (np.pad(say(voice, text), 3200).astype(np.float32) for text in track(texts, "sentences"))
    return [word_slots(decode(decoder, samples), "en") for samples in spoken]


def measure_denials(config: Config, data: Path, split: str, most: int | None) -> None:
    bundle, rows = load_bundle(config.bundle), []
    for language in LANGUAGES[: 1 if config.words.vosk_model else None]:
        network = load_network(bundle, WordsSettings(language=language))
        every = [sentence for sentence in read_sentences(split) if sentence.language == language]
        sentences = [every[index] for index in np.random.default_rng(0).permutation(len(every))[:most]]
        texts = [sentence.text for sentence in sentences]
        typed = [certain(split_words(text, language)) for text in texts]
        heard = spoken_slots(config, texts) if config.words.vosk_model else typed
        found = [EMOTIONS[network.infer(slots).argmax()] for slots in heard]
        for kind, denied in (("denied", True), ("expressed", False)):
            right = [each.is_met_by(top) for each, top in zip(sentences, found, strict=True) if each.denied == denied]
            rows.append([language, kind, len(right), sum(right)])
    print(table(["language", "feeling", "sentences", "right"], rows))


def known_speech(data: Path, split: str, count: int) -> Iterator[tuple[str, str, np.ndarray]]:
    """The source's name, the text and the samples."""
    from tools.generate.demo_drive import load_voice, say

    for clip in some_clips(data, "cremad", split, count):
        yield "CREMA-D", SENTENCES[clip.path.name.split("_")[1]], read_audio(clip.path)
    voice = load_voice()
    for corpus in ("commands_en", "xed_en"):
        texts = [" ".join(text.words) for text in read_texts(data / "text", corpus, split) if 3 < len(text.words) < 11]
        for text in [text for text in texts if text.replace(" ", "").isalpha()][: count // 2]:
            yield "synthetic", text, np.pad(say(voice, text), 3200).astype(np.float32)


def recognise(config: Config, data: Path, split: str, count: int) -> Iterator[tuple[str, str, Hypotheses]]:
    """A third of the speech is clean, and a third each in car noise at 10 and 0 dB."""
    decoder = open_decoder(config)
    conditions = UNCHANGED, car_noise(data, split, 10), car_noise(data, split, 0)
    for index, (source, text, samples) in enumerate(track(known_speech(data, split, count), "clips", 2 * count)):
        yield source, text, decode(decoder, conditions[index % 3].apply(samples, index))


def judge_words(text: str, hypotheses: Hypotheses) -> list[tuple[float, bool]]:
    """The confidence in each word of the best hypothesis, and whether it was said."""
    best = [slot[0] for slot in word_slots(hypotheses, "en") if slot[0][0]]
    matcher = SequenceMatcher(None, [words[0] for words, _ in best], split_words(text, "en"))
    right = {start + step for start, _, size in matcher.get_matching_blocks() for step in range(size)}
    return [(confidence, index in right) for index, (_, confidence) in enumerate(best)]


def measure_confidences(config: Config, data: Path, split: str, most: int | None) -> None:
    judged: dict[str, list[tuple[float, bool]]] = {}
    for source, text, hypotheses in recognise(config, data, split, most or 180):
        judged.setdefault(source, []).extend(judge_words(text, hypotheses))
    judged["both"] = [word for words in judged.values() for word in words]
    rows = []
    for source, words in judged.items():
        confidence, right = np.array(words).T
        # One column, so that a confidence under a half is judged as it stands.
        error = calibration_error(1 - right, confidence[:, None])
        rows.append([source, len(words), percent(right.mean()), percent(confidence.mean()), f"{error:.3f}"])
    print(table(["speech", "words", "right", "mean confidence", "calibration error"], rows), end="\n\n")
    bins = np.digitize(confidence, BINS[1:-1])
    rows = [
        [f"{BINS[each]} to {BINS[each + 1]}", (bins == each).sum(), percent(right[bins == each].mean())]
        for each in np.unique(bins)
    ]
    print(table(["confidence", "words", "right"], rows))


def measure_fusion(config: Config, data: Path, split: str, most: int | None) -> None:
    rows = []
    with Evaluator(config) as evaluator:
        if evaluator.analyser.recogniser is None:
            raise SystemExit("this needs words: give --vosk-model")
        for corpus, condition in (("cremad", UNCHANGED), ("commands", car_noise(data, split, 0))):
            clips = some_clips(data, corpus, split, most)
            heard = evaluator.clips(clips, [condition])[condition]
            scores = score(clips, heard, evaluator.analyser.bundle.classes)
            roused = sum(each.votes.get("voice") == NEUTRAL != each.likeliest for each in heard)
            uars = percent(scores.uar_by_expert["voice"]), percent(scores.uar)
            rows.append([f"{corpus}, {condition}", len(clips), *uars, roused])
    print(table(["speech", "clips", "UAR, voice", "UAR, fused", "neutral voices made emotional"], rows))


def main() -> None:
    measures = {
        "text": measure_text,
        "denials": measure_denials,
        "confidences": measure_confidences,
        "fusion": measure_fusion,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=list(measures))
    parser.add_argument("data", type=Path, help="the corpora folder")
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--most", type=int, metavar="N", help="at most this many texts or clips of each corpus")
    add_analysis_options(parser)
    arguments = parser.parse_args()
    measures[arguments.measure](read_config(arguments), arguments.data, arguments.split, arguments.most)


if __name__ == "__main__":
    main()
