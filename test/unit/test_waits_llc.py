"""Lint's wait rules and `insert_waits`, against llc's si-insert-waitcnts on random code.

docs/waits.md lists the deliberate differences, which the generators here avoid or the tests name.
"""

import functools
import random

import pytest
from support import llc, mir_text

from mirtools.check.lint.waits import check_waits
from mirtools.passes.lower.waits import insert_waits
from mirtools.target.assembly import parse_code
from mirtools.target.issued import IssuedCode

EXEC = "implicit $exec"
FLOAT = f"implicit $mode, {EXEC}"
ADDRESS = f"$vgpr20_vgpr21, 0, 0, {EXEC}"
RESOURCE = "$sgpr8_sgpr9_sgpr10_sgpr11"
EXPERT = "S_SETREG_IMM32_B32 2, 2074, implicit-def $mode, implicit $mode"
HEADER = "machineFunctionInfo:\n  isEntryFunction: true\n"
MODES = [("gfx942", False), ("gfx950", False), ("gfx1250", False), ("gfx1250", True)]


def instruction(rng, cpu):
    a, b = (f"$vgpr{rng.randrange(8)}" for _ in range(2))
    scalar = f"$sgpr{rng.randrange(4, 7)}"
    form = "VBUFFER_OFFEN" if cpu == "gfx1250" else "OFFEN"
    return rng.choice(
        [
            f"{a} = GLOBAL_LOAD_DWORD {ADDRESS}",
            f"{a} = GLOBAL_LOAD_DWORD_SADDR $sgpr0_sgpr1, {b}, 0, 0, {EXEC}",
            f"$vgpr2_vgpr3 = GLOBAL_LOAD_DWORDX2 {ADDRESS}",
            f"{a} = BUFFER_LOAD_DWORD_{form} {b}, {RESOURCE}, {scalar}, 0, 0, 0, {EXEC}",
            f"GLOBAL_STORE_DWORD $vgpr20_vgpr21, {a}, 0, 0, {EXEC}",
            f"{a} = SCRATCH_LOAD_DWORD {b}, 0, 0, {EXEC}, implicit $flat_scr",
            f"{a} = DS_READ_B32_gfx9 {b}, 0, 0, {EXEC}",
            f"{a} = DS_BPERMUTE_B32 $vgpr20, {b}, 0, {EXEC}",
            f"DS_WRITE_B32_gfx9 $vgpr20, {a}, 0, 0, {EXEC}",
            f"{a} = V_MOV_B32_e32 {b}, {EXEC}",
            f"{a} = V_MOV_B32_e32 {scalar}, {EXEC}",
            f"{a} = V_EXP_F32_e32 {b}, {FLOAT}",
            f"$vgpr4_vgpr5 = V_FLOOR_F64_e32 $vgpr6_vgpr7, {FLOAT}",
            f"{scalar} = S_MOV_B32 1",
            f"{scalar} = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0",
            f"{a} = FLAT_LOAD_DWORD {ADDRESS}, implicit $flat_scr",
        ]
    )


def body(rng, cpu, blocks):
    lines = []
    for number in range(blocks):
        lines.append(f"bb.{number}:")
        lines += ["  " + instruction(rng, cpu) for _ in range(rng.randrange(2, 24 // blocks))]
        if blocks > 1:
            lines.append(f"  S_CBRANCH_SCC1 %bb.{rng.randrange(1, blocks + 1)}, implicit $scc")
    return "\n".join([*lines, f"bb.{blocks}:", "  S_ENDPGM 0"])


@functools.cache
def llc_output(cpu, is_expert, blocks):
    rng = random.Random(3)
    text = "".join(mir_text(body(rng, cpu, blocks), f"f{n}", HEADER) for n in range(100))
    flags = ["-amdgpu-expert-scheduling-mode"] * is_expert
    return llc(text, cpu, "-x=mir", "-run-pass=si-insert-waitcnts", *flags)


def is_wait(instr):
    return instr.opcode.startswith("S_WAIT")


def without_waits(function):
    bare = function.clone()
    for block in bare.blocks:
        block.instructions = [instr for instr in block if not is_wait(instr)]
    return bare


def faults(function, target):
    return list(check_waits(IssuedCode(function, target)))


def is_newer_rule(fault, target):
    """llc 22 lets a load overwrite what the VALU reads, and takes any wait for one on vm_vsrc."""
    is_valu = "VALU" in target.desc(fault.cause).flags
    return fault.rule == "expert-wait" and ("have read it" in fault.message or not is_valu)


def overwrites_lds_load(code, place):
    """llc waits between two LDS loads of one register, although they finish in order."""
    loaded = [i.operands[0].name for i in code[: place + 1] if i.opcode[:2] == "DS" and i.defs()]
    return code[place].opcode[:2] == "DS" and loaded[-1:] and loaded[-1] in loaded[:-1]


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize(("cpu", "is_expert"), MODES)
def test_lint_passes_what_llc_returns(cpu, is_expert, blocks):
    code = parse_code(llc_output(cpu, is_expert, blocks), cpu=cpu)
    found = [fault for f in code.module.functions for fault in faults(f, code.target)]
    assert [fault.message for fault in found if not is_newer_rule(fault, code.target)] == []


@pytest.mark.parametrize(("cpu", "is_expert"), MODES)
def test_lint_errs_just_where_llc_first_waits(cpu, is_expert):
    code = parse_code(llc_output(cpu, is_expert, 1), cpu=cpu)
    compared = 0
    for function in code.module.functions:
        waits = [place for place, instr in enumerate(function.walk()) if is_wait(instr)]
        bare = without_waits(function)
        lines = list(bare.walk())
        found = faults(bare, code.target)
        errors = [lines.index(fault.instr) for fault in found if fault.severity == "error"]
        if found and is_newer_rule(found[0], code.target) and errors[:1] != waits[:1]:
            continue
        if errors[:1] != waits[:1]:
            assert overwrites_lds_load(lines, waits[0]), function.name
        compared += 1
    assert compared > 70


@pytest.mark.parametrize(("cpu", "is_expert"), MODES)
def test_most_of_llcs_waits_are_missed_when_removed(cpu, is_expert):
    code = parse_code(llc_output(cpu, is_expert, 3), cpu=cpu)
    waits = noticed = 0
    for function in code.module.functions[:50]:
        known = faults(function, code.target)
        for block in function.blocks:
            whole = block.instructions
            for wait in filter(is_wait, whole):
                block.instructions = [instr for instr in whole if instr is not wait]
                waits += 1
                noticed += faults(function, code.target) != known
            block.instructions = whole
    # The rest wait for what another wait, or a branch, has already ended.
    assert waits > 100
    assert noticed > 0.75 * waits


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize(("cpu", "is_expert"), MODES)
def test_llc_adds_nothing_to_our_waits_but_where_it_is_cautious(cpu, is_expert, blocks):
    code = parse_code(llc_output(cpu, is_expert, blocks), cpu=cpu)
    theirs = ours = 0
    for function in code.module.functions:
        bare = without_waits(function)
        insert_waits(bare, code.target)
        assert faults(bare, code.target) == []
        assert insert_waits(bare, code.target) == []
        theirs += sum(map(is_wait, function.walk()))
        ours += sum(map(is_wait, bare.walk()))
    assert ours <= theirs * (1.2 if is_expert else 1), (ours, theirs)
