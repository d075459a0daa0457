"""Each kind of finding, from a few lines of assembly, beside the same lines put right."""

# ruff: noqa: E501
import numpy as np
from harness import assemble, kinds, launch, simulate

# s[4:5] and s[6:7] point at 1024 bytes each, s[8:11] describes the first, v1 is 4 * the work-item.
START = """s_load_dwordx4 s[4:7], s[0:1], 0; s_waitcnt lgkmcnt(0); v_lshlrev_b32 v1, 2, v0;
    s_mov_b64 s[8:9], s[4:5]; s_movk_i32 s10, 1024; s_mov_b32 s11, 0x27000; s_nop 7;"""
STORE = ";global_store_dword v1, v2, s[6:7]"
LGKM, VM = "s_waitcnt lgkmcnt(0)", "s_waitcnt vmcnt(0)"
# v3 is the other wave's dword, and M0 this wave's part of LDS.
OTHER = "v_xor_b32 v3, 256, v1; v_readfirstlane_b32 s12, v1; s_mov_b32 m0, s12; s_nop 0;"
DIRECT = "buffer_load_dword v1, s[8:11], 0 offen lds"
ACC = "a[0:3], v[4:5], v[6:7], 0"
WIDE = "buffer_store_dwordx4 v[4:7], off, s[8:11],"
SET = "v_mov_b64 v[4:5], 0; v_mov_b64 v[6:7], 0;"
F8 = "v_mfma_f32_32x32x64_f8f6f4 v[16:31], v[4:11], v[4:11], 0;"

