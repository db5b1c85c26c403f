"""Reading and printing one instruction, against llvm-mc's encodings."""

import re

import pytest
from test_assembly import llvm_mc, random_instructions

from mirtools.mir import Imm, MachineInstr, Reg, parse_instruction
from mirtools.target import get_target
from mirtools.target.assembly import parse_assembly
from mirtools.target.assembly.forms import forms_of
from mirtools.target.assembly.lifter import lifter_for
from mirtools.target.assembly.spelling import spell_instruction, spelling_of
from mirtools.target.opaque import opaque_words

# What random bytes seldom decode to, and what only people write.
RARE = {
    "gfx950": """\
ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,16)
ds_swizzle_b32 v0, v1 offset:swizzle(BITMASK_PERM,"01pip")
ds_swizzle_b32 v0, v1 offset:swizzle(QUAD_PERM, 3, 2, 0, 1)
ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST,8,3)
ds_swizzle_b32 v0, v1 offset:swizzle(REVERSE,8)
ds_swizzle_b32 v0, v1 offset:swizzle(FFT,5)
ds_swizzle_b32 v0, v1 offset:swizzle(ROTATE,1,9)
v_mfma_f64_4x4x4_4b_f64 v[0:1], v[2:3], v[4:5], v[0:1] neg:[1,0,1]
v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v1, a[0:3] cbsz:2 abid:1 blgp:3
v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:7], v[8:11], v[0:3], v12, v13 op_sel:[1,0,0] \
op_sel_hi:[0,1,0] cbsz:4 blgp:4
v_add_f32 v0, v1, v2 mul:2
v_add_f32 v0, neg(1.0), -|v2| clamp
v_add_f64 v[0:1], 0.15915494309189532, v[2:3]
v_fmac_f64 v[0:1], 0x40490000, v[2:3]
v_add_f16 v0, 0x3c01, v1
v_pk_add_f32 v[0:1], v[2:3], 1.0 op_sel_hi:[1,0] neg_lo:[0,1]
v_mov_b32 v0, v1 row_bcast:31 bound_ctrl:0
v_mov_b32_sdwa v0, v1 src0_sel:BYTE_1
s_mov_b64 s[0:1], 0x80000000
s_mov_b64 s[0:1], src_shared_base
s_getreg_b32 s0, hwreg(HW_REG_XCC_ID, 0, 4)
s_waitcnt vmcnt(16), lgkmcnt(0)""",
    "gfx1250": """\
v_add_nc_u64_e32 v[0:1], src_flat_scratch_base_lo, v[0:1]
s_mov_b32 s0, src_flat_scratch_base_hi
s_mov_b64 s[0:1], src_private_base
v_mov_b32_dpp v0, v1 dpp8:[7,6,5,4,3,2,1,0] fi:1
v_add_f64 v[0:1], 0x40490000, v[2:3]
v_add_f64 v[0:1], lit64(0x40490000), v[2:3]
v_add_f64 v[0:1], 0x400921fb54442d18, v[2:3]
v_add_f32 v0, lit(1.0), v2
v_pk_add_bf16 v0, 1.0, v1
v_permlanex16_b32 v0, v1, s0, s1 op_sel:[1,0]
v_cvt_sr_fp8_f32 v0, v1, v2 byte_sel:2
v_dual_mov_b32 v0, v1 :: v_dual_bitop2_b32 v3, v4, v6 bitop3:0x40
v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7] matrix_a_reuse neg_lo:[0,0,1]
global_load_b32 v0, v1, s[0:1] scale_offset th:TH_LOAD_BYPASS scope:SCOPE_SYS
global_atomic_add_u32 v0, v1, v2, s[0:1] th:TH_ATOMIC_NT_RETURN scope:SCOPE_DEV
s_getreg_b32 s0, hwreg(HW_REG_IB_STS2, 6, 4)
s_sendmsg_rtn_b64 s[0:1], sendmsg(MSG_RTN_GET_REALTIME)
s_wait_alu depctr_va_vdst(0) depctr_vm_vsrc(2)
s_barrier_signal -1
s_barrier_wait -1""",
}
RARE["gfx942"] = "v_mfma_f32_32x32x8_bf16 a[0:15], v[0:1], v[2:3], a[0:15] blgp:1"


def lifted(line, cpu):
    return MachineInstr(*lifter_for(get_target(cpu)).lift(line))


def encodings(lines, cpu):
    run = llvm_mc(
        "\n".join(f"L{at}: {line}" for at, line in enumerate(lines)), cpu, "-show-encoding"
    )
    assert run.returncode == 0, run.stderr
    return [re.findall(r"encoding: (.*)", part) for part in re.split(r"(?m)^L\d+:", run.stdout)[1:]]


