"""The instructions of a function as a report lists and counts them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Final

from mirtools.analysis import Analyses
from mirtools.analysis.cycles import UNITS, InstrTiming
from mirtools.analysis.cycles.encode import Encoder
from mirtools.mir import MachineInstr
from mirtools.report.figures import Line
from mirtools.report.sources import source_of
from mirtools.target.assembly import Code

# What llc adds to a schedule is counted apart from the unit that runs it.
_OVERHEAD: Final = {
    "waits": ("S_WAIT",),
    "nops": ("S_NOP", "V_NOP"),
    "delays": ("S_DELAY_ALU",),
    "switches": ("S_SET_VGPR_MSB",),
}
_MIX: Final = (*UNITS, *_OVERHEAD)


def lines_of(
    analyses: Analyses, code: Code, timings: dict[MachineInstr, InstrTiming]
) -> Iterator[tuple[MachineInstr, Line]]:
    """The instructions that stand for code. A bundle's members share its pressure."""
    function = analyses.function
    encoder = Encoder(function, code.target, True)
    kinds: dict[str, str] = {}
    for block in function.blocks:
        for header, pressure in zip(block, analyses.pressure(block), strict=True):
            for instr in header.walk():
                if instr.opcode not in kinds or instr.opcode == "COPY":
                    kinds[instr.opcode] = _kind(instr, encoder)
                kind, timing = kinds[instr.opcode], timings.get(instr)
                if kind or timing:
                    text, source = _text(instr, code), source_of(instr, code)
                    kind = kind or "control"
                    yield (
                        instr,
                        Line(instr.line, block.number, text, kind, pressure, source, timing),
                    )


def _kind(instr: MachineInstr, encoder: Encoder) -> str:
    """The instruction's key in the mix; '' if nothing is emitted for it."""
    is_meta = "Meta" in encoder.target.desc(instr).flags and instr.opcode != "ATOMIC_FENCE"
    if is_meta or instr.opcode in ("BUNDLE", "PHI"):
        return ""
    overhead = (kind for kind, prefixes in _OVERHEAD.items() if instr.opcode.startswith(prefixes))
    return next(overhead, "") or encoder.template(instr).unit


def _text(instr: MachineInstr, code: Code) -> str:
    assert instr.source
    return " ".join(instr.source.code.split()) if code.is_assembly else instr.source.code


def mix_of(lines: Iterable[Line]) -> dict[str, int]:
    counts = Counter(line.kind for line in lines)
    return {kind: counts[kind] for kind in _MIX}
