"""Gather a report from the analyses, the cycle model and what the input states."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from mirtools.analysis import Analyses, Pressure
from mirtools.analysis.cycles import FunctionTiming, LoopTiming, model_function
from mirtools.analysis.pressure import peak_of
from mirtools.llvm.reading import load_code
from mirtools.mir import MachineFunction, MachineInstr, MirError, Position
from mirtools.mir.text import StrPath
from mirtools.report.advice import Adviser
from mirtools.report.figures import Advice, FunctionReport, Line, LoopReport, Report
from mirtools.report.lines import lines_of, mix_of
from mirtools.report.traces.files import Trace, is_trace, read_trace
from mirtools.report.traces.fitting import fit_latency_scale
from mirtools.report.traces.measured import LoopLines, MeasuredLoop, measure_loops
from mirtools.report.traces.program import traced_code
from mirtools.target import Target
from mirtools.target.assembly import Code, Resources
from mirtools.target.kernel import state_launch
from mirtools.target.occupancy import LARGEST_WORKGROUP

_MOST_LATENCY_SCALE: Final = 1e6


@dataclass(frozen=True)
class _Request:
    code: Code
    trace: Trace | None
    latency_scale: float
    lds_bytes: int
    waves_per_simd: int | None
    waves_per_workgroup: int | None
    executes: bool

    def model(self, function: MachineFunction, latency_scale: float) -> FunctionTiming:
        return model_function(
            function,
            self.code.target,
            final=self.code.is_assembly,
            latency_scale=latency_scale,
            waves_per_simd=self.waves_per_simd,
            waves_per_workgroup=self.waves_per_workgroup,
        )


def report_file(
    path: StrPath,
    cpu: str | None = None,
    *,
    functions: Sequence[str] = (),
    latency_scale: float = 1.0,
    lds_bytes: int = 0,
    waves_per_simd: int | None = None,
    waves_per_workgroup: int | None = None,
    execute: bool = True,
) -> Report:
    """Report on code or a thread trace: on the named `functions`, or on all. Raises MirError."""
    if not 0 < latency_scale < _MOST_LATENCY_SCALE:
        raise MirError(f"the latency scale {latency_scale} is not between 0 and a million")
    trace = read_trace(path) if is_trace(path) else None
    code, rivals = traced_code(trace, cpu) if trace else (load_code(path, cpu), [])
    _require_possible(code.target, lds_bytes, waves_per_simd, waves_per_workgroup)
    module = code.module
    chosen = [module.function(name) for name in dict.fromkeys(functions)] or module.functions
    if not chosen:
        raise MirError("there is no function to report on", Position(module.path))
    executes = execute and code.is_assembly and not trace
    launch = lds_bytes, waves_per_simd, waves_per_workgroup
    request = _Request(code, trace, latency_scale, *launch, executes)
    guess = [f"the trace names no CPU; if it ran on {name}, give -mcpu={name}" for name in rivals]
    reports = tuple(_function_report(function, request, guess) for function in chosen)
    return Report(module.path, code.target.cpu, code.is_assembly, reports)


def _require_possible(
    target: Target, lds_bytes: int, waves_per_simd: int | None, waves_per_workgroup: int | None
) -> None:
    limits = (
        ("bytes of LDS", lds_bytes, 0, target.hardware.lds_bytes),
        ("waves per SIMD", waves_per_simd, 1, target.hardware.waves_per_simd),
        ("waves per workgroup", waves_per_workgroup, 1, LARGEST_WORKGROUP // target.wave_size),
    )
    for noun, value, least, most in limits:
        if value is not None and not least <= value <= most:
            raise MirError(f"{target.cpu} allows {least} to {most} {noun}, not {value}")


def _function_report(
    function: MachineFunction, request: _Request, warnings: list[str]
) -> FunctionReport:
    code, trace = request.code, request.trace
    if request.lds_bytes or request.waves_per_workgroup:
        threads = (request.waves_per_workgroup or 0) * code.target.wave_size
        state_launch(function, request.lds_bytes, threads or None)
    analyses = Analyses(function, code.target)
    timing = request.model(function, request.latency_scale)
    measured: list[MeasuredLoop | None] = [None] * len(timing.loops)
    fitted = None
    if trace:
        loops = [_loop_lines(loop, function) for loop in timing.loops]
        measured, waves = measure_loops(trace, loops, request.waves_per_simd)
        if not waves:
            warnings = [*warnings, "a CSV file does not tell the occupancy: give --waves-per-simd"]
        request = replace(request, waves_per_simd=waves)
        timing = request.model(function, request.latency_scale)
        fitted = fit_latency_scale(partial(request.model, function), measured)
    timings = {step.instr: step for loop in timing.loops for step in loop.instructions}
    seen = {line: clocks for loop in measured if loop for line, clocks in loop.by_line.items()}
    lines = {
        instr: line._replace(measured_clocks=seen[line.number]) if line.number in seen else line
        for instr, line in lines_of(analyses, code, timings)
    }
    adviser = Adviser(function, code.target, _bank_conflicts(function, request, timing))
    stated = code.resources.get(function.name, Resources())
    registers, occupancy = _registers_and_occupancy(analyses, stated)
    spills = [count for count in (stated.vgpr_spills, stated.sgpr_spills) if count is not None]
    limit = sum(loop.limit for loop in timing.matrix_loops)
    return FunctionReport(
        function.name,
        tuple(
            _loop_report(loop, lines, adviser.advise(loop), clocks)
            for loop, clocks in zip(timing.loops, measured, strict=True)
        ),
        mix_of(lines.values()),
        registers,
        analyses.peak_pressure,
        occupancy,
        sum(spills) if spills else None,
        stated.scratch_bytes,
        stated.lds_bytes,
        timing.unknown,
        tuple(lines.values()),
        *timing.launch,
        timing.matrix_efficiency,
        sum(loop.unit_clocks["matrix"] for loop in timing.matrix_loops) / (limit or 1),
        (*warnings, *_unmodelled(function, timing)),
        fitted,
    )


def _loop_lines(loop: LoopTiming, function: MachineFunction) -> LoopLines:
    own, inner = (
        frozenset(instr.line for number in numbers for instr in function.block(number))
        for numbers in (loop.blocks, loop.inner_blocks)
    )
    return LoopLines(function.block(loop.header).instructions[0].line, own, inner)


def _bank_conflicts(
    function: MachineFunction, request: _Request, timing: FunctionTiming
) -> dict[int, int]:
    units = (step.unit for loop in timing.loops for step in loop.instructions)
    if not request.executes or "lds" not in units:
        return {}
    from mirtools.execute import find_bank_conflicts

    conflicts = find_bank_conflicts(request.code, function.name, request.lds_bytes)
    return {conflict.place.line: conflict.ways for conflict in conflicts}


def _unmodelled(function: MachineFunction, timing: FunctionTiming) -> Iterator[str]:
    for numbers in timing.irreducible:
        blocks = [function.block(number) for number in numbers]
        count = sum(len(block.instructions) for block in blocks)
        yield (
            f"the cycle at line {blocks[0].line} ({count:,} instructions) can be entered in several"
            " places, so it is no loop to the model, and its clocks are missing here"
        )
    for loop in timing.loops:
        if loop.calls:
            yield f"loop bb.{loop.header} makes calls, and the time in the callees is not counted"


def _registers_and_occupancy(analyses: Analyses, stated: Resources) -> tuple[Pressure, int]:
    """llc's own figures also cover callees, so they are preferred to a count."""
    if stated.occupancy is None or stated.vgprs is None:
        return analyses.registers, analyses.waves
    registers = Pressure(stated.vgprs, stated.agprs or 0, stated.sgprs or 0)
    return registers, min(stated.occupancy, analyses.occupancy.most_waves)


def _loop_report(
    loop: LoopTiming,
    lines: dict[MachineInstr, Line],
    advice: tuple[Advice, ...],
    measured: MeasuredLoop | None,
) -> LoopReport:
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
        mix_of(line for line, _ in timeline),
        peak_of(line.pressure for line, _ in timeline),
        timeline,
        loop.waves_per_simd,
        loop.clocks,
        loop.limit,
        loop.limit_by,
        loop.matrix_efficiency,
        advice,
        *(measured[:2] if measured else ()),
    )
