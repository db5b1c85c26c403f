"""Random kernels whose loops hold copies, spills, invariants and sums, and a way to run them."""

import random

import numpy as np

from mirtools import run_kernel

THREADS, WORDS = 64, 24
KERNEL = """\
\t.amdgcn_target "amdgcn-amd-amdhsa--{cpu}"
\t.type k,@function
k:
{code}
\ts_endpgm
\t.section .rodata,"a",@progbits
\t.amdhsa_kernel k
\t\t.amdhsa_group_segment_fixed_size {lds}
\t\t.amdhsa_private_segment_fixed_size 64
\t\t.amdhsa_enable_private_segment 1
\t\t.amdhsa_kernarg_size 12
\t\t.amdhsa_user_sgpr_count 2
\t\t.amdhsa_user_sgpr_kernarg_segment_ptr 1
\t\t.amdhsa_next_free_vgpr {registers}
\t\t.amdhsa_next_free_sgpr 66
{more}\t.end_amdhsa_kernel
\t.amdgpu_metadata
---
amdhsa.kernels:
  - .args:
      - .address_space:  global
        .offset:         0
        .size:           8
        .value_kind:     global_buffer
      - .offset:         8
        .size:           4
        .value_kind:     by_value
    .kernarg_segment_size: 12
    .max_flat_workgroup_size: 64
    .name:           k
    .sgpr_count:     72
    .vgpr_spill_count: 2
    .vgpr_count:     {registers}
...
\t.end_amdgpu_metadata
"""
TO_GFX1250 = {
    "s_waitcnt vmcnt(0)": "s_wait_loadcnt 0",
    "s_waitcnt lgkmcnt(0)": "s_wait_kmcnt 0",
    "s_load_dwordx2": "s_load_b64",
    "s_load_dword": "s_load_b32",
    "_dword ": "_b32 ",
    "v_add_u32": "v_add_nc_u32",
    "s_add_i32": "s_add_co_i32",
    "_b64 s[20:21], vcc": "_b32 s20, vcc_lo",
    "_b64 exec, exec, s[20:21]": "_b32 exec_lo, exec_lo, s20",
    "_u32 vcc,": "_u32 vcc_lo,",
}


def kernel_text(setup, loop, finish, cpu="gfx950", vgprs=48, agprs=8, lds=0):
    """The loop runs as often as the second argument says. v0 is the thread's offset in s[4:5]."""
    lines = [
        "s_load_dwordx2 s[4:5], s[0:1], 0",
        "s_load_dword s6, s[0:1], 8",
        f"v_mul_u32_u24 v0, {4 * WORDS}, v0",
        "s_waitcnt lgkmcnt(0)",
        *setup,
        "s_cmp_lt_i32 s6, 1",
        "s_cbranch_scc1 .LBB0_2",
        ".LBB0_1:",
        *loop,
        "s_add_i32 s6, s6, -1",
        "s_cmp_lg_u32 s6, 0",
        "s_cbranch_scc1 .LBB0_1",
        ".LBB0_2:",
        *finish,
    ]
    code = "\n".join(line if line.endswith(":") else f"\t{line}" for line in lines)
    more, registers = f"\t\t.amdhsa_accum_offset {vgprs}\n", vgprs + agprs
    if cpu == "gfx1250":
        more, registers = "\t\t.amdhsa_wavefront_size32 1\n", vgprs
        for old, new in TO_GFX1250.items():
            code = code.replace(old, new)
    return KERNEL.format(cpu=cpu, code=code, more=more, registers=registers, lds=lds)


def random_kernel(seed, cpu):
    rng = random.Random(seed)
    fixed, carried, temporary = ([f"v{first + n}" for n in range(6)] for first in (2, 8, 14))
    scalars, parked = ["s8", "s9", "s10", "s11"], ["a0", "a1"] * (cpu != "gfx1250")
    setup = [f"s_mul_i32 {name}, s6, {rng.randrange(3, 60)}" for name in scalars]
    for name in fixed + carried + temporary:
        setup.append(f"v_mad_u32_u24 {name}, v0, {rng.randrange(3, 60)}, {rng.choice(scalars)}")
    setup += [f"v_accvgpr_write_b32 {name}, {rng.choice(fixed)}" for name in parked]
    for slot in range(3):
        setup.append(f"v_xor_b32 v1, {rng.choice(scalars)}, {rng.choice(fixed + carried)}")
        setup.append(f"scratch_store_dword off, v1, off offset:{4 * slot}")

    def statement(may_diverge=True):
        result, temp = rng.choice(carried + temporary), rng.choice(temporary)
        a, b = (rng.choice(fixed + carried + temporary) for _ in range(2))
        x, y, z = rng.choices(fixed, k=3)
        scalar, slot = rng.choice(scalars), 4 * rng.randrange(3)
        use = f"v_mad_u32_u24 {rng.choice(carried)}, {temp}, 5, {rng.choice(carried)}"
        choices = [
            [f"v_mov_b32 {result}, {a}"],
            [f"v_mov_b32 {temp}, {a}", f"v_xor_b32 {result}, {b}, {a}", use],
            [f"v_xor_b32 {temp}, {x}, {y}", use],
            [
                f"v_add_u32 v1, {a}, {x}",
                f"v_not_b32 {result}, {b}",
                f"v_add3_u32 {temp}, v1, {y}, {z}",
                use,
            ],
            [f"v_add_u32 v1, v8, {x}", "v_fmac_f32 v8, 2.0, v9", f"v_add_u32 {temp}, v1, {y}", use],
            [f"s_lshl_b32 s12, {scalar}, 2", f"v_xor_b32 {result}, s12, {a}"],
            ["s_mov_b32 s13, s11", "s_add_i32 s11, s13, s6", f"v_xor_b32 {result}, s13, {a}"],
            [f"scratch_load_dword {temp}, off, off offset:{slot}", "s_waitcnt vmcnt(0)", use],
            [f"scratch_store_dword off, {a}, off offset:8"],
        ]
        if parked:
            choices.append([f"v_accvgpr_read_b32 {temp}, {rng.choice(parked)}", use])
            choices.append([f"v_accvgpr_write_b32 a1, {a}"])
        if may_diverge and rng.random() < 0.1:
            enter = [
                f"v_cmp_gt_u32 vcc, {rng.randrange(5000)}, v0",
                "s_and_saveexec_b64 s[20:21], vcc",
            ]
            return [*enter, *statement(False), "s_or_b64 exec, exec, s[20:21]"]
        return rng.choice(choices)

    loop = [line for _ in range(14) for line in statement()]
    kept = enumerate(carried + temporary[:1])
    finish = [f"global_store_dword v0, {name}, s[4:5] offset:{4 * at}" for at, name in kept]
    return kernel_text(setup, loop, finish, cpu)


