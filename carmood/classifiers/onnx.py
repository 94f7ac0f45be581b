"""Models that onnxruntime runs."""

import os
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from carmood.bundle import Part

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def import_onnxruntime() -> ModuleType:
    # Official builds send telemetry unless this is set when they load.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def open_model(part: Part) -> "InferenceSession":
    """The part's ONNX model, on one thread."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    # Memory plans are kept for each input length, and lengths keep changing.
    options.enable_mem_pattern = False
    model = part["onnx"].filename if isinstance(part["onnx"], np.memmap) else part["onnx"].tobytes()
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