@pytest.mark.parametrize("cpu", RARE)
def test_opcode_and_operands_alone_give_back_every_bit(cpu):
    lines = RARE[cpu].splitlines()
    if cpu != "gfx942":
        lines += [line.strip() for line in random_instructions(cpu)]
    printed = [spell_instruction(lifted(line, cpu), get_target(cpu)) for line in lines]
    pairs = zip(lines, printed, encodings(lines, cpu), encodings(printed, cpu), strict=True)
    assert [(line, text) for line, text, before, after in pairs if before != after] == []


def test_a_word_without_an_operand_is_opaque_and_survives_mir():
    instr = lifted("v_mov_b32_dpp v0, v1 dpp8:[7,6,5,4,3,2,1,0] future:3", "gfx1250")
    assert opaque_words(instr) == ["dpp8:[7,6,5,4,3,2,1,0]", "future:3"]
    assert parse_instruction(str(instr)).content == instr.content
    assert opaque_words(lifted("ds_read_b32 v0, v1 offset:BASE", "gfx950")) == ["offset:BASE"]
    assert lifted("v_future v0, 1", "gfx950").content != lifted("v_future v0, 2", "gfx950").content


def test_renaming_keeps_the_rest_of_the_text():
    target, line = get_target("gfx1250"), "v_add_f32  v1,  -|v2|, 0x3f800000 clamp"
    instr = lifted(line, "gfx1250")
    instr.set_operand(2, Reg("$vgpr258"))
    renamed = "v_add_f32  v1,  -|v2 /*v258*/|, 0x3f800000 clamp"
    assert spelling_of(line, target).applied_to(instr) == renamed
    instr.set_operand(4, Imm(2))
    assert spelling_of(line, target).applied_to(instr) is None


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("ds_read_b128 v[520-512:523-512], v3", "ds_read_b128 v[8:11], v3"),
        ("ds_read_b128 v[4 : 7], v3", "ds_read_b128 v[4:7], v3"),
        (".set at, 2*2\nds_read_b128 v[at:at+3], v[at]", "ds_read_b128 v[4:7], v4"),
        ("ds_read_b128 v[4:7], v3, offset:64", "ds_read_b128 v[4:7], v3 offset:64"),
        (
            "buffer_load_dword v0, v1, s[0:3], 0, offen, offset:4, sc1",
            "buffer_load_dword v0, v1, s[0:3], 0 offen offset:4 sc1",
        ),
    ],
)
def test_other_ways_of_writing_read_alike(written, plain):
    one, other = (parse_assembly(text, cpu="gfx950").module for text in (written, plain))
    assert one.functions[0].fingerprint()[1:] == other.functions[0].fingerprint()[1:]


def test_data_that_control_reaches_are_unknown_instructions():
    text = ".type f,@function\nf:\n.long 0xBF800000\ns_endpgm\n.fill 8, 4, 0\n.rodata\n.long 1"
    function = parse_assembly(text, cpu="gfx950").module.functions[0]
    assert [instr.opcode for instr in function.walk()] == [".long", "S_ENDPGM"]


def test_the_older_names_of_gfx1250_instructions_mean_what_they_do_to_the_assembler():
    target, older = get_target("gfx1250"), get_target("gfx950")
    renamed = older.table.index["mnemonics"].keys() - target.table.index["mnemonics"].keys()
    old_names = {
        form.desc.name: name for name in sorted(renamed) for form in forms_of(name, target)
    }
    pairs = [
        (f"{old_names[opcode]} {line.split(None, 1)[1]}", line)
        for line in random_instructions("gfx1250")
        if (opcode := lifted(line, "gfx1250").opcode) in old_names and line.split()[1:]
    ]
    refused = llvm_mc("\n".join(old for old, _ in pairs), "gfx1250").stderr
    lines = {int(number) for number in re.findall(r"<stdin>:(\d+):", refused)}
    old, new = zip(*(pair for at, pair in enumerate(pairs, 1) if at not in lines), strict=True)
    assert len({line.split()[0] for line in old}) > 100
    assert encodings(old, "gfx1250") == encodings(new, "gfx1250")
    assert [lifted(line, "gfx1250").content for line in old] == [
        lifted(line, "gfx1250").content for line in new
    ]


def test_a_block_knows_its_alignment():
    text = "k:\ns_nop 0\n.p2align 6\nloop:\ns_cbranch_scc0 loop\ns_endpgm"
    blocks = parse_assembly(text, cpu="gfx950").module.functions[0].blocks
    assert [block.attributes for block in blocks] == [(), ("align 64",), ()]
