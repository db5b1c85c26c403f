"""amdgpu-vgpr-msb-affinity against llc's allocator, on real kernels and seeded random functions."""

import random
import re

import pytest
from support import KERNELS, dump, function_of, kernel, llc, mir_text, run_pass

from mirtools import Analyses, CompileOptions, compile_file
from mirtools.mir import format_mir, parse_mir
from mirtools.passes import Stage
from mirtools.passes.affinity.allocator import Allocator
from mirtools.passes.affinity.clusters import Footprint, find_clusters, pack_hot_clusters
from mirtools.passes.affinity.graph import build_graph, find_value_groups
from mirtools.passes.affinity.hints import hinted_allocation, unhinted_allocation
from mirtools.passes.affinity.ranges import LiveRanges
from mirtools.passes.affinity.stream import read_stream
from mirtools.target.assembly import parse_assembly
from mirtools.target.prepare import prepare
from mirtools.target.registers import PhysReg

PASS = "amdgpu-vgpr-msb-affinity"
CLASSES = {1: "vgpr_32", 2: "vreg_64_align2", 8: "vreg_256_align2", 32: "vreg_1024_align2"}
EXEC = "implicit $exec"
WMMA = "V_WMMA_F32_16X16X64_FP8_FP8_w32_threeaddr"
KERNEL_HEADER = "tracksRegLiveness: true\nmachineFunctionInfo:\n  isEntryFunction: true\n"
IR = """--- |
  define amdgpu_kernel void @f() "amdgpu-flat-work-group-size"="32,32" { ret void }
...
"""


def parts_of(body):
    function, target = function_of(body)
    values = LiveRanges(function, target).values
    blocks = read_stream(function, target, values)
    return values, build_graph(blocks), find_value_groups(blocks, list(values.values()))


def weights_of(body):
    return {" ".join(sorted(v.name for v in pair)): w for pair, w in parts_of(body)[1].items()}


def defs(*widths):
    return "".join(f"%{n}:{CLASSES[width]} = IMPLICIT_DEF\n" for n, width in enumerate(widths))


def read(name):
    return f"$sgpr0 = V_READFIRSTLANE_B32 {name}, {EXEC}\n"


def test_neighbours_in_a_slot_attract_by_their_width():
    assert weights_of(defs(1, 1) + read("%0") + read("%1") + read("%0")) == {"%0 %1": 288}
    assert weights_of(defs(32, 32) + read("%0.sub0") + read("%1.sub0")) == {"%0 %1": 8 * 144}


def test_slots_that_change_together_share_one_switch():
    compare = f"$sgpr0 = V_CMP_LT_U32_e64 %{{}}, %{{}}, {EXEC}\n"
    body = defs(1, 1, 1, 1) + compare.format(0, 1) + compare.format(2, 3)
    assert weights_of(body) == {"%0 %2": 72, "%1 %3": 72}


def test_a_physical_register_breaks_a_run():
    assert weights_of(defs(1, 1) + read("%0") + read("$vgpr0") + read("%1")) == {}


def test_a_loop_weighs_sixteen_times():
    loop = f"bb.1:\n{read('%0')}{read('%1')}S_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.2:\nS_ENDPGM 0"
    assert weights_of(f"bb.0:\n{defs(1, 1)}{loop}") == {"%0 %1": 16 * 144}


def test_the_address_of_an_lds_load_weighs_double():
    load = f"%2:vreg_64_align2 = DS_READ_B64_gfx9 %1, 0, 0, {EXEC}\n"
    assert weights_of(defs(1, 1) + read("%0") + load) == {"%0 %1": 288}


def test_a_chain_of_accumulators_counts_once():
    step = f"early-clobber %{{}}:{CLASSES[8]} = {WMMA} %0, %0, 8, %{{}}, 0, 0, 0, 0, {EXEC}\n"
    _, _, groups = parts_of(defs(8, 8) + step.format(2, 1) + step.format(3, 2) + read("%3.sub0"))
    assert sorted(map(len, groups)) == [1, 3]
    assert Footprint.of(max(groups, key=len)).peak == 8


@pytest.mark.parametrize(("balanced", "expected"), [(False, [0, 0]), (True, [0, 1])])
def test_clusters_stop_at_the_cap_and_are_packed(balanced, expected):
    order = [0, 1, 0, 1, 2, 3, 2, 3]
    end = "S_ENDPGM 0, " + ", ".join(f"implicit %{n}" for n in range(4))
    _, graph, groups = parts_of(defs(*[32] * 4) + "".join(read(f"%{n}.sub0") for n in order) + end)
    clusters = find_clusters(groups, graph, 64)
    assert [sorted(value.name for value in item.values) for item in clusters] in (
        [["%0", "%1"], ["%2", "%3"]],
        [["%2", "%3"], ["%0", "%1"]],
    )
    assert list(pack_hot_clusters(clusters, [256, 256], balanced).groups.values()) == expected


