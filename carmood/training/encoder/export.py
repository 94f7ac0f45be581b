"""Torch modules as ONNX models, which run without torch."""

import io
import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from carmood.bundle import Part
from carmood.classifiers.onnx import import_onnxruntime
from carmood.sound import MEL_BANDS
from carmood.training.encoder.whisper import HEAD_WIDTH, Whisper
from carmood.voice.trunk import CHUNK


def export(module: nn.Module, inputs: dict[str, tuple[Tensor, int]], width: int) -> Part:
    """`inputs` are examples, each with its axis of varying length. The first output has `width` columns."""
    import onnx

    content = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(example for example, _ in inputs.values()),
            content,  # type: ignore[arg-type]
            input_names=list(inputs),
            dynamic_axes={name: {axis: f"{name}_length"} for name, (_, axis) in inputs.items()},
            opset_version=20,
            dynamo=False,
        )
    model = onnx.load_from_string(content.getvalue())
    model.graph.output[0].type.tensor_type.shape.dim[-1].dim_value = width
    return {"onnx": np.frombuffer(model.SerializeToString(), np.uint8)}


def quantised(part: Part, exact: Sequence[str] = ()) -> Part:
    """Linear layers get 8-bit weights with a scale for each column, but for those named in `exact`."""
    import_onnxruntime()
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    model = onnx.load_from_string(part["onnx"].tobytes())
    # The quantiser renames the products that it finds in a Gemm.
    kept = [f"/{name}/{product}" for name in exact for product in ("MatMul", "Gemm_MatMul")]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        logging.disable(logging.WARNING)
        try:
            # Full 8-bit weights overflow the 16-bit sums of x86 processors without VNNI, hence the reduced range.
            quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=kept)
        finally:
            logging.disable(logging.NOTSET)
        return {"onnx": np.frombuffer(path.read_bytes(), np.uint8)}


def export_trunk(weights: Path, layers: int, full_rate_layers: int) -> Part:
    """The part that `Trunk` runs."""
    whisper = Whisper(weights, layers, full_rate_layers)
    inputs = {"log_mel": (torch.zeros(CHUNK + 3, MEL_BANDS), 0), "places": (torch.arange(CHUNK // 2), 0)}
    past = torch.zeros(2, whisper.width // HEAD_WIDTH, 5, HEAD_WIDTH)
    inputs |= {f"past_{layer}": (past.clone(), 2) for layer in range(layers)}
    return quantised(export(whisper, inputs, whisper.width), exact=["first"])
