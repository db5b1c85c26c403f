"""Gather a report from the analyses, the cycle model and what the input states."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from mirtools.analysis import Analyses, Pressure
from mirtools.analysis.cycles import UNITS, InstrTiming, LoopTiming, model_function
from mirtools.analysis.cycles.encode import Encoder
from mirtools.analysis.pressure import peak_of
from mirtools.llvm.reading import load_code
from mirtools.mir import MachineFunction, MachineInstr, MirError, Position
from mirtools.mir.text import StrPath
from mirtools.report.figures import FunctionReport, Line, LoopReport, Report
from mirtools.report.sources import source_of
from mirtools.target.assembly import Code, Resources
from mirtools.target.occupancy import Occupancy

# What llc adds to a schedule is counted apart from the unit that runs it.
_OVERHEAD: Final = {
    "waits": ("S_WAIT",),
    "nops": ("S_NOP", "V_NOP"),
    "delays": ("S_DELAY_ALU",),
    "switches": ("S_SET_VGPR_MSB",),
}
_MIX: Final = (*UNITS, *_OVERHEAD)
_MOST_LATENCY_SCALE: Final = 1e6


def report_file(
    path: StrPath,
    cpu: str | None = None,
    *,
    functions: Sequence[str] = (),
    latency_scale: float = 1.0,
) -> Report:
    """Report on assembly or MIR: on the named `functions`, or on all. Raises MirError."""
    if not 0 < latency_scale < _MOST_LATENCY_SCALE:
        raise MirError(f"the latency scale {latency_scale} is not between 0 and a million")
    code = load_code(path, cpu)
    module = code.module
    chosen = [module.function(name) for name in dict.fromkeys(functions)] or module.functions
    if not chosen:
        raise MirError("there is no function to report on", Position(module.path))
    reports = tuple(_function_report(function, code, latency_scale) for function in chosen)
    return Report(module.path, code.target.cpu, code.is_assembly, reports)


def _function_report(function: MachineFunction, code: Code, latency_scale: float) -> FunctionReport:
    analyses = Analyses(function, code.target)
    timing = model_function(
        function, code.target, final=code.is_assembly, latency_scale=latency_scale
    )
    timings = {step.instr: step for loop in timing.loops for step in loop.instructions}
    lines = dict(_lines(analyses, code, timings))
    stated = code.resources.get(function.name, Resources())
    registers, occupancy = _registers_and_occupancy(analyses, stated)
    spills = [count for count in (stated.vgpr_spills, stated.sgpr_spills) if count is not None]
    return FunctionReport(
        function.name,
        tuple(_loop_report(loop, lines) for loop in timing.loops),
        _mix(lines.values()),
        registers,
        analyses.peak_pressure,
        occupancy,
        sum(spills) if spills else None,
        stated.scratch_bytes,
        stated.lds_bytes,
        timing.unknown,
        tuple(lines.values()),
    )


def _lines(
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


def _registers_and_occupancy(analyses: Analyses, stated: Resources) -> tuple[Pressure, int]:
    """llc's own figures also cover callees, so they are preferred to a count."""
    if stated.occupancy is not None and stated.vgprs is not None:
        return Pressure(stated.vgprs, stated.agprs or 0, stated.sgprs or 0), stated.occupancy
    if stated == Resources():
        return analyses.registers, analyses.waves
    limits = Occupancy.of(
        analyses.function, analyses.target, stated.lds_bytes, stated.workgroup_size
    )
    return analyses.registers, limits.waves(*analyses.registers)


def _loop_report(loop: LoopTiming, lines: dict[MachineInstr, Line]) -> LoopReport:
    timeline = tuple((lines[step.instr], step) for step in loop.instructions)
    return LoopReport(
        loop.header,
        loop.blocks,
        loop.depth,
        loop.cycles,
        loop.bound,
        loop.bound_by,
        loop.unit_cycles["matrix"],
        loop.copy_exposure,
        loop.stalls,
        _mix(line for line, _ in timeline),
        peak_of(line.pressure for line, _ in timeline),
        timeline,
    )


def _mix(lines: Iterable[Line]) -> dict[str, int]:
    counts = Counter(line.kind for line in lines)
    return {kind: counts[kind] for kind in _MIX}
