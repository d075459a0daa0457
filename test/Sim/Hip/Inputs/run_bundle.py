"""Runs the 32x24x16 f32 GEMM of a bundle on each HIP device, as a host program would."""

import ctypes as c
import json
import os
import sys

import numpy as np

hip = c.CDLL(os.environ["ROCMLIR_HIP_LIBRARY"])
with open(sys.argv[2]) as file:
    launches = json.load(file)["launches"]
a, b = np.arange(32 * 16).reshape(32, 16) % 7, np.arange(16 * 24).reshape(16, 24) % 5
for device, launch in enumerate(launches):
    module, function = c.c_void_p(), c.c_void_p()
    assert hip.hipSetDevice(device) == 0
    assert hip.hipModuleLoad(c.byref(module), sys.argv[1].encode()) == 0
    assert hip.hipModuleGetFunction(c.byref(function), module, launch["kernel"].encode()) == 0
    pointers, views = [], []
    for values in a, b, np.zeros((32, 24)):
        pointers.append(c.POINTER(c.c_float)())
        assert hip.hipMallocManaged(c.byref(pointers[-1]), c.c_size_t(4 * values.size), 1) == 0
        views.append(np.ctypeslib.as_array(pointers[-1], values.shape))
        views[-1][:] = values
    arguments = (c.c_void_p * 3)(*map(c.addressof, pointers))
    sizes = launch["workgroups"], 1, 1, launch["workgroup_size"], 1, 1
    assert hip.hipModuleLaunchKernel(function, *sizes, 0, None, arguments, None) == 0
    assert hip.hipDeviceSynchronize() == 0
    np.testing.assert_array_equal(views[2], a @ b)
    print(launch["chip"], "is right")
