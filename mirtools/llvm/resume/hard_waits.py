"""Give fences waits that plain llc cannot erase, in MIR that is written for it to finish.

llc 22 erases a fence's wait if only a back edge brings an access to it (see `fence_waits`). So a
counter is *at risk* where the youngest access on some path lies behind a back edge. A younger
one is enough: llc keeps the wait for it, or has waited for it, and so for all before it.
"""

from collections.abc import Iterator, Mapping, Sequence

from mirtools.analysis.control_flow import ControlFlow
from mirtools.llvm.resume.fences import Fences
from mirtools.llvm.resume.scopes import all_scope_names, fence_operands
from mirtools.llvm.soft_waits import DMA, counters_of_soft_wait
from mirtools.mir import BlockRef, Imm, MachineBasicBlock, MachineFunction, MachineInstr, Module
from mirtools.target import Target
from mirtools.target.counters import Queue, is_copy
from mirtools.target.footprint import Numbering

Lowerings = Mapping[MachineInstr, Sequence[MachineInstr]]
# For each counter that may not be 0, whether it is at risk.
_State = dict[str, bool]


def harden_waits(module: Module, fences: Fences, target: Target) -> None:
    """Add the waits. Doing so again adds none."""
    scopes = all_scope_names(module.ir)
    functions = [f for f in module.functions if may_loop(f) or _has_wide_fence(f, scopes)]
    lowerings = fences.lowerings(module, functions)
    for function in functions:
        _wait_for_caches(function, lowerings, target)
        for (block, instr), names in _at_risk(function, lowerings, target).items():
            block.insert_before(instr, *_waits(instr, names, target))


def may_loop(function: MachineFunction) -> bool:
    """Whether any branch goes backwards."""
    seen = set()
    for block in function.blocks:
        seen.add(block.number)
        named = (item for instr in block.walk() if instr.opcode != "PHI" for item in instr.operands)
        if any(type(item) is BlockRef and item.number in seen for item in named):
            return True
    return False


def _has_wide_fence(function: MachineFunction, scopes: list[str]) -> bool:
    """Whether a fence may reach beyond its workgroup. Finding out costs a run of LLVM."""
    narrow = [n for n, name in enumerate(scopes) if name.startswith(("workgroup", "wavefront"))]
    fences = filter(None, map(fence_operands, function.walk()))
    return any(scope not in narrow for _, scope in fences)


def _waits(origin: MachineInstr, names: Sequence[str], target: Target) -> list[MachineInstr]:
    counters = target.hardware.counters
    vector = counters.counter_of[Queue.VECTOR]
    counts = {vector if name == DMA else name: 0 for name in names}
    waits = [origin.derive(opcode, [Imm(value)]) for opcode, value in counters.encode(counts)]
    for wait in waits:
        wait.flags = ()
    return waits


def _wait_for_caches(function: MachineFunction, lowerings: Lowerings, target: Target) -> None:
    """Wait for a fence's `buffer_wbl2` and `global_inv` (LLVM PRs #178316 and #175865)."""
    counters = target.hardware.counters
    vector = counters.counter_of[Queue.VECTOR]
    for block in function.blocks:
        code = list(block)
        for place, fence in enumerate(code):
            opcodes = [step.opcode for step in lowerings.get(fence, ())]
            if fence.opcode != "ATOMIC_FENCE" or {"BUFFER_WBL2", "GLOBAL_INV"}.isdisjoint(opcodes):
                continue
            if not any(counters.counts(after).get(vector) == 0 for after in code[place + 1 :][:1]):
                block.insert_after(fence, *_waits(fence, [vector], target))


def _at_risk(
    function: MachineFunction, lowerings: Lowerings, target: Target
) -> dict[tuple[MachineBasicBlock, MachineInstr], list[str]]:
    """The fences and soft waits that need a hard wait, each with its counters."""
    flow = ControlFlow(function, target)
    rank = {number: place for place, number in enumerate(flow.order)}
    drained = {n: _drained_in(flow.blocks[n], function, target) for n in flow.order}
    entering: dict[int, _State] = {number: {} for number in flow.order}
    found, is_changed = {}, True
    while is_changed:
        is_changed = False
        for number in flow.order:
            block, state = flow.blocks[number], dict(entering[number])
            for instr in block:
                if names := sorted(set(_step(instr, state, lowerings, target))):
                    found[block, instr] = names
            for successor in flow.successors[number]:
                old, is_back = entering[successor], rank[successor] <= rank[number]
                risks = {
                    name: risk or is_back or old.get(name, False)
                    for name, risk in state.items()
                    if name not in drained[number]
                }
                entering[successor] = old | risks
                is_changed |= entering[successor] != old
    return found


def _step(head: MachineInstr, state: _State, lowerings: Lowerings, target: Target) -> Iterator[str]:
    """Update the state, and give the counters that are at risk at a soft wait."""
    counters = target.hardware.counters
    vector = counters.counter_of[Queue.VECTOR]
    for member in (head, *head.bundled):
        for instr in (*lowerings.get(member, ()), member):
            desc = target.desc(instr)
            is_soft = instr.opcode.endswith(("_soft", "_lds_direct"))
            emptied = {name for name, count in counters.counts(instr).items() if count == 0}
            if is_soft:
                emptied = counters_of_soft_wait(str(instr), counters)
            for name in [*emptied, *[DMA] * (vector in emptied)]:
                if state.pop(name, False) and is_soft:
                    yield name
            for queue in counters.joined(desc):
                state[counters.counter_of[queue]] = False
                if queue == Queue.VECTOR and is_copy(desc):
                    state[DMA] = False


def _drained_in(block: MachineBasicBlock, function: MachineFunction, target: Target) -> set[str]:
    """The counters whose accesses in a block are all loads that the block waits for, in any order.

    In SSA form llc may still sink a use out of the block.
    """
    if function.header.flag("isSSA") or function.header.flag("noPhis") is False:
        return set()
    counters, numbering = target.hardware.counters, Numbering(function, target)
    unused: dict[str, list[int]] = {}
    for instr in block.walk():
        desc = target.desc(instr)
        queues = counters.joined(desc)
        if not queues and desc.flags.isdisjoint(("VALU", "SALU")):
            continue
        operands = instr.explicit_operands()
        reads = numbering.registers(u for u in instr.uses() if u in operands and not u.is_undef)
        for results in unused.values():
            results[:] = [result for result in results if not result & reads]
        for queue in queues:
            result = numbering.registers(operands[: desc.num_defs])
            unused.setdefault(counters.counter_of[queue], []).append(result)
    return {name for name, results in unused.items() if not results}
