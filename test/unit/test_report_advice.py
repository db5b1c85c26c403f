"""What a report says to do. Each waste is named with its lines, and its near miss is not."""

import pytest

from mirtools import MirError, report_file

MFMA = "v_mfma_f32_16x16x32_f16 a[0:3], v[4:7], v[8:11], a[0:3]"
DMA = "buffer_load_dword v0, s[4:7], 0 offen lds"
FIRST_LINE = 5  # of the loop's body
WATERFALL = [
    "v_readfirstlane_b32 s4, v1",
    "v_cmp_eq_u32_e32 vcc, s4, v1",
    "s_and_saveexec_b64 s[8:9], vcc",
    "s_xor_b64 exec, exec, s[8:9]",
]


def function_with(folder, body, before="s_nop 0", branch="s_cbranch_scc1", **options):
    head = ['.amdgcn_target "amdgcn-amd-amdhsa--gfx950"', "k:", before, ".L1:"]
    tail = ["s_add_i32 s0, s0, -1", "s_cmp_lg_u32 s0, 0", f"{branch} .L1", "s_endpgm", ""]
    (folder / "k.s").write_text("\n".join([*head, *body, *tail]))
    return report_file(folder / "k.s", **options).functions[0]


def waste(*arguments, **options):
    (loop,) = function_with(*arguments, **options).loops
    return {item.kind: [line - FIRST_LINE for line in item.lines] for item in loop.advice[1:]}


def test_accumulator_copies(tmp_path):
    body = [MFMA, "v_accvgpr_read_b32 v1, a0", "v_mov_b32_e32 v2, v3"]
    assert waste(tmp_path, body) == {"accumulator-copies": [1]}


def test_spills(tmp_path):
    body = [
        "scratch_load_dword v1, off, off",
        "v_readlane_b32 s2, v9, 3",
        "v_readlane_b32 s3, v8, 3",
    ]
    assert waste(tmp_path, body, "v_writelane_b32 v9, s2, 3") == {"spills": [0, 1]}


def test_a_waterfall_loop(tmp_path):
    assert waste(tmp_path, WATERFALL, branch="s_cbranch_execnz") == {"waterfall": [0]}
    assert waste(tmp_path, WATERFALL[:2]) == {}


def test_a_wait_that_drains_the_copies(tmp_path):
    assert waste(tmp_path, [DMA, "s_waitcnt vmcnt(0)"]) == {"drained-copies": [1]}
    assert waste(tmp_path, [DMA, "s_waitcnt vmcnt(2)"]) == {}
    assert waste(tmp_path, ["global_load_dword v1, v0, s[4:5]", "s_waitcnt vmcnt(0)"]) == {}


def test_bank_conflicts_come_from_the_real_addresses(tmp_path):
    body = ["ds_read_b128 v[4:7], v1", "s_waitcnt lgkmcnt(0)"]
    assert waste(tmp_path, body, "v_lshlrev_b32_e32 v1, 8, v0") == {"bank-conflicts": [0]}
    assert waste(tmp_path, body, "v_lshlrev_b32_e32 v1, 4, v0") == {}
    assert waste(tmp_path, body, "v_lshlrev_b32_e32 v1, 8, v0", execute=False) == {}


def test_the_limiting_unit_and_the_largest_stall_are_named(tmp_path):
    (busy,) = function_with(tmp_path, [MFMA] * 16, waves_per_simd=2).loops
    assert (busy.limit_by, busy.limit, busy.matrix_limit) == ("matrix", 512, pytest.approx(1))
    assert "fewer or cheaper matrix instructions" in busy.advice[0].message
    body = ["global_load_dwordx4 v[4:7], v0, s[4:5]", "s_waitcnt vmcnt(0)", MFMA]
    (waiting,) = function_with(tmp_path, body, waves_per_simd=1).loops
    assert ("vmem-wait" in waiting.advice[0].message, waiting.advice[0].lines) == (True, (6,))


def test_the_launch_s_lds_limits_the_waves(tmp_path):
    launch = {"waves_per_workgroup": 4}
    assert function_with(tmp_path, [MFMA], **launch).waves_per_simd == 8
    assert function_with(tmp_path, [MFMA], lds_bytes=60_000, **launch).waves_per_simd == 2
    with pytest.raises(MirError, match="allows 0 to 163840 bytes of LDS"):
        function_with(tmp_path, [MFMA], lds_bytes=200_000)


def test_a_cycle_that_is_no_loop_gets_a_warning(tmp_path):
    body = [MFMA, ".L2:", MFMA]
    assert "entered in several" in function_with(tmp_path, body, "s_cbranch_vccz .L2").warnings[0]
    assert function_with(tmp_path, body).warnings == ()
