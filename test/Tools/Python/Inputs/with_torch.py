import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close

# isort: split
# Conda's PyTorch must come first, to load its newer libstdc++.
import rocmlir
import rocmlir.torch

torch.manual_seed(0)
a = torch.randint(-3, 4, (24, 20)).bfloat16()
assert_close(rocmlir.gemm(a.T, a[:, ::2]), a.T @ a[:, ::2], rtol=0, atol=0)
narrow = a.to(torch.float8_e4m3fnuz)
assert_close(rocmlir.gemm(narrow, narrow.T), a.float() @ a.float().T, rtol=0, atol=0)


def layer(x, weights, gemm, attention):
    q, k, v = gemm(x, weights).unflatten(-1, (3, 2, 16)).permute(2, 0, 3, 1, 4)
    return attention(q, k, v).relu()


def ours(x, weights):
    ops = torch.ops.rocmlir
    return layer(x, weights, ops.gemm, lambda *qkv: ops.attention(*qkv, causal=True))


def theirs(x, weights):
    return layer(
        x, weights, torch.matmul, lambda *qkv: scaled_dot_product_attention(*qkv, is_causal=True)
    )


compiled = torch.compile(ours, backend="aot_eager", fullgraph=True, dynamic=True)
weights = torch.randn(24, 96) / 4
for length in 9, 13:
    x = torch.randn(2, length, 24)
    assert_close(compiled(x, weights), theirs(x, weights), rtol=1e-4, atol=1e-4)

operands = x.requires_grad_(), weights.requires_grad_()
gradient = torch.randn(2, 13, 96)
assert_close(
    torch.autograd.grad(rocmlir.torch.gemm(*operands), operands, gradient),
    torch.autograd.grad(x @ weights, operands, gradient),
    rtol=1e-4,
    atol=1e-4,
)
torch.library.opcheck(rocmlir.torch.gemm, operands, test_utils=("test_schema", "test_faketensor"))
