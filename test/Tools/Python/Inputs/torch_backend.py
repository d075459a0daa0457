"""torch.compile(backend="rocmlir") against eager PyTorch. PyTorch finds it by its entry point."""

import copy
import logging
import unittest
from collections import defaultdict
from contextlib import contextmanager
from unittest import mock

import torch
from torch import nn
from torch.nn import functional
from torch_cases import DEVICE, Case, close, needs_gpu, normal, replay

# isort: split
import rocmlir


def compile(model, **options):
    return torch.compile(model, backend="rocmlir", fullgraph=True, **options)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.project = nn.LayerNorm(16), nn.Linear(16, 64)

    def forward(self, x):
        heads = self.project(self.norm(x)).unflatten(-1, (4, 16)).transpose(1, 2)
        q, k, v = heads.split([2, 1, 1], 1)
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return x + y[:, 0] * y[:, 1]


class Backend(Case):
    @contextmanager
    def expect(self, calls, logged=None):
        """So many calls of a Model, and one line that matches `logged`, or none."""
        with (
            mock.patch.object(
                rocmlir.Model, "__call__", autospec=True, side_effect=rocmlir.Model.__call__
            ) as call,
            self.assertLogs("rocmlir", logging.WARNING)
            if logged
            else self.assertNoLogs("rocmlir", logging.WARNING) as log,
        ):
            yield
        self.assertEqual(call.call_count, calls)
        if logged:
            (line,) = log.output
            self.assertRegex(line, logged)

    def test_new_sizes_and_new_weights_compile_nothing(self):
        model = Block().to(DEVICE)
        compiled = compile(model, dynamic=True)
        with self.expect(1):
            close(compiled(x := normal(2, 5, 16)), model(x))
        weight = model.project.weight
        with (
            torch.compiler.set_stance("fail_on_recompile"),
            mock.patch("subprocess.Popen", side_effect=AssertionError),
            self.expect(4),
        ):
            for change in (
                lambda: weight.mul_(2),
                lambda: weight.data.mul_(-1),
                lambda: setattr(weight, "data", weight.data / 3),
                lambda: model.load_state_dict(Block().to(DEVICE).state_dict(), assign=True),
            ):
                change()
                close(compiled(x := normal(3, 9, 16)), model(x))

    def test_what_we_lack_runs_in_pytorch(self):
        def call(x, w):
            hidden = x @ w
            others = hidden.sort().values, torch.rand_like(hidden), hidden.long() & 1
            return functional.linear(sum(others), w) + hidden

        compiled, w = compile(call, dynamic=True), normal(8, 8)
        with self.expect(4, r"aten.sort \(.*rand_like \(it draws .*bitwise_and \(.*BitwiseAnd"):
            for x in normal(2, 3, 8), normal(4, 5, 8):
                torch.manual_seed(1)
                result = compiled(x, w)
                torch.manual_seed(1)
                close(result, call(x, w))

    def test_writes_views_and_strides_are_as_in_pytorch(self):
        def call(x, w, cache):
            y = functional.linear(x, w)
            cache[:, 1:3] = y[:, :2]
            y[0].mul_(2)
            return y, y[1], cache[0], y.T.relu()

        x, w, cache = normal(8, 3).T, normal(4, 8), normal(3, 5)
        own = cache.clone()
        with self.expect(1):
            results = compile(call)(x, w, cache)
        torch.testing.assert_close(results, call(x, w, own), check_stride=True)
        close(cache, own)
        self.assertEqual(results[1].data_ptr(), results[0][1].data_ptr())
        self.assertEqual(results[2].data_ptr(), cache.data_ptr())

    def test_attention_that_onnx_spells_otherwise(self):
        def call(q, k, mask, rows):
            return (
                functional.scaled_dot_product_attention(q, k, k, rows),
                functional.scaled_dot_product_attention(q, k, k, mask, scale=0.0),
            )

        mask, rows = normal(5, 7) > -1, normal(5, 1)
        operands = normal(2, 5, 16), normal(2, 7, 16), mask, rows
        with self.expect(1):
            results = compile(call)(*operands)
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
            close(results, call(*operands))

    def test_multi_head_attention(self):
        model = nn.MultiheadAttention(16, 1, device=DEVICE).eval()
        operands = [normal(5, 2, 16)] * 3 + [normal(2, 5) > 1, False]
        with self.expect(1):
            close(compile(model)(*operands), model(*operands))

    def test_types_and_nans_that_onnx_treats_otherwise(self):
        def call(x, w):
            return (x @ w).argmax(0), (x @ w).double().cumsum(0)

        x, w = normal(3, 8), normal(8, 8)
        x[1] = torch.nan
        with self.expect(1, r"aten.argmax \(.*NaN\); aten._to_copy, aten.cumsum \(.*float64"):
            torch.testing.assert_close(
                compile(call)(x, w), call(x, w), rtol=1e-4, atol=1e-4, equal_nan=True
            )

    def test_operators_that_the_exporter_would_get_wrong(self):
        def call(x, whole, half, nan):
            return (
                torch.baddbmm(nan, x[None], x[None], beta=0, alpha=2),
                x.clone().copy_(x[0]),
                x.squeeze(0) + 1,
                whole.div(-3, rounding_mode="floor"),
                whole.div(-3, rounding_mode="trunc"),
                whole[:3].mean(0, dtype=torch.float32),
                half.sum(0),
                half.cumsum(0),
                functional.batch_norm(x, x[0], x[1].abs()),
            )

        whole = torch.tensor([-7, 7, 1, 2**40 + 1, -(2**33) - 1], device=DEVICE)
        operands = normal(4, 4), whole, whole[:3].half(), normal(1, 4, 4) * torch.nan
        with self.expect(1):
            torch.testing.assert_close(compile(call)(*operands), call(*operands))

    def test_operators_whose_export_is_not_faithful_run_in_pytorch(self):
        def call(x, mean, variance):
            return (
                x @ x,
                functional.batch_norm(x, mean, variance, training=True),
                functional.avg_pool2d(x[None], 2, divisor_override=3),
                torch.linalg.vector_norm(x, keepdim=True),
                torch.logaddexp(x * 200, x * 200),
                torch.ones_like(x) // 0.1,
            )

        operands = normal(4, 4), normal(4), normal(4).abs()
        own = copy.deepcopy(operands)
        with self.expect(1, r"batch_norm.*pool2d.*norm.*logaddexp.*floor_divide \(its ONNX"):
            close((compile(call)(*operands), operands), (call(*own), own))

    def test_an_export_of_another_shape_is_not_used(self):
        def call(x):
            return x @ x

        with (
            mock.patch("rocmlir.Model.__call__", lambda *_: defaultdict(lambda: normal(4))),
            self.assertLogs("rocmlir") as log,
        ):
            close(compile(call)(x := normal(4, 4)), call(x))
        self.assertRegex(log.output[0], "another type or shape")

    def test_numbers_that_change(self):
        def call(x, w, count, factor):
            return functional.linear(x, w) * factor + count + (count - 10) // 3

        compiled, x, w = compile(call, dynamic=True), normal(3, 8), normal(4, 8)
        with self.expect(2, "a call, and any later one like it"):
            for numbers in (5, 0.5), (6, 0.5), (1 << 40, 0.5), (-3, 0.5):
                close(compiled(x, w, *numbers), call(x, w, *numbers))
        close(compiled(x, w, 6, 0.25), call(x, w, 6, 0.25))

    def test_autocast_and_inference_mode(self):
        model, x = nn.Linear(16, 8, device=DEVICE), normal(3, 16)
        with self.expect(1), torch.inference_mode(), torch.autocast(DEVICE, torch.float16):
            close(compile(model)(x), model(x), 2e-3)

    def test_training_runs_in_pytorch(self):
        torch.set_grad_enabled(True)
        model, x = Block().to(DEVICE), normal(2, 5, 16)
        twin = copy.deepcopy(model)
        with self.expect(0, "needs gradients; call it under torch.no_grad"):
            compile(model)(x).sum().backward()
        twin(x).sum().backward()
        close(model.project.weight.grad, twin.project.weight.grad)

    def test_a_gradient_through_a_written_input(self):
        def call(x, w, out):
            out.copy_(functional.linear(x, w))

        torch.set_grad_enabled(True)
        x, w, out = normal(3, 8), normal(4, 8).requires_grad_(), normal(3, 4)
        with self.expect(0, "needs gradients"):
            compile(call)(x, w, out)
        out.sum().backward()
        close(w.grad, x.sum(0).expand(4, 8))

    def test_mistakes(self):
        with self.assertRaisesRegex(Exception, "takes arch and progress, not {'fp8'}"):
            compile(lambda x: x @ x, options={"fp8": True})(normal(4, 4))
        with self.assertRaisesRegex(rocmlir.Error, "outside"):
            compiled = compile(lambda ids, table: table[ids] @ table)
            for _ in range(2):
                compiled(torch.tensor([1, 4], device=DEVICE), normal(4, 4)).cpu()

    @needs_gpu
    def test_streams_and_capture(self):
        model, x = Block().to(DEVICE), normal(2, 5, 16)
        compiled = compile(model)
        compiled(x)
        torch.cuda.synchronize()
        with self.expect(2), torch.cuda.stream(stream := torch.cuda.Stream()):
            torch.cuda._sleep(200_000_000)
            result = compiled(x.normal_())
            self.assertFalse(stream.query())
            close(result, model(x))
            close(replay(lambda: compiled(x), x, normal(*x.shape)), model(x))


if __name__ == "__main__":
    unittest.main()
