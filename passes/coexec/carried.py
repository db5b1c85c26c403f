"""Carried latency: accesses that are still in flight when a region starts.

LLVM PR #224057 chooses the mode when the user does not. As in later LLVM, and unlike the PR, the
choice is made afresh for each region, and only a single-block loop can choose `fence`.
"""

from collections.abc import Sequence

from mirtools.analysis import Analyses, DependenceGraph, Region, Site
from mirtools.mir import MachineBasicBlock, MachineFunction, MachineInstr
from mirtools.passes.coexec.flavours import Flavour, Profile, profile_of


def declined_by_attribute(function: MachineFunction) -> str:
    """Why a function's attributes rule out this scheduler, or ''."""
    attributes = function.attributes
    strategy = attributes.get("amdgpu-sched-strategy", "coexec")
    if strategy != "coexec":
        return f'the function asks for "amdgpu-sched-strategy"="{strategy}"'
    return "the function is optnone" if "optnone" in attributes else ""


def choose_mode(
    analyses: Analyses, region: Region, graph: DependenceGraph, profiles: Sequence[Profile]
) -> tuple[str, str]:
    """`fence` if LDS accesses must follow every matrix instruction, else `off`; and the reason.

    Such accesses end up at the bottom of the loop, and a fence at its top would wait for them.
    """
    loop = analyses.loops.innermost(region.block.number)
    if loop is None or len(loop.blocks) > 1:
        return "off", "the block is not a loop of its own"
    matrices = [node for node, profile in enumerate(profiles) if profile.flavour is Flavour.WMMA]
    if not matrices:
        return "off", "there is no matrix instruction"
    for node in matrices:
        if all(profiles[edge.after].flavour is not Flavour.DS for edge in graph.successors[node]):
            return "off", "a matrix instruction has no LDS access that depends on it"
    return "fence", "an LDS access depends on every matrix instruction"


def carried_latencies(
    analyses: Analyses, region: Region, profiles: Sequence[Profile], mode: str
) -> list[int]:
    """For each instruction, the cycle of the region before which it would only wait."""
    if mode == "off":
        return [0] * len(profiles)
    at_fence = _lds_in_flight(analyses, region.block)
    carried = [at_fence if profile.flavour is Flavour.FENCE else 0 for profile in profiles]
    if mode == "fence":
        return carried
    loads = _LoadsInFlight(analyses, region.block)
    return list(map(max, carried, map(loads.latency_for, region.instructions)))


def _lds_in_flight(analyses: Analyses, block: MachineBasicBlock) -> int:
    flow = analyses.control_flow
    latency = 0
    for number in flow.predecessors[block.number]:
        for instr in reversed(flow.blocks[number].instructions):
            profile = profile_of(instr, analyses.target)
            if profile.flavour is Flavour.FENCE:
                break
            if profile.flavour is Flavour.DS:
                latency = max(latency, profile.cost)
    return latency


class _LoadsInFlight:
    """The loads into virtual registers that nothing has waited for when a block starts."""

    def __init__(self, analyses: Analyses, block: MachineBasicBlock) -> None:
        self._analyses = analyses
        self._block = block
        self._loads: dict[str, list[Site]] = {}

    def latency_for(self, instr: MachineInstr) -> int:
        place = self._analyses.def_use.place
        return max(
            (
                profile_of(load.instr, self._analyses.target).cost
                for member in instr.walk()
                for operand in member.uses()
                if operand.is_virtual
                for load in self._loads_of(operand.name)
                if load.block is not self._block or place(load.instr) > place(member)
            ),
            default=0,
        )

    def _loads_of(self, name: str) -> list[Site]:
        if name not in self._loads:
            def_use, target = self._analyses.def_use, self._analyses.target
            last_use = {use.block: def_use.place(use.instr) for use in def_use.uses(name)}
            last_use.pop(self._block, None)
            self._loads[name] = [
                site
                for site in def_use.defs(name)
                if "MayLoad" in target.desc(site.instr).flags
                and last_use.get(site.block, -1) <= def_use.place(site.instr)
            ]
        return self._loads[name]