def arithmetic_kernel(seed):
    """A loop of F32 arithmetic, on single registers and on shuffled pairs, that rounds to BF16."""
    rng = random.Random(seed)
    names = [f"v{n}" for n in range(2, 14)]
    setup = ["s_mov_b32 s8, 0x5040100", "s_mov_b32 s9, 0.5", "v_mov_b32 v20, 0x7fff"]
    setup += ["v_mov_b32 v21, 0", "v_lshrrev_b32 v22, 4, v0"]
    for name in names:
        setup += [f"v_add_u32 {name}, {rng.randrange(60)}, v0", f"v_cvt_f32_u32 {name}, {name}"]
        setup += [f"v_mul_f32 {name}, 0x39000000, {name}"]

    def statement():
        result, a, b, c = rng.choices(names, k=4)
        first, other = rng.choices(range(2, 13, 2), k=2)
        pair, second = f"v[{first}:{first + 1}]", f"v[{other}:{other + 1}]"
        rounding = []
        for temp, source in (("v16", a), ("v17", b)):
            rounding += [f"v_lshrrev_b32 {temp}, 16, {source}", f"v_cmp_lt_f32 vcc, {a}, {c}"]
            rounding += [f"v_fmac_f32 {source}, 0.5, {c}"] * (rng.random() < 0.3)
            rounding += [f"v_cndmask_b32 {temp}, v20, {temp}, vcc"]
        stored = ["ds_write_b16 v22, v17", "ds_read_u16 v17, v22", "s_waitcnt lgkmcnt(0)"]
        return rng.choice(
            [
                [f"v_add_f32 {result}, {a}, {b}"],
                [f"v_add_f32 {result}, -{a}, {b}"],
                [f"v_mul_f32 {result}, {rng.choice([a, 's9', '0.5'])}, {b}"],
                [f"v_fma_f32 {result}, {a}, 0.5, -{c}"],
                [
                    f"v_mov_b32 v14, {a}",
                    f"v_mov_b32 v15, {b}",
                    f"v_pk_add_f32 {pair}, v[14:15], {second}",
                ],
                [
                    *rounding,
                    *stored * rng.randrange(2),
                    "v_perm_b32 v16, v16, v17, s8",
                    "v_xad_u32 v21, v21, v16, v21",
                ],
            ]
        )

    loop = [line for _ in range(24) for line in statement()]
    kept = enumerate([*names, "v21"])
    finish = [f"global_store_dword v0, {name}, s[4:5] offset:{4 * at}" for at, name in kept]
    return kernel_text(setup, loop, finish, "gfx942", lds=512)


def crowded_kernel(accumulators=62, addresses=8):
    """Accumulators fill the VGPRs, so values that the loop's vector ALU needs lie in AGPRs."""
    tuples = [f"v[{4 + 4 * n}:{7 + 4 * n}]" for n in range(accumulators)]
    setup = ["v_cvt_f32_u32 v1, v0", "v_cvt_pkrtz_f16_f32 v1, v1, 1.0", "v_mov_b32 v2, 0"]
    setup += [f"v_accvgpr_write_b32 a{n}, v1" for n in range(2)]
    for n in range(addresses):
        setup += [f"v_add_u32 v1, {n + 1}, v0", f"v_accvgpr_write_b32 a{2 + n}, v1"]
    setup += [f"v_mov_b32 v{4 + n}, {n % 60}" for n in range(4 * accumulators)]
    loop = [f"v_mfma_f32_16x16x16_f16 {name}, a[0:1], a[0:1], {name}" for name in tuples]
    for n in range(addresses):
        loop += [f"v_accvgpr_read_b32 v1, a{2 + n}", "v_mad_u32_u24 v2, v2, 3, v1"]
    finish = [f"v_xad_u32 v2, v2, v{4 + n}, v2" for n in range(4 * accumulators)]
    finish.append("global_store_dword v0, v2, s[4:5]")
    return kernel_text(setup, loop, finish, vgprs=256, agprs=2 + addresses)


def results(text, trips=(0, 1, 2, 7)):
    """What the kernel stores for each trip count."""
    stored = [np.zeros(THREADS * WORDS, np.uint32) for _ in trips]
    for out, count in zip(stored, trips, strict=True):
        run_kernel(text, 1, [out, count])
    return [out.tobytes() for out in stored]
