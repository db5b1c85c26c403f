"""Properties of amdgpu-vgpr-recolor, on random programs and on the corpus."""

import re

import pytest
from recolor_programs import RandomMir, random_kernel, stores_of
from support import KERNELS, function_of, kernel, llc, run_pass

from mirtools import Analyses, CompileOptions, Module, Stage, compile_text, format_mir, parse_mir
from mirtools.analysis.cycles import model_function
from mirtools.driver.measure import measure
from mirtools.passes.recolor.prices import block_prices
from mirtools.passes.vgpr_encoding import count_switches
from mirtools.target.assembly import parse_assembly
from mirtools.target.prepare import prepare

RECOLOR = "amdgpu-vgpr-recolor"
SLOWDOWN = f"{RECOLOR}-max-slowdown"
LOWERING = "amdgpu-lower-vgpr-encoding"
TRACKED = "tracksRegLiveness: true\n"


def compiled(ir, name):
    """The assembly after one pass, which the checker, lint and llc's verifier have accepted."""
    options = CompileOptions(cpu="gfx1250", passes=[name], llc_flags=["-verify-machineinstrs"])
    result = compile_text(ir, options)
    assert not [str(r) for r in result.remarks if r.kind == "warning" and r.pass_name != "llc"]
    return result.output.decode()


def figures_of(assembly):
    """The figures of the only function, and its switches in loops."""
    code = parse_assembly(assembly, "<assembly>", "gfx1250")
    (function,) = code.module.functions
    loops = Analyses.of(function, code.target).loops
    looping = [instr for block in function.blocks if loops.depth(block.number) for instr in block]
    return measure(code)[function.name], sum(i.opcode == "S_SET_VGPR_MSB" for i in looping)


def compared(ir):
    """The figures with the pass, having asserted that they are no worse than without it."""
    without, without_in_loops = figures_of(compiled(ir, LOWERING))
    figures, in_loops = figures_of(compiled(ir, RECOLOR))
    assert figures.switches <= without.switches and in_loops <= without_in_loops
    assert figures.occupancy >= without.occupancy
    assert (figures.spills, figures.scratch_bytes) == (without.spills, without.scratch_bytes)
    return figures.switches, in_loops, without.switches


def scheduled(name):
    text = llc(kernel(f"gfx1250/{name}").read_text(), "gfx1250", "-stop-after=postmisched")
    module = parse_mir(text)
    return module.functions[0], prepare(module, "gfx1250")


def test_random_programs_store_the_same_in_every_lane():
    functions = []
    for seed in range(30):
        function, target = function_of(RandomMir(seed).body, header=TRACKED)
        original = function.clone()
        remarks = run_pass(RECOLOR, function, target, Stage.POST_RA, {SLOWDOWN: 1000})
        assert [remark.kind for remark in remarks] == ["applied"]
        for masks in ([5, 3, 6], [9, 4, 14], [0, 1, 7], [15, 0, 2]):
            assert stores_of(function, masks) == stores_of(original, masks), seed
        before, after = (sum(count_switches(f, target).values()) for f in (original, function))
        assert after < before
        text = format_mir(Module([function], function.ir))
        functions.append(re.sub(r"name: +f\b", f"name: f{seed}", text))
    llc("".join(functions), "gfx1250", "-x=mir", "-run-pass=machineverifier")


def test_the_lane_machine_sees_lanes_that_a_partial_write_keeps():
    body = """
        $vgpr0 = V_MOV_B32_e32 0, implicit $exec
        $vgpr1 = V_MOV_B32_e32 1, implicit $exec
        $vgpr2 = V_MOV_B32_e32 2, implicit $exec
        $sgpr9 = S_AND_SAVEEXEC_B32 $sgpr0, implicit-def $exec, implicit-def $scc, implicit $exec
        X = V_MOV_B32_e32 3, implicit $exec
        $exec_lo = S_OR_B32 $exec_lo, $sgpr9, implicit-def $scc
        DS_WRITE_B32_gfx9 $vgpr0, X, 0, 0, implicit $exec
    """
    one, other = (function_of(re.sub(r"\bX\b", name, body))[0] for name in ("$vgpr1", "$vgpr2"))
    assert stores_of(one, [15]) == stores_of(other, [15])
    assert stores_of(one, [5]) != stores_of(other, [5])


