"""The records of the modelled machine. Times are in cycles; an *op* is an index into `ops`."""

from typing import Final

from mirtools.native import Ints, Record, Rows, record

NONE: Final = -1
START: Final = 1 << 10  # times and counts start here, so that a mark of zeros lies far in the past

# Kinds of instruction. Those up to MATRIX use the vector ALU.
VALU, TRANS, MATRIX, SALU, MEMORY, CONTROL, WAIT, DELAY, SWITCH, FENCE, META = range(11)

# A wave's rings. Those up to WRITEBACKS are the counters that a wait can name. VMEM has every
# vector memory access, whatever its counter.
LDS, LOADS, STORES, SCALAR_LOADS, TENSORS, COPIES, WRITEBACKS = range(7)
VMEM, RECENT_VALU, RECENT_TRANS = range(7, 10)
FIRST_TRAFFIC: Final = 10  # one more ring for each traffic that a SYNC counts
RING_SIZE: Final = 1 << 9
RING_REACH: Final = 64  # no counter sees further back

# The paths to memory.
LDS_PATH, VMEM_PATH = range(2)

# Why an instruction stalls, in the order of `results.CAUSES`, from 1.
DEPENDENCY, MATRIX_BUSY, ALU_BUSY, WINDOW, VA_SSRC, VA_VDST, DELAYED = range(1, 8)
LDS_QUEUE_FULL, VMEM_QUEUE_FULL, LDS_WAIT, VMEM_WAIT, SMEM_WAIT, COPY_WAIT = range(8, 14)
BARRIER, INSERTED, AFTER_MATRIX, FETCH = range(14, 18)
CAUSE_BITS: Final = 6

# The bits of `Op.flags`.
EXCLUSIVE: Final = 1 << 0  # never issues beside a matrix instruction
READS_SGPR: Final = 1 << 1  # holds back scalar instructions until it is done
SCALED: Final = 1 << 2  # reads its scales in the cycle before its window
USES_SALU: Final = 1 << 3
EXPOSES_SWITCH: Final = 1 << 4  # a mode switch cannot fuse with it
SIGNALS: Final = 1 << 5
AWAITS_SIGNAL: Final = 1 << 6
CLAUSED: Final = 1 << 7  # a run of these goes under an s_clause
COPIES_CLAUSED: Final = 1 << 8  # likewise, but in runs of their own
RETURNS: Final = 1 << 9  # a memory access with a result
SPLITS: Final = 1 << 10  # a packed instruction that will be unpacked in its own wave's window
PAIRS: Final = 1 << 11  # two of these in a row become a VOPD
PLAIN: Final = 1 << 12  # can issue together with another wave's
SETS_PRIORITY: Final = 1 << 13
STRADDLES: Final = 1 << 14  # lies across a fetch boundary, after a run of long instructions
COUNTS_SOURCES: Final = 1 << 15
MAY_REPLAY: Final = 1 << 16
ENDS_REPLAY: Final = 1 << 17
IS_COPY: Final = 1 << 18

# Kinds of link. The first ties an op to one whose result it reads. The next five stand for a wait
# or nop that is yet to be inserted. The last two name a ring, of which `amount` may stay in flight.
RESULT, LOADED, GAP, WRITTEN_BACK, SOURCE_READ, REPLAYED, COUNTED, SYNCED = range(8)


@record
class Op(Record):
    kind: int
    flags: int
    slots: int  # issue cycles
    latency: int
    busy: int  # for how long it holds its unit
    wait_states: int  # how much it adds to the distance that hazards are measured in
    writeback: int  # cycles until va_vdst stops counting it
    immediate: int
    matrix_delay: int  # cycles from its issue until a matrix instruction can follow
    # A matrix instruction:
    window_length: int
    valu_stages: int  # a bit for each cycle of the window that admits a vector instruction
    memory_stage: int  # the first cycle at which its wave may access memory
    # A memory access:
    counter: int  # a ring
    queue: int  # the ring of which at most `depth` may be in flight; 0 is no limit
    depth: int
    traffic: int  # a ring, or NONE
    path: int  # or NONE
    transfer: int  # the clocks for which it holds the path
    width: int
    # Its links: results up to `end_results`, then the others.
    first_link: int
    end_results: int
    end_links: int
    # For predicting switches and pairs:
    mode_wanted: int
    mode_used: int
    banks: int  # four bits per source, for the VGPR banks that it reads


