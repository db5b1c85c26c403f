"""What the instructions with one opcode have in common, as the modelled machine sees them."""

import re
from dataclasses import dataclass, field, replace
from typing import Final

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.records import Op
from mirtools.mir import Imm, MachineInstr
from mirtools.target import InstrDesc, Target, timing
from mirtools.target.counters import ALU_WAIT, Queue, ends_replay, is_copy
from mirtools.target.hazards.summary import Spacing, spacing
from mirtools.target.sync import SYNC

COPIES: Final = ("COPY", "WWM_COPY", "REG_SEQUENCE", "INSERT_SUBREG", "SUBREG_TO_REG")
# As in AMD's simulator, an access has done with its registers at once: vm_vsrc and xcnt stay at 0.
RING_OF: Final = {
    "vmcnt": r.LOADS,
    "loadcnt": r.LOADS,
    "lgkmcnt": r.LDS,
    "dscnt": r.LDS,
    "storecnt": r.STORES,
    "kmcnt": r.SCALAR_LOADS,
    "tensorcnt": r.TENSORS,
    "asynccnt": r.COPIES,
    "va_vdst": r.WRITEBACKS,
}

_UNPACKED: Final = ("V_PK_ADD_F32", "V_PK_MUL_F32", "V_PK_FMA_F32")
_FREE: Final = ("BUNDLE", "PHI")
_UNKNOWABLE: Final = ("INLINEASM", "INLINEASM_BR")
_MOVES_LANES: Final = re.compile("PERMLANE|_dpp")
_VECTOR_SPILL: Final = re.compile(r"SI_SPILL_(V|A|WWM)")


@dataclass(frozen=True, eq=False)
class Template:
    """`op` has no links yet. `work` is the cycles for which a matrix instruction computes."""

    op: Op
    unit: str
    spacing: Spacing = field(default_factory=Spacing)
    work: int = 0
    accumulator: int = -1  # the index of a matrix instruction's C operand
    moves_lanes: bool = False
    is_guess: bool = False


