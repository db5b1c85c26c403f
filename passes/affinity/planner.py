"""Make plans for one function, and predict what each would do."""

import re
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import NamedTuple

from mirtools.analysis import Analyses
from mirtools.mir import MachineFunction
from mirtools.passes.affinity.allocator import Allocation, Allocator
from mirtools.passes.affinity.clusters import (
    NO_FOOTPRINT,
    Footprint,
    Packing,
    assign_groups,
    find_clusters,
    pack_hot_clusters,
)
from mirtools.passes.affinity.graph import Graph, build_graph, find_value_groups
from mirtools.passes.affinity.hints import hinted_allocation, unhinted_allocation
from mirtools.passes.affinity.predict import Switches, predict_switches
from mirtools.passes.affinity.ranges import LiveRanges, Value
from mirtools.passes.affinity.stream import read_stream
from mirtools.target import Target
from mirtools.target.msb import GROUP_SIZE
from mirtools.target.registers import PhysReg, numbered_register

_GRAPHICS = re.compile(r"define [^@]*\bamdgpu_(?:[vgphel]s|gfx\w*)\b")
# v40-47, v56-63, ... v248-255. llc takes these last in a callee, which must save them.
_CALLEE_SAVED = sum(1 << register for register in range(40, 256) if register % 16 >= 8)
_SMALL_CLUSTER = 64


class Unplannable(Exception):
    """Why a function gets no plan."""


class Attempt(NamedTuple):
    """One way to cluster and pack. No cluster has more than `cap` registers live at once."""

    name: str
    cap: int
    balanced: bool


class Plan(NamedTuple):
    """The allocation that hints would lead llc to."""

    allocation: Allocation
    switches: Switches

    @property
    def registers(self) -> int:
        return self.allocation.registers

    @property
    def cost(self) -> tuple[int, int, int]:
        return self.switches.most_in_loops, self.switches.overall, self.registers

    def hints(self) -> dict[str, str]:
        return {
            value.name: PhysReg("vgpr", first, value.width, _half_of(value)).name
            for value, first in self.allocation.first.items()
            if value.takes_hint
        }


class Planner:
    """`budget` is the most VGPRs that keep the occupancy, and `caps` each group's part of it."""

    def __init__(self, function: MachineFunction, target: Target) -> None:
        _require_modelled(function, target)
        ranges = LiveRanges(function, target)
        self._blocks = read_stream(function, target, ranges.values)
        self._value_groups = find_value_groups(self._blocks, list(ranges.values.values()))
        footprints = map(Footprint.of, self._value_groups)
        self.footprint = reduce(Footprint.plus, footprints, NO_FOOTPRINT).peak
        if self.footprint <= GROUP_SIZE:
            raise Unplannable(f"the {self.footprint} VGPRs that are live at once fit one group")
        occupancy = Analyses.of(function, target).occupancy
        self._allocator = Allocator(ranges, occupancy.vgpr_limit, _reserved(function))
        allocation = unhinted_allocation(self._allocator)
        if allocation is None:
            raise Unplannable(
                f"{self.footprint} VGPRs are live at once and the limit is {occupancy.vgpr_limit}, "
                "so llc will split or spill, and no plan can be judged"
            )
        self.unhinted = predict_switches(self._blocks, allocation.first)
        self.has_loops = any(block.in_loop for block in self._blocks)
        self.waves = occupancy.waves(allocation.registers)
        self.budget = occupancy.vgpr_budget(self.waves)
        starts = range(0, self.budget, GROUP_SIZE)
        self.caps = [min(GROUP_SIZE, self.budget - start) for start in starts]

    def attempts(self) -> list[Attempt]:
        return [
            Attempt("compact", GROUP_SIZE, balanced=False),
            Attempt("balanced", -(-self.footprint // len(self.caps)), balanced=True),
            Attempt("fine", _SMALL_CLUSTER, balanced=False),
        ]

    def pack(self, attempt: Attempt) -> Packing:
        clusters = find_clusters(self._value_groups, self._graph, attempt.cap)
        return pack_hot_clusters(clusters, self.caps, attempt.balanced)

    def realise(self, packing: Packing) -> Plan | None:
        """The best allocation within the budget that follows a packing."""
        plans = []
        for groups in self._numberings(packing):
            allocation = hinted_allocation(self._allocator, groups, self.budget, self._looped)
            if allocation and allocation.registers <= self.budget:
                plans.append(Plan(allocation, predict_switches(self._blocks, allocation.first)))
        return min(plans, key=lambda plan: plan.cost, default=None)

    def _numberings(self, packing: Packing) -> Iterator[dict[Value, int]]:
        """The groups as packed, and with those first whose values sink to the lowest free place."""
        groups = assign_groups(packing, self._value_groups, self._graph, self.caps)
        yield groups
        sinking = [0] * len(self.caps)
        for value, group in groups.items():
            sinking[group] += 0 if value.takes_hint else value.width
        order = sorted(range(len(self.caps)), key=lambda group: -sinking[group])
        if order != sorted(order):
            yield {value: order.index(group) for value, group in groups.items()}

    @cached_property
    def _graph(self) -> Graph:
        return build_graph(self._blocks)

    @cached_property
    def _looped(self) -> set[Value]:
        accesses = (access for block in self._blocks if block.in_loop for access in block.accesses)
        return {use.value for access in accesses for use in access.slots if use and use.value}


def _require_modelled(function: MachineFunction, target: Target) -> None:
    if _GRAPHICS.match(function.ir.definitions.get(function.name, "")):
        raise Unplannable("this is a graphics shader")
    for instr in function.walk():
        desc = target.desc(instr)
        if desc.is_unknown:
            raise Unplannable(f"{instr.opcode} is unknown, so its switches cannot be counted")
        if "Call" in desc.flags:
            raise Unplannable("the function makes a call, which no VGPR above 255 survives")


def _reserved(function: MachineFunction) -> int:
    info = function.header.mapping("machineFunctionInfo")
    reserved = _CALLEE_SAVED if info.get("isEntryFunction") == "false" else 0
    for name in info.get("wwmReservedRegs") or ():
        if register := numbered_register(str(name)):
            reserved |= 1 << register.first
    return reserved


def _half_of(value: Value) -> str:
    return "lo16" if value.reg_class.bits == 16 else ""
