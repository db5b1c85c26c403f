"""Control flow, loops, def-use, liveness, pressure and occupancy, against definitions and llc."""

import random
import re

import numpy
import pytest
from support import dump, function_of, kernel, llc

from mirtools.analysis import Analyses, Pressure
from mirtools.mir import parse_instruction, parse_mir
from mirtools.passes.stage import Stage
from mirtools.target import get_target
from mirtools.target.assembly import parse_assembly
from mirtools.target.occupancy import Occupancy


def analyse(body, cpu="gfx1250"):
    return Analyses.of(*function_of(body, cpu))


def random_function(rng, physical=False):
    """Any control flow, also irreducible and unreachable, over three registers of two dwords."""

    def register():
        number, part = rng.randrange(3), rng.choice([0, 1, None])
        if physical:
            parts = [0, 1] if part is None else [part]
            return "$" + "_".join(f"vgpr{2 * number + part}" for part in parts)
        return f"%{number}" + ("" if part is None else f".sub{part}") + ":vreg_64"

    count, lines = rng.randint(1, 8), []
    for number in range(count):
        successors = rng.sample(range(1, count), min(count - 1, rng.choice([0, 1, 2, 2, 2])))
        edges = ", ".join(f"%bb.{other}({rng.randint(1, 9)})" for other in successors)
        lines += [f"bb.{number}:", f"  successors: {edges}"]
        for _ in range(rng.randrange(4)):
            result = register()
            lines.append(
                f"  {'undef ' * ('.' in result and rng.random() < 0.3)}{result} = KILL {register()}"
            )
    return analyse("\n".join(lines))


def reachable(successors, starts, without=None):
    seen, pending = set(), [start for start in starts if start != without]
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += [other for other in successors[node] if other != without]
    return seen


def test_dominators_and_loops_meet_their_definitions():
    loops = 0
    for seed in range(300):
        analyses = random_function(random.Random(seed))
        flow = analyses.control_flow
        live = reachable(flow.successors, [0])
        assert set(flow.order) == live
        expected = {}
        for above in flow.blocks:
            dominated = live - reachable(flow.successors, [0], without=above)
            assert dominated == {b for b in flow.blocks if analyses.dominators.dominates(above, b)}
            if latches := dominated.intersection(flow.predecessors[above]):
                expected[above] = {above} | reachable(flow.predecessors, latches, above) & live
        assert {loop.header: set(loop.blocks) for loop in analyses.loops} == expected
        for number in flow.blocks:
            assert analyses.loops.depth(number) == sum(number in body for body in expected.values())
        loops += len(expected)
    assert loops > 200


def test_frequencies_solve_the_flow_equations():
    analyses = analyse(
        """
        bb.0:
          successors: %bb.1(3), %bb.5(1)
        bb.1:
          successors: %bb.2(1), %bb.3(1)
        bb.2:
          successors: %bb.2(7), %bb.4(1)
        bb.3:
          successors: %bb.4(3), %bb.5(1)
        bb.4:
          successors: %bb.1(9), %bb.5(1)
        bb.5:
          S_ENDPGM 0
        bb.6:
          successors: %bb.5
        """
    )
    chances = analyses.control_flow.probabilities
    inflow = numpy.array([[chances[a].get(b, 0) for a in range(7)] for b in range(7)])
    expected = numpy.linalg.solve(numpy.eye(7) - inflow, numpy.eye(7)[0])
    assert list(analyses.frequencies.values()) == pytest.approx(expected)
    assert [(loop.header, loop.depth, loop.preheader) for loop in analyses.loops] == [
        (1, 1, None),
        (2, 2, None),
    ]


def test_successors_are_inferred_from_branches_and_fall_through():
    analyses = analyse(
        """
        bb.0:
        bb.1:
          S_CBRANCH_SCC1 %bb.1, implicit $scc
        bb.2:
          S_ENDPGM 0
        bb.3:
          S_BRANCH %bb.2
        """
    )
    assert analyses.control_flow.successors == {0: (1,), 1: (1, 2), 2: (), 3: (2,)}
    assert [loop.preheader for loop in analyses.loops] == [0]


