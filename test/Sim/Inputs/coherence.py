"""One workgroup hands data to another, with and without each part of a release and an acquire."""

import numpy as np
from harness import WORK, assemble, compile_c, kinds, launch, simulate

VM, LGKM = "s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)"
# The data is in the first buffer and the flag in the second. Only wave 0 touches the flag.
KERNEL = f"""s_load_dwordx4 s[4:7], s[0:1], 0; {LGKM}; v_lshlrev_b32 v1, 4, v0; v_mov_b32 v2, 0;
    v_mov_b32 v3, 1; v_mov_b32 v4, 1; v_mov_b32 v5, 1; v_mov_b32 v6, 1; v_mov_b32 v7, 1;
    v_readfirstlane_b32 s12, v0; s_cmp_eq_u32 s2, {{writer}}; s_cbranch_scc0 reader;
    {{write}}; {{gather}}; s_cmp_eq_u32 s12, 0; s_cbranch_scc0 end; {{release}}; {{flag}};
    {{late}}; s_branch end;
    reader: {{early}}; s_cmp_eq_u32 s12, 0; s_cbranch_scc0 heard;
    top: {{poll}}; {VM}; v_cmp_eq_u32 vcc, 0, v3; s_cbranch_vccnz top; {{acquire}};
    heard: {{spread}}; {{read}}; end:"""
WRITE, READ = "global_store_dwordx4 v1, v[4:7], s[4:5]", "global_load_dwordx4 v[8:11], v1, s[4:5]"
SCALAR_WRITE, SCALAR_READ = "s_store_dword s2, s[4:5], 0", "s_load_dword s13, s[4:5], 0"
COMMON = dict(write=WRITE, gather="s_barrier", late="", early="", spread="s_barrier", read=READ)
FLAG, POLL = "global_store_dword v2, v3, s[6:7]", "global_load_dword v3, v2, s[6:7]"
WRITE_BACK, INVALIDATE = f"buffer_wbl2 sc1; {VM}", "buffer_inv sc1"
RIGHT = {
    "gfx90a": dict(release=VM, flag=FLAG, poll=POLL + " glc", acquire="buffer_wbinvl1_vol"),
    "gfx942": dict(release=WRITE_BACK, flag=FLAG + " sc1", poll=POLL + " sc1", acquire=INVALIDATE),
}

