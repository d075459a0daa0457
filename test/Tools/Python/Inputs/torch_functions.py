"""rocmlir.torch's functions against PyTorch's own."""

import unittest

import torch
from torch.nn import functional
from torch.nn.attention.bias import causal_lower_right
from torch_cases import DEVICE, HAS_GPU, Case, close, needs_gpu, normal, replay

# isort: split
from compiles import compiles
from rocmlir.torch import linear, scaled_dot_product_attention


def visible(*shape):
    return torch.rand(shape, device=DEVICE) < 0.6


class Attention(Case):
    def check(self, q, k, v, *rest, tolerance=1e-4, **options):
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            right = functional.scaled_dot_product_attention(q, k, v, *rest, **options)
        close(scaled_dot_product_attention(q, k, v, *rest, **options), right, tolerance)

    def test_leading_axes(self):
        for of_q, of_k, of_v, of_mask in [
            ((), (), (), ()),
            ((3,), (3,), (3,), (3,)),
            ((3,), (), (1,), ()),
            ((2, 3, 2), (2, 3, 2), (2, 3, 2), (2, 1, 1)),
            ((2, 1, 1), (3, 2), (1,), (2,)),
        ]:
            with self.subTest(q=of_q, k=of_k):
                operands = normal(*of_q, 5, 16), normal(*of_k, 7, 16), normal(*of_v, 7, 8)
                self.check(*operands, visible(*of_mask, 5, 7))

    def test_masks(self):
        q, k, v = normal(2, 2, 5, 16), normal(2, 2, 7, 16), normal(2, 2, 7, 16)
        blind, lowest = visible(2, 1, 5, 7), normal(2, 1, 5, 7)
        blind[1, 0, 2], lowest[1, 0, 2] = False, torch.finfo().min
        for mask in blind, lowest, visible(2, 1, 1, 7), visible(5, 1):
            with self.subTest(shape=mask.shape, dtype=mask.dtype):
                self.check(q, k, v, mask)
        self.check(q, k, v, causal_lower_right(5, 7))

    def test_causal_from_the_first_key_with_groups_and_a_scale(self):
        for queries, keys, value_heads in (3, 9, 2), (9, 3, 2), (1, 4, 1):
            q, k, v = normal(2, 4, queries, 16), normal(2, 2, keys, 16), normal(2, 1, keys, 16)
            v = v.repeat(1, value_heads, 1, 1)
            self.check(q, k, v, is_causal=True, enable_gqa=True, scale=-0.3)

    def test_new_sizes_compile_nothing(self):
        def attend(batch, length):
            q, k, v = normal(batch, length, 3, 2, 24).permute(2, 0, 3, 1, 4)
            self.check(q, k, v, visible(batch, 1, 1, length))

        attend(2, 5)
        with compiles(0):
            attend(3, 11)

    def test_empty(self):
        for batch, queries, keys in (0, 5, 7), (2, 0, 7), (2, 5, 0):
            self.check(*(normal(batch, 2, n, 16) for n in (queries, keys, keys)))

    def test_autocast(self):
        with torch.autocast(DEVICE, torch.bfloat16):
            q, k, v = normal(2, 2, 5, 16), normal(2, 2, 5, 16).bfloat16(), normal(2, 2, 5, 16)
            self.check(q, k, v, normal(5, 5), tolerance=3e-2)

    def test_mistakes(self):
        x = normal(2, 4, 5, 16)
        for error, message, operands, options in [
            (ValueError, "no dropout", (x, x, x), {"dropout_p": 0.1}),
            (ValueError, "with enable_gqa", (x, x[:, :2], x[:, :2]), {}),
            (ValueError, "H divides Hq", (x, x[:, :3], x[:, :3]), {"enable_gqa": True}),
            (ValueError, "attention needs", (x, x, x[:, :, :4]), {}),
            (ValueError, "attn_mask of .* does not broadcast", (x, x, x, visible(5, 4)), {}),
            (TypeError, "booleans or floats", (x, x, x, visible(5, 5).long()), {}),
            (TypeError, "not torch.float32, torch.float16", (x, x.half(), x), {}),
            (TypeError, "not torch.float64", [x.double()] * 3, {}),
        ]:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                scaled_dot_product_attention(*operands, **options)


class Linear(Case):
    def test_shapes(self):
        w, b = normal(8, 24), normal(8)
        for operands in [
            (normal(2, 3, 24), w, b),
            (normal(3, 2, 24).transpose(0, 1), w),
            (normal(24), w, b),
            (normal(3, 24), w[0]),
            (normal(3, 24), w, normal(3, 1)),
            (normal(0, 3, 24), w, b),
            (normal(3, 0), w[:, :0], b),
        ]:
            with self.subTest([x.shape for x in operands]):
                close(linear(*operands), functional.linear(*operands))

    def test_autocast(self):
        operands = normal(3, 24).half(), normal(8, 24), normal(8)
        with torch.autocast(DEVICE, torch.float16):
            close(linear(*operands), functional.linear(*operands), 1e-2)

    def test_mistakes(self):
        x, w = normal(3, 24), normal(8, 24)
        self.assertRaisesRegex(ValueError, "linear needs", linear, x, w.T)
        self.assertRaisesRegex(ValueError, "a bias of", linear, x, w, normal(7))
        self.assertRaisesRegex(TypeError, "must all be", linear, x, w.half())


def layer(x, w, mask, project=linear, attend=scaled_dot_product_attention):
    q, k, v = project(x, w).unflatten(-1, (3, 2, 24)).permute(2, 0, 3, 1, 4)
    return attend(q, k, v, mask[:, None, None]).transpose(1, 2).flatten(2)


def reference(*operands):
    return layer(*operands, functional.linear, functional.scaled_dot_product_attention)


class Together(Case):
    def make_operands(self, batch, length):
        mask = visible(batch, length)
        mask[:, 0] = True
        return normal(batch, length, 16), normal(144, 16) / 4, mask

    def compile(self, **options):
        # On the host, the default backend would only add a C++ compiler's time.
        backend = "inductor" if HAS_GPU else "aot_eager"
        return torch.compile(layer, backend=backend, fullgraph=True, **options)

    def test_one_graph_serves_all_sizes(self):
        compiled = self.compile(dynamic=True)
        for sizes, stance in ((2, 5), "default"), ((3, 4), "fail_on_recompile"):
            operands = self.make_operands(*sizes)
            with torch.compiler.set_stance(stance):
                close(compiled(*operands), reference(*operands))

    def test_only_asking_for_a_gradient_fails(self):
        torch.set_grad_enabled(True)
        x, w, mask = self.make_operands(2, 5)
        w.requires_grad_()
        for call in layer, self.compile():
            result = call(x, w, mask)
            close(result, reference(x, w, mask))
            with self.assertRaisesRegex(NotImplementedError, "attention has no gradient"):
                result.sum().backward()
        with self.assertRaisesRegex(NotImplementedError, "linear has no gradient"):
            linear(x, w).sum().backward()

    @needs_gpu
    def test_capture(self):
        x, w, mask = self.make_operands(2, 40)
        close(replay(lambda: layer(x, w, mask), x, normal(*x.shape)), reference(x, w, mask))
        compiled = self.compile(mode="reduce-overhead")
        for _ in range(4):
            close(compiled(x.normal_(), w, mask), reference(x, w, mask))


if __name__ == "__main__":
    unittest.main()