def dwords(operand, whole=False):
    if operand.is_physical:
        return {("vgpr", int(number)) for number in re.findall(r"\d+", operand.name)}
    parts = [int(operand.subreg[3])] if operand.subreg and not whole else [0, 1]
    return {(operand.name, part) for part in parts}


def readers(analyses, block, start, dword):
    """The instructions that read a dword before it is lost, on any path from a point."""
    found, seen, pending = set(), set(), [(block.number, start)]
    while pending:
        number, index = point = pending.pop()
        if point in seen:
            continue
        seen.add(point)
        for instr in analyses.function.block(number).instructions[index:]:
            result, source = instr.operands
            if dword in dwords(source):
                found.add(instr)
            if dword in dwords(result, whole=result.is_undef):
                break
        else:
            pending += [(other, 0) for other in analyses.control_flow.successors[number]]
    return found


@pytest.mark.parametrize("physical", [False, True])
def test_liveness_and_reaching_definitions_follow_every_path(physical):
    everything = [("vgpr", n) if physical else (f"%{n // 2}", n % 2) for n in range(6)]
    reads = 0
    for seed in range(150):
        analyses = random_function(random.Random(seed), physical)
        reaching = {instr: set() for instr in analyses.function.walk()}
        for block in analyses.function.blocks:
            for index, instr in enumerate(block):
                expected = {}
                for key, part in everything:
                    if readers(analyses, block, index, (key, part)):
                        expected[key] = expected.get(key, 0) | 3 << 2 * part
                assert analyses.liveness.live_before(block, index) == expected, seed
                for dword in dwords(instr.operands[0]):
                    for reader in readers(analyses, block, index + 1, dword):
                        reaching[reader].add(instr)
        for instr, writers in reaching.items():
            (use,) = (s for s in analyses.def_use.uses(instr.operands[1].name) if s.instr is instr)
            assert {site.instr for site in analyses.def_use.reaching_defs(use)} == writers, seed
            reads += len(writers)
    assert reads > 500


def test_a_phi_reads_its_inputs_at_the_end_of_their_blocks():
    analyses = analyse(
        """
        bb.0:
          %0:vgpr_32 = IMPLICIT_DEF
        bb.1:
          %1:vgpr_32 = PHI %0, %bb.0, %2, %bb.1
          %2:vgpr_32 = COPY %1
          S_CBRANCH_SCC1 %bb.1, implicit undef $scc
        bb.2:
          S_ENDPGM 0
        """
    )
    assert analyses.liveness.live_out == {0: {"%0": 3}, 1: {"%2": 3}, 2: {}}
    assert analyses.liveness.live_in[1] == {}
    (use,) = analyses.def_use.uses("%2")
    assert analyses.def_use.reaching_defs(use) == [analyses.def_use.only_def("%2")]
    assert analyses.peak_pressure == Pressure(vgpr=1)


KERNELS = ["gfx950/attn_bf16_128x64_d64_w4_s1", "gfx1250/mx_fp8_mixed_4x2"]


@pytest.mark.parametrize("name", KERNELS)
def test_physical_liveness_lies_within_llcs_live_ins(name):
    function, target = dump(kernel(name), Stage.POST_RA)
    analyses = Analyses.of(function, target)
    found = stated = 0
    for block in function.blocks:
        for bank in Pressure._fields:
            mask = 0
            for live_in in block.live_ins:
                if (lanes := analyses.lanes.of(live_in.name)).key == bank:
                    mask |= lanes.mask & (live_in.lanes or -1) << lanes.start
            ours = analyses.liveness.live_in[block.number].get(bank, 0)
            # A packed instruction may name a pair of which one register was never written.
            never_written = analyses.liveness.live_in[0].get(bank, 0)
            assert (ours & ~mask & never_written).bit_count() <= 2
            assert not ours & ~mask & ~never_written, (block, bank)
            found, stated = found + ours.bit_count(), stated + mask.bit_count()
    assert found > 0.95 * stated > 0


