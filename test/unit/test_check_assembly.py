"""The checker on assembly: memory order from opcodes, derived waits, and the rest of the file."""

import pytest
from check_pairs import (
    PROVED,
    REFUTED,
    UNDECIDED,
    assembly_edited,
    assembly_status,
    file_verdict,
    kernel_text,
)

from mirtools.check.assembly import check_assembly, with_lint
from mirtools.cli import main
from mirtools.target.assembly import parse_assembly

# Too wide to be atomic, so a wait after one is no acquire.
READ, OTHER_READ = "ds_read2_b32 v[4:5], v0", "ds_read2_b32 v[8:9], v0 offset0:4"
WRITE = "ds_write_b32 v0, v0"
LOAD, STORE = "buffer_load_dword v6, v0, s[0:3], 0 offen", "global_store_dword v0, v0, s[2:3]"
COPY = "buffer_load_dword v0, s[0:3], 0 offen lds"
DRAIN = "s_waitcnt vmcnt(0) lgkmcnt(0)"
SHOW = "; ".join([DRAIN, *(f"global_store_dword v0, v{n}, s[4:5]" for n in (4, 8, 6))])


def swapped(first, second, rest=SHOW):
    return assembly_status(f"{first}; {second}; {rest}", f"{second}; {first}; {rest}")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (READ, OTHER_READ, PROVED),
        (READ, STORE, PROVED),
        (LOAD, "ds_write2_b32 v0, v0, v0", PROVED),
        (LOAD, COPY, PROVED),
        (READ, WRITE, REFUTED),
        (LOAD, STORE, REFUTED),
        (READ, COPY, REFUTED),
        (STORE, COPY, REFUTED),
        (READ, "flat_store_dword v[2:3], v0", REFUTED),
        (READ, LOAD + " sc1", REFUTED),
        (READ, "global_atomic_add v0, v0, s[0:1]", REFUTED),
        (LOAD, "s_barrier", REFUTED),
        (LOAD, "buffer_inv sc1", REFUTED),
        ("ds_bpermute_b32 v4, v0, v0", WRITE, PROVED),
    ],
)
def test_opcodes_say_which_accesses_keep_their_order(first, second, expected):
    assert swapped(first, second) == swapped(second, first) == expected


@pytest.mark.parametrize(
    ("access", "event", "expected"),
    [
        (READ, "s_barrier", REFUTED),
        (LOAD, "s_barrier", REFUTED),
        (READ, COPY, REFUTED),
        (COPY, READ, REFUTED),
        (STORE, WRITE, REFUTED),
        (WRITE, LOAD, REFUTED),
        (LOAD + " sc1", READ, REFUTED),
        ("s_load_dword s9, s[0:1], 0x0", STORE, REFUTED),
        (READ, LOAD, PROVED),
        (READ, OTHER_READ, PROVED),
        (READ, WRITE, PROVED),
        (LOAD, READ, PROVED),
    ],
)
def test_a_wait_may_go_unless_it_orders_memory(access, event, expected):
    assert assembly_status(f"{access}; {DRAIN}; {event}; {SHOW}", f"{access}; {event}; {SHOW}") == (
        expected
    )


def test_counts_may_change_with_the_order():
    before = f"{COPY}; s_waitcnt vmcnt(0); {LOAD}; s_barrier; {SHOW}"
    assert (
        assembly_status(before, f"{COPY}; s_waitcnt vmcnt(0); {LOAD}; s_barrier; {SHOW}") == PROVED
    )
    before = f"{LOAD}; {COPY}; s_waitcnt vmcnt(1); s_barrier; {SHOW}"
    for count, expected in ((0, PROVED), (1, REFUTED)):
        after = f"{COPY}; {LOAD}; s_waitcnt vmcnt({count}); s_barrier; {SHOW}"
        assert assembly_status(before, after) == expected


def test_the_copies_of_a_ring_are_told_apart_by_iteration():
    loop = f""".LBB0_1:; {COPY}; s_waitcnt vmcnt(2); s_barrier
        s_add_i32 s6, s6, -1; s_cmp_lg_u32 s6, 0; s_cbranch_scc1 .LBB0_1; {DRAIN}"""
    assert assembly_edited(loop, "vmcnt(2)", "vmcnt(1)") == PROVED
    assert assembly_edited(loop, "vmcnt(2)", "vmcnt(3)") == REFUTED


