"""A wave's clock, and the rings of completion times that its waits look at. Compiled."""

from mirtools.analysis.cycles import records as r
from mirtools.analysis.cycles.records import Machine, Progress, Ring, Wave


def bound(time: int, cause: int) -> int:
    """A time and its cause as one number, so that `max` finds the binding constraint."""
    return time << r.CAUSE_BITS | cause


def stall_until(at: Progress, limit: int) -> None:
    stall = (limit >> r.CAUSE_BITS) - at.now
    if stall > 0:
        at.now += stall
        at.stalled_at = at.issued
        if stall > at.longest_stall:
            at.longest_stall = stall
            at.cause = limit & (1 << r.CAUSE_BITS) - 1


def completion(ring: Ring, younger: int) -> int:
    """When the entry with `younger` entries after it completes; 0 if there is none."""
    index = ring.count - 1 - younger
    return ring.times[index & r.RING_SIZE - 1] if index >= 0 else 0


def push(ring: Ring, time: int) -> None:
    ring.times[ring.count & r.RING_SIZE - 1] = time
    ring.count += 1


def push_in_order(ring: Ring, time: int) -> None:
    push(ring, max(time, completion(ring, 0)))


def _wait_cause(counter: int) -> int:
    if counter <= r.STORES:
        return r.LDS_WAIT if counter == r.LDS else r.VMEM_WAIT
    if counter <= r.COPIES:
        return r.SMEM_WAIT if counter == r.SCALAR_LOADS else r.COPY_WAIT
    return r.VA_VDST


def wait_for(machine: Machine, wave: Wave, counter: int, in_flight: int) -> None:
    """Stall until at most `in_flight` entries of a ring are unfinished."""
    ring, at = wave.rings[counter], wave.at
    covered = ring.count - in_flight
    if covered <= ring.waited or (counter == r.COPIES and not machine.charges_copies):
        return
    ring.waited = covered
    late_now = at.now + at.exposure
    stall_until(at, bound(completion(ring, min(in_flight, r.RING_REACH)), _wait_cause(counter)))
    if counter <= r.COPIES and in_flight < r.RING_REACH:
        late = ring.late[covered - 1 & r.RING_SIZE - 1]
        at.exposure = max(max(late, late_now) - at.now, 0)
