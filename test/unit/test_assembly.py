"""The assembly reader, with llc's MIR, llvm-mc and llvm-objdump as the oracles."""

import functools
import random
import re
import subprocess
from collections import defaultdict

import pytest
from support import INPUTS, ROOT, TIME_LIMIT, kernel, llc, tool

from mirtools.mir import Imm, MirError, Reg
from mirtools.target.assembly import INLINE_ASM, parse_assembly, parse_code, read_code
from mirtools.target.assembly.fields import parse_register
from mirtools.target.issued import IssuedCode

REGISTER = re.compile(r"\b(?:[vsa]|ttmp)(?:\d+\b|\[\d+:\d+\])(?:\.[lh])?")

# Directives, instructions that change the flow or the groups, and those that do not exist.
LEFT_OUT = re.compile(r"^\s*\.|branch|call|pc_|rfe|endpgm|setreg|msb|nvalid|illegal|dual_dot2")


def llvm_mc(text, cpu, *flags):
    command = [tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=TIME_LIMIT)


def outline(code):
    """For each instruction that issues, what it touches and what it is."""
    issued = IssuedCode(code.module.functions[0], code.target)
    kinds = {"VALU", "SALU", "DS", "VMEM", "SMRD", "TRANS", "XDL", "VOPD", "Branch"}
    return [(item.reads, item.writes, item.desc.flags & kinds) for item in issued]


@pytest.mark.parametrize(
    "name",
    ["gfx1250/mx_fp8_mixed_4x2", "gfx1250/lds_sameiter_8x8x1", "gfx950/attn_bf16_128x64_d64_w4_s1"],
)
def test_assembly_reads_as_the_mir_that_it_was_printed_from(name):
    ir, cpu = kernel(name).read_text(), name.partition("/")[0]
    from_assembly = parse_code(llc(ir, cpu))
    from_mir = parse_code(llc(ir, cpu, "-stop-after=amdgpu-preload-kern-arg-prolog"), cpu=cpu)
    assert from_assembly.is_assembly
    assert not from_mir.is_assembly
    assert outline(from_assembly) == outline(from_mir)
    edges = [
        {block.number: {edge.number for edge in block.successors or ()} for block in blocks}
        for blocks in (code.module.functions[0].blocks for code in (from_assembly, from_mir))
    ]
    assert edges[0] == edges[1]


@functools.cache
def random_instructions(cpu):
    """A few of each mnemonic that random bytes decode to, and that the assembler takes back."""
    rng, encodings = random.Random(5), []
    # The opcode lies in the top half of the first dword; most other bits are best left 0.
    for top in [*range(0, 0xC000, 13), *range(0xC000, 0x10000)]:
        bits = rng.getrandbits(96) & rng.getrandbits(96) & rng.getrandbits(96)
        bits = bits & ~0xFFFF0000 | top << 16
        encodings.append(f"[{' '.join(map(hex, bits.to_bytes(12, 'little')))}]")
    by_mnemonic = defaultdict(list)
    # In batches, because some bytes crash the disassembler.
    batches = ["\n".join(encodings[start::20]) for start in range(20)]
    listing = "\n".join(llvm_mc(batch, cpu, "-disassemble").stdout for batch in batches)
    for line in listing.splitlines():
        if line.strip() and not LEFT_OUT.search(line):
            by_mnemonic[line.split()[0]].append(line)
    lines = [line for group in by_mnemonic.values() for line in group[:3]]
    messages = llvm_mc("\n".join(lines), cpu).stderr
    refused = {int(number) for number in re.findall(r"<stdin>:(\d+):", messages)}
    return [line for number, line in enumerate(lines, 1) if number not in refused]


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_whatever_the_disassembler_prints_is_read_with_its_registers(cpu):
    lines = random_instructions(cpu)
    assert len({line.split()[0] for line in lines}) > 500
    code = parse_assembly("\n".join(lines), cpu=cpu)
    for line, instr in zip(lines, code.module.functions[0].walk(), strict=True):
        assert not code.target.desc(instr).is_unknown, line
        names = {operand.name for operand in instr.operands if isinstance(operand, Reg)}
        assert {parse_register(text).name for text in REGISTER.findall(line)} <= names, line


def test_groups_are_applied_as_llvm_objdump_applies_them(tmp_path):
    rng = random.Random(6)
    text = "".join(
        f"s_set_vgpr_msb {rng.randrange(256) & 0xAA}\n{line}\n"
        for line in random_instructions("gfx1250")
        if not re.search(r"\.[lh]\b", line)
    )
    assert llvm_mc(text, "gfx1250", "-filetype=obj", "-o", tmp_path / "a.o").returncode == 0
    listing = subprocess.run(
        [tool("llvm-objdump"), "-d", tmp_path / "a.o"],
        capture_output=True,
        text=True,
        timeout=TIME_LIMIT,
    ).stdout
    stated = "\n".join(line for line in listing.splitlines() if line.startswith("\t"))
    assert stated.count("/*v") > 500
    ours, theirs = (parse_assembly(item, cpu="gfx1250").module for item in (text, stated))
    for one, other in zip(ours.functions[0].walk(), theirs.functions[0].walk(), strict=True):
        assert (one.defs(), one.uses()) == (other.defs(), other.uses()), other.source.code