def test_a_guarantee_on_one_path_is_kept():
    code = f"{WRITE}; s_cbranch_scc1 .LBB0_1; s_waitcnt lgkmcnt(0); .LBB0_1:; s_barrier"
    assert assembly_edited(code, "s_waitcnt lgkmcnt(0);", "") == REFUTED
    assert assembly_edited(code, "s_waitcnt lgkmcnt(0); .LBB0_1:", f".LBB0_1:; {DRAIN}") == PROVED


def test_a_register_is_waited_for_whatever_the_original_lacks():
    code = f"{LOAD}; v_not_b32 v6, v6; {READ}; s_waitcnt lgkmcnt(0); v_not_b32 v4, v4; {SHOW}"
    assert assembly_edited(code, "s_waitcnt lgkmcnt(0);", f"{DRAIN};") == PROVED
    assert assembly_edited(code, "; s_waitcnt lgkmcnt(0);", ";") == REFUTED


@pytest.mark.parametrize(
    ("cpu", "code", "old", "new"),
    [
        ("gfx1250", "v_mov_b32_dpp v4, v0 dpp8:[0,1,2,3,4,5,6,7]", "6,7", "7,6"),
        (
            "gfx950",
            "v_mov_b32_dpp v4, v0 row_shr:1 row_mask:0xf bank_mask:0xf",
            "k:0xf b",
            "k:0x7 b",
        ),
        ("gfx950", "ds_swizzle_b32 v4, v0 offset:swizzle(SWAP,2)", "SWAP,2", "SWAP,4"),
        (
            "gfx950",
            "v_mfma_f64_4x4x4_4b_f64 v[4:5], v[0:1], v[0:1], 0 neg:[1,0,0]",
            "1,0,0",
            "0,1,0",
        ),
        ("gfx950", "global_load_dword v4, v0, s[0:1] nt", " nt", ""),
        ("gfx950", "v_future_b32 v4, v0 magic:1", "magic:1", "magic:2"),
    ],
)
def test_no_modifier_escapes(cpu, code, old, new):
    shown = "s_wait_dscnt 0; ds_store_b32 v0, v4" if cpu == "gfx1250" else SHOW
    assert assembly_edited(f"{code}; {shown}", old, new, cpu) == REFUTED


def test_only_registers_that_hardware_fills_are_inputs():
    code = "v_writelane_b32 v9, s1, 0; ds_write_b32 v0, v9"
    assert assembly_edited(code, "v9", "v10") == PROVED
    assert assembly_edited(code, "s1", "s2") == REFUTED
    assert assembly_edited(code, "ds_write_b32 v0", "ds_write_b32 v1") == REFUTED
    assert assembly_edited("v_mov_b32 v1, ttmp7; ds_write_b32 v0, v1", "p7", "p8") == REFUTED
    assert (
        assembly_edited("v_xor_b32 v1, v7, v7; ds_write_b32 v0, v1", "v7, v7", "v7, v8") != PROVED
    )


def test_an_accumulator_may_live_in_either_file():
    before = "v_mfma_f32_32x32x8_f16 v[16:31], v[0:1], v[0:1], 0; ds_write_b32 v0, v17"
    after = """v_mfma_f32_32x32x8_f16 a[0:15], v[0:1], v[0:1], 0
        v_accvgpr_read_b32 v5, a1; ds_write_b32 v0, v5"""
    for cpu in ("gfx942", "gfx950"):
        assert assembly_status(before, after, cpu) == PROVED
        assert assembly_status(before, after.replace("v5, a1", "v5, a2"), cpu) == REFUTED


