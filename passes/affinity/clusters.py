"""Cluster the affinity graph under a pressure cap, and pack the clusters into groups."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mirtools.passes.affinity.graph import Graph
from mirtools.passes.affinity.ranges import SLOTS_PER_INSTR, Value

# A cluster is hot if it holds more than this share of the heaviest one's affinity.
_HOT_SHARE = 1 / 4

# The registers in use after each instruction.
Profile = NDArray[np.int32]


class Footprint(NamedTuple):
    """A profile from instruction `start` on, and its highest point."""

    start: int
    profile: Profile
    peak: int

    @classmethod
    def of(cls, value_group: Sequence[Value]) -> "Footprint":
        """The values of a group take over each other's registers, so they count once."""
        first = min(value.segments[0][0] for value in value_group) // SLOTS_PER_INSTR
        last = max(value.segments[-1][1] for value in value_group) // SLOTS_PER_INSTR
        live = np.zeros((max(value.width for value in value_group), last + 1 - first), np.bool_)
        for value in value_group:
            for dword, segments in value.parts.items():
                for start, stop in segments:
                    begin, end = start // SLOTS_PER_INSTR - first, stop // SLOTS_PER_INSTR - first
                    live[dword, begin : max(begin + 1, end)] = True
        profile = live.sum(axis=0, dtype=np.int32)
        return cls(first, profile, int(profile.max()))

    @property
    def stop(self) -> int:
        return self.start + len(self.profile)

    def peak_with(self, other: "Footprint") -> int:
        return max(self.peak, self.peak_over(other))

    def peak_over(self, other: "Footprint") -> int:
        """The peak of the two together, while `other` lasts."""
        start, stop = max(self.start, other.start), min(self.stop, other.stop)
        if start >= stop:
            return other.peak
        return max(other.peak, int((self._cut(start, stop) + other._cut(start, stop)).max()))

    def plus(self, other: "Footprint") -> "Footprint":
        start, stop = min(self.start, other.start), max(self.stop, other.stop)
        profile = np.zeros(stop - start, np.int32)
        for part in (self, other):
            profile[part.start - start : part.stop - start] += part.profile
        return Footprint(start, profile, self.peak_with(other))

    def _cut(self, start: int, stop: int) -> Profile:
        return self.profile[start - self.start : stop - self.start]


NO_FOOTPRINT = Footprint(0, np.zeros(0, np.int32), 0)


@dataclass(eq=False)
class Cluster:
    """Values that should share a group. `affinity` is the weight of the edges among them."""

    values: list[Value]
    footprint: Footprint
    affinity: int = 0


class Packing(NamedTuple):
    """The group of each hot cluster, hottest first, and what they add up to in each group."""

    groups: dict[Cluster, int]
    loads: list[Footprint]


def find_clusters(value_groups: list[list[Value]], graph: Graph, cap: int) -> list[Cluster]:
    """Merge along the heaviest edges while the footprint stays within `cap`; hottest first.

    Of equal edges, the one that adds least to a footprint goes first, then the earliest.
    """
    cluster_of: dict[Value, Cluster] = {}
    for values in value_groups:
        cluster_of.update(dict.fromkeys(values, Cluster(list(values), Footprint.of(values))))
    edges = list(graph)
    # An entry says what the merge would add when the two clusters held `size` values in all.
    queue = [(-weight, 0, edge, 0) for edge, weight in enumerate(graph.values())]
    heapq.heapify(queue)
    while queue:
        rank, _, edge, size = heapq.heappop(queue)
        small, large = sorted((cluster_of[value] for value in edges[edge]), key=_size)
        if small is large or (peak := small.footprint.peak_with(large.footprint)) > cap:
            continue
        if size != _size(small) + _size(large):
            growth = peak - max(small.footprint.peak, large.footprint.peak)
            heapq.heappush(queue, (rank, growth, edge, _size(small) + _size(large)))
            continue
        large.values += small.values
        large.footprint = large.footprint.plus(small.footprint)
        cluster_of.update(dict.fromkeys(small.values, large))
    for (first, second), weight in graph.items():
        if cluster_of[first] is cluster_of[second]:
            cluster_of[first].affinity += weight
    return sorted(dict.fromkeys(cluster_of.values()), key=lambda cluster: -cluster.affinity)


def pack_hot_clusters(clusters: list[Cluster], caps: list[int], balanced: bool) -> Packing:
    """Give each hot cluster the lowest group that fits, or if `balanced` the emptiest.

    Group 0 is the best: every block starts and ends in it.
    """
    loads = [NO_FOOTPRINT] * len(caps)
    groups = {}
    for cluster in clusters:
        if cluster.affinity <= clusters[0].affinity * _HOT_SHARE:
            break
        peaks = [load.peak_with(cluster.footprint) for load in loads]
        fitting = [group for group, cap in enumerate(caps) if peaks[group] <= cap]
        if not fitting:
            group = min(range(len(caps)), key=lambda group: loads[group].peak)
        else:
            group = min(fitting, key=peaks.__getitem__) if balanced else fitting[0]
        groups[cluster] = group
        loads[group] = loads[group].plus(cluster.footprint)
    return Packing(groups, loads)


def assign_groups(
    packing: Packing, value_groups: list[list[Value]], graph: Graph, caps: list[int]
) -> dict[Value, int]:
    """A group for every value. Outside the hot clusters, values follow their neighbours.

    The one that is pulled hardest chooses first, among the groups that still have room.
    """
    groups = {value: group for cluster, group in packing.groups.items() for value in cluster.values}
    loads = list(packing.loads)
    number_of = {value: number for number, values in enumerate(value_groups) for value in values}
    neighbours: list[list[tuple[int, int]]] = [[] for _ in value_groups]
    for (first, second), weight in graph.items():
        neighbours[number_of[first]].append((number_of[second], weight))
        neighbours[number_of[second]].append((number_of[first], weight))
    pulls = [[0] * len(caps) for _ in value_groups]
    queue = [(0, number) for number in range(len(value_groups))]

    def attract(number: int, group: int) -> None:
        for neighbour, weight in neighbours[number]:
            pulls[neighbour][group] += weight
            heapq.heappush(queue, (-pulls[neighbour][group], neighbour))

    for number, values in enumerate(value_groups):
        if values[0] in groups:
            attract(number, groups[values[0]])
    while queue:
        _, number = heapq.heappop(queue)
        values = value_groups[number]
        if values[0] in groups:
            continue
        footprint = Footprint.of(values)
        excess = [
            max(0, load.peak_over(footprint) - cap) for load, cap in zip(loads, caps, strict=True)
        ]
        group = min(range(len(caps)), key=lambda group: (excess[group], -pulls[number][group]))
        groups.update(dict.fromkeys(values, group))
        loads[group] = loads[group].plus(footprint)
        attract(number, group)
    return groups


def _size(cluster: Cluster) -> int:
    return len(cluster.values)
