"""Run two functions with the same control flow side by side, to a fixed point."""

import heapq

from mirtools.check.findings import UnsupportedError
from mirtools.check.folding import History
from mirtools.check.joins import Choice, Join, Row
from mirtools.check.lanes import Lanes
from mirtools.check.liveness import find_live_locations, rewritten_locations
from mirtools.check.locations import FIRST_VIRTUAL, Location, is_read, physical
from mirtools.check.machine import Machine, Trace
from mirtools.check.program import Program
from mirtools.check.values import UNDEFINED, Value
from mirtools.mir import Reg

# A loop settles in two or three rounds, plus one for each stage of a shift register whose stages
# all start out equal.
_MOST_ROUNDS = 200


class Execution:
    """`traces` has, for each reachable block in running order, the last run of both sides."""

    def __init__(self, before: Program, after: Program, is_unfolded: bool) -> None:
        self.programs = before, after
        self.copies_sink = copies_sink = before.rules.copies_sink
        locations = before.locations
        self.values = locations.values
        changes_lanes = before.changes_lanes() or after.changes_lanes()
        self._order, self._back_edges = _running_order([block.targets for block in before.blocks])
        self._ranks = ranks = {place: rank for rank, place in enumerate(self._order)}
        loops = (self._order[ranks[top] : ranks[end] + 1] for end, top in self._back_edges)
        looping = set[int]().union(*loops)
        for program in self.programs:
            rewritten = rewritten_locations(program, looping) if changes_lanes else set()
            find_live_locations(program, rewritten)
        self.inputs: dict[Location, Value] = {}
        self.lanes = Lanes(self.values, tuple(map(self._input, locations.exec)))
        self.choices: dict[Value, Choice] = {}
        self.traces: dict[int, list[Trace]] = {}
        self._machine = Machine(self.lanes, locations.exec, changes_lanes, copies_sink)
        mask = locations.exec if changes_lanes else None
        self._history = History(self._machine.apply) if is_unfolded else None
        self._joins: dict[int, Join] = {}
        for place in self._order:
            sides = [program.blocks[place] for program in self.programs]
            self._joins[place] = Join(place, sides, self.lanes, mask, self.choices, self._history)
        self._run()

    def _input(self, location: Location) -> Value:
        if location not in self.inputs:
            self.inputs[location] = self.values.fresh()
        return self.inputs[location]

    def _entry_row(self) -> Row:
        live = [location for program in self.programs for location in program.blocks[0].live]
        garbage = _undefined_on_entry(self.programs[0], self._order, set(live))
        return [UNDEFINED if location in garbage else self._input(location) for location in live]

    def _run(self) -> None:
        headers = {target for _, target in self._back_edges}
        arriving: dict[int, dict[tuple[int, int], Row]] = {place: {} for place in self._order}
        arriving[0][-1, 0] = self._entry_row()
        met: dict[int, Row] = {}
        rounds = dict.fromkeys(self._order, 0)
        rank, is_retry = 0, False
        while rank < len(self._order):
            place = self._order[rank]
            join = self._joins[place]
            if not is_retry:
                met[place] = join.meet(list(arriving[place].values()))
            rounds[place] += 1
            if rounds[place] > _MOST_ROUNDS:
                number = self.programs[0].blocks[place].source.number
                raise UnsupportedError(f"bb.{number} has not settled after {_MOST_ROUNDS} rounds")
            row = join.enter_loop(met[place], is_retry) if place in headers else met[place]
            rank, is_retry = rank + 1, False
            for number, (target, leaving) in enumerate(self._run_block(place, row)):
                if (place, target) not in self._back_edges:
                    arriving[target][place, number] = leaving
                elif not self._joins[target].survives(leaving):
                    rank, is_retry = min(rank, self._ranks[target]), True

    def _run_block(self, place: int, row: Row) -> list[tuple[int, Row]]:
        """The row that each edge from the block carries."""
        edges: list[tuple[int, Row]] = [(t, []) for t in self.programs[0].blocks[place].targets]
        self.traces[place] = []
        start = 0
        for program in self.programs:
            block, trace = program.blocks[place], Trace(place)
            state = dict(zip(block.live, row[start:], strict=False)) | block.constants
            start += len(block.live)
            leaving = iter(edges)
            for stretch in block.stretches:
                self._machine.run(stretch, state, trace)
                for target in stretch.targets:
                    live, moves = (
                        program.blocks[target].live,
                        program.blocks[target].phis.get(place),
                    )
                    sources = [moves.get(dword, dword) for dword in live] if moves else live
                    next(leaving)[1].extend(map(state.__getitem__, sources))
            self.traces[place].append(trace)
        if self._history:
            self._history.unread.append(self.traces[place])
        return edges


def _running_order(targets: list[list[int]]) -> tuple[list[int], set[tuple[int, int]]]:
    """The edges that close loops, and the blocks in an order that all other edges follow."""
    back_edges = set()
    waiting = {0: 0}
    path = {0: iter(targets[0])}
    while path:
        place = next(reversed(path))
        target = next(path[place], None)
        if target is None:
            del path[place]
        elif target in path:
            back_edges.add((place, target))
        else:
            if target not in waiting:
                path[target] = iter(targets[target])
            waiting[target] = waiting.get(target, 0) + 1
    order, ready = [], [0]
    while ready:
        order.append(place := heapq.heappop(ready))
        for target in targets[place]:
            if (place, target) not in back_edges:
                waiting[target] -= 1
                if not waiting[target]:
                    heapq.heappush(ready, target)
    return order, back_edges


def _undefined_on_entry(program: Program, order: list[int], live: set[Location]) -> set[Location]:
    """The locations that hold nothing when the function starts.

    LLVM lets an instruction read a tuple of which only a part is defined. An operand of which no
    part is defined is taken for an input all the same, as small tests leave out their live-ins.
    A descriptor leaves none out; there only an idiom such as `x ^ x` makes a register an input.
    """
    function = program.function
    garbage = {location for location in live if location >= FIRST_VIRTUAL}
    is_from_assembly = program.rules.is_from_assembly
    states_inputs = function.header.flag("tracksRegLiveness")
    if program.is_kernel and (function.blocks[0].live_ins if is_from_assembly else states_inputs):
        garbage |= {location for location in live if location < physical("ttmp", 0)}
        for live_in in function.blocks[0].live_ins:
            garbage.difference_update(program.locations.of_physical(live_in.name).dwords)
    unwritten = set(garbage)
    for instr in (instr for place in order for instr in function.blocks[place].walk()):
        if not unwritten:
            break
        if instr.opcode in ("BUNDLE", "KILL") or instr.opcode.startswith("DBG_"):
            continue
        registers = [operand for operand in instr.operands if type(operand) is Reg]
        for operand in filter(is_read, registers if instr.opcode != "PHI" else ()):
            is_input = not is_from_assembly or _is_repeated(operand, registers)
            if is_input and unwritten.issuperset(dwords := program.builder.place(operand).dwords):
                garbage.difference_update(dwords)
        for operand in registers:
            if operand.is_def:
                place = program.builder.place(operand)
                unwritten.difference_update(place.register or place.dwords)
    return garbage


def _is_repeated(operand: Reg, registers: list[Reg]) -> bool:
    return sum(other.name == operand.name and other.is_use for other in registers) > 1
