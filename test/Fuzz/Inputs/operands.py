"""An operand that the simulator does not model, or that is cut off, stops the launch."""

import subprocess

from harness import WORK, assemble, launch


def expect_refused(code, name):
    (WORK / "k.hsaco").write_bytes(code)
    command = ["rocmlir-sim", WORK / "k.hsaco", *launch(1, 64), "--arg=0=null", "--arg=1=null"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 1, (name, run.stderr)
    assert name in run.stderr and "is not implemented" in run.stderr, run.stderr


for line in [
    "v_cmp_gt_f32_e64 ttmp[14:15], |v129|, s7",
    "v_add_f32_e64 v1, -|ttmp3|, v0",
    "v_add_u32_sdwa v1, sext(ttmp3), v0",
    "s_mov_b32 s4, src_vccz",
    "s_mov_b32 s4, src_shared_limit",
    "s_mov_b64 xnack_mask, 0",
]:
    expect_refused(assemble(line, "gfx942"), line.split()[0])

# The descriptor is one for scratch, and the load has no register to fill.
descriptor = "s_mov_b32 s9, 0x80000000; s_mov_b32 s11, 0xe00000;"
load = "buffer_load_dword off, s[8:11], 0 lds"
expect_refused(assemble(descriptor + load, "gfx90a", scratch=16), "buffer_load_dword")

# The code ends in an s_mov_b32 without its literal.
end, move = bytes.fromhex("000081bf"), bytes.fromhex("ff0084be")
expect_refused(assemble("s_nop 0", "gfx942").replace(end, move), ".long 0xbe8400ff")

# An instruction of two words asks for a literal, which these chips allow only after one word.
scaled = "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:19], v[0:3], v20, v21"
for line, chip in [("v_add_f32_e64 v1, v2, v3", "gfx942"), (scaled, "gfx950")]:
    code = bytearray(assemble(line, chip))
    first_source = code.index(end) - (12 if line == scaled else 4)
    code[first_source] = 0xFF
    code[first_source + 1] &= 0xFE
    expect_refused(code, ".long")
