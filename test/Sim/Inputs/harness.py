"""Runs code objects through rocmlir-sim, from NumPy arrays to NumPy arrays."""

import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))
from benchmarks.peers.hot_loop import disassemble  # noqa: E402

CHIPS = ["gfx90a", "gfx942", "gfx950"]
OCP = dict(fp8=ml_dtypes.float8_e4m3fn, bf8=ml_dtypes.float8_e5m2, fp4=ml_dtypes.float4_e2m1fn)
OCP |= dict(fp6=ml_dtypes.float6_e2m3fn, bf6=ml_dtypes.float6_e3m2fn)
FNUZ = dict(fp8=ml_dtypes.float8_e4m3fnuz, bf8=ml_dtypes.float8_e5m2fnuz)
_folder = tempfile.TemporaryDirectory()
WORK = Path(_folder.name)


def simulate(code, flags, arguments):
    """Returns the report, and the arguments with each array as the kernel left it."""
    (WORK / "kernel.hsaco").write_bytes(code)
    (WORK / "report.json").unlink(missing_ok=True)
    command = ["rocmlir-sim", WORK / "kernel.hsaco", f"--report={WORK}/report.json", *flags]
    for index, value in enumerate(arguments):
        if isinstance(value, str):
            command.append(f"--arg={index}={value}")
        else:
            (WORK / f"{index}.bin").write_bytes(value.tobytes())
            command += [f"--{flag}={index}={WORK}/{index}.bin" for flag in ("arg", "out")]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (WORK / "report.json").exists(), run.stderr
    report = json.loads((WORK / "report.json").read_text())
    assert run.returncode == bool(report["findings"]), run.stderr
    results = [
        value
        if isinstance(value, str)
        else np.fromfile(WORK / f"{index}.bin", value.dtype).reshape(value.shape)
        for index, value in enumerate(arguments)
    ]
    return report, results


def simulate_clean(code, flags, arguments):
    report, results = simulate(code, flags, arguments)
    assert not report["findings"], report["findings"][:3]
    return results


def kinds(report):
    return {finding["kind"] for finding in report["findings"]}


def without(code, name):
    """The code object with every instruction called `name` overwritten by s_nop 0."""
    (WORK / "whole.hsaco").write_bytes(code)
    table, count = struct.unpack_from("<Q", code, 32)[0], struct.unpack_from("<H", code, 56)[0]
    segments = [struct.unpack_from("<IIQQ", code, table + 56 * i) for i in range(count)]
    shift = next(offset - at for kind, flags, offset, at in segments if kind == 1 and flags & 1)
    patched = bytearray(code)
    for instruction in disassemble(WORK / "whole.hsaco"):
        if instruction.name == name:
            struct.pack_into("<I", patched, instruction.address + shift, 0xBF800000)
    assert patched != code, f"the kernel has no {name}"
    return bytes(patched)


def check_mutants(code, flags, arguments):
    """A kernel that shares LDS must give findings once it has lost its barriers, or its waits."""
    for name, kind in [("s_barrier", "lds-race"), ("s_waitcnt", "missing-wait")]:
        report, _ = simulate(without(code, name), flags, arguments)
        assert kind in kinds(report), f"no {kind} without {name}"


def compile_c(source, chip, *flags):
    """A code object from C or OpenCL C."""
    target = ["--target=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib", "-nostdlibinc"]
    subprocess.run(["clang", *target, *flags, source, "-o", WORK / "c.hsaco"], check=True)
    return (WORK / "c.hsaco").read_bytes()


def assemble(body, chip, lds=4096, scratch=0):
    """A kernel of two pointers, with s[0:1] at the arguments, s2 the workgroup and 128 VGPRs."""
    (WORK / "k.s").write_text(f"""
        .globl k
        .p2align 8
        k: {body.replace(";", chr(10))}
        s_endpgm
        .rodata
        .p2align 6
        .amdhsa_kernel k
          .amdhsa_user_sgpr_kernarg_segment_ptr 1
          .amdhsa_group_segment_fixed_size {lds}
          .amdhsa_private_segment_fixed_size {scratch}
          .amdhsa_float_denorm_mode_32 3
          .amdhsa_next_free_vgpr 160
          .amdhsa_accum_offset 128
          .amdhsa_next_free_sgpr 32
        .end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
- {{.name: k, .symbol: k.kd, .kernarg_segment_size: 16, .kernarg_segment_align: 8,
   .group_segment_fixed_size: {lds}, .private_segment_fixed_size: {scratch}, .wavefront_size: 64,
   .sgpr_count: 32, .vgpr_count: 160, .max_flat_workgroup_size: 512,
   .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}},
           {{.offset: 8, .size: 8, .value_kind: global_buffer}}]}}
.end_amdgpu_metadata
""")
    target = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-filetype=obj"]
    subprocess.run(["llvm-mc", *target, WORK / "k.s", "-o", WORK / "k.o"], check=True)
    subprocess.run(["ld.lld", "-shared", WORK / "k.o", "-o", WORK / "k.hsaco"], check=True)
    return (WORK / "k.hsaco").read_bytes()


def launch(workgroups, size, kernel=None):
    named = [f"--kernel={kernel}"] if kernel else []
    return [f"--workgroups={workgroups}", f"--workgroup-size={size}", *named]
