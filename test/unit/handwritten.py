"""Wrap a few instructions as a kernel, for the executor's tests."""

import textwrap

import numpy as np

import mirtools
from mirtools.execute import RunOptions, run_codes
from mirtools.target.assembly import parse_assembly

LANES = {"gfx1250": 32, "gfx950": 64, "gfx942": 64}


def kernel_text(body, cpu="gfx950", waves=1, lds=0, scratch=0, vgprs=64):
    """The body starts on line 7, with two pointers in s[4:7] and an integer in s8.

    v0 has the thread's number, and v1 four times that.
    """
    load, wait = ("b256", "s_wait_kmcnt 0") if cpu == "gfx1250" else ("dwordx8", "s_waitcnt 0")
    accum = "" if cpu == "gfx1250" else f".amdhsa_accum_offset {vgprs}"
    return f""".amdgcn_target "amdgcn-amd-amdhsa--{cpu}"
.type k,@function
k:
s_load_{load} s[4:11], s[0:1], 0
v_lshlrev_b32 v1, 2, v0
{wait}
{textwrap.dedent(body).strip()}
s_endpgm
.amdhsa_kernel k
.amdhsa_user_sgpr_kernarg_segment_ptr 1
.amdhsa_group_segment_fixed_size {lds}
.amdhsa_private_segment_fixed_size {scratch}
.amdhsa_next_free_vgpr {vgprs}
.amdhsa_next_free_sgpr 40
.amdhsa_float_denorm_mode_32 3
{accum}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.kernels:
  - .name: k
    .language: OpenCL C
    .max_flat_workgroup_size: {waves * LANES[cpu]}
    .args:
      - {{.name: x, .offset: 0, .size: 8, .value_kind: global_buffer}}
      - {{.name: y, .offset: 8, .size: 8, .value_kind: global_buffer}}
      - {{.name: n, .offset: 16, .size: 4, .value_kind: by_value}}
.end_amdgpu_metadata
"""


def outcome(body, other=None, options=None, **shape):
    codes = [
        each and parse_assembly(kernel_text(each, **shape), name)
        for each, name in ((body, "a.s"), (other, "b.s"))
    ]
    return run_codes(*codes, options=options or RunOptions())[0]


def registers_after(body, cpu="gfx950", given=(), count=1, **options):
    """v2 onwards, a row each, after the body has run on `given` rows in v10 onwards."""
    lanes = LANES[cpu]
    word, wait = ("b32", "s_wait_loadcnt_dscnt 0") if cpu == "gfx1250" else ("dword", "s_waitcnt 0")
    lines = [
        f"global_load_{word} v{10 + n}, v1, s[4:5] offset:{4 * lanes * n}"
        for n in range(len(given))
    ]
    lines += [wait, textwrap.dedent(body), wait]
    lines += [
        f"global_store_{word} v1, v{2 + n}, s[6:7] offset:{4 * lanes * n}" for n in range(count)
    ]
    x, y = np.ascontiguousarray(given), np.zeros((count, lanes), np.uint32)
    text = kernel_text("\n".join(lines), cpu, lds=4096, vgprs=512 if cpu == "gfx1250" else 64)
    mirtools.run_kernel(text, 1, [x, y, 0], **options)
    return y
