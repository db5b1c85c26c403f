"""The scheduler's search on random loops, with the checker and llc's verifier as oracles."""

import random
from statistics import geometric_mean, median

import pytest
from support import KERNELS, dump, function_of, kernel, llc, run_pass

from mirtools import CompileOptions, compile_file
from mirtools.analysis import Analyses
from mirtools.analysis.cycles import model_function
from mirtools.analysis.cycles.encode import Encoder
from mirtools.analysis.cycles.engine import Conditions, run
from mirtools.analysis.cycles.launch import Launch
from mirtools.mir import Module, format_mir
from mirtools.passes import Stage
from mirtools.passes.coexec.body import Body
from mirtools.passes.coexec.kernels.records import CYCLE
from mirtools.passes.coexec.problem import Workspace
from mirtools.passes.coexec.search import Search
from mirtools.passes.lower import lift
from mirtools.passes.registers.reordering import Reordering
from mirtools.target.assembly import parse_assembly
from mirtools.target.kernel import state_launch

HEADER = "tracksRegLiveness: true\nmachineFunctionInfo: { isEntryFunction: true }\n"
QUICK = {"coexec-scheduler-effort": 0.1}


def tuple_of(first, width):
    return "$" + "_".join(f"vgpr{first + offset}" for offset in range(width))


def random_instruction(rng, cpu, registers):
    def one(width=1):
        return tuple_of(rng.randrange(2, registers - width + 1, min(width, 2)), width)

    width = rng.choice((1, 2, 4))
    bits, offset = 32 * width, 16 * rng.randrange(8)
    lds = f"(s{bits}), addrspace 3)"
    size = 8 if cpu == "gfx1250" else 4
    a, b, c = (tuple_of(first, size) for first in rng.sample(range(8, registers - 7, 8), 3))
    multiply = {
        "gfx1250": f"early-clobber {c} = V_WMMA_F32_16X16X32_F16_w32_twoaddr 8, {a}, 8, {b}, "
        f"8, {c}, 0, 0, 0, 0, implicit $exec",
        "gfx950": f"{c} = V_MFMA_F32_16X16X32_F16_vgprcd_e64 {a}, {b}, {c}, 0, 0, 0, "
        "implicit $mode, implicit $exec",
    }
    load = f"{one(width)} = DS_READ_B{bits}_gfx9 $vgpr0, {offset}, 0, implicit $exec :: (load {lds}"
    tied = one()
    return rng.choices(
        [
            load,
            f"DS_WRITE_B{bits}_gfx9 $vgpr0, {one(width)}, 0, 0, implicit $exec :: (store {lds}",
            f"{one()} = GLOBAL_LOAD_DWORD {one(2)}, 0, 0, implicit $exec "
            ":: (load (s32), addrspace 1)",
            f"{one()} = V_ADD_U32_e32 {one()}, {one()}, implicit $exec",
            f"{tied} = nofpexcept V_FMAC_F32_e32 {one()}, {one()}, {tied}, "
            "implicit $mode, implicit $exec",
            f"{one()} = nofpexcept V_EXP_F32_e32 {one()}, implicit $mode, implicit $exec",
            f"{one(2)} = V_MOV_B64_e32 {one(2)}, implicit $exec",
            f"{one()} = V_ADD_U32_e32 $sgpr0, {one()}, implicit $exec",
            "$sgpr0 = S_ADD_I32 $sgpr0, 1, implicit-def dead $scc",
            multiply[cpu],
            rng.choice(("SCHED_BARRIER 0", "SCHED_BARRIER 2", "ATOMIC_FENCE 5, 2")),
        ],
        (30, 3, 3, 12, 5, 5, 6, 3, 3, 8, 1),
    )[0]