def random_function(rng):
    """Values of mixed widths with random lives. Some are copies, which take no hint."""
    lines, live = [], []
    for number in range(90):
        width = rng.choice([1, 1, 1, 2, 8, 8, 32])
        alike = [other for other, size in live if size == width]
        source = f"COPY %{rng.choice(alike)}" if alike and rng.random() < 0.15 else "IMPLICIT_DEF"
        lines.append(f"%{number}:{CLASSES[width]} = {source}")
        lines.append(f"S_NOP {number}, implicit %{number}")
        live.append((number, width))
        if rng.random() < 0.3:
            lines.append(f"S_SLEEP 0, implicit %{live.pop(rng.randrange(len(live)))[0]}")
    lines.append("S_ENDPGM 0, " + ", ".join(f"implicit %{number}" for number, _ in live))
    return parse_mir(IR + mir_text("\n".join(lines), header=KERNEL_HEADER))


def allocated_by_llc(module):
    flags = ("-x=mir", "-start-before=greedy,2", "-stop-after=virtregrewriter,2")
    text = llc(format_mir(module), "gfx1250", *flags, "-verify-machineinstrs")
    return {
        f"%{n}": int(first) for n, first in re.findall(r"S_NOP (\d+), [a-z ]+\$vgpr(\d+)", text)
    }


@pytest.mark.parametrize("seed", range(12))
def test_llc_allocates_as_predicted_with_and_without_hints(seed):
    rng = random.Random(seed)
    module = random_function(rng)
    function = module.functions[0]
    ranges = LiveRanges(function, prepare(module, "gfx1250"))
    allocator = Allocator(ranges, 1024, 0)
    unhinted = unhinted_allocation(allocator).first
    assert allocated_by_llc(module) == {value.name: first for value, first in unhinted.items()}

    groups = {value: rng.randrange(3) for value in ranges.values.values()}
    hinted = hinted_allocation(allocator, groups, 1024, ()).first
    function.prefer_registers(
        {v.name: PhysReg("vgpr", at, v.width).name for v, at in hinted.items() if v.takes_hint}
    )
    assert allocated_by_llc(module) == {value.name: first for value, first in hinted.items()}


def test_only_hints_change_and_a_second_run_keeps_them():
    function, target = dump(kernel("gfx1250/gemm_fp8_256x128x128_w4_s2"), Stage.PRE_RA)
    body = function.fingerprint()
    assert run_pass(PASS, function, target, Stage.PRE_RA)[-1].kind == "applied"
    hints = dict(function.virtual_registers)
    assert function.fingerprint() == body
    for name, declared in hints.items():
        if declared.preferred.startswith("$vgpr"):
            assert target.reg_class(declared.reg_class).contains(declared.preferred), name
    assert run_pass(PASS, function, target, Stage.PRE_RA)[-1].kind == "missed"
    assert function.virtual_registers == hints


def final_figures(path, enabled):
    """Whether a plan was kept, then the switches in loops, the occupancy and the spills."""
    options = CompileOptions(cpu="gfx1250", passes=[PASS], pass_options={PASS: enabled})
    result = compile_file(path, options)
    code = parse_assembly(result.output.decode(), path.name, "gfx1250")
    (function,) = code.module.functions
    loops, stated = Analyses.of(function, code.target).loops, code.resources[function.name]
    looped = [instr for block in function.blocks if loops.depth(block.number) for instr in block]
    kept = any((remark.kind, remark.pass_name) == ("applied", PASS) for remark in result.remarks)
    switches = sum(instr.opcode == "S_SET_VGPR_MSB" for instr in looped)
    return kept, switches, stated.occupancy, stated.vgpr_spills


def plan_pays_if_kept(path):
    kept, switches, *resources = final_figures(path, True)
    if kept:
        _, unhinted, *unhinted_resources = final_figures(path, False)
        assert switches < unhinted, path.stem
        assert resources == unhinted_resources, path.stem
    return kept


def test_a_plan_lowers_the_switches_of_a_loop():
    assert plan_pays_if_kept(kernel("gfx1250/gemm_fp8_256x128x128_w4_s2"))


@pytest.mark.corpus
def test_every_plan_that_is_kept_lowers_the_switches_in_loops():
    assert sum(plan_pays_if_kept(path) for path in KERNELS if path.parent.name == "gfx1250") >= 3
