"""What the tests of PyTorch share. Their tensors are on a GPU if there is one."""

import unittest

import torch

HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
needs_gpu = unittest.skipUnless(HAS_GPU, "it needs a GPU")
torch.set_num_threads(1)


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, device=DEVICE).to(dtype)


def close(result, right, tolerance=1e-4):
    torch.testing.assert_close(result, right, rtol=tolerance, atol=tolerance)


def replay(call, given, values):
    """What a graph of `call` gives once the tensor `given` holds `values`."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()
    given.copy_(values)
    graph.replay()
    return result


class Case(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        torch.compiler.reset()
        self.addCleanup(torch.set_grad_enabled, True)
        torch.set_grad_enabled(False)