@pytest.mark.parametrize("seed", [2, 3])
def test_kernels_with_branches_calls_asm_and_whole_wave_code_gain(seed):
    switches, _, without = compared(random_kernel(seed))
    assert switches < without


def test_descriptor_counts_the_registers_in_use():
    assembly = compiled(kernel("gfx1250/lds_prefetch_8x8x1").read_text(), RECOLOR)
    highest = max(int(number) for number in re.findall(r"/\*v\[?(?:\d+:)?(\d+)\]?\*/", assembly))
    assert re.search(rf"\.amdhsa_next_free_vgpr {highest + 1}\n", assembly)
    assert re.search(rf"\.vgpr_count: +{highest + 1}\n", assembly)


def test_a_full_register_file_keeps_its_occupancy_and_pairs():
    """332 VGPRs give three waves, and so do only 4 more."""
    ir = kernel("gfx1250/gemm_bf16_128x128x128_w4_s2").read_text()
    without, recolored = compiled(ir, LOWERING), compiled(ir, RECOLOR)
    (before, before_in_loops), (after, in_loops) = figures_of(without), figures_of(recolored)
    assert after.occupancy == before.occupancy == 3
    assert in_loops < before_in_loops / 2
    assert after.loop_cycles <= before.loop_cycles
    assert recolored.count("v_dual_") >= without.count("v_dual_")


def test_loads_do_not_land_on_pending_valu_results():
    """In this loop, a free register is most often one that an address was just computed in."""
    ir = kernel("gfx1250/gemm_f16_256x256x64_w8_s2_nn").read_text()
    before, after = (figures_of(compiled(ir, name))[0] for name in (LOWERING, RECOLOR))
    assert after.loop_cycles <= before.loop_cycles


def test_a_loop_that_would_slow_down_keeps_its_registers():
    def cycles(function, target):
        return [loop.cycles for loop in model_function(function, target, final=False).loops]

    messages = []
    for seed in range(20):
        function, target = function_of(RandomMir(seed).body, header=TRACKED)
        original = function.clone()
        options = {SLOWDOWN: 0}
        messages += (r.message for r in run_pass(RECOLOR, function, target, Stage.POST_RA, options))
        assert all(map(int.__le__, cycles(function, target), cycles(original, target)))
        assert stores_of(function, [5, 3, 6]) == stores_of(original, [5, 3, 6])
    assert any("keeps its registers" in message for message in messages)


def test_a_nearly_full_register_file_is_still_packed():
    switches, in_loops, without = compared(random_kernel(8))
    assert switches < without and in_loops <= 10


def test_a_small_kernel_is_untouched():
    ir = kernel("gfx1250/lds_prefetch_4x4x2").read_text()
    assert compiled(ir, RECOLOR) == compiled(ir, LOWERING)


def test_effort_is_repeatable_and_zero_changes_nothing():
    original, target = scheduled("gemm_f16_256x128x64_w4_s2")
    results = []
    for effort in (0, 1, 1, 6):
        function = original.clone()
        run_pass(RECOLOR, function, target, Stage.POST_RA, {f"{RECOLOR}-effort": effort}, False)
        results.append(function)
    none, once, again, more = (function.fingerprint() for function in results)
    assert none == original.fingerprint()
    assert once == again != none
    assert more != once


def test_deep_loops_keep_their_order_of_weight():
    prices = block_prices({0: 1, 1: 32, 2: 1024, 3: 4096 * 4096, 4: 0}, 64)
    assert 0 < prices[4] < prices[0] < prices[1] < prices[2] < prices[3] == 64 * prices[0]


@pytest.mark.corpus
def test_corpus_keeps_under_45_percent_of_the_switches_and_30_in_loops():
    straight, recolored = [], []
    for path in (path for path in KERNELS if path.parent.name == "gfx1250"):
        figures, in_loops = figures_of(llc(path.read_text(), "gfx1250"))
        if figures.vgprs > 256:
            counts = compared(path.read_text())
            if not figures.spills:
                straight.append((figures.switches, in_loops))
                recolored.append(counts[:2])
    assert len(straight) == 17
    for column, share in enumerate((0.45, 0.30)):
        assert sum(row[column] for row in recolored) <= share * sum(row[column] for row in straight)