# The chip, what differs from the right code, and what the finding says is lacking.
CASES = [
    ("gfx942", dict(), None),
    ("gfx942", dict(flag="global_atomic_add v2, v3, s[6:7]"), None),
    ("gfx942", dict(flag="s_mov_b32 s13, 1; s_store_dword s13, s[6:7], 0 glc"), None),
    ("gfx942", dict(release=VM), "release: buffer_wbl2 sc1"),
    ("gfx942", dict(release="buffer_wbl2 sc1"), "release"),
    ("gfx942", dict(release=f"buffer_wbl2 sc0; {VM}"), "release"),
    ("gfx942", dict(release="", late=WRITE_BACK), "release"),
    ("gfx942", dict(gather=""), "release"),
    ("gfx942", dict(flag=FLAG), "release"),
    ("gfx942", dict(acquire=""), "acquire: buffer_inv sc1"),
    ("gfx942", dict(acquire="buffer_inv sc0"), "acquire"),
    ("gfx942", dict(acquire="", early=INVALIDATE), "acquire"),
    ("gfx942", dict(spread=""), "release"),
    # Scope bits stand in for the write-back and the invalidation, but not for the wait.
    ("gfx942", dict(write=WRITE + " sc1", release=VM), None),
    ("gfx942", dict(write=WRITE + " sc1", release=""), "release: s_waitcnt vmcnt"),
    ("gfx942", dict(write=WRITE + " sc1", release=f"{POLL} offset:4; {VM}; v_mov_b32 v3, 1"), None),
    ("gfx942", dict(read=READ + " sc1", acquire=""), None),
    ("gfx942", dict(read=READ + " sc1", release=VM), "release"),
    # An atomic reads what it adds to.
    ("gfx942", dict(read="global_atomic_add_f32 v1, v4, s[4:5]", acquire=""), None),
    ("gfx942", dict(read="global_atomic_add_f32 v1, v4, s[4:5]", release=VM), "release"),
    # Neighbouring bytes are other data.
    *(
        ("gfx942", dict(write="global_store_short v1, v4, s[4:5]", release="", read=read), lacking)
        for read, lacking in [
            ("global_load_ushort v8, v1, s[4:5] offset:2", None),
            ("global_load_ushort v8, v1, s[4:5] offset:1", "release"),
        ]
    ),
    # The scalar cache is one more on each side.
    ("gfx942", dict(read=SCALAR_READ), "acquire: buffer_inv sc1 and s_dcache_inv"),
    ("gfx942", dict(read=SCALAR_READ, acquire=f"{INVALIDATE}; s_dcache_inv"), None),
    ("gfx942", dict(read=SCALAR_READ + " glc", acquire=""), None),
    ("gfx942", dict(write=f"{SCALAR_WRITE}; {LGKM}"), "release: s_dcache_wb"),
    ("gfx942", dict(write=f"{SCALAR_WRITE}; s_dcache_wb; {LGKM}"), None),
    ("gfx90a", dict(), None),
    ("gfx90a", dict(release=""), "release: s_waitcnt vmcnt"),
    ("gfx90a", dict(acquire=""), "acquire: buffer_wbinvl1_vol"),
    ("gfx90a", dict(acquire="", read=READ + " glc"), None),
    ("gfx90a", dict(poll=POLL), "release"),
]
for chip, changes, lacking in CASES:
    # With the writer second, the reader has to wait for it.
    for writer in [0] if "spread" in changes else [0, 1]:
        code = assemble(KERNEL.format(**COMMON | RIGHT[chip] | changes, writer=writer), chip)
        arguments = [np.zeros(512, np.int32), np.zeros(2, np.int32)]
        report, _ = simulate(code, [*launch(2, 128), "--jobs=1"], arguments)
        case = chip, changes, writer, report["findings"]
        assert kinds(report) == ({"global-race"} if lacking else set()), case
        for finding in report["findings"]:
            assert f"workgroup {writer} wrote, with no {lacking}" in finding["message"], case

# LLVM's own releases and acquires pass, along a chain and through a counter. Relaxed ones do not.
SOURCE = """
#define ID __builtin_amdgcn_workgroup_id_x()
#define AGENT __MEMORY_SCOPE_DEVICE
typedef int four __attribute__((ext_vector_type(4)));
kernel void chain(global four *data, global int *flags) {
  four sum = 1;
  if (ID < 5) {
    while (!__scoped_atomic_load_n(flags + ID + 1, ACQUIRE, AGENT)) {}
    sum = data[ID + 1] + data[5];
  }
  data[ID] = sum;
  __scoped_atomic_store_n(flags + ID, 1, RELEASE, AGENT);
}
kernel void last(global four *data, global int *count) {
  data[ID + 1] = 1;
  if (__scoped_atomic_fetch_add(count, 1, BOTH, AGENT) == 5)
    for (int i = 1; i <= 6; ++i)
      data[0] += data[i];
}"""
(WORK / "orders.cl").write_text(SOURCE)
for chip in ["gfx90a", "gfx942", "gfx950"]:
    for acquire, release, both, wanted in [
        ("ACQUIRE", "RELEASE", "ACQ_REL", set()),
        ("RELAXED", "RELEASE", "RELEASE", {"global-race"}),
        ("ACQUIRE", "RELAXED", "ACQUIRE", {"global-race"}),
    ]:
        orders = dict(ACQUIRE=acquire, RELEASE=release, BOTH=both)
        defines = [f"-D{name}=__ATOMIC_{order}" for name, order in orders.items()]
        code = compile_c(WORK / "orders.cl", chip, "-O2", *defines)
        for kernel in ["chain", "last"]:
            arguments = [np.zeros((7, 4), np.int32), np.zeros(7, np.int32)]
            report, (data, _) = simulate(code, [*launch(6, 1, kernel), "--jobs=2"], arguments)
            assert kinds(report) == wanted, (chip, orders, kernel, report["findings"])
            assert data[0].tolist() == [6] * 4, data
