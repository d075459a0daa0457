"""Acts as `rocmlir-driver --emit=hsaco -o=OUT`, with the fault that FAULT names put in."""

import os
import re
import subprocess
import sys


def move_loads_behind_products(assembly):
    """The barrier that ends the products now comes before the next tile's loads are issued."""
    loop = re.search(r"(?ms)^(\.LBB\w+):.*?s_cbranch\w+ \1$", assembly)[0]
    lines = loop.split("\n")
    last_load = max(i for i, line in enumerate(lines) if "buffer_load" in line)
    first_write = min(i for i, line in enumerate(lines) if "ds_write" in line)
    barrier = max(i for i, line in enumerate(lines[:first_write]) if "s_barrier" in line)
    assert last_load < barrier
    loads = [line for line in lines[:barrier] if "buffer_load" in line]
    rest = [line for line in lines[: barrier + 1] if "buffer_load" not in line]
    return assembly.replace(loop, "\n".join(rest + loads + lines[barrier + 1 :]))


FAULTS = {
    "none": lambda assembly: assembly,
    "lost-prefetch": lambda assembly: re.sub(
        r"\tbuffer_load.*\n(?!\tbuffer_load)", r"\g<0>\ts_waitcnt vmcnt(0)\n", assembly
    ),
    "early-barrier": move_loads_behind_products,
}

(out,) = [flag[3:] for flag in sys.argv if flag.startswith("-o=")]
flags = [flag for flag in sys.argv[1:] if not flag.startswith(("-o=", "--emit="))]
assembly = subprocess.check_output(["rocmlir-driver", "--emit=asm", *flags], text=True)
assembler = [
    "clang",
    "--target=amdgcn-amd-amdhsa",
    "-mcpu=gfx942",
    "-x",
    "assembler",
    "-",
    "-o",
    out,
]
subprocess.run(assembler, input=FAULTS[os.environ["FAULT"]](assembly), text=True, check=True)