@pytest.mark.parametrize("word", ["v_future_b32 v4, v0", ".long 0x7e080300"])
def test_an_unknown_instruction_may_write_its_registers(word):
    code = f"v_mov_b32 v4, 1; v_mov_b32 v5, 1; {word}; ds_write_b32 v0, v4"
    assert assembly_edited(code, "ds_write_b32 v0, v4", "ds_write_b32 v0, v5") == REFUTED
    assert assembly_edited(code, "v_mov_b32 v4, 1", "v_mov_b32 v4, 2") == REFUTED


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("next_free_vgpr 96", "next_free_vgpr 72", PROVED),
        ("next_free_vgpr 96", "next_free_vgpr 66", REFUTED),
        ("next_free_vgpr 96", "next_free_vgpr 136", REFUTED),
        ("accum_offset 64", "accum_offset 40", REFUTED),
        ("next_free_sgpr 72", "next_free_sgpr 21", PROVED),
        ("next_free_sgpr 72", "next_free_sgpr 20", REFUTED),
        (".vgpr_count:     96", ".vgpr_count:     41", REFUTED),
        ("private_segment_fixed_size 64", "private_segment_fixed_size 0", PROVED),
        ("group_segment_fixed_size 1024", "group_segment_fixed_size 512", REFUTED),
        ("user_sgpr_count 8", "user_sgpr_count 6", REFUTED),
        ("workgroup_size: 1024", "workgroup_size: 256", REFUTED),
        ("\t.end_amdhsa", "\t.amdhsa_ieee_mode 0\n\t.end_amdhsa", REFUTED),
        ("\ts_endpgm", "\t.loc 1 2 3\n\t.p2align 4\n\ts_endpgm ; done", PROVED),
        ("\ts_endpgm", "\t.p2align\t5, , 4\n\ts_endpgm", PROVED),  # a loop's head on gfx950
        ("\ts_endpgm", "\t.p2align\t5, 0, 4\n\ts_endpgm", REFUTED),  # pads with other code
        ("\ts_endpgm", "\t.text\n\ts_endpgm", REFUTED),
        ("\n", "\r\n", PROVED),
    ],
)
def test_the_rest_of_the_file_is_compared(old, new, expected):
    text = kernel_text("s_mov_b32 s20, 1; v_mov_b32 v40, s20; v_accvgpr_write_b32 a3, v40")
    assert old in text
    assert file_verdict(text, text.replace(old, new)).status == expected


def test_the_header_for_preloaded_arguments_stays():
    code = """s_load_dword s2, s[0:1], 0x0; s_waitcnt lgkmcnt(0); s_branch .LBB0_0; .p2align 8
        .LBB0_0:; v_mov_b32 v1, s2; ds_write_b32 v0, v1"""
    preloads = "\t.amdhsa_user_sgpr_kernarg_preload_length 1\n\t.end_amdhsa"
    text = kernel_text(code).replace("\t.end_amdhsa", preloads)
    assert file_verdict(text, text.replace("v1", "v2")).status == PROVED
    assert file_verdict(text, text.replace("s2", "s9")).status == REFUTED
    assert file_verdict(text, text.replace(".p2align 8", "")).status == REFUTED


def test_the_entry_sequence_and_expert_mode_may_be_added():
    code = "ds_store_b32 v0, v0"
    entry = "s_mov_b64 s[64:65], 0; v_nop; global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE"
    expert = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"
    rounding = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 2"
    assert assembly_status(code, f"{entry}; {expert}; {code}", "gfx1250") == PROVED
    assert assembly_status(f"{entry}; {code}", code, "gfx1250") == REFUTED
    assert assembly_status(code, f"{rounding}; {code}", "gfx1250") == REFUTED


FAR = """s_cbranch_scc0 .LBB0_2; s_getpc_b64 s[20:21]; .Lpost_getpc0:
    s_add_u32 s20, s20, (.LBB0_1-.Lpost_getpc0)&4294967295
    s_addc_u32 s21, s21, (.LBB0_1-.Lpost_getpc0)>>32; s_setpc_b64 s[20:21]; .LBB0_2:"""


def test_a_far_jump_is_a_branch():
    code = (
        f"s_mov_b32 s30, 1; s_cmp_eq_u32 s0, 0; {{}}; {WRITE}; .LBB0_1:; v_mov_b32 v4, s30; {SHOW}"
    )
    before = code.format("s_cbranch_scc1 .LBB0_1")
    assert assembly_status(before, code.format(FAR)) == PROVED
    assert assembly_status(before, code.format(FAR.replace("scc0", "scc1"))) == REFUTED
    assert assembly_status(before, code.format(FAR).replace("s30", "s20")) == REFUTED
    misplaced = FAR.replace(
        "s_getpc_b64 s[20:21]; .Lpost_getpc0:", ".Lpost_getpc0:; s_getpc_b64 s[20:21]"
    )
    assert assembly_status(before, code.format(misplaced)) == UNDECIDED


def test_a_symbols_address_keeps_its_distance_from_the_counter():
    code = f"""s_getpc_b64 s[0:1]; s_add_u32 s0, s0, g@rel32@lo+4; s_addc_u32 s1, s1, g@rel32@hi+12
        {LOAD}; {SHOW}"""
    assert assembly_edited(code, "v6", "v7") == PROVED
    assert assembly_edited(code, "s[0:1]; s_add_u32", "s[0:1]; s_nop 0; s_add_u32") == REFUTED