def random_loop(seed, cpu):
    """A loop of one or two blocks. With 64 registers it has none to spare."""
    rng = random.Random(seed)
    registers = rng.choice((32, 64, 64))
    live = ", ".join(f"$vgpr{n}" for n in range(registers)) + ", $sgpr0"
    kept = ", ".join(f"implicit $vgpr{n}" for n in rng.sample(range(registers), 4))
    lines = ["bb.0:", f"  liveins: {live}"]
    blocks = rng.randint(1, 2)
    for number in range(1, blocks + 1):
        lines += [f"bb.{number}:", f"  liveins: {live}"]
        lines += ["  " + random_instruction(rng, cpu, registers) for _ in range(rng.randint(5, 70))]
    lines += [
        "  S_CMP_LT_I32 $sgpr0, 9, implicit-def $scc",
        "  S_CBRANCH_SCC1 %bb.1, implicit $scc",
    ]
    lines += [f"bb.{blocks + 1}:", f"  liveins: {live}", f"  S_ENDPGM 0, {kept}"]
    return function_of("\n".join(lines), cpu, HEADER)


def schedule_random_loops(cpu, seeds):
    """Each must be proved, verify and keep its occupancy. Returns their ratios of clocks."""
    functions, ratios = [], []
    for seed in seeds:
        function, target = random_loop(seed, cpu)
        # At full occupancy little is to be gained, so most of the loops may give up their waves.
        waves = 1 if seed % 4 else Analyses(function, target).waves
        before = model_function(function, target, final=False, waves_per_simd=waves)
        options = QUICK | {"coexec-scheduler-occupancy": waves}
        run_pass("coexec-scheduler", function, target, Stage.POST_RA, options)
        assert Analyses(function, target).waves >= waves
        after = model_function(function, target, final=False, waves_per_simd=waves)
        assert after.loop_clocks_at_twice_latency <= 1.01 * before.loop_clocks_at_twice_latency
        ratios.append(after.loop_clocks / before.loop_clocks)
        functions.append(format_mir(Module([function], function.ir)))
    text = "".join(item.replace(" f\n", f" f{n}\n", 1) for n, item in enumerate(functions))
    llc(text, cpu, "-x=mir", "-run-pass=none", "-verify-machineinstrs")
    return ratios


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_random_loops_are_proved_and_no_slower(cpu):
    ratios = schedule_random_loops(cpu, range(16))
    assert max(ratios) <= 1.01
    assert geometric_mean(ratios) < 0.9


def test_an_order_that_does_not_pack_is_approached_safely(monkeypatch):
    monkeypatch.setattr(Reordering, "assign", lambda self, orders: None)
    assert geometric_mean(schedule_random_loops("gfx1250", range(100, 110))) < 0.9


def test_the_search_repeats():
    texts = set()
    for _ in range(2):
        function, target = random_loop(3, "gfx1250")
        run_pass("coexec-scheduler", function, target, Stage.POST_RA, QUICK)
        texts.add(format_mir(Module([function], function.ir)))
    assert len(texts) == 1


def test_machine_code_searches_as_python_does():
    function, target = random_loop(5, "gfx1250")
    body = Body(function, target, function.blocks[1:2])
    program = Encoder(function, target, final=False).encode(body.instrs)
    compiled, interpreted = (
        Search(Workspace(program, body.predecessors(False), interpreted=flag), [body.order])
        for flag in (False, True)
    )
    start = compiled.best
    assert compiled.improve(8000) == interpreted.improve(8000) != start


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_the_estimate_is_the_engine_s_time_for_one_wave_on_each_simd(cpu):
    errors = []
    for seed in range(10):
        function, target = random_loop(seed, cpu)
        body = Body(function, target, function.blocks[1:2])
        program = Encoder(function, target, final=False).encode(body.instrs)
        workspace = Workspace(program, body.predecessors(False))
        workspace.problem.exposure_price = 0
        for order in (body.order, Search(workspace, [body.order]).improve(20_000).order):
            period = run(program, Conditions(Launch(1, 4)), order).period
            errors.append(abs(workspace.time(order) / CYCLE / period - 1))
    assert median(errors) < 0.005
    assert sorted(errors)[-3] < 0.05


