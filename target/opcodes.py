"""What LLVM's tables say about an opcode."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mirtools.mir import Imm, MachineInstr, Operand, Reg

# LLVM 22's operand type numbers, grouped by what they accept besides a register.
_TAKES_LITERAL = frozenset([*range(13, 27), *range(38, 41)])
_TAKES_INLINE_CONSTANT = _TAKES_LITERAL | {*range(27, 37), *range(41, 44)}


class OperandDesc(NamedTuple):
    """An explicit operand. `name` is LLVM's (`src0`), or '' for the few that have none."""

    name: str
    reg_class: str
    type: int
    tied_to: int | None
    early_clobber: bool

    @property
    def takes_literal(self) -> bool:
        return self.type in _TAKES_LITERAL

    @property
    def takes_inline_constant(self) -> bool:
        return self.type in _TAKES_INLINE_CONSTANT


class SchedClass(NamedTuple):
    """An entry of LLVM's scheduling model, in its cycles."""

    latency: int
    writes: tuple[int, ...]  # the latency of each explicit result
    resources: dict[str, int]  # for how long each unit is held
    read_advance: tuple[tuple[int, int, int], ...]  # use index, write resource, cycles


@dataclass(frozen=True, slots=True, eq=False)
class InstrDesc:
    """An opcode.

    `flags` has LLVM's generic flags (`MayLoad`, `Terminator`, `SideEffects`, `Meta`), its
    target flags (`VALU`, `DS`, `TRANS`, `IsWMMA`), and `VMEM`, `VOPD`, `XDL`, `XDLWMMA`, `DGEMM`,
    `PackedFP32` and `HasE32`. `related` may name its `e32`, `e64`, `commuted`, `two_addr`,
    `three_addr` and `early_clobber_form` opcodes. `msb_slots` lists the operand indices whose
    VGPR group comes from each slot of `s_set_vgpr_msb`: src0, src1, src2, dst.
    """

    name: str
    flags: frozenset[str]
    num_defs: int = 0
    size: int = 0
    operands: tuple[OperandDesc, ...] = ()
    implicit_defs: tuple[str, ...] = ()
    implicit_uses: tuple[str, ...] = ()
    msb_slots: tuple[tuple[int, ...], ...] = ()
    vopd_halves: tuple[str, ...] = ()
    related: dict[str, str] = field(default_factory=dict)
    index: dict[str, int] = field(default_factory=dict, repr=False)  # of each named operand
    record: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_record(cls, name: str, record: dict[str, Any]) -> "InstrDesc":
        operands = tuple(
            OperandDesc(label, reg_class, kind, tie if tie >= 0 else None, bool(early_clobber))
            for label, reg_class, kind, tie, early_clobber in record["operands"]
        )
        if "_2XPK16_" in name:  # LLVM 22 lacks this early clobber (PR #188809)
            operands = (operands[0]._replace(early_clobber=True), *operands[1:])
        return cls(
            name,
            frozenset(record["flags"]),
            record["defs"],
            record["size"],
            operands,
            tuple(record["implicit_defs"]),
            tuple(record["implicit_uses"]),
            tuple(map(tuple, record.get("msb", ()))),
            tuple(record.get("vopd", ())),
            record["related"],
            {operand.name: place for place, operand in enumerate(operands) if operand.name},
            record,
        )

    @classmethod
    def unknown(cls, name: str) -> "InstrDesc":
        """An opcode that we know nothing about, and that therefore may do anything."""
        return cls(name, frozenset({"Unknown", "Variadic", "SideEffects", "MayLoad", "MayStore"}))

    @property
    def is_unknown(self) -> bool:
        return "Unknown" in self.flags

    @property
    def is_wmma(self) -> bool:
        """Whether this is a WMMA or an SWMMAC."""
        return "IsWMMA" in self.flags or "IsSWMMAC" in self.flags

    @property
    def is_mfma(self) -> bool:
        """Whether this is an MFMA or an SMFMAC. LLVM's `IsMAI` also covers AGPR moves."""
        return "IsMAI" in self.flags and not self.name.startswith("V_ACCVGPR")

    @property
    def is_matrix(self) -> bool:
        return self.is_wmma or self.is_mfma

    def operand(self, instr: MachineInstr, name: str) -> Operand | None:
        """The operand of `instr` with this name, if the opcode has one."""
        place = self.index.get(name)
        return None if place is None else instr.operands[place]

    def reg(self, instr: MachineInstr, name: str) -> Reg | None:
        """The named operand, if it is a register."""
        operand = self.operand(instr, name)
        return operand if isinstance(operand, Reg) else None

    def imm(self, instr: MachineInstr, name: str) -> int | None:
        """The value of the named operand, if it is an immediate."""
        operand = self.operand(instr, name)
        return operand.value if isinstance(operand, Imm) else None
