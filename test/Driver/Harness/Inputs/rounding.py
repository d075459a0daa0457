"""With default thresholds, right kernels pass and slightly wrong ones fail."""

import re
import subprocess
import unittest

REALS = "-rand 1 -rand_type float -rand_min -1"
GEMM = "-m 20 -n 24"
ATTENTION = "-seq_len_q 5 -seq_len_k 600 -head_dim 32"
LONG_SUMS = [
    f"-m 8 -n 4096 -k 16 -t bf16 -epilogue mul:7 -reduce sum:2 {REALS}",
    "-m 8 -n 4096 -k 16 -t bf16 -epilogue mul:7,min:300 -reduce sum:2 -rand 1 -rand_min_int -4",
    f"-m 2 -n 2 -k 16384 -t bf16 -prologue mul:7 {REALS}",
    f"-m 2 -n 8192 -k 16 -gemmO 2 -t bf16 -scores mul:7 {REALS}",
]


def run(command, text=""):
    return subprocess.run(command.split(), input=text, stdout=subprocess.PIPE, text=True)


def judge(flags, spoil=lambda text: text):
    harness = run(f"rocmlir-gen -arch gfx942 -pv -p_verify off {flags}").stdout
    result = run("rocm-run", run("rocmlir-driver -c", spoil(harness)).stdout)
    return set(result.stdout.splitlines()), result.returncode


def after_launch(argument, code):
    """Runs `code` on an argument, which it calls BUFFER and TYPE, after the launch."""

    def spoil(text):
        call = re.search(r"call @rock_\w+_gpu\((.*?)\) : \((.*?)\).*\n", text)
        buffer, kind = (group.split(", ")[argument] for group in call.groups())
        added = code.replace("BUFFER", buffer).replace("TYPE", kind)
        added = added.replace("ELEMENT", kind.partition("x")[2][:-1])
        return text[: call.end()] + added + text[call.end() :]

    return spoil


def one_element_times(factor):
    code = f"""%at = arith.constant 7 : index
               %right = memref.load BUFFER[%at] : TYPE
               %factor = arith.constant {factor} : ELEMENT
               %wrong = arith.mulf %right, %factor : ELEMENT
               memref.store %wrong, BUFFER[%at] : TYPE
            """
    return after_launch(-1, code)


def instead_of_7(factor):
    """The first constant in the text is the kernel's."""
    return lambda text: text.replace("constant 7.000000e+00", f"constant {factor}", 1)


def lose_a_term(text):
    """The kernel sees a 0 in its first argument, and the references do not."""
    call = re.search(r"call @rock_\w+_gpu\((%\w+).*? : \((memref<\d+x(\w+)>)", text)
    code = f"""%at = arith.constant 7 : index
               %nothing = arith.constant 0.0 : {call[3]}
               memref.store %nothing, {call[1]}[%at] : {call[2]}
            """
    return text[: call.start()] + code + text[call.start() :]


class Verdicts(unittest.TestCase):
    def test_right_kernels_pass(self):
        for flags in [
            f"{GEMM} -k 8192 -t f32 {REALS}",
            f"{GEMM} -k 4096 -t f32 -rand none -rand_type float",
            f"{GEMM} -k 512 -t f16 -epilogue bias,exp,residual -rand 1 -rand_min -1",
            f"{GEMM} -k 96 -t bf16 -prologue sigmoid -epilogue bias,swiglu:pairs {REALS}",
            f"{GEMM} -k 96 -t bf16 -epilogue mul:40,silu,scale {REALS}",
            f"{GEMM} -k 96 -t f16 -epilogue mul:9,to:i8 {REALS}",
            f"{GEMM} -k 96 -t f16 -out_dtype fp8 {REALS}",
            f"{GEMM} -k 96 -t f16 -store-method atomic_add -kernel-repeats 3 {REALS}",
            f"{GEMM} -k 96 -t f32 -epilogue tanh -reduce sum:2 {REALS}",
            f"{GEMM} -k 48 -gemmO 16 -t bf16 -scores gelu {REALS}",
            f"{GEMM} -k 4096 -t bf16 -prologue add:0.3,mul:7 -prologue-b abs {REALS}",
            f"{GEMM} -k 4096 -t bf16 -prologue add:0.3 -epilogue mul:0.001,gelu -rand 1",
            f"{GEMM} -k 96 -t bf16 -epilogue recip {REALS}",
            f"{GEMM} -k 256 -t bf16 -prologue add:0.1,mul:1.3 -epilogue tanh -rand 2",
            *LONG_SUMS,
            f"{ATTENTION} -t f32 -with-attn-bias -return_lse {REALS}",
            f"{ATTENTION} -t bf16 -return_lse -split_kv 4 -current_seq_len 140 -rand 1",
        ]:
            with self.subTest(flags):
                self.assertEqual(judge(flags), ({"[1 1 1]"}, 0))

    def test_slightly_wrong_kernels_fail(self):
        for flags, spoil in [
            (f"{GEMM} -k 64 -t f32 {REALS}", one_element_times(1.0001)),
            (f"{GEMM} -k 512 -t f16 {REALS}", one_element_times(1.004)),
            (f"{ATTENTION} -t f32 {REALS}", one_element_times(1.005)),
            (f"{ATTENTION} -t f16 -rand 1 -rand_type float", one_element_times(1.004)),
            (f"{GEMM} -k 8192 -t f32 -rand 1 -rand_type float", lose_a_term),
            (f"{GEMM} -k 2048 -t bf16 -epilogue bias,relu {REALS}", lose_a_term),
            (f"{ATTENTION} -t f16 -return_lse -split_kv 2 {REALS}", lose_a_term),
        ]:
            with self.subTest(flags):
                lines, status = judge(flags, spoil)
                self.assertEqual(status, 1)
                self.assertRegex(lines.pop(), r"\[. 1 0\]")

    def test_roundings_do_not_pile_up_in_long_sums(self):
        for flags in LONG_SUMS:
            with self.subTest(flags):
                self.assertEqual(judge(flags, instead_of_7(7.25))[1], 1)

    def test_a_wide_bound_excuses_no_large_difference(self):
        flags = f"{GEMM} -k 16 -t bf16 -epilogue add:1000,add:-1000,mul:7,silu {REALS}"
        self.assertEqual(judge(flags), ({"[1 1 1]"}, 0))
        self.assertEqual(judge(flags, instead_of_7(9.0))[1], 1)


unittest.main()
