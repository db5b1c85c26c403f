"""The cycle model: small loops worked out from its constants, the simulator, and llc."""

import gzip
import importlib
import random
import re
import statistics
import sys

import pytest
from support import CORPUS, ROOT, SHARED, function_of, kernel, llc

from mirtools import CompileOptions, compile_file
from mirtools.analysis.cycles import CAUSES, model_function
from mirtools.mir import parse_mir
from mirtools.target.assembly import parse_assembly
from mirtools.target.kernel import state_launch
from mirtools.target.prepare import prepare

WMMA = "v_wmma_f32_16x16x32_f16 v[{0}:{1}], v[32:39], v[40:47], v[{0}:{1}]"
FIRST, SECOND = WMMA.format(8, 15), WMMA.format(16, 23)
MFMA = "v_mfma_f32_16x16x32_f16 v[8:11], v[32:35], v[40:43], v[8:11]"
LONG_MFMA = "v_mfma_f32_32x32x16_f16 v[8:23], v[32:35], v[40:43], v[8:23]"
PACKED = "v_pk_mul_f32 v[60:61], v[0:1], v[2:3]"
EXP = "v_exp_f32_e32 v60, v0"
BRANCH = 9  # cycles, on gfx1250
ADDS = [f"v_add_f32_e32 v{50 + n}, v0, v1" for n in range(8)]
LDS_LOAD = "ds_load_b32 v2, v0"
COPY = "global_load_async_to_lds_b32 v0, v[2:3], off"


def model(text, cpu="gfx1250", **options):
    code = parse_assembly(text, "test.s", cpu)
    return model_function(code.module.functions[0], code.target, **options)


def looped(lines):
    return "\n".join(["f:", ".LBB0_1:", *lines, "s_cbranch_scc1 .LBB0_1", "s_endpgm", ""])


def loop_of(lines, cpu="gfx1250", **options):
    [loop] = model(looped(lines), cpu, **options).loops
    return loop


@pytest.mark.parametrize(
    ("lines", "cycles", "stalls"),
    [
        (ADDS, 8 + BRANCH, {}),
        (["v_add_f32_e32 v0, v0, v1"] * 2, 6 + BRANCH, {"dependency": 4}),
        (["v_exp_f32_e32 v2, v0", "v_exp_f32_e32 v3, v0"], 3 + BRANCH, {"alu-busy": 1}),
        ([FIRST, SECOND], 9 + BRANCH, {"matrix-busy": 7}),
        # The window 0EIIEEIIV admits four vector instructions, and a fifth only after it.
        ([FIRST, *ADDS[:4]], 8 + BRANCH, {"window": 3}),
        ([FIRST, *ADDS[:5]], 10 + BRANCH, {"window": 4}),
        ([*ADDS[:4], PACKED, FIRST], 8 + BRANCH, {"matrix-busy": 2}),
        ([FIRST, FIRST, FIRST], 48, {"dependency": 45 - BRANCH}),
        ([LDS_LOAD, "s_wait_dscnt 0x0"], 51 + BRANCH, {"lds-wait": 49}),
        ([LDS_LOAD] * 16, 50, {"lds-queue": 34 - BRANCH}),
        (["global_load_b32 v4, v[2:3], off", "s_wait_loadcnt 0x0"], 510, {"vmem-wait": 499}),
        (["s_load_b32 s0, s[2:3], 0x0", "s_wait_kmcnt 0x0"], 21 + BRANCH, {"smem-wait": 19}),
        ([COPY, "s_wait_asynccnt 0x0"], 501 + BRANCH, {"copy-wait": 499}),
        # A queue of 16 lets two iterations through every 500 cycles, or sixteen.
        ([COPY] * 8, 250, {"vmem-queue": 242 - BRANCH}),
        ([COPY], 32, {"vmem-queue": 31 - BRANCH}),
        (["v_add_f32_e32 v2, s0, v1", "s_mov_b32 s1, 0"], 6 + BRANCH, {"va-ssrc": 4}),
        ([ADDS[0], "s_wait_alu depctr_va_vdst(0)"], 21 + BRANCH, {"va-vdst": 19}),
        ([ADDS[0], "s_delay_alu instid0(VALU_DEP_1)", ADDS[1]], 7 + BRANCH, {"delay": 4}),
        (["s_nop 3"], 4 + BRANCH, {}),
    ],
)
def test_a_small_loop_stalls_as_its_constants_say(lines, cycles, stalls):
    loop = loop_of(lines)
    assert (loop.cycles, loop.stalls) == (cycles, stalls)