@pytest.mark.parametrize(
    ("cpu", "line"),
    [
        ("gfx950", "s_waitcnt vmcnt(35) lgkmcnt(3)"),
        ("gfx950", "s_waitcnt vmcnt(1) & expcnt(2)"),
        ("gfx1250", "s_wait_alu depctr_va_vdst(3) depctr_vm_vsrc(1)"),
        (
            "gfx1250",
            "s_delay_alu instid0(TRANS32_DEP_2) | instskip(SKIP_1) | instid1(SALU_CYCLE_1)",
        ),
        ("gfx1250", "s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), s0"),
        ("gfx1250", "s_getreg_b32 s0, hwreg(HW_REG_WAVE_SCHED_MODE)"),
        ("gfx1250", "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)"),
    ],
)
def test_named_immediates_are_encoded_as_the_assembler_encodes_them(cpu, line):
    low, high = re.findall(r"\[(\w+),(\w+),", llvm_mc(line, cpu, "-show-encoding").stdout)[0]
    [instr] = parse_assembly(line, cpu=cpu).module.functions[0].walk()
    assert Imm(int(high, 16) << 8 | int(low, 16)) in instr.operands


@functools.cache
def small_kernel():
    return llc((INPUTS / "features" / "high_vgpr.gfx1250.ll").read_text(), "gfx1250")


def content(code):
    functions = [(item.name, item.fingerprint()) for item in code.module.functions]
    return code.target, functions, code.resources


def on_code_lines(change):
    def save(text):
        code, mark, metadata = text.partition("\t.amdgpu_metadata")
        return change(code) + mark + metadata

    return save


WAYS_OF_SAVING = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "no final newline": str.rstrip,
    "spaces for tabs": str.expandtabs,
    "trailing spaces": lambda text: text.replace("\n", " \t\n"),
    "blank lines": lambda text: "\n\n" + text.replace("\n", "\n\n"),
    "comments": on_code_lines(lambda text: text.replace("\n", "\n; a\n// b\n# c\n/* d\ne */\n")),
    "latin-1 comment": lambda text: "; caf\udce9\n" + text,
    "no indentation": on_code_lines(lambda text: text.replace("\n\t", "\n")),
    "no space after commas": on_code_lines(lambda text: text.replace(", ", ",")),
    "space before commas": on_code_lines(lambda text: text.replace(", ", " , ")),
    "capital mnemonics": lambda text: re.sub(r"(?m)^\t[vs]_\w+", lambda m: m[0].upper(), text),
    "no register comments": lambda text: re.sub(r" ?/\*v.*?\*/", "", text),
}


@pytest.mark.parametrize("way", WAYS_OF_SAVING)
@pytest.mark.parametrize("name", ["kernel.s", "kernel.amdgcn"])
def test_ordinary_ways_of_saving_change_nothing(way, name, tmp_path):
    saved = WAYS_OF_SAVING[way](small_kernel())
    assert saved != small_kernel()
    (tmp_path / name).write_bytes(saved.encode("utf-8", "surrogateescape"))
    assert content(read_code(tmp_path / name)) == content(parse_assembly(small_kernel()))


def test_resources_and_source_lines_are_read():
    text = llc((INPUTS / "reports" / "debug_shared_slot.ll").read_text(), "gfx1250")
    code = parse_assembly(text)
    function = code.module.functions[-1]
    resources = code.resources[function.name]
    assert resources.vgprs == int(re.findall(r"; NumVgprs: (\d+)", text)[-1])
    assert resources.scratch_bytes == int(re.findall(r"; ScratchSize: (\d+)", text)[-1])
    locations = set(map(code.location, function.walk())) - {None}
    assert len({location.line for location in locations}) > 1
    assert all(location.file.endswith(".cl") for location in locations)


def test_inline_assembly_is_never_refused():
    body = ".macro twice x\nv_mov_b32 \\x, v[base+1]\n.endm\ns_cbranch_scc1 2\ns_branch elsewhere"
    code = parse_assembly(f"f:\n;;#ASMSTART\n{body}\n;;#ASMEND\ns_endpgm", cpu="gfx950")
    function = code.module.functions[0]
    assert [INLINE_ASM in instr.flags for instr in function.walk()] == [True, True, True, False]
    assert function.blocks[-2].successors[0].number == function.blocks[-1].number


def test_numeric_labels_are_reused():
    text = "1: s_nop 0\ns_cbranch_scc0 1f\ns_cbranch_scc1 1b\n1: s_endpgm"
    blocks = parse_assembly(text, cpu="gfx950").module.functions[0].blocks
    assert [[edge.number for edge in block.successors] for block in blocks] == [[2, 1], [0, 2], []]


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        ("v_mov_b32 v0", 1, "takes 2 operands, found 1"),
        ("v_mov_b32 v0, v[2:3]", 15, "'v[2:3]' cannot be operand 2"),
        ("v_mov_b32 v0, v1024", 15, "there is no register v1024"),
        ("v_mov_b32 v0 /*v257*/, 0", 11, "v0 cannot encode v257"),
        ("v_mov_b32 v[base], 0", 11, "expected a register range in numbers"),
        ("s_branch .Lnowhere", 10, "'.Lnowhere' is not a label"),
        ("s_delay_alu instid0(SOON)", 13, "'SOON' is not a value of instid0"),
        (".rept 3", 1, "expand the file with llvm-mc first"),
        ("/* unfinished", 1, "the comment never ends"),
        ("{ json }", 1, "expected an instruction, a label or a directive"),
        ('.amdgcn_target "amdgcn-amd-amdhsa--gfx942"', 36, "the input is for gfx942"),
    ],
)
def test_bad_input_is_refused_at_its_place(line, column, message):
    with pytest.raises(MirError) as caught:
        parse_assembly(f"s_nop 0\n{line}\n", "bad.s", "gfx1250")
    assert caught.value.position[:3] == ("bad.s", 2, column)
    assert message in caught.value.message


def test_mutated_input_gives_a_result_or_a_positioned_error(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from fuzz_assembly import fuzz

    outcomes, faults = fuzz(2000, patterns=["groups", "spacing", "mfma", "attn_f16_128x"])
    assert faults == {}
    assert min(outcomes[name] for name in ("clean", "findings", "refused")) > 50
