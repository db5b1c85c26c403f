"""Write small pairs of functions in shorthand, and get the checker's verdict."""

import re

from support import function_of

from mirtools.check.assembly import check_assembly
from mirtools.check.equivalence import check_function
from mirtools.target.assembly import parse_assembly

PROVED, REFUTED, UNDECIDED = "proved", "refuted", "undecided"
ADD = "v2 = V_ADD_F32_e32 v0, v1 @FP; END v2"

SHORTHAND = [
    (r"\bv\[(\d+):(\d+)\]", lambda m: registers("v", m)),
    (r"\bs\[(\d+):(\d+)\]", lambda m: registers("s", m)),
    (r"\b([vs])(\d+)\b(?!\))", r"$\1gpr\2"),
    (r"@FP", ", implicit $mode, implicit $exec"),
    (r"@SCC", ", implicit-def $scc"),
    (r"@X", ", implicit $exec"),
    (r"@SAVE", ", implicit-def $exec, implicit-def $scc, implicit $exec"),
    (r"END (.*)", lambda m: "S_ENDPGM 0, implicit " + ", implicit ".join(m[1].split())),
]


def registers(bank, match):
    return "$" + "_".join(f"{bank}gpr{n}" for n in range(int(match[1]), int(match[2]) + 1))


def expand(text):
    """MIR from a shorthand: `;` ends a line, and registers are spelled as in assembly."""
    for pattern, replacement in SHORTHAND:
        text = re.sub(pattern, replacement, re.sub(r" *; *", "\n", text))
    lines = [line.strip().replace(" ,", ",") for line in text.splitlines() if line.strip()]
    indent = "  " if lines[0].startswith("bb.") else ""
    return "\n".join(line if re.match(r"bb\.\d+:", line) else indent + line for line in lines)


def verdict(before, after, cpu="gfx1250", assumptions=(), header=""):
    (old, target), (new, _) = (function_of(expand(x), cpu, header) for x in (before, after))
    return check_function(old, new, target, frozenset(assumptions))


def status(*arguments, **options):
    return verdict(*arguments, **options).status


def edited(text, old, new, **options):
    assert old in text
    return status(text, text.replace(old, new), **options)


def swapped(template, first, second, **options):
    """The verdict on exchanging two neighbouring instructions."""
    orders = (template.format(f"{a}; {b}") for a, b in ((first, second), (second, first)))
    return status(*orders, **options)


KERNEL = """\
\t.amdgcn_target "amdgcn-amd-amdhsa--{cpu}"
\t.type k,@function
k:
{code}
\ts_endpgm
\t.section .rodata,"a",@progbits
\t.amdhsa_kernel k
\t\t.amdhsa_group_segment_fixed_size 1024
\t\t.amdhsa_private_segment_fixed_size 64
\t\t.amdhsa_user_sgpr_count 8
\t\t.amdhsa_next_free_vgpr 96
\t\t.amdhsa_next_free_sgpr 72
{more}\t.end_amdhsa_kernel
\t.amdgpu_metadata
---
amdhsa.kernels:
  - .max_flat_workgroup_size: 1024
    .name:           k
    .sgpr_count:     78
    .vgpr_count:     96
...
\t.end_amdgpu_metadata
"""


def kernel_text(code, cpu="gfx950"):
    """A file of assembly around instructions that `;` separates."""
    lines = [line.strip() for line in re.split("[;\n]", code)]
    body = "\n".join(line if line.endswith(":") else f"\t{line}" for line in lines if line)
    more = "" if cpu == "gfx1250" else "\t\t.amdhsa_accum_offset 64\n"
    return KERNEL.format(cpu=cpu, code=body, more=more)


def file_verdict(before, after):
    return check_assembly(parse_assembly(before), parse_assembly(after))[0]


def assembly_status(before, after, cpu="gfx950"):
    return file_verdict(kernel_text(before, cpu), kernel_text(after, cpu)).status


def assembly_edited(code, old, new, cpu="gfx950"):
    assert old in code
    return assembly_status(code, code.replace(old, new), cpu)