def test_the_command_adds_what_lint_finds(tmp_path, capsys):
    code = "v_exp_f32 v1, v0; s_nop 0; v_add_f32 v2, v1, v1; ds_write_b32 v0, v2"
    paths = [tmp_path / name for name in ("a.s", "b.s", "c.s")]
    texts = code, code.replace("v2", "v3"), code.replace("s_nop 0;", "")
    for path, text in zip(paths, texts, strict=True):
        path.write_text(kernel_text(text))
    assert main(["check", str(paths[0]), str(paths[1])]) == 0
    assert main(["check", str(paths[0]), str(paths[2])]) == 1
    assert capsys.readouterr().out.startswith("@k: proved\n@k: refuted: line 5: ")


@pytest.mark.parametrize(
    ("cpu", "pause", "shorter"),
    [
        ("gfx950", "s_nop 3", "s_nop 2"),
        ("gfx942", "s_nop 0", ""),
        ("gfx1250", "v_nop", "s_nop 0"),
        ("gfx1250", "s_wait_alu depctr_sa_sdst(0)", "s_wait_alu depctr_va_vcc(0)"),
        ("gfx1250", "s_wait_alu depctr_va_vdst(0)", "s_wait_alu depctr_va_vdst(1)"),
    ],
)
def test_a_pause_that_no_rule_explains_keeps_its_neighbours(cpu, pause, shorter):
    first, second, other = "v_not_b32 v1, v0", "v_add_f32 v2, v0, v0", "v_mov_b32 v3, 1"
    code = f"{other}; {first}; {pause}; {second}"
    assert assembly_edited(code, "v1", "v7", cpu) == PROVED
    assert assembly_edited(code, pause, f"{pause}; {pause}", cpu) == PROVED
    assert assembly_edited(code, pause, shorter, cpu) == REFUTED
    assert assembly_edited(code, f"{first}; {pause}", f"{pause}; {first}", cpu) == REFUTED
    assert assembly_edited(code, f"{pause}; {second}", f"{second}; {pause}", cpu) == REFUTED


def test_a_pause_that_a_rule_explains_is_left_to_lint():
    code = "v_exp_f32 v1, v0; s_nop {}; v_add_f32 v2, v1, v1; v_not_b32 v3, v0"
    filled = "v_exp_f32 v1, v0; v_not_b32 v3, v0; v_add_f32 v2, v1, v1"
    assert assembly_status(code.format(0), filled) == PROVED
    assert assembly_status(code.format(1), filled) == REFUTED


def test_a_flag_is_still_read_before_what_follows_its_wait():
    code = f"ds_read_b32 v4, v0; s_waitcnt lgkmcnt(0); {LOAD}; {SHOW}"
    assert assembly_edited(code, "s_waitcnt lgkmcnt(0);", "") == REFUTED


@pytest.mark.parametrize(
    ("address", "other", "expected"),
    [
        ("v_and_b32 v1, 0xfc, v0", "ds_write_b32 v1, v0 offset:256", UNDECIDED),
        ("v_and_b32 v1, 0xfc, v0", "ds_write_b32 v1, v0 offset:252", REFUTED),
        ("v_and_b32 v1, 0x1fc, v0", "ds_write_b32 v1, v0 offset:256", REFUTED),
        ("v_mov_b32 v1, v0", "ds_write_b32 v1, v0 offset:4096", REFUTED),
        (
            "v_and_b32 v1, 63, v0; v_lshl_add_u32 v1, v1, 2, s1",
            "ds_write_b32 v1, v0 offset:256",
            UNDECIDED,
        ),
        (
            "v_and_b32 v1, 63, v0; v_lshl_add_u32 v1, v1, 3, s1",
            "ds_write_b32 v1, v0 offset:256",
            REFUTED,
        ),
        ("v_mov_b32 v1, s1; v_mov_b32 v2, s2", "ds_write_b32 v2, v0 offset:256", REFUTED),
        ("v_mov_b32 v1, s1", "ds_write2st64_b32 v1, v0, v0 offset0:1 offset1:2", UNDECIDED),
        ("v_mov_b32 v1, s1", "ds_write2_b32 v1, v0, v0 offset1:64", REFUTED),
        ("v_mov_b32 v1, s1; s_add_i32 m0, s1, 4", COPY, PROVED),
        ("v_mov_b32 v1, s1; s_add_i32 m0, s1, -4", COPY, REFUTED),
        ("v_mov_b32 v1, 256; s_mov_b32 m0, 0", COPY, PROVED),
        ("v_mov_b32 v1, 252; s_mov_b32 m0, 0", COPY, REFUTED),
        ("v_mov_b32 v1, 256; s_mov_b32 m0, 0", COPY.replace("dword", "dwordx4"), REFUTED),
    ],
)
def test_a_copy_passes_an_lds_access_if_no_lanes_can_meet(address, other, expected):
    read = "ds_read_b32 v4, v1"
    orders = (f"{address}; {a}; {b}; {SHOW}" for a, b in ((other, read), (read, other)))
    assert assembly_status(*orders) == expected


