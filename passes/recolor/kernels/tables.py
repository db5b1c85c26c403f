"""The integer arrays that the search works on.

Lists per web or per node are stored end to end, and an index array gives where each one starts.
"""

from array import array
from typing import Final, NamedTuple, TypeAlias

Ints: TypeAlias = "array[int]"

GROUP_SIZE: Final = 256
GROUPS: Final = 4
SLOTS: Final = 4
NONE: Final = -1
UNAFFORDABLE: Final = 1 << 50

# The price of one instruction in a block that runs once.
UNIT: Final = 64

# The entries of `settings`.
SETTINGS: Final = 11
WEBS, EDGES, LANDINGS, CHECKPOINTS, WORDS = range(5)  # sizes
COMMAND, CEILING, SWEEPS, HEAT = range(5, 9)  # what to do
SEED, PRICE = range(9, SETTINGS)  # what the search updates


class Webs(NamedTuple):
    """The first four webs are anchors, one for each group, and hold all that is pinned."""

    group: Ints
    base: Ints  # the first register; NONE while it has none
    home: Ints  # the base that llc chose
    width: Ints
    stride: Ints  # its base is `home` plus a multiple of this
    highest: Ints  # the highest base that its register classes allow
    heat: Ints  # the price of an instruction in the busiest block that names it
    born: Ints
    dies: Ints
    pieces: Ints  # index into Pieces
    rules: Ints  # index into Rules
    events: Ints  # index into `Events.by_web`


class Pieces(NamedTuple):
    """`width` registers at `offset` from the base, from time `start` up to `end`."""

    offset: Ints
    width: Ints
    start: Ints
    end: Ints


class Rules(NamedTuple):
    """`price` is due when `(own base - other's base - low) & mask` is less than `extent`."""

    other: Ints
    low: Ints
    mask: Ints
    extent: Ints
    price: Ints


class Events(NamedTuple):
    """The results of loads, then those of the VALU: `width` registers at `offset` in a web.

    An event clashes with those from `start` up to `stop` that share a register with it.
    """

    web: Ints
    offset: Ints
    width: Ints
    start: Ints
    stop: Ints
    price: Ints  # of an instruction where a load is
    drains_all: Ints  # whether a wait before a load is one for all that is pending
    by_web: Ints


class Edges(NamedTuple):
    """Two operands that use one slot of the mode in turn, the second in `row`.

    If their groups differ the edge is *cut*, and a switch must come between them.
    """

    left: Ints
    right: Ints
    row: Ints  # NONE if both are halves of one VOPD pair
    price: Ints  # of the cut itself
    is_cut: Ints
    served: Ints  # how many switches stand before rows that it passes over


class Rows(NamedTuple):
    """The instructions that use the mode, and the points where it must be 0."""

    price: Ints  # of a switch
    passing: Ints  # for each slot, the edge that passes over this row, or NONE
    needs: Ints  # how many cut edges end here that no earlier switch serves
    has_switch: Ints
    pending: Ints  # scratch


class Level(NamedTuple):
    """Webs merged into nodes. A node goes by the number of one of its webs, its leader."""

    leaders: Ints  # for each depth of merging, the leader of each web
    nodes: Ints
    next_member: Ints
    size: Ints
    heat: Ints
    links: Ints  # index into `link_edge` and `link_node`: the edges that leave each node
    link_edge: Ints
    link_node: Ints
    spans: Ints  # index into the next three: how many registers it holds at which checkpoints
    span_start: Ints
    span_end: Ints
    span_width: Ints
    scratch: Ints  # all zero between uses


class Pressure(NamedTuple):
    """Checkpoints are the times at which the pressure in some group may peak."""

    checkpoint: Ints  # for each time, the first checkpoint that is not earlier
    excess: Ints  # for each group and checkpoint, the registers in use less those available
    overflow: Ints  # for each group, the sum of its positive excesses


class Board(NamedTuple):
    """Which register is taken when, and what the packer is told."""

    taken: Ints  # for each register, one bit per time
    detours: Ints  # for each web and group, what moving it there would cost
    clashes: Ints  # scratch, by base


class Search(NamedTuple):
    settings: Ints
    webs: Webs
    pieces: Pieces
    rules: Rules
    events: Events
    edges: Edges
    rows: Rows
    level: Level
    pressure: Pressure
    board: Board


def random_below(settings: Ints, bound: int) -> int:
    """Park and Miller's generator, whose products fit in 64 bits."""
    settings[SEED] = settings[SEED] * 48271 % 0x7FFFFFFF
    return settings[SEED] * bound >> 31


def tolerance(settings: Ints, temperature: int) -> int:
    """How much worse a move may be. Each further `temperature` is half as likely."""
    allowed = random_below(settings, temperature)
    coins = random_below(settings, 1 << 16)
    while coins & 1:
        allowed += temperature
        coins >>= 1
    return allowed
