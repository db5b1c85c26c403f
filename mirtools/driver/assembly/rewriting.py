"""Make the two new versions of one function: mended, and rewritten by passes."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from mirtools.driver.plugins import is_built_in
from mirtools.driver.runner import PassRunner
from mirtools.driver.safety import ENCODING_PASSES
from mirtools.mir import BlockRef, MachineFunction
from mirtools.passes import Pass, Remark, Stage
from mirtools.passes.lower import Lift, Lower, lower, mend
from mirtools.passes.lower.marks import insert_marks
from mirtools.passes.options import OptionValue, configure
from mirtools.target.assembly import Code
from mirtools.target.calls import is_called


def allocated_stage(rewrite: Pass) -> Stage | None:
    """The first stage of a pass that allocated code goes through."""
    return min((stage for stage in rewrite.stages() if stage >= Stage.POST_RA), default=None)


def mended(original: MachineFunction, code: Code, runner: PassRunner) -> MachineFunction:
    started = time.perf_counter()
    with _editable(original, code) as function:
        mend(function, code.target, is_called(original.name, code.lines))
    runner.charge("mending", started)
    return function


def rewritten(
    original: MachineFunction,
    code: Code,
    passes: Sequence[Pass],
    options: Mapping[str, OptionValue],
    runner: PassRunner,
    proves_each: bool,
) -> tuple[MachineFunction, list[Remark]]:
    """A user's pass is always proved by itself, and a built-in one if `proves_each`."""
    remarks: list[Remark] = []
    proving = replace(runner, remarks=remarks)
    trusting = proving if proves_each else replace(proving, check=False)
    passes = [rewrite for rewrite in passes if not isinstance(rewrite, Lift | Lower)]
    encoding = [rewrite for rewrite in passes if rewrite.name in ENCODING_PASSES]

    with _editable(original, code) as function:

        def run_passes(stage: Stage) -> bool:
            changed = [
                (trusting if is_built_in(rewrite) else proving).run(rewrite, function, stage, True)
                for rewrite in passes
                if allocated_stage(rewrite) == stage and rewrite not in encoding
            ]
            return any(changed)

        replace(proving, check=False).run(configure(Lift, options), function, Stage.PRE_EMIT)
        run_passes(Stage.POST_RA)
        started, spent = time.perf_counter(), sum(runner.seconds.values())
        lower(function, code.target, run_passes)
        runner.charge(Lower.name, started + sum(runner.seconds.values()) - spent)
        for rewrite in encoding:
            trusting.run(rewrite, function, Stage.PRE_EMIT)
    return function, remarks


@contextmanager
def _editable(original: MachineFunction, code: Code) -> Iterator[MachineFunction]:
    """A copy with its marks, which lacks the preload header until the edits are over."""
    function = original.clone()
    insert_marks(function, code.bodies[function.name])
    header = function.blocks[: _header_length(original, code)]
    del function.blocks[: len(header)]
    yield function
    # A pass may have given one of the header's numbers to a new block.
    taken = {block.number for block in header}
    unused = max(block.number for block in header + function.blocks) + 1
    for number in sorted(taken.intersection(block.number for block in function.blocks)):
        _renumber(function, number, unused + number)
    function.blocks[:0] = header


def _header_length(function: MachineFunction, code: Code) -> int:
    """The blocks that load a kernel's arguments where the firmware does not preload them.

    Firmware that does enters 256 bytes further on, where the header's branch leads.
    """
    texts = code.bodies[function.name].blocks
    first = function.blocks[0]
    if not first.instructions or first.instructions[-1].opcode != "S_BRANCH":
        return 0
    numbers = [block.number for block in function.blocks]
    length = numbers.index(first.successors[0].number) if first.successors else 0
    asides = [aside for text in texts[1 : length + 1] for aside in text.heading]
    is_aligned = any(aside.code.split()[:2] == [".p2align", "8"] for aside in asides)
    is_skipped = not any(block.instructions for block in function.blocks[1:length])
    return length if is_aligned and is_skipped else 0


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