def test_a_ring_need_not_drain_for_a_read_of_another_slot():
    stage = f"s_movk_i32 m0, {{}}; {COPY}; s_waitcnt vmcnt(N); ds_read_b32 v4, v1 offset:{{}}"
    use = "s_waitcnt lgkmcnt(0); v_xor_b32 v5, v4, v5"
    body = "; ".join(f"{stage.format(256 * (n + 2) % 768, 256 * n)}; {use}" for n in range(3))
    ring = f"v_and_b32 v1, 0xfc, v0; .LBB0_1:; {body}; s_cbranch_scc1 .LBB0_1; {SHOW}"
    for count, expected in ((1, PROVED), (2, PROVED), (3, REFUTED)):
        assert assembly_status(ring.replace("N", "0"), ring.replace("N", str(count))) == expected
    stopped = ring.replace("s_cbranch", "s_barrier; s_cbranch")
    assert assembly_status(stopped.replace("N", "0"), stopped.replace("N", "2")) == REFUTED


def test_any_code_may_be_given_more_waits_and_nops():
    code = f"""{READ}; s_waitcnt lgkmcnt(1); s_set_gpr_idx_on s0, gpr_idx(SRC0); v_mov_b32 v5, v4
        s_set_gpr_idx_off; .long 0xd1000000; .long 0x00020100; {SHOW}"""
    assert assembly_edited(code, "lgkmcnt(1)", "lgkmcnt(0); s_nop 1") == PROVED
    assert assembly_edited(code, "lgkmcnt(1)", "lgkmcnt(2)") != PROVED
    assert assembly_edited(code, "v5, v4", "v5, v3") != PROVED
    assert assembly_edited(code, "0xd1000000;", "0xd1000000; s_nop 0;") != PROVED
    assert assembly_edited(f".long 0xbf820001; {READ}", READ, f"s_nop 0; {READ}") == UNDECIDED


def test_an_unexplained_wait_for_xcnt_stays_between_its_accesses():
    load, other = "global_load_b32 v4, v0, s[0:1]", "v_not_b32 v5, v0"
    code = f"{load}; {other}; s_wait_xcnt 0; global_store_b32 v0, v0, s[2:3]; s_wait_loadcnt 0"
    assert (
        assembly_edited(code, f"{other}; s_wait_xcnt 0", f"s_wait_xcnt 0; {other}", "gfx1250")
        == PROVED
    )
    assert assembly_edited(code, "s_wait_xcnt 0;", "", "gfx1250") == REFUTED
    assert assembly_edited(code, "s_wait_xcnt 0", "s_set_vgpr_msb 0", "gfx1250") == PROVED
    assert (
        assembly_edited(
            code, f"{load}; {other}; s_wait_xcnt 0", f"s_wait_xcnt 0; {load}", "gfx1250"
        )
        == REFUTED
    )


@pytest.mark.parametrize("move", ["v_movrels_b32 v8, v4", "v_movreld_b32 v4, v8; v_mov_b32 v8, v5"])
def test_an_index_may_reach_any_register(move):
    code = f"v_mov_b32 v4, 1; v_mov_b32 v5, 1; v_mov_b32 v9, 1; s_mov_b32 m0, s1; {move}"
    code += "; ds_store_b32 v0, v8"
    assert (
        assembly_edited(code, "s_mov_b32 m0, s1", "s_mov_b32 s9, s1; s_mov_b32 m0, s9", "gfx1250")
        == PROVED
    )
    for old, new in (("v9, 1", "v9, 2"), ("m0, s1", "m0, s2"), (move, move.replace("v4", "v5"))):
        assert assembly_edited(code, old, new, "gfx1250") == REFUTED
    assert (
        assembly_edited(code, move, "v_movreld_b32 v4, v8; v_mov_b32 v8, 1", "gfx1250") == REFUTED
    )


def test_a_fault_of_the_input_excuses_no_worse_one():
    code = "v_mfma_f32_32x32x8_f16 v[16:31], v[0:1], v[0:1], 0; s_nop 3; v_not_b32 v2, v16"
    before = parse_assembly(kernel_text(code))
    for old, new, expected in (("v2,", "v3,", PROVED), ("s_nop 3", "s_nop 2", REFUTED)):
        after = parse_assembly(kernel_text(code.replace(old, new)))
        assert with_lint(check_assembly(before, after), before, after)[0].status == expected
