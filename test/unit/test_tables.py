"""The shipped tables against the installed LLVM, as far as its tools show without a compiler.

`python -m mirtools.target.generator --check` compares every entry.
"""

import re
import subprocess

import pytest
from support import INPUTS, TIME_LIMIT, kernel, llc, tool
from test_assembly import llvm_mc, random_instructions

from mirtools.mir import Reg, RegFlag, parse_mir
from mirtools.passes import Stage
from mirtools.target import CPUS, get_target
from mirtools.target.assembly import parse_assembly
from mirtools.target.prepare import prepare

KERNELS = {
    "gfx1250": kernel("gfx1250/mx_fp8_mixed_4x2"),
    "gfx950": kernel("gfx950/attn_bf16_128x64_d64_w4_s1"),
    "gfx942": INPUTS / "features" / "spill_vgpr.ll",
}


@pytest.mark.parametrize("cpu", CPUS)
def test_the_table_is_of_the_supported_llvm(cpu):
    target = get_target(cpu)
    assert target.table.index["cpu"] == cpu
    assert target.table.index["llvm"].startswith(f"{target.llvm_major}.")
    assert f".wavefront_size: {target.wave_size}" in llc(
        "define amdgpu_kernel void @k() {ret void}", cpu
    )


@pytest.mark.parametrize("cpu", CPUS)
def test_llc_allocates_each_operand_in_its_class(cpu):
    module = parse_mir(llc(KERNELS[cpu].read_text(), cpu, Stage.PRE_EMIT.stop_flag))
    function, target = module.functions[0], prepare(module, cpu)
    checked = 0
    for instr in function.walk():
        desc = target.desc(instr)
        assert not desc.is_unknown
        for declared, operand in zip(desc.operands, instr.operands, strict=False):
            if isinstance(operand, Reg) and declared.reg_class and operand.is_physical:
                assert target.reg_class(declared.reg_class).contains(operand.name), str(instr)
                assert declared.early_clobber == bool(operand.flags & RegFlag.EARLY_CLOBBER)
                if declared.tied_to is not None:
                    assert operand.name == instr.operands[declared.tied_to].name
                checked += 1
    assert checked > 300


def computing_instructions(cpu):
    lines = [line for line in random_instructions(cpu) if line.startswith(("\tv_", "\tds_"))]
    # llvm-mca cannot tell the formats of an F8F6F4 instruction apart.
    lines = [line for line in lines if "f8f6f4" not in line]
    return lines, list(parse_assembly("\n".join(lines), cpu=cpu).module.functions[0].walk())


@pytest.mark.parametrize("cpu", CPUS)
def test_latencies_are_those_of_llvm_mca(cpu):
    target = get_target(cpu)
    lines, instrs = computing_instructions(cpu)
    command = [tool("llvm-mca"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={cpu}"]
    report = subprocess.run(
        [*command, "-instruction-tables", "-resource-pressure=0"],
        input="\n".join(lines),
        capture_output=True,
        text=True,
        timeout=TIME_LIMIT,
    ).stdout
    latencies = re.findall(r"^ +\d+ +(\d+) +\d+\.\d+ ", report, re.MULTILINE)
    assert len(lines) > 400
    for line, instr, latency in zip(lines, instrs, latencies, strict=True):
        sched = target.sched(instr)
        advance = min((cycles for _, _, cycles in sched.read_advance), default=0)
        assert int(latency) in (sched.latency, sched.latency - advance), line


@pytest.mark.parametrize("cpu", CPUS)
def test_sizes_are_those_of_the_assembler(cpu):
    target = get_target(cpu)
    lines, instrs = computing_instructions(cpu)
    encodings = re.findall(
        r"encoding: \[(.*)\]", llvm_mc("\n".join(lines), cpu, "-show-encoding").stdout
    )
    for line, instr, encoding in zip(lines, instrs, encodings, strict=True):
        literal_bytes = len(encoding.split(",")) - target.desc(instr).size
        assert literal_bytes == 0 or (literal_bytes in (4, 8) and re.search("0x|lit", line)), line
