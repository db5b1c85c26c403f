"""Instructions that move values about, against what AMD's manuals and LLVM say of them."""

import ml_dtypes
import numpy as np
import pytest
from handwritten import LANES, registers_after

OLD = 99


@pytest.mark.parametrize(
    ("cpu", "text", "expected"),
    [
        ("gfx950", "v_mov_b32_dpp v2, v0 quad_perm:[1,0,3,2]", lambda n: n ^ 1),
        ("gfx950", "v_mov_b32_dpp v2, v0 row_shr:2", lambda n: n - 2 if n % 16 > 1 else OLD),
        (
            "gfx950",
            "v_mov_b32_dpp v2, v0 row_shl:1 bound_ctrl:1",
            lambda n: (n + 1) * (n % 16 < 15),
        ),
        ("gfx950", "v_mov_b32_dpp v2, v0 row_ror:4", lambda n: n // 16 * 16 + (n - 4) % 16),
        (
            "gfx950",
            "v_mov_b32_dpp v2, v0 row_bcast:15 row_mask:0xa",
            lambda n: n // 16 * 16 - 1 if n & 16 else OLD,
        ),
        (
            "gfx950",
            "v_add_u32_dpp v2, v0, v0 row_mirror bank_mask:0x1",
            lambda n: n // 16 * 32 + 15 if n % 16 < 4 else OLD,
        ),
        ("gfx1250", "v_mov_b32_dpp v2, v0 dpp8:[7,6,5,4,3,2,1,0]", lambda n: n ^ 7),
        ("gfx1250", "v_mov_b32_dpp v2, v0 row_xmask:5", lambda n: n ^ 5),
        ("gfx950", "ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,4)", lambda n: n ^ 4),
        ("gfx950", "v_xor_b32 v3, 132, v1\nds_bpermute_b32 v2, v3, v0", lambda n: n ^ 33),
        ("gfx950", "ds_permute_b32 v2, v1, v0 offset:4", lambda n: (n - 1) % 64),
        (
            "gfx950",
            "v_mov_b32 v3, v0\nv_permlane32_swap_b32 v2, v3",
            lambda n: OLD if n < 32 else n - 32,
        ),
        (
            "gfx1250",
            "s_mov_b32 s12, 0x76543210\nv_permlanex16_b32 v2, v0, s12, s12",
            lambda n: (n ^ 16) & 23,
        ),
        ("gfx950", "v_mbcnt_lo_u32_b32 v2, -1, 0\nv_mbcnt_hi_u32_b32 v2, -1, v2", lambda n: n),
        (
            "gfx950",
            "s_mov_b64 exec, 0\nv_writelane_b32 v2, 7, 40\ns_mov_b64 exec, -1",
            lambda n: 7 if n == 40 else OLD,
        ),
        (
            "gfx950",
            "v_mov_b32_sdwa v2, v0 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE",
            lambda n: n << 16 | OLD,
        ),
        ("gfx1250", "v_mov_b16 v2.h, v0.l", lambda n: n << 16 | OLD),
        (
            "gfx1250",
            "v_mov_b32 v3, v0\nv_dual_mov_b32 v3, v2 :: v_dual_mov_b32 v2, v3",
            lambda n: n,
        ),
        (
            "gfx950",
            "s_set_gpr_idx_on 1, gpr_idx(SRC0)\nv_mov_b32 v2, v0\ns_set_gpr_idx_off",
            lambda n: 4 * n,
        ),
        ("gfx1250", "s_mov_b32 m0, 1\nv_movrels_b32 v2, v0", lambda n: 4 * n),
        ("gfx950", "v_mov_b32 v3, 0x80ff0102\nv_dot4_i32_i8 v2, v3, v3, v0", lambda n: n + 16390),
        (
            "gfx950",
            "v_mov_b32 v3, 0\nds_write_b32 v3, v3\nds_add_rtn_u32 v2, v3, v2",
            lambda n: OLD * n,
        ),
    ],
)
def test_each_lane_gets_its_value(cpu, text, expected):
    got = registers_after(f"v_mov_b32 v2, {OLD}\n{text}", cpu)
    assert got[0].tolist() == list(map(expected, range(LANES[cpu])))


@pytest.mark.parametrize(
    ("switch", "expected"),
    [
        ("s_set_vgpr_msb 1", 7),
        ("s_set_vgpr_msb 4", 5),  # the slot of src1
        ("s_set_vgpr_msb 1\ns_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1", 5),
        ("s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 0x4001", 7),
    ],
)
def test_a_group_comes_from_the_mode_and_not_from_the_comment(switch, expected):
    body = f"""
        v_mov_b32 v9, 5
        s_set_vgpr_msb 64
        v_mov_b32 v9 /*v265*/, 7
        s_set_vgpr_msb 0
        {switch}
        v_mov_b32 v2, v9 /*v265*/
        s_set_vgpr_msb 0"""
    assert set(registers_after(body, "gfx1250")[0]) == {expected}


@pytest.mark.parametrize(
    ("cpu", "resource", "load"),
    [
        ("gfx950", "s_mov_b32 s14, 24\ns_mov_b32 s15, 0x27000", "dwordx2 v[2:3], v1, s[12:15], 0"),
        (
            "gfx1250",
            "s_or_b32 s13, s13, 24 << 25\ns_mov_b64 s[14:15], 0",
            "b64 v[2:3], v1, s[12:15], null",
        ),
    ],
)
def test_a_buffer_reads_zeros_beyond_its_range(cpu, resource, load):
    given = np.arange(1, LANES[cpu] + 1, dtype=np.uint32)[None]
    resource = resource.replace("24 << 25", str(24 << 25))
    got = registers_after(
        f"s_mov_b64 s[12:13], s[4:5]\n{resource}\nbuffer_load_{load} offen", cpu, given, 2
    )
    assert got[:, :8].tolist() == [[1, 2, 3, 4, 5, 6, 0, 0], [2, 3, 4, 5, 6, 0, 0, 0]]
    assert not got[:, 8:].any()


def test_a_tensor_copy_pads_rows_and_fills_what_is_outside_with_zeros():
    # Two rows of 4 dwords from a tensor 3 wide with a stride of 8; a dword of padding after each.
    group = 2 << 16 | 1 << 20 | 1 << 22 | 3 << 48 | 2 << 80 | 4 << 112 | 2 << 128 | 8 << 160
    body = [f"s_mov_b32 s{16 + n}, {group >> 32 * n & 0xFFFFFFFF}" for n in range(8)]
    body += ["v_mov_b32 v2, 99", "ds_store_b32 v1, v2", "s_mov_b64 s[12:13], 1"]
    body += ["s_mov_b64 s[14:15], s[4:5]", "tensor_load_to_lds s[12:15], s[16:23]"]
    body += ["s_wait_tensorcnt 0", "ds_load_b32 v2, v1"]
    got = registers_after("\n".join(body), "gfx1250", np.arange(1, 33, dtype=np.uint32)[None])
    assert got[0, :11].tolist() == [1, 2, 3, 0, 99, 9, 10, 11, 0, 99, 99]


@pytest.mark.parametrize(("reading", "expected"), [("all-bytes", 32 * 15), ("low-byte", 128)])
def test_both_readings_of_a_scale_in_an_sgpr(reading, expected):
    ones = np.ones((16, 128), ml_dtypes.float8_e4m3fn).view(np.uint32)
    body = """
        s_mov_b32 s12, 0x8281807f
        s_mov_b32 s13, 0x7f7f7f7f
        v_wmma_scale_f32_16x16x128_f8f6f4 v[2:9], v[10:25], v[10:25], 0, s12, s13"""
    got = registers_after(body, "gfx1250", ones, 8, sgpr_scale=reading)
    assert set(got.view(np.float32).ravel()) == {expected}


def test_a_sparse_product_equals_the_dense_one_with_zeros():
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, (64, n)).astype(np.float16) for n in (4, 8))
    dense = np.zeros_like(b)
    dense[:, [0, 3, 5, 6]] = a
    given = np.vstack([each.view(np.uint32).T for each in (b, dense, a)])
    body = f"""
        v_mov_b64 v[2:3], 0
        v_mov_b64 v[4:5], 0
        v_mov_b32 v20, {0b10_01_11_00}
        v_smfmac_f32_16x16x32_f16 v[2:5], v[18:19], v[10:13], v20
        v_mfma_f32_16x16x32_f16 v[6:9], v[14:17], v[10:13], 0"""
    got = registers_after(body, "gfx950", given, 8)
    assert got.any()
    assert np.array_equal(got[:4], got[4:])


@pytest.mark.parametrize("cpu", ["gfx950", "gfx1250"])
def test_bf16_rounds_to_nearest_even(cpu):
    given = np.random.default_rng(0).normal(size=(2, LANES[cpu])).astype(np.float32)
    given[0, :2] = 1 + 2**-8, 1 + 3 * 2**-8
    got = registers_after("v_cvt_pk_bf16_f32 v2, v10, v11", cpu, given)
    assert np.array_equal(
        got.view(ml_dtypes.bfloat16).reshape(-1, 2).T, given.astype(ml_dtypes.bfloat16)
    )
