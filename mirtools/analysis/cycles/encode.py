"""Turn instructions into the records that the modelled machine runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from mirtools.analysis.cycles import machine as m
from mirtools.analysis.cycles import predict
from mirtools.analysis.cycles.footprints import Footprint, Numbering
from mirtools.analysis.cycles.links import Linked, link_loop
from mirtools.analysis.cycles.waits import delay_immediate, fence_limits, wait_limits
from mirtools.mir import Imm, MachineFunction, MachineInstr
from mirtools.target import InstrDesc, Target, timing
from mirtools.target.hazards.summary import Spacing, spacing

_GROUP_SIZE: Final = 256
_COPIES: Final = ("COPY", "WWM_COPY", "REG_SEQUENCE", "INSERT_SUBREG", "SUBREG_TO_REG")
_UNPACKED: Final = ("V_PK_ADD_F32", "V_PK_MUL_F32", "V_PK_FMA_F32")
_FREE: Final = ("BUNDLE", "PHI")
_UNKNOWABLE: Final = ("INLINEASM", "INLINEASM_BR")
_MOVES_LANES: Final = re.compile("PERMLANE|_dpp")


class Template(NamedTuple):
    """What the instructions with one opcode have in common."""

    record: list[int]
    unit: str
    spacing: Spacing = Spacing()
    is_guess: bool = False


@dataclass
class Encoder:
    """Encodes the instructions of one function. `final` code gets nothing predicted."""

    function: MachineFunction
    target: Target
    final: bool
    latency_scale: float = 1.0
    copy_waits: bool = False
    unpacks: bool = False  # whether a later pass will unpack what falls in an MFMA's shadow
    numbering: Numbering = field(init=False)
    _templates: dict[tuple[object, ...], Template] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.numbering = Numbering(self.function, self.target)
        self._is_gfx1250 = self.target.hardware.has_wmma
        opcodes = set() if self.final else {instr.opcode for instr in self.function.walk()}
        self._predicts_switches = not self.final and "S_SET_VGPR_MSB" not in opcodes
        self._predicts_clauses = self._is_gfx1250 and "S_CLAUSE" not in opcodes
        self._predicts_pairs = self._predicts_clauses and not any(
            opcode.startswith(("V_DUAL", "S_WAIT_KMCNT")) for opcode in opcodes
        )
        self._rules = 0
        if self._is_gfx1250:
            self._rules = predict.VECTOR_NOPS | predict.SPLIT_WAITS
            self._rules |= 0 if "S_DELAY_ALU" in opcodes else predict.DELAYS

    def encode(
        self, instrs: Sequence[MachineInstr], footprints: Sequence[Footprint] | None = None
    ) -> m.Machine:
        """An idle machine for a loop over `instrs`, whose op `i * OP_SIZE` is `instrs[i]`."""
        if footprints is None:
            footprints = [self.numbering.footprint(instr) for instr in instrs]
        ops: list[int] = []
        linked = []
        for instr, footprint in zip(instrs, footprints, strict=True):
            template = self.template(instr)
            record = template.record.copy()
            desc = self.target.desc(instr)
            self._add_operands(record, instr, desc, footprint)
            ops += record
            moves_lanes = _MOVES_LANES.search(instr.opcode) is not None
            accumulator = desc.index.get("src2", -1) if record[m.KIND] == m.MATRIX else -1
            linked.append(Linked(record, footprint, template.spacing, accumulator, moves_lanes))
        if ops:
            ops[m.FLAGS - m.OP_SIZE] |= m.ENDS_LOOP
        is_expert = self.function.attributes.get("amdgpu-expert-scheduling-mode") == "true"
        links = link_loop(linked, ops, self._is_gfx1250, self.final, is_expert)
        state = [0] * m.STATE_SIZE
        state[m.NOW] = state[m.TRAVELLED] = state[m.ISSUED] = m.START
        state[m.COPIES_CHARGED] = self.copy_waits
        state[predict.RULES] = self._rules
        state[predict.UNPAIRED] = predict.NOBODY
        return m.Machine(ops, links, state, [0] * (len(ops) >> m.MARK_SHIFT))

    def template(self, instr: MachineInstr) -> Template:
        key: tuple[object, ...] = (instr.opcode,)
        if instr.opcode in _COPIES:
            dwords, is_vector = self.numbering.locate(instr.defs()[0].name, instr.defs()[0].subreg)
            key = (instr.opcode, len(dwords), is_vector)
        elif "F8F6F4" in instr.opcode or instr.opcode.startswith("V_PK_"):
            key = (instr.opcode, *(item for item in instr.operands if type(item) is Imm))
        if key not in self._templates:
            self._templates[key] = self._describe(instr, self.target.desc(instr))
        return self._templates[key]

    def _describe(self, instr: MachineInstr, desc: InstrDesc) -> Template:
        name, flags = desc.name, desc.flags
        if name in _COPIES:
            return self._describe_copy(instr)
        if name == "ATOMIC_FENCE":
            return Template(self._record(m.FENCE, slots=0), "control")
        if name in _FREE or "Meta" in flags:
            return Template(self._record(m.META, slots=0), "control")
        if name == "S_DELAY_ALU":
            return Template(self._record(m.DELAY, m.EXPOSES_SWITCH), "control")
        if name == "S_SET_VGPR_MSB":
            return Template(self._record(m.SWITCH, slots=0), "control")
        if name.startswith("S_WAIT"):
            role = m.USES_SALU if name == "S_WAITCNT_DEPCTR" else m.EXPOSES_SWITCH
            return Template(self._record(m.WAIT, role), "control")
        if name in ("S_BARRIER", "S_BARRIER_WAIT"):
            return Template(self._record(m.CONTROL, m.EXPOSES_SWITCH | m.AWAITS_SIGNAL), "control")
        if name.startswith("S_BARRIER_SIGNAL"):
            record = self._record(m.SALU, m.USES_SALU | m.SIGNALS, timing.BARRIER_LATENCY)
            return Template(record, "control")
        if flags & {"Branch", "Return"} and "Call" not in flags:
            return Template(self._record(m.CONTROL, m.EXPOSES_SWITCH), "control")
        if flags & {"DS", "VMEM", "SMRD", "TENSOR_CNT"} or _is_vector_spill(desc):
            return self._describe_access(desc)
        alu = timing.alu_timing(self.target, instr)
        if alu is None or name in _UNKNOWABLE or "Call" in flags:
            return self._guess(name)
        if "VALU" not in flags:
            return Template(self._record(m.SALU, m.USES_SALU, alu.latency), "salu")
        return self._describe_vector(desc, alu)._replace(spacing=spacing(self.target, instr))

    def _guess(self, name: str) -> Template:
        """An instruction without timing costs what the plainest one of its prefix does."""
        plain = "V_MOV_B32_e32" if name.upper().startswith("V_") else "S_MOV_B32"
        return self.template(MachineInstr(plain))._replace(is_guess=True)

    def _describe_copy(self, instr: MachineInstr) -> Template:
        dwords, is_vector = self.numbering.locate(instr.defs()[0].name, instr.defs()[0].subreg)
        wide = len(dwords) > 1
        vector_move = "V_MOV_B64_e32" if wide else "V_MOV_B32_e32"
        move = self.template(MachineInstr(vector_move if is_vector else "S_MOV_B32"))
        record = move.record.copy()
        further_moves = max(len(dwords) - 1, 0) // 2
        for position in (m.SLOTS, m.LATENCY, m.BUSY):
            record[position] += further_moves * move.record[m.BUSY]
        record[m.WAIT_STATES] *= 1 + further_moves
        return move._replace(record=record)

    def _describe_vector(self, desc: InstrDesc, alu: timing.AluTiming) -> Template:
        kind, unit = (m.TRANS, "trans") if "TRANS" in desc.flags else (m.VALU, "valu")
        flags = m.EXCLUSIVE if alu.exclusive else 0
        if self.unpacks and desc.name in _UNPACKED:
            flags = m.SPLITS
        if self._predicts_pairs and not self.final and timing.PAIRABLE.fullmatch(desc.name):
            flags = m.PAIRS
        if alu.window:
            kind, unit = m.MATRIX, "matrix"
            flags = m.SCALED if self._is_gfx1250 and "SCALE" in desc.name else 0
        record = self._record(kind, flags, alu.latency)
        record[m.BUSY] = alu.busy
        record[m.WAIT_STATES] = 1
        record[m.WRITEBACK] = alu.latency * timing.WRITEBACK_FACTOR
        record[m.WINDOW_LENGTH] = len(alu.window)
        record[m.VALU_STAGES] = sum(1 << at for at, stage in enumerate(alu.window) if stage in "IS")
        record[m.MEMORY_STAGE] = len(alu.window) - len(alu.window.lstrip("0s"))
        return Template(record, unit)

    def _describe_access(self, desc: InstrDesc) -> Template:
        memory, flags = self.target.hardware.memory_timing, desc.flags
        returns = desc.num_defs > 0
        role, unit, queue, depth = 0, "vmem", m.VMEM_QUEUE, memory.vmem_queue
        counter, latency = m.LOADS if returns or not self._is_gfx1250 else m.STORES, memory.vmem
        if "DS" in flags:
            role, unit, counter, queue, depth = (
                m.EXPOSES_SWITCH,
                "lds",
                m.LDS,
                m.LDS,
                memory.lds_queue,
            )
            latency = memory.lds_load if returns else memory.lds_store
        elif "SMRD" in flags:
            counter = m.SCALAR_LOADS if self._is_gfx1250 else m.LDS
            unit, latency, queue, depth = "smem", memory.smem, counter, m.RING_SIZE
        elif "TENSOR_CNT" in flags:
            counter, latency, queue, depth = (
                m.TENSORS,
                memory.tensor,
                m.TENSORS,
                memory.tensor_queue,
            )
        elif "ASYNC_CNT" in flags:
            counter = m.COPIES
            role = m.COPIES_CLAUSED if self._predicts_clauses else 0
        elif self._predicts_clauses:
            role = m.CLAUSED
        role |= m.RETURNS if returns else 0
        record = self._record(m.MEMORY, role, max(round(latency * self.latency_scale), 1))
        record[m.COUNTER], record[m.QUEUE], record[m.QUEUE_DEPTH] = counter, queue, depth
        return Template(record, unit)

    def _record(self, kind: int, flags: int = 0, latency: int = 0, slots: int = 1) -> list[int]:
        record = [0] * m.OP_SIZE
        record[m.KIND], record[m.FLAGS], record[m.LATENCY] = kind, flags, latency
        record[m.BUSY] = record[m.SLOTS] = slots
        record[m.WAIT_STATES] = 0 if self._is_gfx1250 else slots
        record[m.LIMITS : m.LIMITS + m.COUNTERS] = [m.NO_LIMIT] * m.COUNTERS
        return record

    def _add_operands(
        self, record: list[int], instr: MachineInstr, desc: InstrDesc, footprint: Footprint
    ) -> None:
        kind = record[m.KIND]
        if kind in (m.WAIT, m.FENCE):
            limits = (
                wait_limits(instr, self.target)
                if kind == m.WAIT
                else fence_limits(instr, self.function, self.target)
            )
            for counter, in_flight in limits.items():
                record[m.LIMITS + counter] = in_flight
        elif kind == m.DELAY:
            record[m.IMMEDIATE] = delay_immediate(instr)
        elif instr.opcode == "S_NOP" and isinstance(count := instr.operands[0], Imm):
            record[m.SLOTS] = record[m.BUSY] = (count.value & 0x7F) + 1
            record[m.WAIT_STATES] *= record[m.SLOTS]
        if not self._is_gfx1250:
            return
        accesses = footprint.reads + footprint.writes
        if kind <= m.MATRIX and not all(access.is_vector for access in accesses):
            record[m.FLAGS] |= m.READS_SGPR
        if record[m.FLAGS] & m.PAIRS:
            sources = [desc.index.get(name) for name in ("src0", "src1", "src2")]
            for index, (dword, *_), _ in footprint.reads:
                if dword < 4 * _GROUP_SIZE and index in sources:
                    record[m.BANKS] |= 1 << 4 * sources.index(index) + dword % 4
        if self._predicts_switches and desc.msb_slots:
            first_dwords = {access.index: access.dwords[0] for access in accesses}
            for slot, indices in enumerate(desc.msb_slots):
                for index in indices:
                    group = first_dwords.get(index, 4 * _GROUP_SIZE) // _GROUP_SIZE
                    if group < 4:
                        record[m.MODE_WANTED] |= group << 2 * slot
                        record[m.MODE_USED] |= 3 << 2 * slot


def _is_vector_spill(desc: InstrDesc) -> bool:
    return "Spill" in desc.flags and re.match(r"SI_SPILL_(V|A|WWM)", desc.name) is not None
