"""Load the networks that are shipped in a package's `weights` folder."""

from functools import cache
from importlib.resources import files

import onnxruntime

onnxruntime.disable_telemetry_events()  # on Windows; the releases that we allow have none elsewhere


@cache
def network(package: str, name: str, **fixed_sizes: int) -> onnxruntime.InferenceSession:
    """A known shape of input lets more of its steps be fused, and its memory be kept for the next run."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # the cores are shared out by job, and threads would not survive a fork
    options.enable_cpu_mem_arena = options.enable_mem_pattern = bool(fixed_sizes)
    for axis, size in fixed_sizes.items():
        options.add_free_dimension_override_by_name(axis, size)
    weights = files(package).joinpath("weights", f"{name}.onnx").read_bytes()
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
