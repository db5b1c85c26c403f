"""Triton's dumps, with no Triton installed."""

import gzip

import pytest
from support import CORPUS, mir_text, mirtools

from mirtools.check.equivalence import check_modules
from mirtools.mir import parse_instruction, parse_mir
from mirtools.target import get_target
from mirtools.target.llvm24 import get_llvm24_target
from mirtools.target.prepare import prepare
from mirtools.target.validate import unknown_instructions

DUMPS = sorted((CORPUS / "triton-mir").glob("*.txt.gz"))
PROLOGUE = '--- |\n  target triple = "amdgpu12.50-amd-amdhsa"\n...\n'


def unpacked(path):
    return gzip.decompress(path.read_bytes()).decode()


def order(module):
    return [str(instr) for instr in module.functions[0].walk()]


@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: path.name)
def test_a_dump_goes_through_the_scheduler_and_is_proved(dump, tmp_path):
    source = tmp_path / dump.stem
    source.write_text(unpacked(dump))
    done = mirtools("opt", "-run-pass=coexec-scheduler", source)
    assert (done.returncode, done.stderr) == (0, "")
    assert "SCHEDULING DAG" not in done.stdout
    before, after = parse_mir(source.read_text()), parse_mir(done.stdout)
    target = prepare(before)
    assert (target.cpu, target.llvm_major) == (dump.name.partition(".")[0], 24)
    assert unknown_instructions(before.functions[0], target) == []
    assert [verdict.status for verdict in check_modules(before, after)] == ["proved"]
    assert order(after) != order(before)


@pytest.mark.parametrize(
    ("cpu", "name", "old_name", "operands"),
    [
        ("gfx1250", "TENSOR_LOAD_TO_LDS_d2", "TENSOR_LOAD_TO_LDS_D2", "vaddr0 vaddr1 r128 cpol"),
        ("gfx1250", "V_CVT_F32_FP8_op_sel_e64", "V_CVT_F32_FP8_OP_SEL_e64", "vdst src0 byte_sel"),
        (
            "gfx1250",
            "V_CVT_PK_FP8_F16_t16_e64",
            "V_CVT_PK_FP8_F16_gfx1250_t16_e64",
            "vdst src0_modifiers src0 op_sel",
        ),
        ("gfx1250", "V_EXP_BF16_t16_e64", None, "vdst src0_modifiers src0 clamp omod op_sel"),
        ("gfx1250", "S_PREFETCH_DATA", None, "sbase offset soffset sdata cpol"),
        ("gfx950", "GLOBAL_LOAD_LDS_DWORD", None, "vaddr offset cpol async"),
    ],
)
def test_names_and_layouts(cpu, name, old_name, operands):
    desc = get_llvm24_target(cpu).opcode(name)
    assert desc.name == (old_name or name)
    assert [operand.name for operand in desc.operands] == operands.split()


def test_group_slots_follow_their_operands():
    name = "V_WMMA_F32_16X16X32_F16_w32_twoaddr"
    old, new = get_target("gfx1250").opcode(name), get_llvm24_target("gfx1250").opcode(name)
    assert len(new.operands) == len(old.operands) - 2
    slots = [[[d.operands[place].name for place in s] for s in d.msb_slots] for d in (old, new)]
    assert slots[0] == slots[1] == [["src0"], ["src1"], ["src2"], ["vdst"]]


def test_an_instruction_of_another_layout_is_unknown():
    target = get_llvm24_target("gfx1250")
    spellings = ["1, implicit $exec", "1, 0, implicit $exec", "implicit $exec"]
    found = [target.desc(parse_instruction(f"$vgpr0 = V_MOV_B32_e32 {s}")) for s in spellings]
    assert [desc.is_unknown for desc in found] == [False, True, True]


def scheduled_around(middle):
    """Where a load ends up that the scheduler would like to hoist, and what `opt` said."""
    body = f"""
        %0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
        %1:vgpr_32 = V_ADD_U32_e32 1, %0, implicit $exec
        %1:vgpr_32 = V_ADD_U32_e32 1, %1, implicit $exec
        {middle}
        %2:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec :: (load (s32), addrspace 3)
        %3:vreg_256_align2 = IMPLICIT_DEF
        early-clobber %3 = V_WMMA_F32_16X16X32_F16_w32_twoaddr %3, %3, 8, %3, 0, 0, 0, 0, implicit $exec
        S_ENDPGM 0, implicit %1, implicit %2, implicit %3
    """  # noqa: E501
    done = mirtools("opt", "-run-pass=coexec-scheduler", input=PROLOGUE + mir_text(body))
    assert done.returncode == 0, done.stderr
    return [instr.opcode for instr in parse_mir(done.stdout).functions[0].walk()], done.stderr


def test_the_load_is_hoisted_over_a_known_instruction():
    opcodes, messages = scheduled_around("%1:vgpr_32 = V_NOT_B32_e32 %1, implicit $exec")
    assert opcodes.index("DS_READ_B32_gfx9") < opcodes.index("V_NOT_B32_e32")
    assert messages == ""


@pytest.mark.parametrize("code", ["V_NEW_e32 %1", "V_NOT_B32_e32 %1, 0"])
def test_an_unknown_opcode_or_layout_is_a_barrier_with_a_remark(code):
    opcodes, messages = scheduled_around(f"%1:vgpr_32 = {code}, implicit $exec")
    assert opcodes.index(code.split()[0]) == 3
    assert f"{code.split()[0]} is unknown" in messages


@pytest.mark.parametrize("mark", ["ASYNCMARK", "WAIT_ASYNCMARK 0"])
def test_no_access_crosses_a_mark_of_asynchronous_copies(mark):
    opcodes, messages = scheduled_around(mark)
    assert opcodes.index(mark.split()[0]) < opcodes.index("DS_READ_B32_gfx9")
    assert messages == ""