def scheduled(lines, lds_bytes):
    """The opcodes of a gfx950 loop after the search, and its timing before and after."""
    text = "\n".join(["f:", ".LBB0_1:", *lines, "s_cbranch_scc1 .LBB0_1", "s_endpgm"])
    code = parse_assembly(text, "loop.s", "gfx950")
    [function] = code.module.functions
    state_launch(function, lds_bytes, 256)
    lift(function, code.target)
    before = model_function(function, code.target, final=False)
    run_pass("coexec-scheduler", function, code.target, Stage.POST_RA, {})
    opcodes = [instr.opcode for instr in function.walk()]
    return opcodes, before, model_function(function, code.target, final=False)


MFMA = "v_mfma_f32_16x16x32_f16 v[8:11], v[12:15], v[16:19], v[8:11]"


def test_copies_are_spread_among_mfmas_but_not_put_off():
    copies = ["global_load_lds_dwordx4 v[0:1], off"] * 8
    lines = ["s_waitcnt vmcnt(0)", "s_barrier", *copies, *[MFMA] * 100]
    opcodes, before, after = scheduled(lines, 160 << 10)
    assert before.matrix_efficiency < 0.9 < 0.96 < after.matrix_efficiency
    assert after.loop_clocks_at_twice_latency <= before.loop_clocks_at_twice_latency
    last_copy = max(at for at, opcode in enumerate(opcodes) if "LOAD_LDS" in opcode)
    assert sum("MFMA" in opcode for opcode in opcodes[last_copy:]) >= 70


def test_a_loop_at_its_limit_is_ordered_for_a_unit_that_is_not_full():
    lines = ["ds_read_b128 v[12:15], v0", "s_waitcnt lgkmcnt(0)", MFMA, MFMA] * 4
    _, before, after = scheduled(lines, 0)
    assert after.loop_clocks == before.loop_clocks == before.loops[0].limit
    assert after.loop_cycles < 0.8 * before.loop_cycles


def compiled(path, **pass_options):
    flags = ["-verify-machineinstrs"]
    options = CompileOptions(cpu=path.parent.name, pass_options=pass_options, llc_flags=flags)
    result = compile_file(path, options)
    assert not [remark for remark in result.remarks if "rewrite dropped" in remark.message]
    return result.functions[0]


def test_the_search_can_run_before_allocation_too():
    function = compiled(
        kernel("gfx950/gated_bf16_128x64x64_w4_s2"), **QUICK, **{"coexec-scheduler-virtual": 1}
    )
    assert function.after.loop_cycles < 0.9 * function.before.loop_cycles


@pytest.mark.corpus
@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_the_corpus_beats_llc(cpu):
    functions = [compiled(path) for path in KERNELS if path.parent.name == cpu]
    ratios = [item.after.time_ratio(item.before) for item in functions]
    assert all(item.after.occupancy >= item.before.occupancy for item in functions)
    assert max(ratios) <= 1.01
    assert geometric_mean(ratios) <= 0.95


def test_copies_sink_past_barriers_only_if_that_is_assumed():
    path = kernel("gfx1250/gemm_f16_256x256x64_w4_s2")
    orders = []
    for sinks in (0, 1):
        options = QUICK | {"amdgpu-sink-async-copies": sinks, "coexec-scheduler-occupancy": 1}
        function, target = dump(path, Stage.POST_RA)
        run_pass("coexec-scheduler", function, target, Stage.POST_RA, options)
        opcodes = (instr.opcode for instr in function.walk())
        orders.append([name for name in opcodes if "ASYNC_TO_LDS" in name or "BARRIER" in name])
    original = (instr.opcode for instr in dump(path, Stage.POST_RA)[0].walk())
    assert orders[0] == [name for name in original if "ASYNC_TO_LDS" in name or "BARRIER" in name]
    assert orders[1] != orders[0]
