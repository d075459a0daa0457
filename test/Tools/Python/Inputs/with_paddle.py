import expected
import paddle
import rocmlir
from numpy.testing import assert_allclose, assert_array_equal

a, b = expected.whole(20, 24, dtype="f4"), expected.whole(20, 12, dtype="f4")
result = rocmlir.gemm(paddle.to_tensor(a).t(), paddle.to_tensor(b, stop_gradient=False)[:, ::2])
assert isinstance(result, paddle.Tensor)
assert_array_equal(result.numpy(), a.T @ b[:, ::2])

q, k, v = (expected.normal(2, 2, 17, 32) for _ in range(3))
result = rocmlir.attention(*map(paddle.to_tensor, (q, k, v)), causal=True)
assert result.dtype == paddle.float16
assert_allclose(result.numpy(), expected.attention(q, k, v, causal=True)[0], atol=4e-3)