def test_a_mode_switch_is_free_unless_it_follows_an_lds_access():
    switch = "s_set_vgpr_msb 0"
    assert loop_of([ADDS[0], switch, *ADDS[1:]]).cycles == 8 + BRANCH
    assert loop_of([LDS_LOAD, switch, *ADDS[1:]]).cycles == 9 + BRANCH


def test_an_lds_load_waits_for_a_wmma_only_outside_expert_mode():
    text = looped([FIRST, LDS_LOAD])
    expert = text.replace("f:", "f:\ns_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2")
    assert model(text).loops[0].stalls == {"after-matrix": 8 + 28 - 1}
    assert model(expert).loops[0].stalls == {}


def per_group(lines, cpu="gfx950", waves=1):
    """The clocks that one more copy of `lines` adds to a loop."""
    options = {"waves_per_simd": waves, "waves_per_workgroup": 4}
    short, long = (loop_of(lines * count, cpu, **options).clocks for count in (16, 32))
    return round((long - short) / 16)


@pytest.mark.parametrize(
    ("lines", "cpu", "clocks"),
    [
        ([MFMA, *ADDS[:2]], "gfx950", 16),
        ([MFMA, *ADDS[:3]], "gfx950", 20),
        ([LONG_MFMA, *ADDS[:6]], "gfx950", 32),
        ([LONG_MFMA, EXP, EXP, EXP], "gfx950", 32),
        ([LONG_MFMA, "v_pk_add_f32 v[50:51], v[0:1], v[2:3]"], "gfx950", 44 + 4),
        (["v_mfma_f32_16x16x16_bf16 v[8:11], v[32:33], v[40:41], v[8:11]", EXP], "gfx942", 20),
        (["ds_read_b128 v[4:7], v0"], "gfx950", 16),
        (["ds_read_b64 v[4:5], v0"], "gfx950", 8),
        (["ds_read_b128 v[4:7], v0"], "gfx942", 32),
        (["ds_load_b128 v[4:7], v0"], "gfx1250", 8),
        (["global_load_dwordx4 v[4:7], v[0:1], off"], "gfx950", 64),
        (["global_load_dword v4, v[0:1], off"], "gfx950", 16),
        (["ds_read_b128 v[4:7], v0", "s_waitcnt lgkmcnt(0)"], "gfx950", 52),
    ],
)
def test_the_published_rates_hold(lines, cpu, clocks):
    assert per_group(lines, cpu) == clocks


def test_spread_loads_hide_behind_mfmas_and_bunched_ones_do_not():
    load = "global_load_dwordx4 v[4:7], v[0:1], off"
    spread, bunched = (
        loop_of(lines, "gfx950", waves_per_simd=1)
        for lines in ([load, *[MFMA] * 8] * 8, [load] * 8 + [MFMA] * 64)
    )
    assert (spread.limit, spread.limit_by) == (bunched.limit, bunched.limit_by) == (1024, "matrix")
    assert spread.matrix_efficiency > 0.98
    assert bunched.clocks > 1024 + 4 * 64


STALLING = ["ds_read_b32 v2, v0", "s_waitcnt lgkmcnt(0)"] * 4 + [MFMA] * 14


def test_another_workgroup_fills_a_stall():
    one, two = (loop_of(STALLING, "gfx950", waves_per_simd=waves) for waves in (1, 2))
    assert one.matrix_efficiency < 0.55 < 0.9 < two.matrix_efficiency
    assert one.cycles == two.cycles


def test_a_barrier_keeps_waves_in_step_unless_they_play_ping_pong():
    phases = [*STALLING[:8], "s_barrier", *STALLING[8:], "s_barrier"]
    options = {"waves_per_simd": 2, "waves_per_workgroup": 8}
    assert loop_of(phases, "gfx950", **options).matrix_efficiency < 0.7
    skipped = "f:\ns_cbranch_scc0 .LBB0_3\ns_barrier\n.LBB0_3:\ns_nop 0"
    staggered = model(looped(phases).replace("f:", skipped), "gfx950", **options)
    assert staggered.matrix_efficiency > 0.9


