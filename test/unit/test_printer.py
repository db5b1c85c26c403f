"""Printing edited functions back into their file, with llvm-mc as the judge."""

import functools
import gzip
import re

import pytest
from support import CORPUS, INPUTS, ROOT, llc
from test_assembly import llvm_mc

from mirtools.mir import BlockRef, MachineBasicBlock, MachineInstr, MirError, Reg, parse_instruction
from mirtools.target.assembly import parse_assembly
from mirtools.target.assembly.printer import format_assembly


@functools.cache
def gemm(cpu):
    name = "gemm.ll" if cpu == "gfx1250" else "gemm.gfx950.ll"
    return llc((ROOT / "examples" / name).read_text(), cpu)


def edited(text, edit, cpu=None):
    code = parse_assembly(text, cpu=cpu)
    function = code.module.functions[-1].clone()
    edit(function)
    return format_assembly(code, [function])


def prepend(*lines):
    def edit(function):
        function.blocks[0].instructions[:0] = map(parse_instruction, lines)

    return edit


def object_of(text, cpu, path):
    run = llvm_mc(text, cpu, "-filetype=obj", "-o", path)
    assert run.returncode == 0, run.stderr
    return path.read_bytes()


def stated(text, key):
    return re.findall(rf"{re.escape(key)}[:, ] *(.*)", text)[-1]


@pytest.mark.parametrize("cpu", ["gfx950", "gfx1250"])
def test_code_printed_from_its_operands_assembles_to_the_same_object(cpu, tmp_path):
    def forget_the_text(function):
        for instr in function.walk():
            instr.source = None
        function.blocks[0].instructions.insert(0, parse_instruction("SCHED_BARRIER 0"))

    printed = edited(gemm(cpu), forget_the_text)
    assert object_of(printed, cpu, tmp_path / "a.o") == object_of(gemm(cpu), cpu, tmp_path / "b.o")


def test_an_unchanged_function_keeps_every_byte_and_a_changed_one_its_line_ends():
    text = gemm("gfx950").replace("\n", "\r\n")
    assert edited(text, lambda function: None) == text
    assert "\n" not in edited(text, prepend("S_NOP 0")).replace("\r\n", "")


def test_register_counts_are_those_that_llc_would_state(tmp_path):
    def kernel(clobbers):
        body = "\\0A".join(clobbers.values())
        constraints = ",".join(f"~{{{name}}}" for name in clobbers)
        call = f'call void asm sideeffect "{body}", "{constraints}"()'
        attributes = '"amdgpu-flat-work-group-size"="64,64"'
        return llc(
            f"define amdgpu_kernel void @k() {attributes} {{\n{call}\nret void\n}}", "gfx950"
        )

    few = {"v9": "v_mov_b32 v9, 0", "s19": "s_mov_b32 s19, 0"}
    more = {"v70": "v_mov_b32 v70, 0", "a20": "v_accvgpr_write_b32 a20, 0"}
    more |= {"s60": "s_mov_b32 s60, 0", "vcc": "s_mov_b64 vcc, 0"}
    grown = edited(
        kernel(few),
        prepend(
            "$vgpr70 = V_MOV_B32_e32 0, implicit $exec",
            "$agpr20 = V_ACCVGPR_WRITE_B32_e64 0, implicit $exec",
            "$sgpr60 = S_MOV_B32 0",
            "$vcc = S_MOV_B64 0",
        ),
    )

    def figures(text):
        lines = text[text.index(".amdhsa_kernel") :].splitlines()
        return [line for line in lines if "codeLen" not in line]

    assert figures(grown) == figures(kernel(few | more))
    object_of(grown, "gfx950", tmp_path / "a.o")


DESCRIBED = """\
.amdgcn_target "amdgcn-amd-amdhsa--gfx950"
k:
    v_mov_b32 v40, 0
    s_endpgm
.rodata
.amdhsa_kernel k
    .amdhsa_next_free_vgpr {}
    .amdhsa_next_free_sgpr 8
    .amdhsa_accum_offset 44
.end_amdhsa_kernel
"""


