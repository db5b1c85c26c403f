"""What the top-down strategy knows of the hardware while it fills a region."""

from collections import deque
from collections.abc import Sequence

from mirtools.passes.coexec.flavours import Flavour, Profile

_DS_QUEUE = 16
_OPENS_A_WINDOW = (Flavour.WMMA, Flavour.TRANS, Flavour.MULTI)
_VECTOR = (Flavour.SINGLE, Flavour.TRANS, Flavour.MULTI)

# The letters of a matrix instruction's window that admit each flavour.
_ADMITTED_BY = {
    **dict.fromkeys((Flavour.SALU, Flavour.FENCE), "sEVIS"),
    **dict.fromkeys((Flavour.DS, Flavour.VMEM, Flavour.SMEM), "EVIS"),
    **dict.fromkeys((*_VECTOR, Flavour.DMA), "IS"),
}


class Unit:
    """The unscheduled instructions of one flavour. Its *front* is those of the least depth."""

    def __init__(self, flavour: Flavour, costs: dict[int, int], depths: Sequence[int]) -> None:
        self.flavour = flavour
        self._costs = costs
        self._depths = depths
        self._period = _DS_QUEUE if flavour is Flavour.DS else 1
        self._demand = sum(costs.values()) // self._period
        self._unscheduled = set(costs)
        self._by_depth = deque(sorted(costs, key=depths.__getitem__))
        self._blocked = self._by_depth.copy()

    @property
    def rank(self) -> tuple[bool, int, int, int]:
        """Smaller is more urgent."""
        members = len(self._unscheduled)
        return self.flavour not in _OPENS_A_WINDOW, -self._demand, members, self.flavour

    def is_in_front(self, node: int) -> bool:
        return self._depths[node] == self._depths[self._by_depth[0]]

    def target(self, unmet: Sequence[int], look_deep: bool) -> int | None:
        """The first of the front that still has predecessors; or, looking deep, of any depth."""
        while self._blocked and not unmet[self._blocked[0]]:
            self._blocked.popleft()
        if self._blocked and (look_deep or self.is_in_front(self._blocked[0])):
            return self._blocked[0]
        return None

    def issue(self, node: int) -> None:
        self._unscheduled.remove(node)
        while self._by_depth and self._by_depth[0] not in self._unscheduled:
            self._by_depth.popleft()
        if (len(self._costs) - len(self._unscheduled)) % self._period == 0:
            self._demand = max(0, self._demand - self._costs[node])


class Pipeline:
    """The clock, the open window and the LDS queue of one wave."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.now = 0
        self._free = [0] * len(Flavour)
        self._window = ""
        self._window_start = 0
        costs = [profile.cost for profile in profiles if profile.flavour is Flavour.DS]
        self._mean_ds_cost = sum(costs) // max(len(costs), 1)
        self._ds_issues: deque[int] = deque(maxlen=_DS_QUEUE)
        self._ds_done = 0

    def admission(self, flavour: Flavour, ready: int = 0) -> int:
        """The first cycle from `ready` at which the unit is free and the window admits it."""
        cycle = max(self.now, ready, self._free[flavour])
        if letters := _ADMITTED_BY.get(flavour):
            for letter in self._window[cycle - self._window_start :]:
                if letter in letters:
                    break
                cycle += 1
        return cycle

    def stall_free_cycle(self, flavour: Flavour) -> int:
        """As `admission`, but also past the waits that rank candidates without moving the clock."""
        cycle = self.admission(flavour)
        if flavour is Flavour.FENCE:
            return max(cycle, self._ds_done)
        if flavour is Flavour.DS and len(self._ds_issues) == _DS_QUEUE:
            return max(cycle, self._ds_issues[0] + self._mean_ds_cost)
        return cycle

    def issue(self, profile: Profile, ready: int) -> int:
        """Issue an instruction whose inputs are ready at a cycle, and return its own."""
        flavour = profile.flavour
        cycle = self.admission(flavour, ready)
        self.now = cycle + (flavour is not Flavour.OTHER or profile.cost > 0)
        if flavour is Flavour.WMMA:
            self._window, self._window_start = profile.window, cycle
            self._block([Flavour.WMMA], cycle + profile.cost)
        elif flavour is Flavour.TRANS:
            in_window = cycle < self._window_start + len(self._window)
            self._block(_VECTOR if in_window else _VECTOR[1:], cycle + profile.cost)
        elif flavour is Flavour.MULTI:
            self._block([*_VECTOR, Flavour.WMMA], cycle + profile.cost)
        elif flavour is Flavour.DS:
            self._ds_issues.append(cycle)
            self._ds_done = cycle + profile.cost
        elif flavour is Flavour.FENCE:
            self._ds_done = 0
        return cycle

    def _block(self, flavours: Sequence[Flavour], until: int) -> None:
        for flavour in flavours:
            self._free[flavour] = max(self._free[flavour], until)
