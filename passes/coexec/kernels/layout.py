"""The arrays that the search works on, and the price of an order.

A *node* is the offset of an instruction's record in `nodes`, and equally of its op in the machine.
An *order* lists nodes. A register pressure is one number, with vector registers in its low half and
scalar registers in its high half, so that one addition updates both.
"""

from typing import Final, NamedTuple

from mirtools.analysis.cycles.machine import (
    COPY_EXPOSURE,
    MARK_SHIFT,
    NOW,
    OP_SIZE,
    STATE_SIZE,
    Ints,
    Machine,
)
from mirtools.analysis.cycles.predict import SWITCHES, step


class Problem(NamedTuple):
    settings: Ints
    nodes: Ints
    lists: Ints


# The fields of `settings`. The rest of it holds the genes of a list schedule.
COMMAND, COUNT, ENTRY_PRESSURE, LIMIT, RANDOM, WORK = range(6)
LOW, HIGH, TRIALS, TEMPERATURE = range(6, 10)
WORST_TOLERATED, TOTAL_TOLERATED = range(10, 12)  # excess of pressure over LIMIT
GENES: Final = 12

# The fields of a node. In `lists`, its (predecessor, latency) pairs run from PREDECESSORS to
# SUCCESSORS, its successors from there to USES, and the values that it reads from there to END.
PREDECESSORS, SUCCESSORS, USES, END = range(4)
DEFINED: Final = 4  # the pressure of its results that somebody reads
UNREAD: Final = 5  # and of those that nobody does
CLOBBERS: Final = 6  # whether its results cannot take the registers of its dying operands
FAMILY: Final = 7
PLACE, PENDING, PRIORITY, BLOCKED_AT, MARKED = range(8, 13)  # scratch

# The fields of a value in `lists`: its pressure, then its readers up to the offset in LAST_READER.
WEIGHT, LAST_READER, FIRST_READER = range(3)

SCALAR_SHIFT: Final = 24
VECTOR_MASK: Final = (1 << SCALAR_SHIFT) - 1

# A price is in sixteenths of a cycle.
CYCLE: Final = 16
EXPOSURE_PRICE: Final = 8  # the mean of the models with and without waits for async copies
SWITCH_PRICE: Final = 1  # mostly free in the model, but never a gain
EXCESS_PRICE: Final = 1 << 32
UNAFFORDABLE: Final = 1 << 60


def random_below(settings: Ints, count: int) -> int:
    """Park and Miller's generator, which gives the same numbers compiled and interpreted."""
    settings[RANDOM] = settings[RANDOM] * 48271 % 2147483647
    return settings[RANDOM] * count >> 31


def copy(target: Ints, source: Ints, low: int, high: int) -> None:
    for index in range(low, high):
        target[index] = source[index]


def excess(pressure: int, limit: int) -> int:
    vector = (pressure & VECTOR_MASK) - (limit & VECTOR_MASK)
    return max(vector, 0) + max((pressure >> SCALAR_SHIFT) - (limit >> SCALAR_SHIFT), 0)


def note_places(nodes: Ints, order: Ints, low: int, high: int) -> None:
    for place in range(low, high):
        nodes[order[place] + PLACE] = place


def freed_by(problem: Problem, node: int) -> int:
    """The pressure of the values whose last reader, going by PLACE, is `node`."""
    _, nodes, lists = problem
    place = nodes[node + PLACE]
    freed = 0
    for use in range(nodes[node + USES], nodes[node + END]):
        value = lists[use]
        reader = lists[value + LAST_READER]
        while reader >= value + FIRST_READER and nodes[lists[reader] + PLACE] <= place:
            reader -= 1
        if reader < value + FIRST_READER:
            freed += lists[value + WEIGHT]
    return freed


def trace_pressure(
    problem: Problem, order: Ints, after: Ints, peaks: Ints, low: int, high: int
) -> None:
    """Note the pressure after and during each place from `low` to `high`."""
    settings, nodes, _ = problem
    note_places(nodes, order, low, high)
    pressure = after[low - 1] if low else settings[ENTRY_PRESSURE]
    for place in range(low, high):
        node = order[place]
        freed = freed_by(problem, node)
        pressure += nodes[node + DEFINED] - freed
        after[place] = pressure
        peaks[place] = pressure + nodes[node + UNREAD] + (freed if nodes[node + CLOBBERS] else 0)


def overflow(settings: Ints, peaks: Ints, low: int, high: int) -> int:
    """The total excess of some places. A new peak is never tolerated."""
    total = 0
    for place in range(low, high):
        above = excess(peaks[place], settings[LIMIT])
        total += above if above <= settings[WORST_TOLERATED] else above + settings[TOTAL_TOLERATED]
    return total


def run(problem: Problem, machine: Machine, order: Ints, low: int, high: int) -> int:
    """Issue a stretch of an order and return its price."""
    state = machine.state
    start = state[NOW]
    state[COPY_EXPOSURE] = 0
    state[SWITCHES] = 0
    for place in range(low, high):
        step(machine, order[place])
    problem.settings[WORK] += high - low
    waiting = (state[NOW] - start) * CYCLE + state[COPY_EXPOSURE] * EXPOSURE_PRICE
    return waiting + state[SWITCHES] * SWITCH_PRICE


def steady_price(problem: Problem, machine: Machine, order: Ints, ceiling: int) -> int:
    """The price of an iteration once the loop has settled, from a machine that is warm already.

    Gives up if the first iteration costs more than `ceiling`. Where iterations alternate, their
    mean counts, as it does in a report.
    """
    count = problem.settings[COUNT]
    first = run(problem, machine, order, 0, count)
    if first > ceiling:
        return UNAFFORDABLE
    second = run(problem, machine, order, 0, count)
    if abs(second - first) <= 2 * CYCLE:
        return second
    return (second + run(problem, machine, order, 0, count)) // 2


def copy_machine(problem: Problem, target: Machine, source: Machine) -> None:
    copy(target.state, source.state, 0, STATE_SIZE)
    copy(target.marks, source.marks, 0, problem.settings[COUNT] * OP_SIZE >> MARK_SHIFT)
