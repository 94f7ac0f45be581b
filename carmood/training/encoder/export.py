"""The fine-tuned encoder, as a part that runs without torch."""

import logging
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from carmood.bundle import Part
from carmood.sound import MEL_BANDS
from carmood.training.encoder.network import Network
from carmood.voice.encoder import import_onnxruntime


class _OneUtterance(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, log_mel: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(log_mel[None])
        return outputs.embedding[0], outputs.speech


def export(network: Network) -> Part:
    """Whisper's layers get 8-bit weights, a scale for each column; the small layers around them stay float32."""
    import_onnxruntime()
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        path = Path(scratch) / "encoder.onnx"
        torch.onnx.export(
            _OneUtterance(network).eval(),
            (torch.zeros(200, MEL_BANDS),),
            path,
            input_names=["log_mel"],
            output_names=["embedding", "speech"],
            dynamic_axes={"log_mel": {0: "frames"}},
            opset_version=20,
            dynamo=False,
        )
        model = onnx.load(path)
        large = [
            node.name
            for node in model.graph.node
            if node.op_type == "MatMul" and re.search("/layers|/second/", node.name)
        ]
        logging.disable(logging.WARNING)
        try:
            # Full 8-bit weights overflow the 16-bit sums of x86 processors without VNNI, hence the reduced range.
            quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_quantize=large)
        finally:
            logging.disable(logging.NOTSET)
        content = np.frombuffer(path.read_bytes(), np.uint8)
    head = network.emotions.state_dict()
    return {"onnx": content, "weights": head["weight"].numpy().T.copy(), "bias": head["bias"].numpy().copy()}
