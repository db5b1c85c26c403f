"""Make new code for one function: mended, or rewritten by passes."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mirtools.driver.plugins import is_built_in
from mirtools.driver.runner import PassRunner
from mirtools.driver.safety import ENCODING_PASSES
from mirtools.llvm.process import CompileError
from mirtools.mir import BlockRef, MachineBasicBlock, MachineFunction
from mirtools.passes import Pass, Remark, Stage
from mirtools.passes.lower import Lift, Lower, lower, mend
from mirtools.passes.lower.marks import insert_marks
from mirtools.passes.lower.preload import header_length
from mirtools.passes.options import OptionValue, configure
from mirtools.target.assembly import Code
from mirtools.target.calls import is_called

# Each costs a lowering, a printing and a run of the model.
_MOST_RETREATS = 3


def allocated_stage(rewrite: Pass) -> Stage | None:
    """The first stage of a pass that allocated code goes through."""
    return min((stage for stage in rewrite.stages() if stage >= Stage.POST_RA), default=None)


def mended(original: MachineFunction, code: Code, runner: PassRunner) -> MachineFunction:
    started = time.perf_counter()
    header, function = _editable(original, code)
    mend(function, code.target, is_called(original.name, code.lines))
    runner.charge("mending", started)
    return _with_header(header, function)


class Draft(NamedTuple):
    """Final code. `left_out` names the passes whose changes it lacks."""

    function: MachineFunction
    remarks: list[Remark]
    left_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rewriter:
    """`is_free` says that any pass may be left out, as the user asked for none of them."""

    code: Code
    passes: Sequence[Pass]
    options: Mapping[str, OptionValue]
    runner: PassRunner
    is_free: bool

    def drafts(self, original: MachineFunction, proves_each: bool) -> Iterator[Draft]:
        """The code from all passes, then that without more and more of the last ones.

        A user's pass is always proved by itself, and a built-in one if `proves_each`.
        """
        remarks: list[Remark] = []
        runner = replace(self.runner, remarks=remarks)
        header, function = _editable(original, self.code)
        replace(runner, check=False).run(configure(Lift, self.options), function, Stage.PRE_EMIT)
        earlier: list[tuple[MachineFunction, list[str]]] = []  # before each change, and its passes
        for rewrite in self._passes_at(Stage.POST_RA):
            before = function.clone() if self.is_free else function
            if self._run(rewrite, function, Stage.POST_RA, runner, proves_each):
                earlier.append((before, [rewrite.name]))
        lifted = function.clone() if self.is_free else function
        if late := self._lower(function, runner, proves_each, with_passes=True):
            earlier.append((lifted, late))
        yield Draft(_with_header(header, function), remarks)
        left_out: tuple[str, ...] = ()
        for function, names in reversed(earlier[-_MOST_RETREATS:] if self.is_free else []):
            left_out = (*names, *left_out)
            self._lower(function, runner, proves_each, with_passes=False)
            kept = [r for r in remarks if r.kind != "applied" or r.pass_name not in left_out]
            yield Draft(_with_header(header, function), kept, left_out)

    def _passes_at(self, stage: Stage) -> list[Pass]:
        return [
            rewrite
            for rewrite in self.passes
            if allocated_stage(rewrite) == stage
            and rewrite.name not in (*ENCODING_PASSES, Lift.name, Lower.name)
        ]

    def _run(
        self,
        rewrite: Pass,
        function: MachineFunction,
        stage: Stage,
        runner: PassRunner,
        proves_each: bool,
    ) -> bool:
        is_trusted = is_built_in(rewrite) and not proves_each
        try:
            return replace(runner, check=runner.check and not is_trusted).run(
                rewrite, function, stage, scheduled=True
            )
        except CompileError as error:
            if not self.is_free:
                raise
            message = f"left out a pass that failed: {error.message} at {error.position}"
            runner.remarks.append(Remark("warning", "guard", function.name, message))
            return False

    def _lower(
        self, function: MachineFunction, runner: PassRunner, proves_each: bool, with_passes: bool
    ) -> list[str]:
        """Returns the names of the passes that changed the function on the way."""
        changed: list[str] = []

        def run_passes(stage: Stage) -> bool:
            names = [
                rewrite.name
                for rewrite in self._passes_at(stage)
                if self._run(rewrite, function, stage, runner, proves_each)
            ]
            changed.extend(names)
            return bool(names)

        started, spent = time.perf_counter(), sum(runner.seconds.values())
        lower(function, self.code.target, run_passes if with_passes else None)
        runner.charge(Lower.name, started + sum(runner.seconds.values()) - spent)
        for rewrite in self.passes:
            if rewrite.name in ENCODING_PASSES:
                self._run(rewrite, function, Stage.PRE_EMIT, runner, proves_each)
        return changed


def _editable(
    original: MachineFunction, code: Code
) -> tuple[list[MachineBasicBlock], MachineFunction]:
    """The preload header, and a copy of the rest with its marks."""
    function = original.clone()
    insert_marks(function, code.bodies[function.name])
    header = function.blocks[: header_length(original, code)]
    del function.blocks[: len(header)]
    return header, function


def _with_header(header: list[MachineBasicBlock], function: MachineFunction) -> MachineFunction:
    # A pass may have given one of the header's numbers to a new block.
    taken = {block.number for block in header}
    unused = max(block.number for block in header + function.blocks) + 1
    for number in sorted(taken.intersection(block.number for block in function.blocks)):
        _renumber(function, number, unused + number)
    function.blocks[:0] = header
    return function


def _renumber(function: MachineFunction, old: int, new: int) -> None:
    function.block(old).number = new
    for block in function.blocks:
        if block.successors:
            block.successors = tuple(
                edge._replace(number=new) if edge.number == old else edge
                for edge in block.successors
            )
    for instr in function.walk():
        if BlockRef(old) in instr.operands:
            instr.set_operand(instr.operands.index(BlockRef(old)), BlockRef(new))
