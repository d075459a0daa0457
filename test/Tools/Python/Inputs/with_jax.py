import tempfile

import expected
import jax
import jax.numpy as jnp
import rocmlir
import served
from numpy.testing import assert_array_equal

a, b = expected.whole(20, 24, dtype="f4"), expected.whole(24, 12, dtype="f4")
result = rocmlir.gemm(jnp.asarray(a), jnp.asarray(b))
assert isinstance(result, jax.Array)
assert_array_equal(result, a @ b)

with tempfile.TemporaryDirectory() as folder:
    inputs = served.make_inputs(2, 5, "i4")
    model = rocmlir.Model(served.write(f"{folder}/m.onnx"))
    results = model({name: jnp.asarray(array) for name, array in inputs.items()})
for name, wanted in served.compute(inputs).items():
    assert isinstance(results[name], jax.Array)
    assert_array_equal(results[name], wanted)
