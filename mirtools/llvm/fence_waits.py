"""Put back the waits of fences that llc 22 erases in and after loops (LLVM PR #220357).

llc gives a fence *soft* waits, and erases one for good if nothing is in flight when it first
sees the block, which is before it has seen the back edge. We have llc list each function while
the soft waits are still there, find their places in its output, and keep those at which
something can be in flight. llc need not be cut for this.
"""

from mirtools.analysis.control_flow import ControlFlow
from mirtools.llvm.backend import Generated
from mirtools.llvm.process import CompileError
from mirtools.llvm.soft_waits import DMA, Place, find_soft_waits
from mirtools.mir import MachineFunction, MirError, parse_mir
from mirtools.target import Target
from mirtools.target.counters import Counters, Queue, is_copy
from mirtools.target.kernel import Kernel


def with_fence_waits(generated: Generated, target: Target) -> str:
    """The assembly or MIR, with each wait that its fences need."""
    text, listing = generated
    if "_soft" not in listing and "_lds_direct" not in listing:
        return text
    is_mir = text.startswith("---")
    asked = find_soft_waits(text, listing, is_mir, target.hardware.counters)
    if not asked:
        return text
    lines = text.split("\n")
    needed = _needed_waits(lines, asked, is_mir, target)
    pieces = [[line] for line in lines]
    for place, counts in needed.items():
        pieces[place.line][:0] = _spell(counts, is_mir, target.hardware.counters)
    for clause in {place.clause for place in needed if place.clause is not None}:
        pieces[clause].pop()
    return "\n".join(line for piece in pieces for line in piece)


def _needed_waits(
    lines: list[str], asked: dict[Place, set[str]], is_mir: bool, target: Target
) -> dict[Place, dict[str, int]]:
    """Read the output with a nop in each place, and see what is in flight there."""
    from mirtools.target.assembly import parse_assembly

    trial = list(lines)
    for place in sorted(asked, key=lambda place: -place.line):
        trial.insert(place.line, "    S_NOP 0" if is_mir else "\ts_nop 0")
    ordered = sorted(asked, key=lambda place: place.line)
    places = {place.line + count: place for count, place in enumerate(ordered, 1)}
    try:
        text = "\n".join(trial)
        module = parse_mir(text) if is_mir else parse_assembly(text, "<llc>", target.cpu).module
    except MirError as error:
        raise CompileError(f"cannot read what llc wrote: {error.message}", error.position) from None
    waits = {line: asked[place] for line, place in places.items()}
    return {
        places[line]: counts
        for function in module.functions
        for line, counts in _in_flight_at(function, waits, target).items()
        if counts
    }


def _in_flight_at(
    function: MachineFunction, waits: dict[int, set[str]], target: Target
) -> dict[int, dict[str, int]]:
    """For the line of each wait, the counts that it needs if all the others are made too.

    The state has a key for each counter that may not be 0. That of `DMA` holds the fewest vector
    accesses since the last one.
    """
    counters, flow = target.hardware.counters, ControlFlow(function, target)
    vector = counters.counter_of[Queue.VECTOR]
    # A function returns, and is called, with nothing in flight but stores on their own counter.
    at_call = {name: 0 for queue, name in counters.counter_of.items() if queue == Queue.STORES}
    is_entry_point = Kernel.of(function, target).is_entry_point
    entering = {number: {} if is_entry_point else at_call for number in flow.order[:1]}
    pending, needed = dict.fromkeys(entering), {}
    while pending:
        number = next(iter(pending))
        del pending[number]
        state = dict(entering[number])
        for instr in flow.blocks[number].walk():
            desc, counts = target.desc(instr), counters.counts(instr)
            if instr.line in waits:
                counts = {name: 0 for name in sorted(waits[instr.line] - {DMA}) if name in state}
                if DMA in waits[instr.line] and DMA in state:
                    counts.setdefault(vector, state.pop(DMA))
                needed[instr.line] = counts
                counts = dict.fromkeys(waits[instr.line] - {DMA}, 0)
            for name in [name for name, count in counts.items() if count == 0]:
                state.pop(name, None)
            if counts.get(vector, counters.largest(vector)) <= state.get(DMA, -1):
                del state[DMA]
            if "Call" in desc.flags:
                state = dict(at_call)
            for queue in counters.joined(desc):
                state[counters.counter_of[queue]] = 0
                if queue == Queue.VECTOR and (is_copy(desc) or DMA in state):
                    younger = 0 if is_copy(desc) else state[DMA] + 1
                    state[DMA] = min(younger, counters.largest(vector) - 1)
        for successor in flow.successors[number]:
            old = entering.get(successor)
            new = {**(old or {}), **{k: min(n, (old or {}).get(k, n)) for k, n in state.items()}}
            if new != old:
                entering[successor], pending[successor] = new, None
    return needed


def _spell(counts: dict[str, int], is_mir: bool, counters: Counters) -> list[str]:
    encoded = counters.encode(counts)
    if is_mir:
        return [f"    {opcode} {value}" for opcode, value in encoded]
    if encoded[0][0] == "S_WAITCNT":
        fields = (f"{name}({count})" for name, count in sorted(counts.items(), reverse=True))
        return [f"\ts_waitcnt {' '.join(fields)}"]
    return [f"\t{opcode.lower()} {value:#x}" for opcode, value in encoded]
