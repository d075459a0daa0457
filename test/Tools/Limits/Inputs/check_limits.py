"""Past each limit the message names it, and up to each limit the work is done."""

import unittest

from as_user import TUNER, attempt, refuse, run, write

from benchmarks import limits


def nest(depth):
    """Each way in which MLIR's parser or printer recurses about `depth` times."""
    attribute = "module attributes {{a.b = {}}} {{}}".format
    yield attribute("tuple<" * depth + ">" * depth)
    yield attribute(f"affine_map<(d0) -> ({'- ' * (depth // 2)}d0)>")
    yield attribute(f"affine_map<(d0) -> (d0{' floordiv 3 + d0' * (depth // 2)})>")
    aliases = "".join(f"#a{i + 1} = [#a{i}]\n" for i in range(depth))
    yield "#a0 = 0\n" + aliases + attribute(f"#a{depth}")


class Limits(unittest.TestCase):
    def test_each_refusal_that_the_manual_measures(self):
        for name, command, message in limits.list_refusals():
            done = attempt(*command)
            self.assertEqual(done.returncode, 1, name)
            self.assertEqual(done.stderr.decode().count(message), 1, (name, done.stderr[:500]))

    def test_every_reader_limits_nesting(self):
        write("deep.mlir", "module {" * 200_000)
        for tool in (
            ["rocmlir-opt"],
            ["rocmlir-gen"],
            ["rocmlir-run"],
            ["xmir-run"],
            ["rocm-run"],
            TUNER,
        ):
            refuse(*tool, "deep.mlir", saying="deep.mlir:1: brackets nest more than 256 deep")
        run("rocmlir-opt", stdin=b"module {" * 256 + b"}" * 256)

    def test_expressions_up_to_the_limit(self):
        for within, past in zip(nest(8180), nest(8200), strict=True):
            run("rocmlir-driver", write("k.mlir", within))
            refuse("rocmlir-driver", write("k.mlir", past), saying="nests more than 8192 deep")

    def test_what_is_long_but_flat_is_not_deep(self):
        numbers = ", ".join(["-1"] * 20_000)
        bounds = ", ".join(["d0 <= 5", "d0 >= 0"] * 10_000)
        text = f"module attributes {{a.b = [{numbers}], a.c = affine_set<(d0) : ({bounds})>}} {{}}"
        run("rocmlir-driver", write("k.mlir", text))

    def test_an_alias_ends_without_a_line_end(self):
        uses = ", ".join(["[#one]"] * 10_000)
        text = (
            f"#one = -1 : i32 !f = (i1) -> i1 module attributes {{a.b = [{uses}], a.c = !f}} {{}}"
        )
        run("rocmlir-driver", write("k.mlir", text))
        run("rocmlir-driver", write("k.mlir", "!t = i1 func.func private @f(!t)"))

    def test_a_long_chain_needs_no_large_stack(self):
        small_stack = ["bash", "-c", 'ulimit -s 1024; exec "$@"', "-"]
        chain = limits.write_chain(4000)
        self.assertIn(
            b"passed", run(*small_stack, "rocmlir-run", "--device=sim", chain, "--verify")
        )
        self.assertIn(b"-rows", run(*small_stack, "rocmlir-gen", chain, "--emit-tuning-key"))

    def test_an_estimate_needs_no_memory_for_its_buffers(self):
        gemm = limits.generate("-m 500000 -n 500000 -k 64")
        self.assertIn(b"estimated by the model", run("rocmlir-run", gemm, "--estimate"))

    def test_long_kernels_that_end_are_not_endless(self):
        count = "for (uint i = 0; i < 20000 * odd; ++i) p[1 + wave] = i;"
        wave = "uint wave = __builtin_amdgcn_workitem_id_x() / 64;"
        wave += "uint group = __builtin_amdgcn_workgroup_id_x();"
        for body in [
            count,
            # Three waves wait for the fourth, and then a workgroup for an earlier one.
            f"if (wave == 3) {{ {count} p[0] = 1; }} else while (!p[0]) {{}}",
            f"if (group == 0) {{ {count} p[0] = 1; }} else while (!p[0]) {{}}",
            "while (p[0] < 10000) p[0] = p[0] + 1;",
        ]:
            command = [
                word.replace("workgroups=8", "workgroups=2")
                for word in limits.simulate(wave + body)
            ]
            run(*command, "--jobs=2")


unittest.main()
