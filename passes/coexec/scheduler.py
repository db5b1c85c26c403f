"""The pass `coexec-scheduler`: its options, and the choice between its strategies."""

from dataclasses import dataclass
from typing import Literal

from mirtools.mir import MachineFunction
from mirtools.passes.base import Context, Pass, option
from mirtools.passes.stage import Stage


@dataclass(frozen=True)
class CoexecScheduler(Pass):
    """Order instructions so that other work issues while the matrix unit is busy.

    A WMMA or MFMA occupies the matrix unit for many cycles, and in most of them the wave could
    issue something else. `top-down` is LLVM's co-execution strategy with the carried latency of
    PR #224057. `search` departs from it: it treats a loop as cyclic, keeps the order that the cycle
    model prefers at the launch's occupancy, and after allocation gives values other registers.
    """

    name = "coexec-scheduler"
    stage = (Stage.PRE_SCHED, Stage.POST_RA)
    needs_final_order = True

    strategy: str = option(
        "auto",
        "search for the best order, or follow LLVM's top-down rules; auto searches unless a "
        "carried latency is given",
        choices=("auto", "search", "top-down"),
    )
    carried_latency: str = option(
        "auto",
        "what the top-down strategy assumes is still in flight when a block starts",
        flag="amdgpu-block-carried-latency",
        choices=("auto", "off", "fence", "all"),
    )
    effort: float = option(1.0, "how long to search; the time grows in proportion")
    occupancy: int = option(0, "schedule for this many waves, with their registers; 0 keeps them")
    virtual: bool = option(
        False, "in a compile, search before register allocation as well as after"
    )
    rename: bool = option(True, "after allocation, give the loop's values other registers")
    latency_scale: float = option(1.0, "schedule for memory latencies this many times the model's")
    sink_async_copies: bool = option(
        False,
        "assume that an asynchronous copy to LDS may issue after later barriers and LDS accesses",
        flag="amdgpu-sink-async-copies",
    )

    @property
    def scheduling(self) -> Literal["replace", "refine"]:
        is_asked_for = self.strategy == "auto" and self.carried_latency != "auto"
        return "replace" if is_asked_for or self.strategy == "top-down" else "refine"

    @property
    def at_every_stage(self) -> bool:
        return self.virtual

    def run(self, function: MachineFunction, context: Context) -> None:
        from mirtools.passes.coexec.carried import declined_by_attribute
        from mirtools.passes.coexec.refine import refine_loops
        from mirtools.passes.coexec.topdown import schedule_function

        is_in_source_order = context.stage == Stage.PRE_SCHED and not context.scheduled
        if self.scheduling == "replace" or (is_in_source_order and self.strategy == "auto"):
            schedule_function(function, context, self.carried_latency)
        elif reason := declined_by_attribute(function):
            context.missed(None, reason)
        else:
            if is_in_source_order:
                schedule_function(function, context, self.carried_latency)
            refine_loops(self, function, context)
