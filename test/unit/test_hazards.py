"""Spacing rules and padding, with llc's hazard recogniser as the oracle."""

import random

import pytest
from support import function_of, llc, mir_text

from mirtools.check.lint import lint_function
from mirtools.mir import format_mir, parse_mir
from mirtools.passes.lower.nops import insert_nops
from mirtools.target import PhysReg, get_target
from mirtools.target.prepare import prepare

PLACES = {"vdst": 0, "src0": 64, "src1": 96, "src2": 128, "idx": 160}
# The matrix_a_fmt or cbsz that each F8F6F4 opcode's name implies.
FORMATS = {"f8": 0, "f6": 2, "f4": 4}


def vgprs(first, count=1):
    return PhysReg("vgpr", first, count).name


def matrix(target, opcode, **places):
    """The MIR of a matrix instruction whose operands start at PLACES, or at `places`."""
    desc, places, operands = target.opcode(opcode), PLACES | places, []
    formats = [FORMATS[part] for part in opcode.split("_") if part in FORMATS]
    values = dict(zip(("matrix_a_fmt", "matrix_b_fmt", "cbsz", "blgp"), formats * 2, strict=False))
    for operand in desc.operands:
        if operand.reg_class:
            first = places.get("vdst" if operand.tied_to is not None else operand.name, 170)
            operands.append(vgprs(first, target.reg_class(operand.reg_class).dwords))
        else:
            operands.append(str(values.get(operand.name, 0)))
    implicit = [f"implicit {name}" for name in desc.implicit_uses]
    return f"{operands[0]} = {opcode} {', '.join(operands[1:] + implicit)}"


def matrix_opcodes(target):
    """Those that assembly can name, and whose result can be in VGPRs."""
    names = {
        form[0]
        for mnemonic in target.table.index["mnemonics"]
        if mnemonic.startswith(("v_wmma", "v_swmmac", "v_mfma", "v_smfmac"))
        for form in target.table.record("mnemonics", mnemonic)["forms"]
    }
    descs = [target.opcode(name) for name in sorted(names) if "LD_SCALE" not in name]
    return [
        desc.name
        for desc in descs
        if "vgpr" in target.reg_class(desc.operands[0].reg_class).banks
        and (target.cpu == "gfx950" or "XDL" in desc.flags or "X4_F32" in desc.name)
    ]


def move(result, source):
    return f"{vgprs(result)} = V_MOV_B32_e32 {vgprs(source)}, implicit $exec"


def exp(result, source):
    return f"{vgprs(result)} = V_EXP_F32_e32 {vgprs(source)}, implicit $mode, implicit $exec"


def module_of(bodies):
    return "".join(mir_text(body, f"f{number}") for number, body in enumerate(bodies))


def padding(function):
    return sum(
        instr.operands[0].value + 1 if instr.opcode == "S_NOP" else instr.opcode == "V_NOP_e32"
        for instr in function.walk()
    )


def padded_by_llc(bodies, cpu):
    module = parse_mir(llc(module_of(bodies), cpu, "-x=mir", "-run-pass=post-RA-hazard-rec"))
    prepare(module, cpu)
    return module.functions


def pairs(target, rng):
    """Two instructions for each way of sharing a register that llc 22 handles."""
    opcodes = matrix_opcodes(target)
    for opcode in opcodes:
        first, other = matrix(target, opcode), rng.choice(opcodes)
        seconds = [move(200, 0), move(0, 200), move(64, 200), move(96, 200), move(200, 64)]
        seconds += [
            matrix(target, other, vdst=192, src0=0),
            matrix(target, other, vdst=192, src2=2),
            matrix(target, opcode, src2=0),
            f"DS_WRITE_B32_gfx9 {vgprs(200)}, {vgprs(0)}, 0, 0, implicit $exec",
            f"{vgprs(0)} = DS_READ_B32_gfx9 {vgprs(200)}, 0, 0, implicit $exec",
        ]
        if target.cpu == "gfx950":
            seconds += [move(128, 200), exp(200, 0)]
        yield from ((first, second) for second in seconds)
        yield move(64, 200), first
        yield exp(64, 200), first
    for second in (move(2, 0), move(1, 2), move(0, 2), exp(2, 0), exp(1, 2)):
        yield exp(0, 1), second


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_every_matrix_opcode_is_padded_as_llc_pads_it(cpu):
    target = get_target(cpu)
    bodies = ["\n".join(pair) for pair in pairs(target, random.Random(1))]
    ours = parse_mir(module_of(bodies)).functions
    assert len(bodies) > 500
    for body, function, expected in zip(bodies, ours, padded_by_llc(bodies, cpu), strict=True):
        insert_nops(function, target)
        assert padding(function) == padding(expected), body