@pytest.mark.parametrize(
    ("count", "register", "expected"),
    [
        ("41", 3, "4"),
        ("129", 3, "129"),
        ("129", 200, "201"),
        ("LAST+1", 200, "max(201, LAST+1)"),
    ],
)
def test_a_count_that_says_more_than_the_code_is_not_lowered(count, register, expected):
    def rename(function):
        function.blocks[0].instructions[0].set_operand(0, Reg(f"$vgpr{register}", 1))

    assert stated(edited(DESCRIBED.format(count), rename), ".amdhsa_next_free_vgpr") == expected


def test_instructions_keep_their_source_lines_and_debug_labels_their_order(tmp_path):
    text = llc((INPUTS / "reports" / "debug_shared_slot.ll").read_text(), "gfx1250")
    before = parse_assembly(text)

    def reverse(function):
        for block in function.blocks:
            block.instructions[:-2] = reversed(block.instructions[:-2])

    after = parse_assembly(edited(text, reverse))
    expected = before.module.functions[-1].clone()
    reverse(expected)
    pairs = list(zip(expected.walk(), after.module.functions[-1].walk(), strict=True))
    assert all(old.content == new.content for old, new in pairs)
    located = [(before.location(old), after.location(new)) for old, new in pairs]
    assert len(set(located)) > 2
    assert all(old == new for old, new in located if old)
    labels = [re.findall(r"(?m)^\.Ltmp\d+:", "".join(code.lines)) for code in (before, after)]
    assert labels[0] == labels[1]
    object_of("".join(after.lines), "gfx1250", tmp_path / "a.o")


def test_comments_follow_their_instructions():
    text = "k:\n v_mov_b32 v0, 0 ; first\n // about the second\n v_mov_b32 v1, 0\n s_endpgm\n"

    def swap(function):
        code = function.blocks[0].instructions
        code[:2] = code[1], code[0]
        code[1].set_operand(0, Reg("$vgpr7", 1))

    lines = [" ".join(line.split()) for line in edited(text, swap, "gfx950").splitlines()]
    assert lines == [
        "k:",
        "// about the second",
        "v_mov_b32 v1, 0",
        "v_mov_b32 v7, 0 ; first",
        "s_endpgm",
    ]


def test_new_and_unnamed_blocks_get_labels_that_are_free(tmp_path):
    text = "k:\n1: s_cbranch_scc0 1b\n s_nop 1\n.LBB0_9: s_cbranch_scc1 .LBB0_9\n s_endpgm\n"

    def add_blocks(function):
        first, unnamed, *_ = function.blocks
        jump = MachineInstr("S_BRANCH", [BlockRef(unnamed.number)])
        function.blocks.append(MachineBasicBlock(20, instructions=[first.instructions[0].clone()]))
        function.blocks.append(MachineBasicBlock(21, instructions=[jump]))
        first.instructions[0].set_operand(0, BlockRef(20))

    printed = edited(text, add_blocks, "gfx950")
    blocks = parse_assembly(printed, cpu="gfx950").module.functions[0].blocks
    places = {block.number: place for place, block in enumerate(blocks)}
    edges = [[places[edge.number] for edge in block.successors] for block in blocks]
    assert edges == [[4, 1], [2], [2, 3], [], [0, 5], [1]]
    object_of(printed, "gfx950", tmp_path / "a.o")


def test_a_file_without_group_comments_gets_none():
    path = CORPUS / "simulated" / "lds_sameiter_8x8x1.default.s.gz"
    text = re.sub(r" ?/\*v.*?\*/", "", gzip.decompress(path.read_bytes()).decode())

    def forget_the_text(function):
        for instr in function.walk():
            instr.source = None
        prepend("S_NOP 0")(function)

    printed = edited(text, forget_the_text)
    assert "/*v" not in printed
    old, new = (parse_assembly(item).module.functions[0] for item in (text, printed))
    assert [i.content for i in old.walk()] == [i.content for i in new.walk()][1:]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (prepend("$vgpr0 = V_MOV_B32_e32 %3, implicit $exec"), "is not a register that"),
        (prepend("SI_RETURN"), "is not an instruction of gfx950"),
        (prepend(*["S_NOP 0"] * 32768), "would no longer reach its label"),
    ],
)
def test_what_cannot_be_assembled_is_refused(edit, message):
    with pytest.raises(MirError, match=message):
        edited("k:\n s_cbranch_scc0 k\n s_endpgm\n", edit, "gfx950")
