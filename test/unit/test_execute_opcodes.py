"""Every opcode either runs or is refused by name."""

import re

import numpy as np
import pytest

from mirtools.execute import Inconclusive
from mirtools.execute.filling import Filling
from mirtools.execute.program import Program
from mirtools.execute.search import Run, RunOptions
from mirtools.execute.workgroup import EARLY
from mirtools.mir import MachineInstr, Reg
from mirtools.target import CPUS, get_target
from mirtools.target.assembly import parse_assembly
from mirtools.target.assembly.forms import forms_of
from mirtools.target.registers import PhysReg


def some_instruction(form, target):
    operands = list(form.blank)
    for place, operand in enumerate(form.desc.operands):
        reg_class = target.reg_class(operand.reg_class)
        if reg_class and reg_class.runs:
            run = max(reg_class.runs, key=lambda each: each.bank == "vgpr")
            operands[place] = Reg(PhysReg(run.bank, 0, run.dwords, run.half).name)
    return MachineInstr(form.desc.name, operands)


def refused(cpu, stride):
    """The mnemonics that have a form which is not modelled."""
    target = get_target(cpu)
    program = Program(parse_assembly("f:\ns_nop 0\ns_endpgm", cpu=cpu))
    function, nop = program.instructions[0]
    names = set()
    for mnemonic in sorted(target.table.index["mnemonics"])[::stride]:
        for form in forms_of(mnemonic, target):
            instr = some_instruction(form, target)
            instr.source = nop.source
            program.instructions[0] = function, instr
            program.ops.clear()
            run = Run(program, {}, Filling(1), EARLY, RunOptions(10, lds_bytes=1024))
            run.group.waves[0].s[:16] = [0] * 16
            run.group.waves[0].v[:] = np.uint32(0)
            try:
                run.group.run()
            except Inconclusive:
                names.add(mnemonic)
            except Exception as error:
                pytest.fail(f"{instr.opcode}: {error!r}")
    return names


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("stride", [11, pytest.param(1, marks=pytest.mark.corpus)])
def test_no_opcode_breaks_the_executor(cpu, stride):
    always_modelled = (
        r"v_dual(?!.*dot2)|v_cmp|v_pk_(?!fmac)|s_cmp|v_s?mfmac?_(?!.*f8f6f4|ld)|\w+_atomic_add_f"
    )
    assert not [name for name in refused(cpu, stride) if re.match(always_modelled, name)]
