"""The description of one CPU, answered from its generated table."""

from functools import cache, cached_property

from mirtools.mir import Imm, MachineInstr, MirError
from mirtools.target.cpus import CPUS, HARDWARE
from mirtools.target.opcodes import InstrDesc, SchedClass
from mirtools.target.registers import (
    PhysReg,
    RegClass,
    SubReg,
    numbered_register,
    special_registers,
)
from mirtools.target.sync import SYNC, SYNC_DESC
from mirtools.target.table import Table, table_path

LLVM_MAJOR = 22

# The generator tries each immediate that selects a scheduling variant over 0 to this.
_LAST_VARIANT = 4


class Target:
    """The opcodes and registers of a CPU, as LLVM 22 spells them."""

    llvm_major = LLVM_MAJOR

    def __init__(self, cpu: str) -> None:
        self.cpu = cpu
        self.hardware = HARDWARE[cpu]
        self.table = Table.load(table_path(cpu))
        self.features = frozenset(self.table.index["features"])
        self.wave_size = 32 if "wavefrontsize32" in self.features else 64
        self._opcodes: dict[str, InstrDesc] = {SYNC: SYNC_DESC}
        self._classes: dict[str, RegClass | None] = {}

    def opcode(self, name: str) -> InstrDesc:
        """The description of an opcode. One that the CPU lacks is flagged `Unknown`."""
        if name not in self._opcodes:
            record = self.table.record("opcodes", name)
            self._opcodes[name] = (
                InstrDesc.from_record(name, record) if record else InstrDesc.unknown(name)
            )
        return self._opcodes[name]

    def desc(self, instr: MachineInstr) -> InstrDesc:
        """The description of an instruction."""
        return self._opcodes.get(instr.opcode) or self.opcode(instr.opcode)

    def sched(
        self, instr: MachineInstr, copied: tuple[str, int] = ("vgpr", 1)
    ) -> SchedClass | None:
        """LLVM's scheduling class, variants resolved; None for pseudos that have none.

        A `COPY` is classed by what is `copied`: the bank and dwords of its destination.
        """
        record = self.desc(instr).record
        number = record.get("sched")
        if "sched_by_copy" in record:
            number = record["sched_by_copy"].get("{}:{}".format(*copied))
        elif "sched_by_imm" in record:
            *places, number = record["sched_by_imm"]
            for place in places:
                operand = instr.operands[place]
                value = operand.value if isinstance(operand, Imm) else 0
                number = number[max(0, min(value, _LAST_VARIANT))]
        return None if number is None else self._sched_classes[number]

    def register(self, name: str) -> PhysReg | None:
        """The physical register with this MIR name; None for `$noreg` and for no register."""
        return numbered_register(name) or self._special_registers.get(name)

    def reg_class(self, name: str) -> RegClass | None:
        if name not in self._classes:
            record = self.table.record("classes", name)
            self._classes[name] = RegClass.from_record(name, record) if record else None
        return self._classes[name]

    def subreg(self, name: str) -> SubReg | None:
        span = self.table.index["subregs"].get(name)
        return SubReg(*span) if span else None

    @cached_property
    def _special_registers(self) -> dict[str, PhysReg]:
        return special_registers(self.table.index["special_units"])

    @cached_property
    def _sched_classes(self) -> list[SchedClass | None]:
        return [
            SchedClass(
                entry["latency"],
                tuple(entry["writes"]),
                {unit: release - acquire for unit, acquire, release in entry["res"]},
                tuple((use, write, cycles) for use, write, cycles in entry["read_advance"]),
            )
            if isinstance(entry, dict)
            else None
            for entry in self.table.index["sched"]
        ]

    def __repr__(self) -> str:
        return f"<Target {self.cpu}>"


def require_supported(cpu: str) -> None:
    if cpu not in CPUS:
        raise MirError(
            f"'{cpu}' is not a supported CPU", note=f"use -mcpu={' or -mcpu='.join(CPUS)}"
        )


@cache
def get_target(cpu: str) -> Target:
    """The description of a supported CPU."""
    require_supported(cpu)
    return Target(cpu)
