"""GEMM, attention, MLIR kernels and ONNX models on AMD Instinct GPUs, for any DLPack array.

Device arrays are used in place. Host arrays run on a GPU if there is one, else on the simulator.
"""

from rocmlir._attention import attention
from rocmlir._cache import CompileError, cache_folder
from rocmlir._devices import describe_device
from rocmlir._linear import linear
from rocmlir._model import Axis, Model, ModelPort
from rocmlir._native import Error, version
from rocmlir._ops import gemm
from rocmlir._programs import Kernel, compile
from rocmlir._quantized import Quantized

__version__ = version
__all__ = [
    "Axis",
    "CompileError",
    "Error",
    "Kernel",
    "Model",
    "ModelPort",
    "Quantized",
    "attention",
    "cache_folder",
    "compile",
    "describe_device",
    "gemm",
    "linear",
]
