"""Device arrays on the simulated HIP library, whose memory NumPy can address too."""

import ctypes
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

DLPACK_ROCM = 10
hip = ctypes.CDLL(os.environ["ROCMLIR_HIP_LIBRARY"])
open_capsule = ctypes.pythonapi.PyCapsule_GetPointer
open_capsule.restype, open_capsule.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]


def upload(values: NDArray[Any]) -> NDArray[Any]:
    """A copy in device memory, which is never freed."""
    pointer = ctypes.POINTER(ctypes.c_uint8)()
    if hip.hipMalloc(ctypes.byref(pointer), ctypes.c_size_t(values.nbytes)):
        raise MemoryError
    copy = np.ctypeslib.as_array(pointer, (values.nbytes,)).view(values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


class DeviceArray:
    """A view of uploaded memory that DLPack places on a ROCm device."""

    def __init__(self, view: NDArray[Any], device: int = 0) -> None:
        self.view, self.device = view, device
        self.streams: list[int | None] = []

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_ROCM, self.device

    def __dlpack__(
        self, stream: int | None = None, max_version: tuple[int, int] | None = None
    ) -> object:
        self.streams.append(stream)
        capsule = self.view.__dlpack__(max_version=max_version)
        # The device follows the data pointer in a DLTensor, which DLPack 1 puts after a header.
        name, offset = (b"dltensor_versioned", 40) if max_version else (b"dltensor", 8)
        place = (ctypes.c_int32 * 2).from_address(open_capsule(capsule, name) + offset)
        place[0], place[1] = self.__dlpack_device__()
        return capsule
