"""Each flag of rocmlir-gen changes its output or is refused. Each kind of kernel has a key."""

import re
import subprocess
import unittest

GEMM = "-operation gemm -t f16 -m 32 -n 256 -k 256"
GEMM_GEMM = "-operation gemm_gemm -t f16 -m 32 -n 32 -k 32 -gemmO 32"
ATTENTION = "-operation attention -t f16 -g 2 -seq_len 32 -head_dim 32 -transK"
CONV = "-operation conv -t f16 -batchsize 3 -in_channels 8 -out_channels 8"
CONV += " -in_h 9 -in_w 9 -fil_h 3 -fil_w 3"
FP8 = GEMM.replace("f16", "fp8")
VALUES = {
    "N": "2",
    "N,...": "1,1",
    "X": "0.5",
    "TYPE": "bf16",
    "STEP,...": "neg",
    "NAME": "other",
    "AXES": "01",
    "CONFIG": "v4:32,32,4,16,16,16,4,1,1,2,0,0,1,1",
    "TARGET": "gfx950",
    "sum|max:AXIS": "sum:1",
    "fixed|none|SEED": "3",
}
ABSENT_FEATURES = ["wmma", "atomic_add_bf16", "atomic_fmax_f32", "direct_to_lds_128b"]
# These set what the command lines below already say, or are true by default.
SKIPPED = ["o", "help", "operation", "transK", "g", "apply-bufferization-pipeline", "v4r1"]
# rocMLIR's scripts give this one, which could only change the order of workgroups.
SKIPPED += ["reverse_grid"]


def generate(flags, text=None):
    command = ["rocmlir-gen", "-arch", "gfx942", *flags.split()]
    run = subprocess.run(command, input=text, capture_output=True, text=True)
    assert run.returncode in (0, 1), run.stderr
    return None if run.returncode else run.stdout


def list_flags():
    for name, value in re.findall(r"^  -([\w-]+)(?:, -[\w-]+)*(?:=(\S+))?", generate("-h"), re.M):
        if value == "infer|on|off":
            value = "on" if name in ABSENT_FEATURES else "off"
        elif name == "fusible_split_k":
            value = "false"
        if name not in SKIPPED:
            yield f"-{name}={VALUES.get(value, value.split('|')[-1] or 'true')}"


def key(flags):
    return generate(f"{flags} --emit-tuning-key").rstrip().split("\t")[3]


class Flags(unittest.TestCase):
    def test_no_flag_is_ignored(self):
        flags = list(list_flags())
        self.assertGreater(len(flags), 90)
        for base, text in (
            (GEMM, ""),
            (GEMM_GEMM, ""),
            (ATTENTION, ""),
            (CONV, ""),
            ("-", generate(GEMM)),
        ):
            plain = generate(base, text)
            self.assertTrue(plain)
            self.assertEqual([x for x in flags if generate(f"{base} {x}", text) == plain], [])

    def test_only_scales_that_are_matrices_can_be_transposed(self):
        for flag in "-transScaleA", "-transScaleB":
            self.assertTrue(generate(f"{FP8} -scales block {flag}"))
            self.assertIsNone(generate(f"{FP8} -scales row {flag}"))
            self.assertIsNone(generate(f"{FP8} -scales tensor {flag}"))

    def test_defaults_may_be_spelt_out(self):
        spelt = (
            "-transO=False -split_kv=1 -with-attn-bias=False --perf_config= -p=false -rand fixed"
        )
        self.assertEqual(generate(f"{GEMM} {spelt}"), generate(GEMM))

    def test_a_range_asks_for_random_reals(self):
        whole = generate(f"{GEMM} -ph -rand 1 -rand_type float -rand_min -1")
        self.assertEqual(generate(f"{GEMM} -ph -rand_min -1"), whole)

    def test_each_kind_has_a_key_that_is_its_command_line(self):
        kinds = [
            *(
                f"{GEMM} {flags}"
                for flags in [
                    "",
                    "-int4-group-size 32",
                    "-int4-group-size 128",
                    "-mxfp4",
                    "-mxfp4 -quantBlockSize 16",
                    "-b_storage i8",
                    "-a_storage i4",
                    "-experts 4",
                    "-experts 4 -grouped",
                    "-experts 4 -grouped -mxfp4 -gather-from 9",
                    "-gather-from 9",
                ]
            ),
            *(f"{FP8} -scales {scales}" for scales in ["none", "block"]),
            f"{FP8} -scales block -experts 4 -gather-from 9",
            f"{FP8} -scaledGemm -scale_a_dtype f32 -scale_b_dtype f32",
            f"{FP8} -scaledGemm -scale_a_dtype f32 -scale_b_dtype f32 -quantBlockSize 128",
            GEMM_GEMM,
            f"{GEMM_GEMM} -b_storage fp8",
            *(
                f"{ATTENTION} {flags}"
                for flags in [
                    "",
                    "-page-size 1",
                    "-page-size 16",
                    "-page-size 16 -transV",
                    "-page-size 5 -shared-kv",
                    "-gather-from 64",
                    "-gather-from 64 -transK=false",
                    "-gather-from 64 -shared-pool",
                    "-shared-kv",
                    "-sinks",
                    "-b_storage fp8",
                ]
            ),
        ]
        keys = [key(flags) for flags in kinds]
        self.assertEqual(len(set(keys)), len(kinds))
        self.assertEqual([key(text) for text in keys], keys)

    def test_each_convolution_has_a_key_that_is_its_command_line(self):
        kinds = [
            "",
            "-t i8",
            "-t fp8_bf8",
            "-tc f32",
            "-a_storage i4",
            "-g 2",
            "-g 8",
            "-padding_h 1",
            "-padding_h_l 1",
            "-padding_w_r 1",
            "-dilation_w 2",
            "-conv_stride_h 2",
            "-in_layout nhwc",
            "-out_layout nhkw",
            "-fil_layout kyxc",
            "-in_d 4 -fil_d 2",
            "-in_d 4 -fil_d 2 -padding_d_r 1",
            "-dynamic n",
            "-operation conv_bwd_data -conv_stride_h 2",
            "-operation conv_bwd_data -conv_stride_h 2 -kernel_id 1",
            "-operation conv_bwd_data -conv_stride_h 2 -in_dtype f32",
        ]
        keys = [key(f"{CONV} {flags}") for flags in kinds]
        self.assertEqual(len(set(keys)), len(kinds))
        plain = "convfp16 -F 1 -f GNC01 -I NGC01 -O NGC01 -n 3 -c 8 -H 9 -W 9 -k 8 -y 3 -x 3"
        self.assertEqual(keys[0], f"{plain} -p 0 -q 0 -u 1 -v 1 -l 1 -j 1 -g 1")
        self.assertEqual([key(text) for text in keys], keys)

    def test_fusions_leave_the_plain_key(self):
        plain = "-t f16 -out_datatype f16 -transA false -transB false -g 1 -m 32 -n 256 -k 256"
        self.assertEqual(key(f"{GEMM} -prologue-b scale,residual -tc f16"), plain)
        for scales in "tensor", "row":
            self.assertEqual(key(f"{FP8} -scales {scales}"), key(FP8))
        fused = f"{ATTENTION} -with-attn-bias -current_seq_len 3,4 -prologue-b neg,bias"
        self.assertEqual(key(f"{fused} -transK=false"), key(f"{ATTENTION} -transK=false"))


unittest.main()
