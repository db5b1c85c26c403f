"""The figures by which final code is judged, and the guard's rule for comparing them."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from mirtools.analysis import Analyses
from mirtools.analysis.cycles import model_function
from mirtools.mir import MachineFunction
from mirtools.target.assembly import Code


class Figures(NamedTuple):
    """One function's final code. `loop_cycles` is modelled; the others are counts."""

    loop_cycles: int
    instructions: int
    switches: int
    delays: int
    vgprs: int
    spills: int
    scratch_bytes: int
    occupancy: int

    def regression_from(self, reference: "Figures", min_waves: int = 0) -> str:
        """Why this is worse than `reference`, or ''. Occupancy may drop to any `min_waves`."""
        if self.spills > reference.spills:
            return f"it spills {self.spills} registers, not {reference.spills}"
        if self.scratch_bytes > reference.scratch_bytes:
            return f"it needs {self.scratch_bytes} bytes of scratch, not {reference.scratch_bytes}"
        if self.occupancy < min(min_waves or reference.occupancy, reference.occupancy):
            return f"its occupancy is {self.occupancy}, not {reference.occupancy}"
        if self.loop_cycles > reference.loop_cycles:
            return f"its loops take {self.loop_cycles} modelled cycles, not {reference.loop_cycles}"
        return ""

    @property
    def can_gain(self) -> bool:
        return bool(self.loop_cycles or self.spills)

    def gains_on(self, reference: "Figures") -> bool:
        return self.loop_cycles < reference.loop_cycles or self.spills < reference.spills


_measured: WeakKeyDictionary[Code, dict[str, Figures]] = WeakKeyDictionary()


def measure(code: Code) -> dict[str, Figures]:
    """The figures of each function of an assembly file, which must not be edited afterwards."""
    if code not in _measured:
        _measured[code] = {item.name: _measure(item, code) for item in code.module.functions}
    return _measured[code]


def _measure(function: MachineFunction, code: Code) -> Figures:
    opcodes = [instr.opcode for instr in function.walk()]
    stated = code.resources[function.name]
    analyses = Analyses.of(function, code.target)
    # llc leaves a formula where a callee's registers count, and knows nothing of the launch.
    vgprs = analyses.registers.vgpr if stated.vgprs is None else stated.vgprs
    occupancy = min(stated.occupancy or analyses.waves, analyses.waves)
    return Figures(
        model_function(function, code.target, final=True).loop_cycles,
        len(opcodes),
        opcodes.count("S_SET_VGPR_MSB"),
        opcodes.count("S_DELAY_ALU"),
        vgprs,
        (stated.vgpr_spills or 0) + (stated.sgpr_spills or 0),
        stated.scratch_bytes or 0,
        occupancy,
    )