def test_work_between_signal_and_wait_hides_a_barrier():
    signal, wait = "s_barrier_signal -1", "s_barrier_wait -1"
    joined, split = (
        loop_of(lines, waves_per_simd=1).clocks
        for lines in ([signal, wait, *ADDS * 3], [signal, *ADDS * 3, wait])
    )
    assert (joined, split) == (18 + 25 + BRANCH, 26 + BRANCH)


def test_priority_decides_which_wave_gets_a_unit():
    def stall_of_mfmas(priority):
        lines = [f"s_setprio {priority}", *[MFMA] * 8, "s_setprio 1", *[EXP] * 16]
        loop = loop_of(lines, "gfx950", waves_per_simd=2)
        return sum(item.stall_clocks for item in loop.instructions if item.unit == "matrix")

    assert stall_of_mfmas(3) < stall_of_mfmas(0)


def test_the_lds_of_the_launch_limits_the_waves():
    code = parse_assembly(looped([MFMA]), "test.s", "gfx950")
    [function] = code.module.functions
    state_launch(function, 60 << 10, 256)
    assert model_function(function, code.target).waves_per_simd == 2


def test_long_instructions_across_a_fetch_boundary_cost_a_cycle():
    text = looped(["v_pk_mul_f32 v[0:1], v[0:1], v[2:3]"] * 16)
    assert model(text, "gfx950").loops[0].stalls == {}
    assert model(text.replace("f:", "f:\ns_nop 0"), "gfx950").loops[0].stalls == {"fetch": 4}


def test_memory_latencies_scale():
    lines = [LDS_LOAD, "s_wait_dscnt 0x0"]
    cycles = [loop_of(lines, latency_scale=scale).cycles - BRANCH for scale in (0.5, 2)]
    assert cycles == [26, 101]
    assert loop_of(lines, waves_per_simd=1).clocks_at_twice_latency == 101 + BRANCH


def test_a_wait_for_a_copy_is_left_out_on_request():
    lines = [COPY, "s_wait_asynccnt 0x0", "s_nop 63"]
    free, charged = loop_of(lines, copy_waits=False), loop_of(lines)
    assert (free.cycles, free.copy_exposure) == (66 + BRANCH, 499)
    assert (charged.cycles, charged.copy_exposure) == (66 + BRANCH + 499, 499)


@pytest.mark.parametrize("left", range(4))
def test_a_sync_waits_as_the_wait_that_it_becomes(left):
    load = "$vgpr{} = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec"
    lines = [load.format(2), load.format(3), f"SYNC .loads, {left}"]
    body = "bb.0:\nbb.1:\n  " + "\n  ".join([*lines, "S_BRANCH %bb.1"])
    [predicted] = model_function(*function_of(body, "gfx950"), final=False).loops
    loads = [f"global_load_dword v{n}, v[0:1], off" for n in (2, 3)]
    assert predicted.cycles == loop_of([*loads, f"s_waitcnt vmcnt({left})"], "gfx950").cycles


def test_a_loop_that_takes_no_time_ends():
    function, target = function_of("bb.0:\n  successors: %bb.0", "gfx1250")
    assert model_function(function, target).loop_cycles == 0


def test_a_call_is_known_and_counted():
    timing = model(looped(["s_swap_pc_i64 s[30:31], s[0:1]"]))
    assert (timing.unknown, timing.loops[0].calls, timing.loop_cycles) == ({}, 1, 3 * BRANCH)


def test_a_cycle_with_two_ways_in_is_named():
    text = looped([FIRST, ".LBB0_2:", SECOND]).replace("f:", "f:\ns_cbranch_vccz .LBB0_2")
    timing = model(text)
    assert (timing.loops, timing.irreducible) == ((), ((1, 2),))
    assert model(looped([FIRST])).irreducible == ()


def test_the_bound_names_what_sets_it():
    assert (loop_of([FIRST, SECOND]).bound, loop_of([FIRST, SECOND]).bound_by) == (16, "matrix")
    chain = loop_of(["v_add_f32_e32 v0, v2, v1", "v_add_f32_e32 v2, v0, v1"])
    assert (chain.bound, chain.bound_by) == (10, "recurrence")


def test_an_unknown_instruction_is_named_and_takes_a_cycle():
    timing = model(looped([*ADDS, "v_frobnicate v60, v0"]))
    assert [(name.lower(), count) for name, count in timing.unknown.items()] == [
        ("v_frobnicate", 1)
    ]
    assert timing.loop_cycles == 9 + BRANCH


