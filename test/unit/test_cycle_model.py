"""The cycle model: small loops worked out from its constants, the simulator, and llc."""

import gzip
import random
import re
import statistics
import sys

import pytest
from support import CORPUS, ROOT, kernel, llc

from mirtools import CompileOptions, compile_file
from mirtools.analysis.cycles import CAUSES, model_function
from mirtools.mir import parse_mir
from mirtools.target.assembly import parse_assembly
from mirtools.target.prepare import prepare

WMMA = "v_wmma_f32_16x16x32_f16 v[{0}:{1}], v[32:39], v[40:47], v[{0}:{1}]"
FIRST, SECOND = WMMA.format(8, 15), WMMA.format(16, 23)
MFMA = "v_mfma_f32_16x16x32_f16 v[8:11], v[32:35], v[40:43], v[8:11]"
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
        (ADDS, 9, {}),
        (["v_add_f32_e32 v0, v0, v1"], 5, {"dependency": 3}),
        (["v_exp_f32_e32 v2, v0", "v_exp_f32_e32 v3, v0"], 4, {"alu-busy": 1}),
        ([FIRST, SECOND], 16, {"matrix-busy": 13}),
        # The window 0EIIEEIIV admits four vector instructions, and a fifth only after it.
        ([FIRST, *ADDS[:3]], 8, {"window": 3}),
        ([FIRST, *ADDS[:5]], 11, {"window": 4}),
        ([LDS_LOAD, "s_wait_dscnt 0x0"], 52, {"lds-wait": 49}),
        ([LDS_LOAD, "s_wait_dscnt 0x1"], 26, {"lds-wait": 23}),
        ([LDS_LOAD] * 16, 50, {"lds-queue": 33}),
        (["global_load_b32 v4, v[2:3], off", "s_wait_loadcnt 0x0"], 502, {"vmem-wait": 499}),
        (["s_load_b32 s0, s[2:3], 0x0", "s_wait_kmcnt 0x0"], 22, {"smem-wait": 19}),
        # A queue of 16 lets two iterations through every 500 cycles, or sixteen.
        ([COPY] * 8, 250, {"vmem-queue": 241}),
        ([COPY], 32, {"vmem-queue": 30}),
        ([COPY] * 16, 500, {"vmem-queue": 483}),
        (["v_add_f32_e32 v2, s0, v1", "s_mov_b32 s1, 0"], 7, {"va-ssrc": 4}),
        ([ADDS[0], "s_wait_alu depctr_va_vdst(0)"], 22, {"va-vdst": 19}),
        ([ADDS[0], "s_delay_alu instid0(VALU_DEP_1)", ADDS[1]], 8, {"delay": 4}),
        (["s_nop 3"], 5, {}),
    ],
)
def test_a_small_loop_stalls_as_its_constants_say(lines, cycles, stalls):
    loop = loop_of(lines)
    assert (loop.cycles, loop.stalls) == (cycles, stalls)


def test_a_mode_switch_is_free_unless_it_follows_an_lds_access():
    switch = "s_set_vgpr_msb 0"
    assert loop_of([ADDS[0], switch, *ADDS[1:]]).cycles == 9
    assert loop_of([LDS_LOAD, switch, *ADDS[1:]]).cycles == 10


def test_an_mfma_shadow_takes_plain_instructions_but_not_packed_ones():
    assert loop_of([MFMA, ADDS[0]], "gfx950").cycles == 4
    assert loop_of([MFMA, "v_pk_add_f32 v[50:51], v[0:1], v[2:3]"], "gfx950").cycles == 6


def test_memory_latencies_scale():
    lines = [LDS_LOAD, "s_wait_dscnt 0x0"]
    assert [loop_of(lines, latency_scale=scale).cycles for scale in (0.5, 2)] == [27, 102]


def test_a_wait_for_a_copy_is_charged_on_request():
    lines = [COPY, "s_wait_asynccnt 0x0", "s_nop 63"]
    assert (loop_of(lines).cycles, loop_of(lines).copy_exposure) == (67, 499)
    assert loop_of(lines, copy_waits=True).cycles == 67 + 499


def test_the_bound_names_what_sets_it():
    assert (loop_of([FIRST, SECOND]).bound, loop_of([FIRST, SECOND]).bound_by) == (16, "matrix")
    chain = loop_of(["v_add_f32_e32 v0, v2, v1", "v_add_f32_e32 v2, v0, v1"])
    assert (chain.bound, chain.bound_by) == (10, "recurrence")


def test_an_unknown_instruction_is_named_and_takes_a_cycle():
    timing = model(looped([*ADDS, "v_frobnicate v60, v0"]))
    assert [(name.lower(), count) for name, count in timing.unknown.items()] == [
        ("v_frobnicate", 1)
    ]
    assert timing.loop_cycles == 10


def test_an_inner_loop_is_not_counted_in_the_outer_one():
    timing = model(looped([*ADDS, ".LBB0_2:", "s_nop 9", "s_cbranch_vccz .LBB0_2"]))
    assert [(loop.depth, loop.cycles) for loop in timing.loops] == [(1, 9), (2, 11)]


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
    loop = loop_of(lines)
    assert loop.cycles == sum(item.slots + item.stall for item in loop.instructions)
    assert all((item.cause in CAUSES) == (item.stall > 0) for item in loop.instructions)
    assert loop.bound <= loop.cycles


def test_the_model_agrees_with_the_simulator():
    sys.path.append(str(ROOT / "benchmarks"))
    import calibration

    for names in (calibration.kernel_names(), calibration.held_out()):
        pairs = [[calibration.measure(name, s) for s in calibration.SCHEDULERS] for name in names]
        errors = [sample.error for pair in pairs for sample in pair]
        assert statistics.median(errors) <= 0.05
        assert statistics.quantiles(errors, n=10)[-1] <= 0.15
        for slow, fast in (sorted(pair, reverse=True) for pair in pairs):
            assert slow.simulated <= 1.05 * fast.simulated or slow.modelled > fast.modelled


def test_the_simulator_comments_are_not_read():
    path = CORPUS / "simulated" / "gemm_f16_64x64x128_w4_s2.default.s.gz"
    text = gzip.decompress(path.read_bytes()).decode()
    assert model(text).loop_cycles == model(re.sub(";.*", "", text)).loop_cycles == 704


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
