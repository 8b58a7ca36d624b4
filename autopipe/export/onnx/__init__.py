"""Write a fitted pipeline as one ONNX graph, which computes in doubles.

Each class of step has a converter, which redoes its prediction on the symbolic arrays of `tensors.py`. Only
`protobuf.py`, `checking.py` and `writer.py` need the `onnx` extra, so `can_convert` works without it.
"""

from typing import TYPE_CHECKING

# Importing a module registers its converters.
from autopipe.export.onnx import encoders, models, stock_models, time_models, transformers, trees, wrappers
from autopipe.export.onnx.converters import can_convert
from autopipe.export.onnx.inputs import onnx_inputs

if TYPE_CHECKING:
    from autopipe.export.onnx.writer import write_onnx

__all__ = ["can_convert", "onnx_inputs", "write_onnx"]
_CONVERTERS = encoders, models, stock_models, time_models, transformers, trees, wrappers


def __getattr__(name: str) -> object:
    if name != "write_onnx":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        from autopipe.export.onnx.writer import write_onnx
    except ModuleNotFoundError as error:
        raise ImportError("to_onnx needs two more packages: pip install onnx onnxruntime") from error
    return write_onnx
