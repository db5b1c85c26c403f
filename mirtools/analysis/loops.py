"""Natural loops, and how often each block runs. An irreducible cycle is not a loop."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from mirtools.analysis.control_flow import ControlFlow, Dominators

# As in LLVM, a loop that never exits counts as this many iterations.
_MOST_ITERATIONS = 4096


@dataclass(eq=False)
class Loop:
    """`blocks` is in layout order and includes inner loops. An outermost loop has depth 1."""

    header: int
    blocks: tuple[int, ...]
    latches: tuple[int, ...]
    preheader: int | None  # the only way in, if it leads nowhere else
    parent: "Loop | None" = field(default=None, repr=False)
    depth: int = 1


class Loops:
    """The loops of a function. Iterating gives each loop before those inside it."""

    def __init__(self, flow: ControlFlow, dominators: Dominators) -> None:
        self._loops: list[Loop] = []
        self._innermost: dict[int, Loop] = {}
        layout = {number: place for place, number in enumerate(flow.blocks)}
        for header in flow.order:
            sources = flow.predecessors[header]
            latches = tuple(source for source in sources if dominators.dominates(header, source))
            if not latches:
                continue
            body = _body(flow, dominators, header, latches)
            entries = [source for source in sources if source not in body]
            has_preheader = len(entries) == 1 and len(flow.successors[entries[0]]) == 1
            loop = Loop(
                header,
                tuple(sorted(body, key=layout.__getitem__)),
                latches,
                entries[0] if has_preheader else None,
                self.innermost(header),
                self.depth(header) + 1,
            )
            self._loops.append(loop)
            self._innermost.update(dict.fromkeys(loop.blocks, loop))

    def __iter__(self) -> Iterator[Loop]:
        return iter(self._loops)

    def __len__(self) -> int:
        return len(self._loops)

    def innermost(self, block: int) -> Loop | None:
        return self._innermost.get(block)

    def depth(self, block: int) -> int:
        """How many loops hold a block."""
        loop = self.innermost(block)
        return loop.depth if loop else 0


def _body(
    flow: ControlFlow, dominators: Dominators, header: int, latches: tuple[int, ...]
) -> set[int]:
    body = {header}
    pending = list(latches)
    while pending:
        number = pending.pop()
        if number not in body and dominators.dominates(header, number):
            body.add(number)
            pending += flow.predecessors[number]
    return body


def block_frequencies(flow: ControlFlow, loops: Loops) -> dict[int, float]:
    """How often each block runs per call, from the branch probabilities (Wu and Larus)."""
    rank = {number: place for place, number in enumerate(flow.order)}
    iterations: dict[int, float] = {}

    def spread(blocks: list[int]) -> dict[int, float]:
        frequency: dict[int, float] = {}
        for number in blocks:
            inflow = sum(
                frequency.get(source, 0.0) * flow.probabilities[source][number]
                for source in flow.predecessors[number]
            )
            frequency[number] = (inflow if frequency else 1.0) * iterations.get(number, 1.0)
        return frequency

    for loop in reversed(list(loops)):
        once = spread(sorted(loop.blocks, key=rank.__getitem__))
        again = sum(once[latch] * flow.probabilities[latch][loop.header] for latch in loop.latches)
        iterations[loop.header] = 1 / max(1 - again, 1 / _MOST_ITERATIONS)
    return dict.fromkeys(flow.blocks, 0.0) | spread(list(flow.order))
