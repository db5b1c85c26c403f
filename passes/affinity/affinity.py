"""Hint VGPRs into 256-register groups before allocation, so that gfx1250 switches less often.

This is LLVM PR #216909. Registers that follow each other in an operand slot cost an
`s_set_vgpr_msb` unless they share a group, so they are clustered, and the clusters packed into
groups. No instruction changes, and a hint cannot make allocation fail. Departures from the PR:

- llc 22 has no hook for group hints, so the plan becomes a concrete register for every value;
- plans are scored with models of llc's allocator and of our lowering, not with a linear scan;
- a plan must also win in loops, whichever way llc schedules them after allocation;
- a third packing tries smaller clusters, and the best of the three is kept, not the first.
"""

from dataclasses import dataclass

from mirtools.mir import MachineFunction
from mirtools.passes.affinity.planner import Attempt, Plan, Planner, Unplannable
from mirtools.passes.affinity.predict import Switches
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.stage import Stage
from mirtools.target import cpus_where

# Up to this share of its cap, what does not fit a group can still be placed elsewhere.
_OVERFLOW_PERCENT = 125
_NAMES_SHOWN = 6


@dataclass(frozen=True)
class VgprMsbAffinity(Pass):
    """Hint VGPRs that share operand slots into one group, to save s_set_vgpr_msb."""

    name = "amdgpu-vgpr-msb-affinity"
    stage = Stage.PRE_RA
    cpus = cpus_where(lambda cpu: cpu.has_vgpr_groups)

    enabled: bool = option(True, "false makes the pass do nothing", flag=name)
    benefit_pct: int = option(
        75, "keep a plan only below this percentage of the unhinted switches; 0 keeps any"
    )
    min_base_switch: int = option(
        500, "leave alone a function whose unhinted switches weigh less (16 for each loop level)"
    )

    def run(self, function: MachineFunction, context: Context) -> None:
        if not self.enabled:
            context.missed(None, f"-{self.name} is false")
            return
        try:
            planner = Planner(function, context.target)
        except Unplannable as reason:
            context.missed(None, str(reason))
            return
        context.note(None, _describe_budget(planner))
        if refusal := self._too_little_to_gain(planner):
            context.missed(None, refusal)
            return
        plans = {
            attempt.name: plan
            for attempt in planner.attempts()
            if (plan := self._accepted_plan(planner, attempt, context))
        }
        if plans:
            best = min(plans, key=lambda name: plans[name].cost)
            hints = plans[best].hints()
            function.prefer_registers(hints)
            summary = f"{len(hints)} registers hinted, {plans[best].registers} VGPRs expected"
            context.applied(None, f"{best} plan kept: {summary}")

    def _too_little_to_gain(self, planner: Planner) -> str:
        base = planner.unhinted
        weight, where = (
            (base.most_in_loops, " in loops") if planner.has_loops else (base.overall, "")
        )
        if self.benefit_pct and weight < self.min_base_switch:
            return (
                f"the switches{where} weigh {weight}, under the minimum of {self.min_base_switch}"
            )
        return ""

    def _accepted_plan(self, planner: Planner, attempt: Attempt, context: Context) -> Plan | None:
        packing = planner.pack(attempt)
        for cluster, group in packing.groups.items():
            names = sorted(
                (value.name for value in cluster.values), key=lambda name: (len(name), name)
            )
            more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
            context.note(
                None,
                f"{attempt.name} plan: group {group} takes {', '.join(names[:_NAMES_SHOWN])}{more} "
                f"(affinity {cluster.affinity}, {cluster.footprint.peak} VGPRs)",
            )
        dropped = f"{attempt.name} plan dropped"
        for group, (load, cap) in enumerate(zip(packing.loads, planner.caps, strict=True)):
            if 100 * load.peak > _OVERFLOW_PERCENT * cap:
                context.missed(None, f"{dropped}: group {group} needs {load.peak} of {cap} VGPRs")
                return None
        plan = planner.realise(packing)
        if plan is None:
            context.missed(None, f"{dropped}: it does not fit in {planner.budget} VGPRs")
            return None
        context.note(None, f"{attempt.name} plan: {_describe_switches(plan.switches)}")
        if refusal := self._too_little_gained(planner, attempt, plan.switches):
            context.missed(None, f"{dropped}: {refusal}")
            return None
        return plan

    def _too_little_gained(self, planner: Planner, attempt: Attempt, planned: Switches) -> str:
        if not self.benefit_pct:
            return ""
        base, percent = planner.unhinted, self.benefit_pct
        judged_overall = not (attempt.balanced and planner.has_loops)
        if judged_overall and 100 * planned.overall >= percent * base.overall:
            return f"its switches weigh {planned.overall}, not under {percent}% of {base.overall}"
        if not planner.has_loops:
            return ""
        after, before = planned.most_in_loops, base.least_in_loops
        if 100 * after >= percent * before:
            return f"its switches in loops weigh {after}, not under {percent}% of {before}"
        if 2 * (before - after) < self.min_base_switch:
            return f"it saves {before - after} in loops, which llc's second scheduler may undo"
        return ""


def _describe_budget(planner: Planner) -> str:
    caps = " + ".join(map(str, planner.caps))
    return (
        f"{planner.footprint} VGPRs are live at once, and occupancy {planner.waves} allows {caps}; "
        f"unhinted, {_describe_switches(planner.unhinted)}"
    )


def _describe_switches(switches: Switches) -> str:
    least, most = switches.least_in_loops, switches.most_in_loops
    in_loops = f"{least} to {most}" if least < most else most
    return f"the switches weigh {switches.overall}, {in_loops} in loops"