@record
class Link(Record):
    """`source` is an earlier op, which may belong to the previous iteration, or a ring."""

    kind: int
    source: int
    amount: int


@record
class Mark(Record):
    """When a wave last issued an op."""

    issued_at: int
    sequence: int  # its place in the ring of its counter; of a vector instruction, of its kind
    distance: int
    position: int


@record
class Ring(Record):
    """The latest completion times. `late` has what they would be with slow memory."""

    count: int
    waited: int  # how many of them a wait has covered
    times: Ints
    late: Ints


@record
class Progress(Record):
    """Where a wave stands."""

    now: int
    luck: int  # in 256ths, what vector memory adds to its latency in this iteration
    exposure: int  # how much later `now` would be with slow memory
    issued: int
    travelled: int
    stalled_at: int  # the value of `issued` at the last stall
    cause: int
    longest_stall: int
    last_flags: int
    salu_free: int
    last_salu: int
    memory_free: int
    memory_cause: int
    pending_delay: int
    pending_skip: int
    priority: int
    signals: int
    signalled_at: int
    signalled_before: int
    # What `predict` remembers:
    open_delay: int
    delays_from: int
    sources_read: int
    replays_ended: int
    clause_length: int
    mode: int
    mode_pinned: int
    extras: int  # switches and waits for XCNT, which hardware may charge more for
    unpaired: int  # the last op, if it could be the first half of a VOPD
    flipped: int  # the flags of the next op that pairing or unpacking will change
    shadow_end: int  # the value of `travelled` at which the last matrix instruction ends
    plain_issued: int
    trans_issued: int
    matrix_issued: int
    written_back: int  # a time by which a wait has seen every vector instruction finished


@record
class Wave(Record):
    at: Progress
    rings: Rows[Ring]
    marks: Rows[Mark]
    # What `waves` remembers:
    first_sibling: int  # the waves of a workgroup are neighbours
    delay: int  # cycles after which it begins
    lag: int  # barriers that it runs behind its siblings
    place: int  # in `Machine.order`
    op: int
    arrival: int
    is_held: int  # at a barrier
    iteration: int
    iteration_start: int
    measured_from: int
    measured_until: int
    measured_exposure: int


@record
class Units(Record):
    """What the waves of the SIMD share."""

    matrix_free: int
    valu_free: int
    trans_free: int
    scalar_free: int
    exclusive_free: int
    spare_slot: int  # a cycle in which one more plain instruction can issue
    window_start: int
    window_end: int
    open_valu_stages: int


@record
class Path(Record):
    """LDS or vector memory, as this SIMD gets it. A limit of 0 is none."""

    free: int
    sharing: int  # sixteenths of a cycle that pass for each clock of `Op.transfer`
    queue_depth: int
    width_limit: int
    started: Ring
    finished: Ring  # an entry for each dword of width


@record
class Tally(Record):
    """An op's sums over the measured iterations of all waves."""

    stall: int
    slots: int
    longest_stall: int
    cause: int


@record
class Machine(Record):
    """One SIMD that runs a loop."""

    count: int
    order: Ints
    ops: Rows[Op]
    links: Rows[Link]
    units: Units
    paths: Rows[Path]
    wave_count: int
    siblings: int  # waves of one workgroup
    ring_count: int
    waves: Rows[Wave]
    latency_scale: int  # in 256ths
    latency_spread: int  # in 256ths, the most `luck`
    random: int
    barrier_latency: int
    exclusive_delay: int
    trans_holds_valu: int
    charges_copies: int
    predicts: int  # whether waits, nops and the like are yet to be inserted
    pads_with_v_nop: int
    inserts_delays: int
    splits_waits: int  # each counter has its own wait instruction
    warm_iterations: int
    measured_iterations: int
    tallies: Rows[Tally]