@dataclass
class Templates:
    """The flags say what later passes will do to the code."""

    target: Target
    is_expert: bool
    will_clause: bool = False
    will_pair: bool = False
    will_unpack: bool = False
    _known: dict[object, Template] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._hardware = self.target.hardware
        self._timing = self._hardware.timing

    def of(self, instr: MachineInstr) -> Template:
        key: object = instr.opcode
        if "F8F6F4" in instr.opcode or instr.opcode.startswith("V_PK_"):
            key = (instr.opcode, *(item for item in instr.operands if type(item) is Imm))
        if key not in self._known:
            self._known[key] = self._describe(instr, self.target.desc(instr))
        return self._known[key]

    def of_copy(self, dwords: int, is_vector: bool) -> Template:
        """The moves that a COPY will become."""
        if (dwords, is_vector) not in self._known:
            vector_move = "V_MOV_B64_e32" if dwords > 1 else "V_MOV_B32_e32"
            move = self.of(MachineInstr(vector_move if is_vector else "S_MOV_B32"))
            op, further_moves = Op.from_buffer_copy(move.op), max(dwords - 1, 0) // 2
            further = further_moves * op.busy
            op.slots, op.latency, op.busy = (n + further for n in (op.slots, op.latency, op.busy))
            op.wait_states *= 1 + further_moves
            self._known[dwords, is_vector] = replace(move, op=op)
        return self._known[dwords, is_vector]

    def cycles(self, clocks: int) -> int:
        return -(-clocks // self._timing.cycle)

    def _describe(self, instr: MachineInstr, desc: InstrDesc) -> Template:
        flags = desc.flags
        if control := self._control(desc):
            control.flags |= r.ENDS_REPLAY if ends_replay(desc) or "Branch" in flags else 0
            return Template(control, "control")
        is_spill = "Spill" in flags and _VECTOR_SPILL.match(desc.name)
        if is_spill or not flags.isdisjoint(("DS", "VMEM", "SMRD", "TENSOR_CNT")):
            return self._access(desc, instr)
        alu = timing.alu_timing(self.target, instr)
        if alu is None or desc.name in _UNKNOWABLE:
            plain = "V_MOV_B32_e32" if desc.name.upper().startswith("V_") else "S_MOV_B32"
            return replace(self.of(MachineInstr(plain)), is_guess=True)
        if "VALU" in flags:
            return self._vector(desc, alu, instr)
        role = r.USES_SALU | (r.SETS_PRIORITY if desc.name == "S_SETPRIO" else 0)
        return Template(self._op(r.SALU, role, alu.latency), "salu", spacing(self.target, instr))

    def _control(self, desc: InstrDesc) -> Op | None:
        name, flags = desc.name, desc.flags
        if name in ("ATOMIC_FENCE", SYNC):
            return self._op(r.FENCE, slots=0)
        if name in _FREE or "Meta" in flags:
            return self._op(r.META, slots=0)
        if name == "S_DELAY_ALU":
            return self._op(r.DELAY, r.EXPOSES_SWITCH)
        if name == "S_SET_VGPR_MSB":
            return self._op(r.SWITCH, slots=0)
        if name.startswith("S_WAIT"):
            return self._op(r.WAIT, r.USES_SALU if name == ALU_WAIT else r.EXPOSES_SWITCH)
        if name in ("S_BARRIER", "S_BARRIER_WAIT"):
            signals = r.SIGNALS if name == "S_BARRIER" else 0
            return self._op(r.CONTROL, r.EXPOSES_SWITCH | r.AWAITS_SIGNAL | signals)
        if name.startswith("S_BARRIER_SIGNAL"):
            return self._op(r.SALU, r.USES_SALU | r.SIGNALS, 1)
        if "Call" in flags:  # a branch there and one back; the callee begins with a wait for all
            return self._op(r.WAIT, slots=2 * self.cycles(self._timing.taken_branch))
        if "Branch" in flags or "Return" in flags:
            return self._op(r.CONTROL, r.EXPOSES_SWITCH)
        return None

    def _vector(self, desc: InstrDesc, alu: timing.AluTiming, instr: MachineInstr) -> Template:
        kind, unit = (r.TRANS, "trans") if "TRANS" in desc.flags else (r.VALU, "valu")
        flags = r.EXCLUSIVE if alu.exclusive else 0
        if alu.window:
            kind, unit = r.MATRIX, "matrix"
            flags = r.SCALED if desc.name.startswith("V_WMMA_SCALE") else 0
        elif self.will_unpack and desc.name in _UNPACKED:
            flags |= r.SPLITS
        elif self.will_pair and timing.PAIRABLE.fullmatch(desc.name):
            flags = r.PAIRS
        elif self._timing.pairs_waves and alu.busy == 1 and "_PK_" not in desc.name:
            flags = flags or r.PLAIN
        op = self._op(kind, flags, alu.latency)
        op.busy, op.wait_states = alu.busy + alu.recovery, 1
        op.writeback = alu.latency * timing.WRITEBACK_FACTOR if self._hardware.has_delay_alu else 0
        op.matrix_delay = alu.matrix_delay
        op.window_length = len(alu.window)
        op.valu_stages = sum(1 << at for at, stage in enumerate(alu.window) if stage in "IS")
        op.memory_stage = len(alu.window) - len(alu.window.lstrip("0s"))
        if alu.window and self._timing.memory_after_matrix and not self.is_expert:
            op.latency = alu.busy + self.cycles(self._timing.result_after_matrix)
            op.memory_stage = alu.busy + self.cycles(self._timing.memory_after_matrix)
        return Template(
            op,
            unit,
            spacing(self.target, instr),
            work=alu.busy if alu.window else 0,
            accumulator=desc.index.get("src2", -1) if alu.window else -1,
            moves_lanes=_MOVES_LANES.search(desc.name) is not None,
        )

    def _access(self, desc: InstrDesc, instr: MachineInstr) -> Template:
        counters, times = self._hardware.counters, self._timing
        queue, *_ = counters.joined(desc) or (Queue.VECTOR,)
        op = self._op(r.MEMORY, (r.RETURNS if desc.num_defs else 0) | is_copy(desc) * r.IS_COPY)
        op.counter = op.queue = RING_OF[counters.counter_of[queue]]
        if queue == Queue.SCALAR:
            op.latency = self.cycles(times.scalar_latency)
            return Template(op, "smem")
        if queue == Queue.TENSORS:
            op.latency, op.depth = self.cycles(times.tensor_latency), times.tensors_in_flight
            op.slots = op.busy = self.cycles(times.tensor_issue)
            return Template(op, "vmem")
        op.flags |= r.COUNTS_SOURCES if self.is_expert else 0
        op.flags |= r.MAY_REPLAY if counters.replay_queue(desc) else 0
        is_lds, loads = queue == Queue.LDS, desc.num_defs > 0 or is_copy(desc)
        path, widths = times.lds if is_lds else times.vmem, timing.access_widths(desc)
        clocks = path.load_clocks if loads else path.store_clocks
        op.transfer, op.width = sum(clocks[width - 1] for width in widths), sum(widths)
        op.latency = self.cycles(path.load_latency if loads else path.store_latency)
        op.depth = path.in_flight_per_wave
        if is_lds:
            op.path, op.flags = r.LDS_PATH, op.flags | r.EXPOSES_SWITCH
            if not loads:
                op.slots = op.busy = self.cycles(times.lds_store_issue[min(op.width, 4) - 1])
            return Template(op, "lds")
        op.path, op.queue = r.VMEM_PATH, r.VMEM
        if not is_copy(desc) and ("FlatScratch" in desc.flags or "Spill" in desc.flags):
            op.latency = self.cycles(times.scratch_latency)
        if self.will_clause:
            op.flags |= r.COPIES_CLAUSED if queue == Queue.COPIES else r.CLAUSED
        return Template(op, "vmem", spacing(self.target, instr))

    def _op(self, kind: int, flags: int = 0, latency: int = 0, slots: int = 1) -> Op:
        wait_states = 0 if self._hardware.has_wmma else min(slots, 1)
        op = Op(kind, flags, slots, latency, slots, wait_states)
        op.path = op.traffic = r.NONE
        return op
