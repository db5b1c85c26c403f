"""Spacing rules and padding, with llc's hazard recogniser as the oracle."""

import importlib
import random
import re

import pytest
from support import INPUTS, ROOT, SHARED, function_of, llc, mir_text

from mirtools.check.lint import lint_function
from mirtools.check.lint.spacing import check_spacing
from mirtools.mir import parse_mir
from mirtools.passes.lower.nops import insert_nops, lift_nops
from mirtools.target import CPUS, PhysReg, get_target
from mirtools.target.assembly import parse_assembly
from mirtools.target.issued import IssuedCode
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
        and (target.hardware.has_mfma or "XDL" in desc.flags or "X4_F32" in desc.name)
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


def doubts(function, target):
    return [
        fault for fault in check_spacing(IssuedCode(function, target)) if fault.severity != "error"
    ]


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
        if target.hardware.has_mfma:
            seconds += [move(128, 200), exp(200, 0)]
        yield from ((first, second) for second in seconds)
        yield move(64, 200), first
        yield exp(64, 200), first
    for second in (move(2, 0), move(1, 2), move(0, 2), exp(1, 2)):
        yield exp(0, 1), second


@pytest.mark.parametrize("cpu", CPUS)
def test_every_matrix_opcode_is_padded_as_llc_pads_it(cpu):
    target = get_target(cpu)
    bodies = ["\n".join(pair) for pair in pairs(target, random.Random(1))]
    ours = parse_mir(module_of(bodies)).functions
    assert len(bodies) > 300
    for body, function, expected in zip(bodies, ours, padded_by_llc(bodies, cpu), strict=True):
        insert_nops(function, target)
        extra = padding(function) - padding(expected)
        assert extra == 0 or (extra > 0 and doubts(expected, target)), body


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("spacing")


@pytest.mark.parametrize("cpu", CPUS)
def test_random_code_differs_from_llc_only_for_a_listed_reason(cpu, benchmark):
    outcomes = benchmark.compare_with_llc(cpu, 300, seed=5)
    assert [kind for kind in outcomes if benchmark.UNEXPLAINED in kind] == []
    assert outcomes[benchmark.PADDED] > 50
    assert outcomes[benchmark.AGREED] > 240


@pytest.mark.outside
@pytest.mark.parametrize("cpu", CPUS)
def test_each_nop_of_triton_is_needed_and_explained(cpu, benchmark):
    code = parse_assembly((SHARED / "real" / cpu / "vllm_fused_moe.s").read_text())
    [function] = code.module.functions
    count, missed = benchmark.missed_deletions(function, code.target)
    assert count > 5
    assert missed == benchmark.errors(function, code.target) == []
    before = padding(function)
    assert lift_nops(function, code.target) == []
    insert_nops(function, code.target)
    assert padding(function) == before


def stated_faults(name):
    """Each function of a file of faults, with the comment above it."""
    text = (INPUTS / "rules" / name).read_text()
    code = parse_assembly(text)
    comments = {name: comment for comment, name in re.findall(r"; (.*)\n\t.type (\w+)", text)}
    return [(item, code.target, comments.get(item.name)) for item in code.module.functions]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("gfx950-final-hazards.s", 28),
        ("gfx1250-final-hazards.s", 9),
        ("handwritten_gfx950_hazards.s", 9),
    ],
)
def test_lint_reports_every_faulty_function(name, count):
    severities = {
        function.name: {finding.severity for finding in lint_function(function, target)}
        for function, target, _ in stated_faults(name)
    }
    assert len(severities) == count
    assert all(severities.values())
    warned = {name for name, found in severities.items() if "error" not in found}
    assert warned <= {"mixed_mfma_chain", "copies_as_spacing", "lds_dma_result", "dma_then_read"}


def test_each_gfx950_fault_gets_the_wait_states_that_it_states():
    checked = 0
    for function, target, comment in stated_faults("gfx950-final-hazards.s"):
        if states := re.search(r"(\d+) wait state", comment):
            insert_nops(function, target)
            assert padding(function) == int(states[1]), function.name
            checked += 1
    assert checked == 23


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


def test_a_long_run_of_loads_is_ended_where_llc_does_not_look():
    loads = [f"global_load_dword v{2 + number}, v{min(number, 1)}, s[0:1]" for number in range(9)]
    code = parse_assembly("\n".join([*loads, "global_load_dword v0, v1, s[0:1]"]), cpu="gfx950")
    [function] = code.module.functions
    [finding] = lint_function(function, code.target)
    assert (finding.severity, finding.rule, finding.position.line) == (
        "warning",
        "xnack-replay",
        10,
    )
    assert [instr.line for instr, _ in insert_nops(function, code.target)] == [10]


def test_runs_are_free_without_xnack():
    target = '.amdgcn_target "amdgcn-amd-amdhsa--gfx950:xnack-"'
    loads = "global_load_dword v1, v0, s[0:1]\nglobal_load_dword v0, v2, s[0:1]"
    code = parse_assembly(f"{target}\n{loads}")
    assert lint_function(code.module.functions[0], code.target) == []
    assert insert_nops(code.module.functions[0], code.target) == []
