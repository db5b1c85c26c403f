"""The MIR dialect of the LLVM 24 inside Triton 3.9, described in LLVM 22's terms."""

import re
from functools import cache
from typing import Any

from mirtools.mir import MachineInstr
from mirtools.target.description import Target, require_supported
from mirtools.target.opcodes import InstrDesc

_SUFFIX = re.compile(r"_gfx1250$")


class Llvm24Target(Target):
    """A CPU as LLVM 24 spells it."""

    llvm_major = 24

    def opcode(self, name: str) -> InstrDesc:
        if name not in self._opcodes:
            old = _SUFFIX.sub("", name).replace("_d2", "_D2").replace("_d4", "")
            record = self.table.record("opcodes", old)
            if record and re.match(r"V_WMMA_\w+_16X16X32_B?F16", old):
                record = _without(record, {"src0_modifiers", "src1_modifiers"})
            self._opcodes[name] = (
                InstrDesc.from_record(old, record) if record else InstrDesc.unknown(name)
            )
        return self._opcodes[name]

    def desc(self, instr: MachineInstr) -> InstrDesc:
        return self._opcodes.get(instr.opcode) or self.opcode(instr.opcode)


def _without(record: dict[str, Any], names: set[str]) -> dict[str, Any]:
    kept = [place for place, operand in enumerate(record["operands"]) if operand[0] not in names]
    msb = [[kept.index(place) for place in slot] for slot in record["msb"]]
    return record | {"operands": [record["operands"][place] for place in kept], "msb": msb}


@cache
def get_llvm24_target(cpu: str) -> Target:
    require_supported(cpu)
    return Llvm24Target(cpu)