@pytest.mark.parametrize("name", KERNELS)
def test_registers_and_occupancy_are_llcs(name):
    function, target = dump(kernel(name), Stage.POST_RA)
    analyses = Analyses.of(function, target)
    (stated,) = parse_assembly(llc(kernel(name).read_text(), target.cpu)).resources.values()
    assert analyses.registers[:2] == (stated.vgprs, stated.agprs or 0)
    assert analyses.waves == stated.occupancy
    assert 0.8 * stated.vgprs < analyses.peak_pressure.vgpr <= stated.vgprs


def test_pressure_counts_dead_results_and_early_clobbers():
    analyses = analyse(
        """
        %0:vreg_128 = IMPLICIT_DEF
        %1:sreg_64 = IMPLICIT_DEF
        early-clobber %2:vreg_64 = COPY %0.sub0_sub1
        %3:areg_64 = COPY %2
        S_ENDPGM 0, implicit %3.sub1, implicit %1, implicit $vcc
        """,
        "gfx950",
    )
    curve = analyses.pressure(analyses.function.blocks[0])
    assert curve == [(4, 0, 0), (2, 0, 2), (4, 0, 2), (2, 2, 2), (0, 1, 2)]


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_occupancy_is_llcs_for_random_kernels(cpu):
    rng, cases, text = random.Random(0), [], ""
    for number in range(150):
        threads = rng.choice([64, 128, 192, 256, 512, 1024])
        most = min(256, 2048 * 64 // threads)
        vgprs, sgprs = rng.randint(3, rng.choice([40, most])), rng.choice([20, 94, 95, 102])
        agprs = rng.choice([0, rng.randint(1, 200)]) if cpu == "gfx950" and threads <= 256 else 0
        lds = rng.choice([0, 4096, 20000, 65536, 160000])
        clobbers = [f"v{vgprs - 1}", f"s{sgprs - 1}", *[f"a{agprs - 1}"] * bool(agprs)]
        attributes = f'"amdgpu-flat-work-group-size"="{rng.choice([1, threads])},{threads}"'
        attributes += f' "amdgpu-lds-size"="{lds}"'
        attributes += rng.choice(
            ["", "", ' "amdgpu-waves-per-eu"="1,2"', ' "amdgpu-waves-per-eu"="1"']
        )
        constraints = ",".join(f"~{{{name}}}" for name in clobbers)
        text += f"define amdgpu_kernel void @k{number}() {attributes} {{\n"
        text += f'  call void asm sideeffect "", "{constraints}"()\n  ret void\n}}\n'
        cases.append((f"k{number}", (vgprs, agprs, sgprs)))
    stated = parse_assembly(llc(text, cpu)).resources
    module = parse_mir(llc(text, cpu, Stage.POST_RA.stop_flag))
    for name, registers in cases:
        limits = Occupancy.of(module.function(name), get_target(cpu))
        assert limits.waves(*registers) == stated[name].occupancy, (
            registers,
            module.ir.attributes(name),
        )
    assert len({resources.occupancy for resources in stated.values()}) > 5


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_a_budget_is_the_most_registers_that_keep_the_occupancy(cpu):
    limits = Occupancy(get_target(cpu).hardware, 1, 8, 1024 if cpu == "gfx1250" else 512)
    for waves in range(2, 9):
        vgprs, sgprs = limits.vgpr_budget(waves), limits.sgpr_budget(waves)
        assert limits.waves(vgprs, sgprs=sgprs) >= waves > limits.waves(vgprs + 1)


def test_results_are_cached_until_the_function_changes():
    function, target = function_of("$vgpr0 = COPY $vgpr1\nS_ENDPGM 0")
    first = Analyses.of(function, target)
    assert Analyses.of(function, target).liveness is first.liveness
    assert first.liveness.live_in[0] == {"vgpr": 0b1100}
    function.blocks[0].instructions[0].operands = parse_instruction("$vgpr0 = COPY $vgpr2").operands
    assert Analyses.of(function, target).liveness.live_in[0] == {"vgpr": 0b110000}
    second = Analyses.of(function, target)
    function.restore(function.clone())
    assert Analyses.of(function, target) is not second
