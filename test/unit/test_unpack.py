"""Unpacking, against concrete values, the checker and llc."""

import random
from itertools import product

import pytest
from packed_machine import Machine
from support import dump, function_of, kernel, llc, run_pass

from mirtools.driver.opt import format_for_llc
from mirtools.mir import Imm, MachineInstr, Module, format_mir, parse_instruction
from mirtools.passes import Stage
from mirtools.passes.unpack import llc_unpacking_faults
from mirtools.passes.unpack.split import split_packed
from mirtools.target import get_target
from mirtools.target.packed import UNPACKED, mfma_passes, never_coissued

PASS = "amdgpu-unpack-mfma-shadow"
TARGET = get_target("gfx950")
ONE = {"F32": "1065353216", "F16": "15360"}


def vgprs(first, count=2, bank="vgpr"):
    return "$" + "_".join(f"{bank}{number}" for number in range(first, first + count))


def mfma(opcode="V_MFMA_F32_32X32X16_F16_vgprcd_e64", inputs=4, results=16, first=64, formats=0):
    sources = f"{vgprs(32, inputs)}, {vgprs(40, inputs)}, 0"
    fields = f"{formats}, {formats}" if "F8F6F4" in opcode else "0, 0, 0"
    return f"{vgprs(first, results)} = {opcode} {sources}, {fields}, implicit $mode, implicit $exec"


def packed(opcode, result, sources, modifiers, clamp=0):
    pairs = ", ".join(f"{bits}, {source}" for bits, source in zip(modifiers, sources, strict=True))
    implicit = ", ".join(f"implicit {name}" for name in TARGET.opcode(opcode).implicit_uses)
    return f"{result} = {opcode} {pairs}, {clamp}, 0, 0, 0, 0, {implicit}"


def arity(opcode):
    return 3 if "src2" in TARGET.opcode(opcode).index else 2


def overlaps(count):
    """Each way for `count` sources to share registers with each other and with register 0."""
    for numbers in product(range(count + 1), repeat=count):
        if all(number <= max([0, *numbers[:place]]) + 1 for place, number in enumerate(numbers)):
            yield numbers


def with_modifiers(instr, modifiers, clamp):
    operands = list(instr.operands)
    operands[1 : 1 + 2 * len(modifiers) : 2] = map(Imm, modifiers)
    operands[1 + 2 * len(modifiers)] = Imm(clamp)
    return MachineInstr(instr.opcode, operands)


def assert_same_values(before, after, kind, seeds):
    for seed in range(seeds):
        expected = Machine(TARGET, kind, seed).run(before)
        assert Machine(TARGET, kind, seed).run(after) == expected, (before, after)


def modifier_sets(opcode):
    """All of them; but with three sources, each selection and each negation only meet once."""
    is_float = "_F" in opcode[-4:]
    if arity(opcode) == 2 and opcode.endswith("F32"):
        return list(product(product(range(16), repeat=2), (0, 1)))
    selections = list(product((0, 4, 8, 12), repeat=arity(opcode)))
    negations = list(product(range(4 if is_float else 1), repeat=arity(opcode)))
    return [
        (tuple(map(sum, zip(selection, negation, strict=True))), clamp)
        for clamp in range(1 + UNPACKED[opcode].clamps)
        for place, selection in enumerate(selections)
        for negation in [negations[(place * 37 + 11 * clamp) % len(negations)]]
    ]


def check_every(opcode, numbers, modifier_choices):
    function, _ = function_of("S_ENDPGM 0", "gfx950")
    kind, width = opcode[-3:], 2 if opcode.endswith("F32") else 1
    sources = [vgprs(2 * number, width) for number in numbers]
    plain = parse_instruction(packed(opcode, vgprs(0, width), sources, [8] * len(sources)))
    for modifiers, clamp in modifier_choices:
        instr = with_modifiers(plain, modifiers, clamp)
        split = split_packed(instr, function, TARGET)
        shared = [bits for bits, number in zip(modifiers, numbers, strict=True) if number == 0]
        if any(bits & 4 for bits in shared) and any(not bits & 8 for bits in shared):
            assert split.startswith("overlap:")
        else:
            assert_same_values([instr], [split.first, split.second], kind, seeds=1 + clamp)


@pytest.mark.parametrize("opcode", UNPACKED)
def test_halves_give_the_same_values_under_every_overlap(opcode):
    for numbers in overlaps(arity(opcode)):
        check_every(opcode, numbers, modifier_sets(opcode))


def test_fma_with_every_modifier():
    check_every("V_PK_FMA_F32", (1, 2, 3), product(product(range(16), repeat=3), (0, 1)))


@pytest.mark.corpus
@pytest.mark.parametrize("opcode", [name for name in UNPACKED if name[-3] == "F"])
def test_every_modifier_under_every_overlap(opcode):
    for numbers in overlaps(arity(opcode)):
        check_every(opcode, numbers, product(product(range(16), repeat=len(numbers)), (0, 1)))


