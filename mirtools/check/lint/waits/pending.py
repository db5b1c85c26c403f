"""The instructions that may be in flight at a point of a function."""

from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple

from mirtools.mir import MachineInstr
from mirtools.target.counters import (
    MEMORY_QUEUES,
    PIPES,
    REPLAY_QUEUES,
    SOURCE_QUEUES,
    TENSOR_DEPTH,
    UNORDERED,
    Counters,
    Queue,
    arrives_at_barrier,
    ends_replay,
    expert_mode_set_by,
    is_copy,
)
from mirtools.target.footprint import SCC, VECTOR_REGISTERS
from mirtools.target.issued import Issued

_OLDEST: Final = 64


class Ticket(NamedTuple):
    """`number` counts the instructions of its queue; where paths join, the latest is kept."""

    number: int
    item: Issued

    def joined(self, other: "Ticket") -> "Ticket":
        item, theirs = self.item, other.item
        if item is not theirs:
            item = item._replace(
                reads=item.reads | theirs.reads, writes=item.writes | theirs.writes
            )
        return Ticket(max(self.number, other.number), item)


class FirstCopy(NamedTuple):
    """On some path, copies are all that has written LDS, and not even this oldest has finished."""

    item: Issued
    age: int


class Pending:
    """`pipes` gives the queue that stands for each pipe of the VALU."""

    def __init__(self, counters: Counters, pipes: Mapping[Queue, Queue]) -> None:
        self.counters = counters
        self.pipes = pipes
        self.tickets: dict[Queue, dict[MachineInstr, Ticket]] = {}
        self.issued = dict.fromkeys(counters.counter_of, 0)
        # At least the registers that each queue's instructions touch, which spares most searches.
        self.touched = dict.fromkeys(counters.counter_of, 0)
        self.is_expert = False
        self.last_tensor_copy: Issued | None = None  # unless a wait has followed it
        self.lds_is_untouched = True  # on some path
        self.lds_is_filled = False  # on some path
        self.first_copy: FirstCopy | None = None

    def copy(self) -> "Pending":
        twin = Pending(self.counters, self.pipes)
        twin.lds_is_untouched = False
        twin.absorb(self)
        return twin

    def absorb(self, other: "Pending") -> bool:
        """Assume the worse of the two. True if that is worse than before."""
        changed = False
        for queue, theirs in other.tickets.items():
            mine, shift = (
                self.tickets.setdefault(queue, {}),
                self.issued[queue] - other.issued[queue],
            )
            self.touched[queue] |= other.touched[queue]
            for instr, (number, item) in theirs.items():
                ticket = Ticket(number + shift, item)
                known = mine.get(instr)
                mine[instr] = ticket.joined(known) if known else ticket
                changed = changed or mine[instr] != known
        before = self._flags()
        self.is_expert |= other.is_expert
        self.last_tensor_copy = self.last_tensor_copy or other.last_tensor_copy
        self.lds_is_untouched |= other.lds_is_untouched
        self.lds_is_filled |= other.lds_is_filled
        firsts = filter(None, (self.first_copy, other.first_copy))
        self.first_copy = min(firsts, key=lambda first: first.age, default=None)
        return changed or self._flags() != before

    def _flags(self) -> tuple[object, ...]:
        lds = self.lds_is_untouched, self.lds_is_filled, self.first_copy
        return self.is_expert, self.last_tensor_copy, *lds

    def _fill_lds(self) -> None:
        self.lds_is_untouched, self.lds_is_filled, self.first_copy = False, True, None

    def in_queue(self, *queues: Queue) -> Iterator[Issued]:
        for queue in queues:
            yield from (ticket.item for ticket in self.tickets.get(queue, {}).values())

    def count_for(self, queue: Queue, ticket: Ticket) -> int:
        """The largest count that ends this instruction's stay in a queue."""
        largest = self.counters.largest(self.counters.counter_of[queue])
        return 0 if queue in UNORDERED else min(self.issued[queue] - ticket.number, largest - 1)

    def issue(self, item: Issued) -> None:
        desc, counters = item.desc, self.counters
        if self.is_expert:
            for queue in counters.expert_queues(desc):
                if queue in PIPES:
                    self._supersede(item.writes & VECTOR_REGISTERS, self.pipes[queue])
                self._join(self.pipes.get(queue, queue), item)
        if joined := counters.joined(desc):
            self._access(item, joined)
        elif "VALU" in desc.flags:
            return
        elif desc.is_unknown and desc.name[:2].lower() not in ("v_", "s_"):
            # Counting it can only hide a missing wait; leaving it out could invent one.
            self.issued = {queue: number + 1 for queue, number in self.issued.items()}
            self._fill_lds()
        for queue, count in counters.left_in_flight(item.instr).items():
            self.drain(queue, count)
        if ends_replay(desc) or "Branch" in desc.flags:
            for queue in REPLAY_QUEUES:
                self.tickets.pop(queue, None)
        if (mode := expert_mode_set_by(item.instr, desc)) is not None:
            self.is_expert = mode
        if self.lds_is_untouched and arrives_at_barrier(item.instr):
            self.lds_is_untouched, self.lds_is_filled = False, True  # by another wave
        if desc.name == "S_BARRIER_WAIT":  # it ends the signal that was to set SCC
            for signal in [one for one in self.in_queue(Queue.SCALAR) if one.writes & SCC]:
                del self.tickets[Queue.SCALAR][signal.instr]
        if "Call" in desc.flags:  # the callee waits as it starts and before it returns
            self.tickets.clear()
            self._fill_lds()

    def _access(self, item: Issued, joined: tuple[Queue, ...]) -> None:
        desc = item.desc
        for queue in joined:
            self._join(queue, item)
        if replay_queue := self.counters.replay_queue(desc):
            self._join(replay_queue, item)
            for queue in REPLAY_QUEUES:
                if queue != replay_queue:
                    self.tickets.pop(queue, None)
        if Queue.TENSORS in joined:
            self.last_tensor_copy = item
        first = self.first_copy
        if first and joined == self.counters.joined(first.item.desc):
            self.first_copy = FirstCopy(first.item, min(first.age + 1, _OLDEST))
        if is_copy(desc):
            if self.lds_is_untouched and "LOAD" in desc.name:
                self.lds_is_untouched, self.first_copy = False, FirstCopy(item, 0)
        elif "MayStore" in desc.flags and (Queue.LDS in joined or Queue.FLAT_LDS in joined):
            self._fill_lds()

    def _supersede(self, written: int, own: Queue) -> None:
        """Hardware holds a VALU's write back until the other pipes are done with the register."""
        for pipe in PIPES:
            if pipe != own and written & self.touched[pipe]:
                self.touched[pipe] &= ~written
                tickets = self.tickets.get(pipe, {})
                for instr, (number, item) in tickets.items():
                    if (item.reads | item.writes) & written:
                        reads, writes = item.reads & ~written, item.writes & ~written
                        tickets[instr] = Ticket(number, Issued(instr, item.desc, reads, writes))

    def _join(self, queue: Queue, item: Issued) -> None:
        self.issued[queue] += 1
        self.tickets.setdefault(queue, {})[item.instr] = Ticket(self.issued[queue], item)
        self.touched[queue] |= item.reads | item.writes

    def drain(self, queue: Queue, count: int) -> None:
        if queue == Queue.TENSORS and count <= TENSOR_DEPTH:
            self.last_tensor_copy = None
        tickets, last = self.tickets.get(queue), self.issued[queue] - count
        if not tickets:
            return
        finished = [instr for instr, ticket in tickets.items() if ticket.number <= last]
        first = self.first_copy
        if first and queue in self.counters.joined(first.item.desc):
            has_ended = first.age >= count or any(is_copy(tickets[i].item.desc) for i in finished)
            self.lds_is_filled |= has_ended
            self.first_copy = None if has_ended else first
        for instr in finished:
            del tickets[instr]
        self.touched[queue] = 0
        for _, item in tickets.values():
            self.touched[queue] |= item.reads | item.writes
        if queue in MEMORY_QUEUES and finished:
            self._release_sources(finished)

    def _release_sources(self, finished: list[MachineInstr]) -> None:
        """An access that has finished has read its sources, and so have those ahead of it."""
        for queue in (*REPLAY_QUEUES, *SOURCE_QUEUES):
            tickets = self.tickets.get(queue, {})
            if numbers := [tickets[instr].number for instr in finished if instr in tickets]:
                self.drain(queue, self.issued[queue] - max(numbers))