# The kind, the chip, the code, and for its {} the wrong text and the right one.
# fmt: off
CASES = [
    ("lds-race", "gfx942", OTHER + f"ds_write_b32 v1, v0; {LGKM}; {{}}; ds_read_b32 v2, v3", "", "s_barrier"),
    ("lds-race", "gfx942", OTHER + "ds_write_b32 v1, v0; {}; s_barrier; ds_read_b32 v2, v3", "", LGKM),
    ("lds-race", "gfx90a", OTHER + "ds_read_b32 v2, v3; {}; s_barrier; ds_write_b32 v1, v0", "", LGKM),
    ("lds-race", "gfx950", OTHER + DIRECT + "; {}; s_barrier; ds_read_b32 v2, v3", LGKM, VM),
    ("lds-race", "gfx942", "v_mov_b32 v2, 0; ds_write_b32 v2, {}", "v0", "v2"),
    ("lds-race", "gfx942", "v_lshrrev_b32 v2, 6, v0; ds_write_b{} v2, v2", "16", "8"),
    ("missing-wait", "gfx950", OTHER + DIRECT + "; {}; ds_read_b32 v2, v1", "", VM),
    ("missing-wait", "gfx90a", "global_load_dword v2, v1, s[4:5]; global_load_dword v3, v1, s[4:5];"
     "s_waitcnt vmcnt({})" + STORE, "2", "1"),
    ("missing-wait", "gfx942", "ds_read_b32 v2, v1; {}; v_mov_b32 v2, 0", VM, LGKM),
    ("missing-wait", "gfx942", "s_load_dword s12, s[4:5], 0; s_load_dword s13, s[4:5], 4;"
     "s_waitcnt lgkmcnt({}); s_mov_b32 s14, s12", "1", "0"),
    ("hazard", "gfx90a", f"v_mfma_f32_16x16x16f16 {ACC}; s_nop {{}}; v_accvgpr_read_b32 v2, a0", "9", "10"),
    ("hazard", "gfx942", f"v_mfma_f32_16x16x16_f16 {ACC}; s_nop {{}}; v_accvgpr_read_b32 v2, a0", "5", "6"),
    ("hazard", "gfx942", f"v_mov_b32 v4, 0; s_nop {{}}; v_mfma_f32_16x16x16_f16 {ACC}", "0", "1"),
    ("hazard", "gfx90a", "v_mov_b32 v2, 0; s_nop {}; v_mov_b32_dpp v2, v2 row_shr:1", "0", "1"),
    ("hazard", "gfx942", "v_exp_f32 v2, v0; {}; v_add_f32 v2, v2, v2", "", "s_nop 0"),
    ("hazard", "gfx942", "v_mov_b32 v2, 0; v_readfirstlane_b32 s12, v1; s_mov_b32 m0, s12; {}; global_load_lds_dword v2, s[4:5]", "", "s_nop 0"),
    # Where AMD's own kernels wait less than LLVM, and the nearest cases where they do not.
    ("hazard", "gfx950", "v_readfirstlane_b32 s12, v1; s_mov_b32 m0, s12; {}", "global_load_lds_dword v1, s[4:5]", DIRECT),
    ("hazard", "gfx942", "v_cmp_eq_u32 s[12:13], 0, v0; {}; v_cndmask_b32 v2, v0, v1, s[12:13]", "", "s_nop 0"),
    ("hazard", "gfx942", "v_cmp_eq_u32 s[12:13], 0, v0; s_nop 0; {}", "v_mov_b32 v2, s12", "v_cndmask_b32 v2, v0, v1, s[12:13]"),
    ("hazard", "gfx950", SET + "s_nop 1; v_permlane32_swap_b32 v4, v5; {}; v_permlane16_swap_b32 v4, v6", "", "s_nop 0"),
    ("hazard", "gfx950", SET + "s_nop 1; {} v4, v5; s_nop 0; v_permlane16_swap_b32 v4, v6", "v_mov_b32", "v_permlane32_swap_b32"),
    ("hazard", "gfx90a", "v_readfirstlane_b32 s12, v1; s_nop {}; buffer_load_dword v2, off, s[8:11], s12", "3", "4"),
    # Only a register's latest MFMA counts.
    ("hazard", "gfx942", f"v_mfma_f32_16x16x16_f16 {ACC}; v_mfma_f32_16x16x16_f16 {{}}, v[4:5], v[6:7], a[0:3];"
     "v_mfma_f32_16x16x16_f16 a[2:5], v[4:5], v[6:7], a[2:5]", "a[8:11]", "a[2:5]"),
    # The two are neighbours only along the loop's back edge.
    ("hazard", "gfx90a", "s_mov_b32 s12, 2; top: v_mov_b32_dpp v3, v2 row_shr:1; s_add_i32 s12, s12, -1;"
     "s_cmp_lg_u32 s12, 0; v_mov_b32 v2, 0; {}; s_cbranch_scc1 top", "", "s_nop 0"),
    # The three that LLVM 22 is known to leave out.
    ("hazard", "gfx942", SET + f"s_mov_b32 s12, 0; {WIDE} s12; {{}}; v_mov_b32 v5, 1", "", "s_nop 0"),
    ("hazard", "gfx950", "v_mfma_f32_16x16x32_f16 a[0:3], v[4:7], v[4:7], 0; s_nop {};"
     "v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[6:7], a[0:3]", "3", "4"),
    ("hazard", "gfx950", F8 + "s_nop 15; s_nop {}; v_mov_b32 v2, v31", "2", "3"),
    ("out-of-bounds", "gfx942", "global_load_dword v2, v1, s[4:5] offset:{}", "516", "512"),
    ("out-of-bounds", "gfx942", "global_store_short v1, v0, s[4:5] offset:{}", "-1", "1"),
    ("out-of-bounds", "gfx90a", "s_movk_i32 s10, {}; buffer_load_dword v2, v1, s[8:11], 0 offen offset:900", "1028", "1024"),
    ("out-of-bounds", "gfx90a", "v_or_b32 v2, {}, v1; s_movk_i32 s10, 512; s_movk_i32 s12, 8;"
     "buffer_load_dword v2, v2, s[8:11], s12 offen", "0", "0x80000000"),
    ("out-of-bounds", "gfx950", "ds_write_b32 v1, v0 offset:{}", "3588", "3584"),
    ("out-of-bounds", "gfx942", "scratch_store_dword off, v0, off offset:{}", "16", "12"),
    ("out-of-bounds", "gfx942", "s_load_dword s12, s[4:5], {}", "1024", "1020"),
    ("out-of-bounds", "gfx942", "v_mov_b32 {}, 0", "v160", "v159"),
    ("out-of-bounds", "gfx942", "v_accvgpr_write_b32 a0, 0; v_mov_b32 {}, 0", "v128", "v127"),
    ("unwritten", "gfx942", "v_add_u32 v2, {}, v0" + STORE, "v9", "v1"),
    ("unwritten", "gfx942", f"{{}}; ds_read_b32 v2, v1; {LGKM}" + STORE, "ds_write_b16 v1, v0", "ds_write_b32 v1, v0"),
    ("unwritten", "gfx942", "v_lshl_or_b32 v2, v9, 16, v0; global_store_{} v1, v2, s[6:7]", "dword", "short"),
    ("unwritten", "gfx942", "v_cmp_gt_u32 vcc, {}, v0; s_nop 1; v_cndmask_b32 v2, v9, v0, vcc" + STORE, "127", "128"),
    ("unwritten", "gfx942", f"scratch_store_dword off, {{}}, off; scratch_load_dword v2, off, off; {VM}" + STORE, "v9", "v0"),
    ("unwritten", "gfx90a", "v_and_b32 v2, {}, v9; ds_read_b32 v2, v2", "4", "0"),
    ("unwritten", "gfx90a", "buffer_load_dword v2, v1, {}, 0 offen", "s[20:23]", "s[8:11]"),
    ("unwritten", "gfx90a", "s_cmp_eq_u32 {}, 0; s_cbranch_scc1 end; end:", "s20", "s2"),
    ("unwritten", "gfx950", SET + "v_mov_b32 v6, {}; s_nop 1; v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[6:7], 0;"
     "s_nop 7; v_mov_b32 v2, v8" + STORE, "v9", "v0"),
    ("barrier-divergence", "gfx942", OTHER + "s_cmp_eq_u32 s12, {}; s_cbranch_scc1 end; s_barrier; end:", "0", "1"),
    ("endless", "gfx942", "s_mov_b32 s12, 10; top: s_add_i32 s12, s12, {}; s_cmp_lg_u32 s12, 0; s_cbranch_scc1 top", "-3", "-2"),
    ("trap", "gfx942", "{}", "s_trap 2", ""),
    ("misaligned", "gfx950", "v_lshlrev_b32 v2, {}, v0; ds_read_b64_tr_b16 v[2:3], v2", "2", "3"),
    ("erratum", "gfx950", SET + "v_pk_fma_f32 v[2:3], v[4:5], v[6:7], v[4:5] op_sel:[{}]", "0,1,0", "1,0,0"),
    ("erratum", "gfx950", SET + "v_pk_fma_f32 v[2:3], v[4:5], v[6:7], v[4:5] op_sel:[0,{},1] op_sel_hi:[1,0,1]", "1", "0"),
]
# fmt: on

for kind, chip, template, wrong, right in CASES:
    for text, wanted in [(wrong, {kind}), (right, set())]:
        code = assemble(START + template.format(text), chip, scratch=16)
        arguments = [np.zeros(256, np.int32)] * 2
        report, _ = simulate(code, [*launch(3, 128), "--step-limit=100000"], arguments)
        assert kinds(report) == wanted, (template.format(text), report["findings"])
        assert all(finding["workgroup"] == 0 for finding in report["findings"])
