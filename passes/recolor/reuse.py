"""Reuses of a register that would make llc insert a wait or a `v_nop`."""

from collections.abc import Iterator
from typing import NamedTuple

from mirtools.passes.registers.accesses import Access, Step, Stretch
from mirtools.target import Target
from mirtools.target.hazards.summary import spacing

# Over how many following writes the sources of a memory access count as still unread. llc has no
# such horizon, but a later wait hardly stalls.
_MEMORY_REACH = 10

# A switch mostly issues along with its neighbour, whereas a nop takes the VALU's turn.
_NOP = 4


class Reuse(NamedTuple):
    """If `later` writes a register of `earlier`, it costs about this many instructions."""

    earlier: Access
    later: Access
    instructions: float


class _Writer(NamedTuple):
    time: int
    fresh: list[Access]  # the results that do not just update a source
    is_vector: bool  # it runs on the VALU, which fills the gap after a WMMA


def find_reuses(stretch: Stretch, loops: bool, expert: bool, target: Target) -> Iterator[Reuse]:
    """`loops`: the block is its own successor. `expert`: see `drains.is_expert`."""
    steps = [step for step in stretch.steps if step.accesses and "Meta" not in step.desc.flags]
    writers = [_writer(step, 0) for step in steps]
    if loops:
        writers += [_writer(step, stretch.stop - stretch.start) for step in steps[:_MEMORY_REACH]]
    for index, step in enumerate(steps):
        following = writers[index + 1 : index + 1 + _MEMORY_REACH]
        flags = step.desc.flags
        if "VMEM" in flags or (expert and "DS" in flags):
            yield from _after_memory(step, following)
        elif "VALU" in flags:
            yield from _after_long_operation(step, following, target)


def _writer(step: Step, delay: int) -> _Writer:
    updated = [access.partner for access in step.accesses if access.reads]
    fresh = [access for access in step.accesses if access.replaces and access not in updated]
    flags = step.desc.flags
    is_load = "VMEM" in flags or "DS" in flags
    is_vector = "VALU" in flags and not is_load and not step.desc.is_wmma
    return _Writer(step.time + delay, fresh, is_vector)


def _reuses(earlier: list[Access], writer: _Writer, instructions: float) -> list[Reuse]:
    return [
        Reuse(access, result, instructions)
        for access in earlier
        if access.dies <= writer.time
        for result in writer.fresh
        if result.web != access.web
    ]


def _after_memory(step: Step, following: list[_Writer]) -> Iterator[Reuse]:
    """`s_wait_xcnt` or `s_wait_alu` for its sources, a load counter for a result nobody reads."""
    for distance, writer in enumerate(following):
        yield from _reuses(step.accesses, writer, 1 - distance / (2 * _MEMORY_REACH))


def _after_long_operation(step: Step, following: list[_Writer], target: Target) -> Iterator[Reuse]:
    """A WMMA or a transcendental needs other vector instructions, else nops, before a reuse."""
    if not step.desc.is_wmma and "TRANS" not in step.desc.flags:
        return
    gap = spacing(target, step.instr).source_write
    vector_writers = (writer for writer in following if writer.is_vector)
    for missing, writer in zip(range(gap, 0, -1), vector_writers, strict=False):
        yield from _reuses(step.accesses, writer, missing * _NOP)
