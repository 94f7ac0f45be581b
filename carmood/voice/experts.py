"""Every kind of voice expert that a recipe or a bundle can name."""

from pkgutil import resolve_name

from carmood.bundle import FORMAT
from carmood.errors import CarmoodError
from carmood.voice.expert import Expert

#: Classes are named, not imported, so that a bundle loads only the libraries of its own experts.
KINDS = {
    "encoder": "carmood.voice.encoder:EncoderExpert",
    "cepstral_gmm": "carmood.voice.mixtures:CepstralGmm",
    "prosody_gmm": "carmood.voice.mixtures:ProsodyGmm",
    "prosody_ubm": "carmood.voice.mixtures:ProsodyGmm",
    "supervector_svm": "carmood.voice.mixtures:SupervectorSvm",
    "nearest_mean": "carmood.voice.static:NearestMean",
    "nearest_neighbours": "carmood.voice.static:NearestNeighbours",
    "static_gmm": "carmood.voice.static:StaticGmm",
    "static_mlp": "carmood.voice.static:StaticMlp",
    "static_svm": "carmood.voice.static:StaticSvm",
    "svm_mlp": "carmood.voice.static:SvmMlp",
    "svm_tree": "carmood.voice.static:SvmTree",
}
#: What a kind means in a bundle of format 1, where that differs.
_FORMAT_1 = {"encoder": "carmood.voice.finetuned:FinetunedEncoder"}


def expert_class(kind: str, bundle_format: int = FORMAT) -> type[Expert]:
    if kind not in KINDS:
        raise CarmoodError(f"there is no expert of kind '{kind}'; the kinds are {', '.join(KINDS)}")
    return resolve_name((KINDS | _FORMAT_1 if bundle_format == 1 else KINDS)[kind])
