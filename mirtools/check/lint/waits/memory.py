"""An access is still in flight where memory, or another wave, could tell."""

from collections.abc import Iterator

from mirtools.check.lint.findings import Fault, Severity
from mirtools.check.lint.waits.pending import Pending
from mirtools.target import InstrDesc
from mirtools.target.counters import (
    AGENT_SCOPE,
    TENSOR_DEPTH,
    Queue,
    arrives_at_barrier,
    cache_scope,
    is_cache_op,
    reads_lds,
    writes_lds,
)
from mirtools.target.issued import Issued, IssuedCode


class MemoryRules:
    def __init__(self, code: IssuedCode) -> None:
        self.code = code
        self.counters = code.target.hardware.counters
        self.has_cache_ops = any(is_cache_op(item.desc) for item in code)
        # A caller may have written LDS.
        self.sees_all_writes = not any(
            "Return" in item.desc.flags and not item.desc.name.startswith("S_ENDPGM")
            for item in code
        )

    def fault(self, place: int, index: int, pending: Pending) -> Fault | None:
        item = self.code.blocks[place][index]
        flags = item.desc.flags
        if arrives_at_barrier(item.instr):
            return self._at_barrier(place, index, pending) or self._behind_cache_op(item, pending)
        if "DS" in flags:
            return self._before_first_copy(item, pending)
        if "TENSOR_CNT" in flags and pending.last_tensor_copy:
            message = (
                f"follows another tensor copy; wait for tensorcnt {TENSOR_DEPTH} or less first"
            )
            return Fault(
                "error", "tensor-wait", item.instr, message, pending.last_tensor_copy.instr
            )
        if "VMEM" in flags:
            return self._behind_cache_op(item, pending) or self._replayed_atomic(item, pending)
        return None

    def _at_barrier(self, place: int, index: int, pending: Pending) -> Fault | None:
        barrier = self.code.blocks[place][index].instr
        accesses = [item for item in pending.in_queue(Queue.LDS) if "DS" in item.desc.flags]
        write = next((item for item in reversed(accesses) if writes_lds(item.desc)), None)
        read = next((item for item in reversed(accesses) if reads_lds(item.desc)), None)
        if not (write or read):
            return None
        later = list(self._until_next_barrier(place, index))
        advice = f"; wait for {self.counters.counter_of[Queue.LDS]} 0 first"
        if write:
            if any(map(reads_lds, later)):
                message = "an LDS write may be in flight at a barrier after which LDS is read"
                return Fault("error", "barrier-wait", barrier, message + advice, write.instr)
            message = "an LDS write may be in flight, so this barrier does not publish it"
            return Fault("warning", "barrier-wait", barrier, message, write.instr)
        if read and any(map(writes_lds, later)):
            message = "an LDS read may be in flight at a barrier after which LDS is written"
            advice += ", unless that is another buffer"
            return Fault("warning", "barrier-wait", barrier, message + advice, read.instr)
        return None

    def _until_next_barrier(self, place: int, index: int) -> Iterator[InstrDesc]:
        """What may run once all waves have reached this barrier, and before the next."""
        has_passed = self.code.blocks[place][index].desc.name == "S_BARRIER"
        paths, seen = [(place, index + 1, has_passed)], set()
        while paths:
            place, start, has_passed = paths.pop()
            for item in self.code.blocks[place][start:]:
                if arrives_at_barrier(item.instr):
                    break
                has_passed |= item.desc.name == "S_BARRIER_WAIT"
                if has_passed:
                    yield item.desc
            else:
                for successor in self.code.successors[place]:
                    if (successor, has_passed) not in seen:
                        seen.add((successor, has_passed))
                        paths.append((successor, 0, has_passed))

    def _before_first_copy(self, item: Issued, pending: Pending) -> Fault | None:
        """A read before any write has finished can only be meant for what is in flight."""
        if not (pending.first_copy and reads_lds(item.desc)):
            return None
        copy = pending.first_copy.item
        counter = self.counters.counter_of[self.counters.joined(copy.desc)[0]]
        is_certain = self.sees_all_writes and not pending.lds_is_filled
        severity: Severity = "error" if is_certain else "warning"
        message = f"reads LDS before any copy to it has finished; wait for {counter} first"
        return Fault(severity, "lds-copy-wait", item.instr, message, copy.instr)

    def _behind_cache_op(self, item: Issued, pending: Pending) -> Fault | None:
        """An acquire ends with its invalidation, and a release with its write-back."""
        if not self.has_cache_ops:
            return None
        desc = item.desc
        for queue in (Queue.VECTOR, Queue.STORES):
            for earlier in pending.in_queue(queue):
                if _is_agent_cache_op(item) and desc.name.startswith("GLOBAL_WB"):
                    message = "writes the cache back while an earlier access may be in flight"
                elif is_cache_op(desc) or not _is_agent_cache_op(earlier):
                    continue
                elif earlier.desc.name == "GLOBAL_INV":
                    message = "may overtake the invalidation of an acquire"
                elif "MayStore" in desc.flags or "VMEM" not in desc.flags:
                    message = "may overtake the write-back of a release"
                else:
                    continue
                message += f"; wait for {self.counters.counter_of[queue]} 0 first"
                return Fault("error", "cache-wait", item.instr, message, earlier.instr)
        return None

    def _replayed_atomic(self, item: Issued, pending: Pending) -> Fault | None:
        if item.desc.flags.isdisjoint(("IsAtomicRet", "IsAtomicNoRet")):
            return None
        for earlier in pending.in_queue(Queue.VECTOR_REPLAY):
            message = "may be repeated if an earlier access is replayed; wait for xcnt 0 first"
            return Fault("error", "replay-wait", item.instr, message, earlier.instr)
        return None


def _is_agent_cache_op(item: Issued) -> bool:
    if item.desc.name == "BUFFER_WBL2":
        return True
    return is_cache_op(item.desc) and cache_scope(item.instr, item.desc) >= AGENT_SCOPE
