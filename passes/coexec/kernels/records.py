"""The records that the search works on.

A *node* is the index of an instruction, and equally of its op in the machine. An *order* lists
nodes. A register pressure is one number, with vector registers in its low half and scalar registers
in its high half, so that one addition updates both.
"""

from typing import Final

from mirtools.analysis.cycles.records import Machine
from mirtools.native import Ints, Record, Rows, record

SCALAR_SHIFT: Final = 24
VECTOR_MASK: Final = (1 << SCALAR_SHIFT) - 1

# A price is in sixteenths of a cycle.
CYCLE: Final = 16
EXCESS_PRICE: Final = 1 << 32
UNAFFORDABLE: Final = 1 << 60

PRICE, LIST_SCHEDULE, ANNEAL = range(3)

# Instructions of one family share their genes.
PLAIN, TRANSCENDENTAL, MULTI_CYCLE, SCALAR, LDS_LOAD, MEMORY_LOAD = range(6)
COPY, STORE, MULTIPLY, SYNCHRONISE = range(6, 10)
FAMILIES: Final = 10


@record
class Node(Record):
    """Its edges and uses are ranges of `Problem.edges` and `Problem.uses`."""

    first_predecessor: int
    first_successor: int
    end_successors: int
    first_use: int
    end_uses: int
    defined: int  # the pressure of its results that somebody reads
    unread: int  # and of those that nobody does
    clobbers: int  # whether its results cannot take the registers of its dying operands
    family: int
    # Scratch:
    place: int
    pending: int
    priority: int
    blocked_at: int
    marked: int


@record
class Edge(Record):
    node: int
    latency: int  # of a predecessor


@record
class Life(Record):
    """Values that die in the same company. Their readers are a range of `Problem.readers`."""

    weight: int
    first_reader: int
    end_readers: int


@record
class Draft(Record):
    """An order with the pressure after and during each place."""

    order: Ints
    after: Ints
    peaks: Ints


@record
class FamilyGenes(Record):
    is_lazy: int  # its members first sink to their first successor
    bias: int  # added to the priority, where less is more urgent
    reserve: int  # registers that moving one up must leave free
    reach: int  # how many places one may move up


@record
class Genes(Record):
    """What steers a list schedule."""

    stall_weight: int
    height_weight: int
    place_weight: int
    noise: int
    families: Rows[FamilyGenes]


@record
class Annealing(Record):
    """Anneal `stretches` in a row, the first from `low` to `high`, each overlapping the last.

    What a stretch leaves in flight is charged by the weights, in sixteenths of its remaining time.
    """

    low: int
    high: int
    stretches: int
    trials: int  # for each stretch
    temperature: int
    lds_weight: int
    memory_weight: int
    asks_engine: int  # price the whole loop by running all the waves of the SIMD too


@record
class Problem(Record):
    command: int
    count: int
    nodes: Rows[Node]
    edges: Rows[Edge]
    lives: Rows[Life]
    uses: Ints
    readers: Ints
    entry_pressure: int
    limit: int
    worst_tolerated: int  # excess of pressure over `limit`
    total_tolerated: int
    exposure_price: int  # of a cycle that only slow memory would cost
    random: int
    work: int
    genes: Genes
    annealing: Annealing
    machine: Machine
    start: Machine  # a state to go back to
    idle: Machine
    crowd: Machine  # with all the waves
    lone_weight: int  # in sixteenths, how much the estimate counts beside its time
    order: Ints  # what a command starts from, and what it leaves
    current: Draft
    trial: Draft
