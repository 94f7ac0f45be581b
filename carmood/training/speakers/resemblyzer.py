"""Resemblyzer's pretrained LSTM as an ONNX model that reads our mel frames."""

import hashlib
import io
import logging
import tempfile
import zipfile
from pathlib import Path

import numpy as np

from carmood.bundle import Part
from carmood.classifiers.onnx import import_onnxruntime
from carmood.errors import CarmoodError
from carmood.sound.frames import mel_edges

REQUIREMENT = "Resemblyzer==0.1.4"
SHA256 = "8f12eb2f1a9982d32e8db7856de754709b59c93a77bcf0ff536584b619a9dd1f"
LAYERS, WIDTH, BANDS = 3, 256, 40


def export_resemblyzer(wheel: Path) -> Part:
    """The weights come out of the wheel, as installing it would bring librosa and a compiler's worth of others."""
    hint = f"get it with `pip download --no-deps {REQUIREMENT}`"
    try:
        content = wheel.read_bytes()
    except OSError as error:
        raise CarmoodError(f"cannot read {wheel}: {error.strerror}; {hint}") from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise CarmoodError(f"{wheel} is not Resemblyzer's wheel; {hint}")
    import torch

    stored = zipfile.ZipFile(io.BytesIO(content)).read("resemblyzer/pretrained.pt")
    state = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)["model_state"]
    return {"onnx": _model({name: each.numpy() for name, each in state.items()}), "bands": _bands()}


def _bands() -> np.ndarray:
    """(MEL_BANDS, BANDS). Both sets of bands are even on Slaney's scale up to 8 kHz, which ours divide in 81 steps."""
    ours = mel_edges()
    steps = np.append(ours, np.geomspace(ours[-1], 8000, 83 - len(ours))[1:])
    theirs = np.interp(np.linspace(0, 81, BANDS + 2), np.arange(82), steps)
    overlap = np.array([np.interp(ours[1:-1], theirs[band : band + 3], [0, 1, 0]) for band in range(BANDS)])
    overlap *= ours[2:] - ours[:-2]
    return (overlap / overlap.sum(axis=1, keepdims=True).clip(1e-9)).T.astype(np.float32)


def _model(weights: Part) -> np.ndarray:
    """power (steps, 1, BANDS) and each layer's memory -> an embedding for each step, and the memory after the last."""
    import_onnxruntime()
    from onnx import TensorProto, ValueInfoProto, helper, numpy_helper
    from onnxruntime.quantization import quantize_dynamic

    def gates(name: str) -> np.ndarray:
        """From torch's order of gates to ONNX's."""
        rows = weights[f"lstm.{name}"]
        return rows.reshape(4, WIDTH, -1)[[0, 3, 1, 2]].reshape(1, *rows.shape)

    def port(name: str, steps: int | str = 1, width: int = WIDTH) -> ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [steps, 1, width])

    constants = {"axis": np.array([1]), "linear": weights["linear.weight"].T, "bias": weights["linear.bias"]}
    nodes, inputs, outputs = [], [port("power", "steps", BANDS)], [port("embeddings", "steps")]
    below = "power"
    for layer in range(LAYERS):
        own = {f"{kind}_{layer}": gates(f"weight_{kind}_l{layer}") for kind in ("ih", "hh")}
        own[f"bias_{layer}"] = np.hstack([gates(f"bias_{kind}_l{layer}") for kind in ("ih", "hh")])
        before, after = ([f"{kind}_{layer}_{when}" for kind in ("hidden", "cell")] for when in ("before", "after"))
        wires = [below, *own, "", *before], [f"states_{layer}", *after]
        nodes.append(helper.make_node("LSTM", *wires, name=f"lstm_{layer}", hidden_size=WIDTH))
        nodes.append(helper.make_node("Squeeze", [f"states_{layer}", "axis"], [below := f"output_{layer}"]))
        constants |= own
        inputs += map(port, before)
        outputs += map(port, after)
    nodes.append(helper.make_node("MatMul", [below, "linear"], ["product"]))
    nodes.append(helper.make_node("Add", ["product", "bias"], ["sum"]))
    nodes.append(helper.make_node("Relu", ["sum"], ["embeddings"]))
    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "resemblyzer", inputs, outputs, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        logging.disable(logging.WARNING)
        try:
            # The first layer reads linear power, with weights from 0.05 to 60. Eight bits ruin it.
            quantize_dynamic(model, path, per_channel=True, reduce_range=True, nodes_to_exclude=["lstm_0"])
        finally:
            logging.disable(logging.NOTSET)
        return np.frombuffer(path.read_bytes(), np.uint8)