def random_loop(target, rng):
    opcodes = rng.sample(matrix_opcodes(target), 2)

    def instruction():
        first, second = (rng.choice((0, 32, 64, 96, 128, 200)) for _ in range(2))
        accumulator = rng.choice((0, 32))
        return rng.choice(
            [
                matrix(target, rng.choice(opcodes), vdst=accumulator, src2=accumulator),
                move(first, second),
                move(201, 202),
                exp(first, second),
                "$sgpr0 = S_MOV_B32 0",
            ]
        )

    lines = []
    for number in range(4):
        lines += [f"bb.{number}:", *("  " + instruction() for _ in range(rng.randrange(5)))]
        lines.append(f"  S_CBRANCH_SCC1 %bb.{rng.randrange(1, 4)}, implicit $scc")
    return "\n".join([*lines, "bb.4:", "  S_ENDPGM 0"])


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_padded_loops_are_clean(cpu):
    target, rng = get_target(cpu), random.Random(2)
    module = parse_mir(module_of(random_loop(target, rng) for _ in range(100)))
    padded = 0
    for function in module.functions:
        had_findings = bool(lint_function(function, target))
        assert bool(insert_nops(function, target)) == had_findings
        assert lint_function(function, target) == []
        padded += had_findings
    assert padded > 50
    again = parse_mir(llc(format_mir(module), cpu, "-x=mir", "-run-pass=post-RA-hazard-rec"))
    agreed = sum(
        padding(a) == padding(b) for a, b in zip(again.functions, module.functions, strict=True)
    )
    # llc takes some paths for shorter than they are when it looks back for an MFMA.
    assert agreed >= {"gfx1250": 100, "gfx950": 90}[cpu]


WMMA = matrix(get_target("gfx1250"), "V_WMMA_F32_16X16X32_F16_w32_threeaddr")
DUAL = "$vgpr201, {} = V_DUAL_MOV_B32_e32_X_MOV_B32_e32_gfx1250 $vgpr202, $vgpr203, implicit $exec"


@pytest.mark.parametrize(
    ("second", "nops", "reason"),
    [
        (DUAL.format("$vgpr64"), 4, "overwrites v64, matrix A of a WMMA, after 0 of the 4"),
        (DUAL.format("$vgpr72"), 0, ""),
        (move(129, 200), 4, "overwrites v129, matrix C of a WMMA"),
        (move(200, 129), 0, ""),
        (exp(200, 7), 4, "reads v7, the result of a WMMA"),
        (exp(200, 8), 0, ""),
    ],
)
def test_hazards_that_llc_misses(second, nops, reason):
    function, target = function_of(f"{WMMA}\n{second}")
    padded = insert_nops(function, target)
    assert padding(function) == nops
    assert [reason in text for _, text in padded] == [True] * bool(nops)


def test_nops_for_one_instruction_count_for_the_next():
    function, target = function_of("\n".join([WMMA, move(200, 201), move(64, 1), move(96, 2)]))
    assert len(insert_nops(function, target)) == 1
    assert [instr.opcode[:5] for instr in function.walk()][2:] == ["V_NOP"] * 3 + ["V_MOV"] * 2
