"""Turn the instructions of a loop into the records that the modelled machine runs."""

import re
from collections.abc import Container, Sequence
from functools import cached_property
from typing import Final, NamedTuple

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.links import Linked, Links, link_loop
from mirtools.analysis.cycles.operands import Locator, Operands
from mirtools.analysis.cycles.records import Link, Op
from mirtools.analysis.cycles.templates import COPIES, RING_OF, Template, Templates
from mirtools.mir import Imm, MachineFunction, MachineInstr
from mirtools.native import Rows, packed_rows, rows
from mirtools.target import Target
from mirtools.target.kernel import Kernel
from mirtools.target.sync import SYNC, Sync, Traffic, traffic_of

_GROUP_SIZE: Final = 256
_SINGLE_THREAD: Final = Imm(0)
_DELAY_IDS: Final = (
    "NONE",
    *(f"VALU_DEP_{n}" for n in range(1, 5)),
    *(f"TRANS32_DEP_{n}" for n in (1, 2, 3)),
    "",
    *(f"SALU_CYCLE_{n}" for n in (1, 2, 3)),
)
_DELAY_SKIPS: Final = ("SAME", "NEXT", *(f"SKIP_{n}" for n in range(1, 5)))


class Program(NamedTuple):
    """A loop. `ties` has each op's links; those of final code's loads are not in `links`."""

    encoder: "Encoder"
    templates: list[Template]
    ops: Rows[Op]
    links: Rows[Link]
    ties: list[Links]
    ring_count: int