def test_an_inner_loop_is_not_counted_in_the_outer_one():
    timing = model(looped([*ADDS, ".LBB0_2:", "s_nop 9", "s_cbranch_vccz .LBB0_2"]))
    assert [(loop.depth, loop.cycles) for loop in timing.loops] == [
        (1, 8 + BRANCH),
        (2, 10 + BRANCH),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_cycles_are_accounted_for_and_never_beat_the_bound(seed):
    rng = random.Random(seed)
    lines = []
    for _ in range(rng.randint(1, 40)):
        a, b, c = (rng.randrange(4, 8) for _ in range(3))
        lines += rng.choice(
            [
                [f"v_add_f32_e32 v{a}, v{b}, v{c}"],
                [f"v_exp_f32_e32 v{a}, v{b}"],
                [f"v_mul_lo_u32 v{a}, s0, v{b}"],
                ["s_add_co_i32 s0, s0, 1"],
                [f"ds_load_b32 v{a}, v{b}", "s_wait_dscnt 0x0"],
                [f"ds_store_b32 v{a}, v{b}"],
                [FIRST],
                [SECOND],
                [COPY],
            ]
        )
    loop = loop_of(lines, waves_per_simd=rng.randint(1, 6), waves_per_workgroup=rng.choice((4, 8)))
    assert loop.cycles == sum(item.slots + item.stall for item in loop.instructions)
    assert all((item.cause in CAUSES) == (item.stall > 0) for item in loop.instructions)
    assert loop.bound <= loop.cycles
    assert loop.clocks == pytest.approx(sum(item.clocks for item in loop.instructions))
    assert loop.limit <= 1.02 * loop.clocks


def benchmark(name):
    sys.path.append(str(ROOT / "benchmarks"))
    return importlib.import_module(name)


def test_one_wave_agrees_with_the_simulator_in_expert_mode():
    calibration = benchmark("calibration")
    pairs = calibration.measure_all([]).values()
    samples = [sample for pair in pairs for sample in pair]
    assert statistics.median(sample.error for sample in samples) <= 0.02
    errors = [sample.error_without_copy_waits for sample in samples]
    assert statistics.quantiles(errors, n=10, method="inclusive")[-1] <= 0.05
    assert max(errors) <= 0.21
    for fast, slow in map(sorted, pairs):
        assert slow.simulated <= 1.05 * fast.simulated or slow.modelled > fast.modelled


@pytest.mark.outside
def test_the_model_agrees_with_hardware():
    measured = benchmark("measured")
    samples = measured.measure(SHARED / "measured", [])
    assert max(abs(sample.error) for sample in measured.family(samples, "gluon")) <= 0.08
    for prefix, tolerance in measured.FAMILIES.items():
        errors = [abs(sample.error) for sample in measured.family(samples, prefix)]
        assert statistics.median(errors) <= tolerance
    assert all(fast.modelled < slow.modelled for fast, slow in measured.clear_pairs(samples))


def test_the_simulator_comments_are_not_read():
    path = CORPUS / "simulated" / "gemm_f16_64x64x128_w4_s2.default.s.gz"
    text = gzip.decompress(path.read_bytes()).decode()
    assert model(text).loop_cycles == model(re.sub(";.*", "", text)).loop_cycles


@pytest.mark.parametrize(
    "name",
    [
        "gfx1250/attn_f16_64x64_d64_w4_s1",
        "gfx1250/gemm_f16_128x128x32_w4_s2_dbg",
        "gfx1250/lds_prefetch_4x4x2",
        "gfx950/attn_bf16_128x64_d64_w4_s1",
        "gfx950/gated_bf16_128x64x64_w4_s2",
    ],
)
def test_what_llc_and_the_safe_lowering_will_insert_is_predicted(name):
    path = kernel(name)
    cpu = path.parent.name
    module = parse_mir(llc(path.read_text(), cpu, "-stop-after=postmisched"))
    predicted = model_function(module.functions[0], prepare(module, cpu), final=False)
    lowering = ["amdgpu-lower-vgpr-encoding"] if cpu == "gfx1250" else []
    safe = compile_file(path, CompileOptions(cpu=cpu, passes=lowering))
    final = model(safe.output.decode(), cpu)
    assert predicted.loop_cycles == pytest.approx(final.loop_cycles, rel=0.05)