@pytest.mark.parametrize("opcode", ["V_PK_ADD_F32", "V_PK_FMA_F32", "V_PK_MUL_F16", "V_PK_MAD_I16"])
def test_the_checker_proves_the_halves_under_every_overlap(opcode):
    width = 2 if opcode.endswith("F32") else 1
    lines = []
    for numbers in overlaps(arity(opcode)):
        sources = [vgprs(2 * number, width) for number in numbers]
        choices = modifier_sets(opcode)
        for modifiers, clamp in choices[:: 1 + len(choices) // 48 * 2]:
            lines += [mfma(), packed(opcode, vgprs(0, width), sources, modifiers, clamp)]
            lines.append(f"S_NOP 0, implicit {vgprs(0, width)}")
    function, _ = function_of("\n".join([*lines, "S_ENDPGM 0"]), "gfx950")
    remarks = run_pass(PASS, function, TARGET, Stage.PRE_HAZARD)
    assert {remark.message.split()[0] for remark in remarks} == {"split", "overlap:"}


def random_packed(generator, opcodes, registers):
    opcode = generator.choice(opcodes)
    width = 2 if opcode.endswith("F32") else 1
    scalar = generator.choice([vgprs(4, width, "sgpr"), "$vcc" if width == 2 else "$vcc_lo"])
    choices = [*registers[width], *registers[width], scalar, "0", ONE.get(opcode[-3:], "3")]
    sources = generator.choices(choices, k=arity(opcode))
    modifiers = [generator.randrange(16) & (15 if opcode[-3] == "F" else 12) for _ in sources]
    for place, source in enumerate(sources):
        # llc itself fails on two halves of one SGPR pair, and we cannot evaluate a constant's.
        if source == scalar or source.isdecimal():
            modifiers[place] &= 3 if source != scalar or sources.count(scalar) > 1 else 15
    result = generator.choice(registers[width])
    return packed(opcode, result, sources, modifiers, generator.randrange(2))


def random_block(seed, kind, virtual):
    generator = random.Random(seed)
    opcodes = [name for name in UNPACKED if name.endswith(kind) or kind[0] != "F" != name[-3]]
    lines = [f"{vgprs(0, 8)} = IMPLICIT_DEF", f"{vgprs(32, 16)} = IMPLICIT_DEF"]
    lines += ["$sgpr4_sgpr5 = IMPLICIT_DEF", "$vcc = IMPLICIT_DEF"]
    registers = {width: [vgprs(first, width) for first in (0, 2, 4, 6)] for width in (1, 2)}
    results = f"implicit {vgprs(0, 8)}"
    if virtual:
        lines += ["%0:vreg_128_align2 = COPY $vgpr0_vgpr1_vgpr2_vgpr3"]
        lines += ["%1:vreg_128_align2 = COPY $vgpr4_vgpr5_vgpr6_vgpr7"]
        registers = {
            1: ["%0.sub1", "%0.sub2", "%1.sub0", "%1.sub3"],
            2: ["%0.sub0_sub1", "%0.sub2_sub3", "%1.sub0_sub1", "%1.sub2_sub3"],
        }
        results = "implicit %0, implicit %1"
    for _ in range(25):
        lines.append(mfma())
        for _ in range(generator.randrange(5)):
            if kind == "F32" and generator.random() < 0.25:
                result, source = generator.choices(registers[1], k=2)
                exp = f"V_EXP_F32_e64 0, {source}, 0, 0, implicit $mode, implicit $exec"
                lines.append(f"{result} = {exp}")
            else:
                lines.append(random_packed(generator, opcodes, registers))
        # Observed often, so that a wrong value is not overwritten unseen.
        lines.append(f"S_NOP 0, {results}")
    return "\n".join([*lines, "S_ENDPGM 0"])


def shadows(function):
    runs = []
    for instr in function.blocks[0]:
        if TARGET.desc(instr).is_mfma:
            runs.append([])
        elif runs:
            runs[-1].append(instr.clone())
    return runs


@pytest.mark.parametrize("stage", [Stage.PRE_RA, Stage.PRE_HAZARD])
@pytest.mark.parametrize("kind", ["F32", "F16", "U16"])
def test_random_shadows_keep_their_values_and_are_proved_and_verified(kind, stage):
    functions = []
    for seed in range(6):
        body = random_block(seed, kind, virtual=stage == Stage.PRE_RA)
        function, _ = function_of(body, "gfx950", "tracksRegLiveness: true\n")
        before = shadows(function)
        remarks = run_pass(PASS, function, TARGET, stage)
        assert sum(remark.kind == "applied" for remark in remarks) >= 3
        for old, new in zip(before, shadows(function), strict=True):
            assert_same_values(old, new, kind, seeds=3)
        functions.append(format_mir(Module([function])).replace("name: f", f"name: f{seed}"))
    start = "machine-scheduler" if stage == Stage.PRE_RA else "si-pre-emit-peephole"
    llc("".join(functions), "gfx950", "-x=mir", "-verify-machineinstrs", f"-start-before={start}")


MULTIPLY = packed("V_PK_MUL_F32", vgprs(0), [vgprs(2), vgprs(4)], [8, 8])
BUS_FAULT = packed("V_PK_MUL_F32", vgprs(6), ["$sgpr0_sgpr1"] * 2, [4, 8])
SCALED = "V_MFMA_F32_32X32X64_F8F6F4"


@pytest.mark.parametrize(
    ("matrix", "passes"),
    [
        (mfma("V_MFMA_F32_4X4X4F16_vgprcd_e64", 2, 4), 2),
        (mfma("V_MFMA_F32_16X16X32_F16_vgprcd_e64", 4, 4), 4),
        (mfma("V_MFMA_F64_4X4X4F64_vgprcd_e64", 2, 2), 4),
        (mfma(), 8),
        (mfma(f"{SCALED}_f4_f4_vgprcd_e64", formats=4), 8),
        (mfma(f"{SCALED}_f8_f8_vgprcd_e64", 8), 16),
    ],
)
def test_the_shadow_is_as_long_as_llc_takes_it_to_be(matrix, passes):
    body = "\n".join([matrix, *[MULTIPLY] * 10, "S_ENDPGM 0"])
    function, _ = function_of(body, "gfx950")
    assert mfma_passes(function.blocks[0].instructions[0], TARGET) == passes
    text = format_mir(Module([function]))
    by_llc = llc(text, "gfx950", "-x=mir", "-run-pass=si-pre-emit-peephole").count("V_MUL_F32")
    for last_slot, halves in ((False, by_llc), (True, by_llc + 2)):
        function, _ = function_of(body, "gfx950")
        run_pass(PASS, function, TARGET, Stage.PRE_HAZARD, {f"{PASS}-last-slot": last_slot})
        assert sum(instr.opcode == "V_MUL_F32_e64" for instr in function.walk()) == halves


@pytest.mark.parametrize(
    "line",
    [
        "$vgpr8 = V_EXP_F32_e32 $vgpr9, implicit $mode, implicit $exec",
        "$vgpr8 = V_MUL_LO_U32_e64 $vgpr9, $vgpr9, implicit $exec",
        "$vgpr8 = V_DOT4C_I32_I8_e32 $vgpr9, $vgpr9, $vgpr8, implicit $exec",
        "$vgpr8 = V_ACCVGPR_READ_B32_e64 $agpr0, implicit $exec",
        packed("V_PK_MOV_B32", vgprs(8), [vgprs(10)] * 2, [8, 12]),
        packed("V_PK_MAX_I16", "$vgpr8", ["$vgpr9"] * 2, [8, 8]),
        packed("V_PK_MAXIMUM3_F16", "$vgpr8", ["$vgpr9"] * 3, [8, 8, 8]),
    ],
)
def test_what_never_coissues_is_what_stops_llc(line):
    function, _ = function_of("\n".join([mfma(), line, MULTIPLY, "S_ENDPGM 0"]), "gfx950")
    output = llc(
        format_mir(Module([function])), "gfx950", "-x=mir", "-run-pass=si-pre-emit-peephole"
    )
    assert never_coissued(TARGET.desc(parse_instruction(line))) == ("V_PK_MUL_F32" in output)


@pytest.mark.parametrize("before", range(8))
def test_foresees_when_llc_breaks_the_constant_bus(before):
    filler = ["$vgpr8 = V_MOV_B32_e32 0, implicit $exec"] * before
    function, _ = function_of("\n".join([mfma(), *filler, BUS_FAULT, "S_ENDPGM 0"]), "gfx950")
    text = format_mir(Module([function]))
    flags = "-x=mir", "-start-before=si-pre-emit-peephole", "-verify-machineinstrs"
    if llc_unpacking_faults(function, TARGET):
        with pytest.raises(AssertionError, match="constant bus"):
            llc(text, "gfx950", *flags)
    else:
        assert "v_pk_mul_f32" in llc(text, "gfx950", *flags)


def test_foresees_a_packed_instruction_in_a_bundle():
    body = f"{mfma()}\nBUNDLE {{\n  {MULTIPLY}\n}}\n{BUS_FAULT}\nS_ENDPGM 0"
    function, _ = function_of(body, "gfx950")
    assert list(map(str, llc_unpacking_faults(function, TARGET))) == [MULTIPLY, BUS_FAULT]


@pytest.mark.parametrize("stage", [Stage.PRE_RA, Stage.PRE_HAZARD])
def test_a_real_kernel_is_proved_and_verified(stage):
    function, target = dump(kernel("gfx950/attn_f16_128x32_d64_w4_s1_dbg"), stage)
    remarks = run_pass(PASS, function, target, stage)
    assert any(remark.kind == "applied" for remark in remarks)
    text = format_for_llc(Module([function], function.ir), "gfx950")
    llc(text, "gfx950", "-x=mir", "-run-pass=machineverifier")
