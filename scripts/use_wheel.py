"""Uses an installed rocmlir as the README does, and runs an ONNX encoder against ONNX Runtime.

With PyTorch and a GPU, the arrays are on the device. benchmarks/encoder.py must be importable.
"""

import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import encoder
import numpy as np
import onnxruntime
import rocmlir

torch: Any = __import__("torch") if find_spec("torch") else None
HAS_GPU = bool(torch and torch.cuda.is_available())


def place(array: Any) -> Any:
    return torch.from_numpy(array).cuda() if HAS_GPU else array


def require_close(what: str, got: Any, expected: Any) -> None:
    error = np.abs((got.cpu().numpy() if HAS_GPU else got) - expected).max()
    print(f"{what} on {rocmlir.describe_device()}: largest error {error:.2g}")
    if not error <= 2e-2 * np.abs(expected).max():
        raise SystemExit(f"error: {what} is wrong")


def check_attention() -> None:
    q = np.random.rand(1, 4, 48, 64).astype(np.float16)
    scores = q.astype(np.float64) @ q.swapaxes(2, 3) / 8
    weights = np.exp(scores) * np.tri(48)
    on_device = place(q)
    got = rocmlir.attention(on_device, on_device, on_device, causal=True)
    require_close("attention", got, weights / weights.sum(-1, keepdims=True) @ q)


def check_encoder(folder: Path) -> None:
    config = encoder.Config(layers=2, hidden=128, heads=2, ffn=512, vocabulary=1000)
    path = folder / "encoder.onnx"
    path.write_bytes(encoder.make_encoder(config).SerializeToString())
    inputs = encoder.make_inputs(3, 21, config.vocabulary)
    got = rocmlir.Model(path, fp16=True)({name: place(array) for name, array in inputs.items()})
    (expected,) = onnxruntime.InferenceSession(path).run(None, inputs)
    require_close("the encoder", got["last_hidden_state"], expected)


if __name__ == "__main__":
    check_attention()
    with tempfile.TemporaryDirectory() as scratch:
        check_encoder(Path(scratch))