class Encoder:
    """Encodes the loops of one function. `final` code gets nothing predicted.

    With `unpacks`, a later pass will unpack what falls in an MFMA's shadow.
    """

    def __init__(
        self, function: MachineFunction, target: Target, final: bool, unpacks: bool = False
    ) -> None:
        self.function, self.target, self.final = function, target, final
        hardware = target.hardware
        self.is_expert = Kernel.of(function, target).is_expert
        opcodes = set() if final else {instr.opcode for instr in function.walk()}
        self.will_delay = hardware.has_delay_alu and "S_DELAY_ALU" not in opcodes
        self._will_switch = hardware.has_vgpr_groups and not (final or "S_SET_VGPR_MSB" in opcodes)
        will_clause = hardware.has_hard_clauses and not (final or "S_CLAUSE" in opcodes)
        will_pair = will_clause and not any(opcode.startswith("V_DUAL") for opcode in opcodes)
        self.templates = Templates(target, self.is_expert, will_clause, will_pair, unpacks)

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.function, self.target)

    def template(self, instr: MachineInstr) -> Template:
        if instr.opcode in COPIES:
            dwords, is_vector = self._locator.locate(instr.defs()[0])
            return self.templates.of_copy(len(dwords), is_vector)
        return self.templates.of(instr)

    def encode(
        self,
        instrs: Sequence[MachineInstr],
        taken: Container[MachineInstr] = (),
        straddling: Container[MachineInstr] = (),
    ) -> Program:
        """`taken` are the branches that the loop takes; for `straddling`, see `STRADDLES`."""
        templates = [self.template(instr) for instr in instrs]
        loop = [
            Linked(template.op.kind, template, self._locator.operands(instr))
            for instr, template in zip(instrs, templates, strict=True)
        ]
        ops = rows(Op, [template.op for template in templates])
        ties = link_loop(loop, self.target.hardware, self.final, self.is_expert)
        rings = self._link_syncs(instrs, ops, ties)
        fields: list[int] = []
        for instr, op, item, links in zip(instrs, ops, loop, ties, strict=True):
            if item.kind in (r.WAIT, r.FENCE):
                links |= {(r.COUNTED, ring): left for ring, left in self._counts(instr).items()}
            self._add_operands(op, instr, item.operands)
            if instr in taken:
                op.slots = op.busy = self.templates.cycles(self.target.hardware.timing.taken_branch)
            if instr in straddling:
                op.flags |= r.STRADDLES
            op.first_link = end_results = len(fields) // 3
            for (kind, source), amount in sorted(links.items()):
                end_results += kind == r.RESULT
                if kind != r.LOADED or not self.final:
                    fields += kind, source, amount
            op.end_results, op.end_links = end_results, len(fields) // 3
        return Program(self, templates, ops, packed_rows(Link, fields), ties, rings)

    def _link_syncs(self, instrs: Sequence[MachineInstr], ops: Rows[Op], ties: list[Links]) -> int:
        """Give a ring to each traffic that a SYNC counts. Returns the number of all rings."""
        syncs = {at: Sync.of(instr) for at, instr in enumerate(instrs) if instr.opcode == SYNC}
        counted = {traffic for sync in syncs.values() for traffic in sync.counts}
        members: dict[Traffic, int] = {}
        for index, instr in enumerate(instrs if counted else ()):
            for traffic in traffic_of(self.target.desc(instr), self.target.hardware.counters)[:1]:
                if traffic in counted:
                    first = members.setdefault(traffic, index)
                    is_new = first == index
                    ring = r.FIRST_TRAFFIC + len(members) - 1 if is_new else ops[first].traffic
                    ops[index].traffic = ring
        for index, sync in syncs.items():
            for traffic in members.keys() & sync.counts:
                ties[index][r.SYNCED, members[traffic]] = min(sync.counts[traffic], r.RING_REACH)
        return r.FIRST_TRAFFIC + len(members)

    def _counts(self, instr: MachineInstr) -> dict[int, int]:
        """How many entries of each ring a wait, a call or a fence leaves in flight."""
        hardware = self.target.hardware
        if "Call" in self.target.desc(instr).flags:
            return dict.fromkeys((r.LDS, r.LOADS, r.SCALAR_LOADS), 0)
        if instr.opcode != "ATOMIC_FENCE":
            counts = hardware.counters.counts(instr).items()
            return {RING_OF[name]: count for name, count in counts if name in RING_OF}
        # The waits that llc lowers a fence to, taking its scope for the workgroup.
        if instr.operands[1:2] == (_SINGLE_THREAD,):
            return {}
        spaces = self.function.ir.metadata.get(instr.annotation("mmra") or "", "")
        if not hardware.has_split_counters or ('"local"' in spaces and '"global"' not in spaces):
            return {r.LDS: 0}
        return {r.LDS: 0, r.LOADS: 0, r.STORES: 0}

    def _add_operands(self, op: Op, instr: MachineInstr, operands: Operands) -> None:
        first = instr.operands[0] if instr.operands else None
        if instr.opcode == "S_DELAY_ALU":
            op.immediate = first.value if type(first) is Imm else _delay_immediate(str(first))
        elif instr.opcode == "S_SETPRIO" and type(first) is Imm:
            op.immediate = first.value & 3
        elif instr.opcode == "S_NOP" and type(first) is Imm:
            op.slots = op.busy = (first.value & 0x7F) + 1
            op.wait_states *= op.slots
        if not self.target.hardware.has_delay_alu:
            return
        places = operands.reads + operands.writes
        if op.kind <= r.MATRIX and not all(place.is_vector for place in places):
            op.flags |= r.READS_SGPR
        desc = self.target.desc(instr)
        if op.flags & r.PAIRS:
            sources = [desc.index.get(name) for name in ("src0", "src1", "src2")]
            for position, dwords, _ in operands.reads:
                if dwords.start < 4 * _GROUP_SIZE and position in sources:
                    op.banks |= 1 << 4 * sources.index(position) + dwords.start % 4
        if self._will_switch and desc.msb_slots:
            first_dwords = {place.position: place.dwords.start for place in places}
            for slot, positions in enumerate(desc.msb_slots):
                for position in positions:
                    group = first_dwords.get(position, 4 * _GROUP_SIZE) // _GROUP_SIZE
                    if group < 4:
                        op.mode_wanted |= group << 2 * slot
                        op.mode_used |= 3 << 2 * slot


def _delay_immediate(spelling: str) -> int:
    parts = [*re.split(r"\.id0_|_skip_|_id1_", spelling)[1:], "SAME", "NONE"]
    second = parts[2] if len(parts) > 3 else "NONE"
    first, skip = _DELAY_IDS.index(parts[0]), _DELAY_SKIPS.index(parts[1])
    return first | skip << 4 | _DELAY_IDS.index(second) << 7
