"""PyTorch's attention and linear layer on our kernels, and the torch.compile backend "rocmlir".

Importing this also registers `torch.ops.rocmlir.gemm` and `.attention`. Only gemm has a gradient.
"""

import torch._dynamo

from rocmlir._torch_backend import backend
from rocmlir._torch_ops import attention, gemm, linear, scaled_dot_product_attention

__all__ = ["attention", "backend", "gemm", "linear", "scaled_dot_product_attention"]

# Where the package's entry point is found, PyTorch registers it, and would refuse a second one.
if "rocmlir" not in torch.compiler.list_backends():
    torch._dynamo.register_backend(backend, name="rocmlir")
