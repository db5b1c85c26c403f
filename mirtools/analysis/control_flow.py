"""The control-flow graph and its dominator tree. Blocks are named by their numbers."""

from mirtools.mir import BlockRef, MachineBasicBlock, MachineFunction
from mirtools.target import Target


class ControlFlow:
    """Edges between blocks, inferred as llc does where the text leaves them out.

    `order` lists the reachable blocks in reverse post-order. `probabilities[a][b]` is the chance
    of going from a to b; where the text gives none, the successors share it equally.
    """

    def __init__(self, function: MachineFunction, target: Target) -> None:
        self.blocks = {block.number: block for block in function.blocks}
        self.successors: dict[int, tuple[int, ...]] = {}
        self.probabilities: dict[int, dict[int, float]] = {}
        sources: dict[int, list[int]] = {number: [] for number in self.blocks}
        for place, block in enumerate(function.blocks):
            weights = _edge_weights(block, function.blocks[place + 1 : place + 2], target)
            total = sum(weights.values())
            self.successors[block.number] = tuple(weights)
            self.probabilities[block.number] = {
                number: weight / total if total else 1 / len(weights)
                for number, weight in weights.items()
            }
            for number in weights:
                sources[number].append(block.number)
        self.predecessors = {number: tuple(blocks) for number, blocks in sources.items()}
        self.order = self._reverse_post_order(function.blocks[0].number) if function.blocks else ()

    def _reverse_post_order(self, entry: int) -> tuple[int, ...]:
        finished = []
        seen = {entry}
        path = [(entry, reversed(self.successors[entry]))]
        while path:
            number, remaining = path[-1]
            unseen = next((other for other in remaining if other not in seen), None)
            if unseen is None:
                finished.append(number)
                path.pop()
            else:
                seen.add(unseen)
                path.append((unseen, reversed(self.successors[unseen])))
        return tuple(reversed(finished))


def _edge_weights(
    block: MachineBasicBlock, following: list[MachineBasicBlock], target: Target
) -> dict[int, int]:
    if block.successors is not None:
        weights: dict[int, int] = {}
        for number, probability in block.successors:
            weights[number] = weights.get(number, 0) + (probability or 0)
        return weights
    code = [instr for instr in block.walk() if not instr.opcode.startswith("DBG_")]
    numbers = [
        operand.number
        for instr in code
        if instr.opcode != "PHI"
        for operand in instr.operands
        if type(operand) is BlockRef
    ]
    if not code or "Barrier" not in target.desc(code[-1]).flags:
        numbers += [other.number for other in following]
    return dict.fromkeys(numbers, 1)


class Dominators:
    """The dominator tree of the reachable blocks, by Cooper, Harvey and Kennedy's iteration.

    `parent` maps each of them but the entry to its immediate dominator.
    """

    def __init__(self, flow: ControlFlow) -> None:
        self._rank = {number: rank for rank, number in enumerate(flow.order)}
        self.parent: dict[int, int] = {}
        changed = True
        while changed:
            changed = False
            for number in flow.order[1:]:
                known = [
                    source
                    for source in flow.predecessors[number]
                    if source in self.parent or source == flow.order[0]
                ]
                parent = self.common(*known)
                changed |= self.parent.get(number) != parent
                self.parent[number] = parent
        self._spans = self._subtree_spans(flow.order)

    def dominates(self, above: int, below: int) -> bool:
        """Whether every path from the entry to `below` meets `above`. False if unreachable."""
        spans = self._spans
        return above in spans and below in spans and spans[below].start in spans[above]

    def common(self, first: int, *others: int) -> int:
        """The nearest block that dominates all of these reachable blocks."""
        for other in others:
            while first != other:
                if self._rank[first] > self._rank[other]:
                    first = self.parent[first]
                else:
                    other = self.parent[other]
        return first

    def _subtree_spans(self, order: tuple[int, ...]) -> dict[int, range]:
        """The pre-order numbers of each subtree, which answer `dominates` in constant time."""
        sizes = dict.fromkeys(order, 1)
        for number in reversed(order[1:]):
            sizes[self.parent[number]] += sizes[number]
        spans = {}
        free: dict[int, int] = {}
        for number in order:
            start = 0
            if number in self.parent:
                start = free[self.parent[number]]
                free[self.parent[number]] += sizes[number]
            spans[number] = range(start, start + sizes[number])
            free[number] = start + 1
        return spans
