"""What manifests call their columns, splits and sexes, and what the corpora's file names say."""

import re

from carmood.plumbing.tables import LABELS, by_spelling

SPLITS = by_spelling(train="training", dev="development val valid validation", test="testing")
SEXES = by_spelling(f="female woman w", m="male man")
COLUMNS = by_spelling(
    path="file filename filepath audio audiofile audiopath wav clip",
    emotion="label class",
    speaker="speakerid speakername actor",
    corpus="dataset",
    sex="gender",
    language="lang",
    split="set partition",
)

_EMODB = dict(zip("WLEAFTN", ("anger", "boredom", "disgust", "fear", "joy", "sadness", "neutral"), strict=True))
_EMODB_MEN = ("03", "10", "11", "12", "15")
_RAVDESS = ("neutral", "calm", "joy", "sadness", "anger", "fear", "disgust", "surprise")


def read_file_name(stem: str) -> dict[str, str]:
    """The manifest columns that a file name of CREMA-D, EmoDB or RAVDESS gives; none for any other name."""
    if match := re.fullmatch(r"(1\d{3})_[A-Z]{3}_(ANG|DIS|FEA|HAP|NEU|SAD)_\w{1,2}", stem):
        corpus, speaker, emotion, sex, language = "cremad", match[1], LABELS[match[2].lower()], "", "en"
    elif match := re.fullmatch(r"(\d\d)[ab]\d\d([WLEAFTN])[a-z]", stem):
        corpus, speaker, emotion, language = "emodb", match[1], _EMODB[match[2]], "de"
        sex = "m" if speaker in _EMODB_MEN else "f"
    elif match := re.fullmatch(r"0[13]-0[12]-0([1-8])-0[12]-0[12]-0[12]-(\d\d)", stem):
        corpus, speaker, emotion, language = "ravdess", match[2], _RAVDESS[int(match[1]) - 1], "en"
        sex = "m" if int(speaker) % 2 else "f"
    else:
        return {}
    return {"corpus": corpus, "speaker": f"{corpus}-{speaker}", "emotion": emotion, "sex": sex, "language": language}
