"""Races in LDS, found from the order that barriers and waits guarantee, not from luck.

An *epoch* is the time between two barriers. An access may happen in any epoch from that of its
issue to that of the wait that finishes it. Accesses of two waves race if they share an epoch and a
byte, and one writes, unless both write the same value or both are atomic. Within a wave, LDS
instructions keep their order, but what follows a copy is ordered only by a wait, and so is a copy
out of LDS that follows a write.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

import numpy as np

from mirtools.execute.memory import Bytes
from mirtools.execute.numbers import Array
from mirtools.mir import MachineInstr

READ, WRITE, ATOMIC = "read", "write", "atomic"
_IN_FLIGHT: Final = 1 << 62
_MOST_USES = 50_000


@dataclass(slots=True, eq=False)
class LdsUse:
    wave: int
    instr: MachineInstr
    kind: str
    addresses: Array
    size: int
    data: Array | None
    first_epoch: int
    last_epoch: int = _IN_FLIGHT
    copying: Bytes | None = None  # for a copy: its wave's count of copies in flight, by byte

    def octets(self) -> Array:
        return (self.addresses[:, None] + np.arange(self.size)).ravel()

    def finish(self, epoch: int) -> None:
        self.last_epoch = epoch
        if self.copying:
            self.copying.rows(self.size)[self.addresses] -= 1


Report = Callable[[LdsUse, LdsUse, int], None]  # the two accesses, and a byte that they share


class Races:
    def __init__(self, lds_bytes: int, report: Report) -> None:
        self.lds_bytes = lds_bytes
        self.report = report
        self.uses: list[LdsUse] = []
        self.epoch = 0  # the first that has not been examined
        self.copying: dict[int, Bytes] = {}

    def add(self, use: LdsUse, is_copy: bool, in_flight: Callable[[], list[LdsUse]]) -> None:
        """`in_flight` gives the wave's earlier accesses that have not finished."""
        self.uses.append(use)
        if len(self.uses) > _MOST_USES:
            self._forget()
        if is_copy:
            if use.wave not in self.copying:
                self.copying[use.wave] = Bytes("", np.zeros(self.lds_bytes, np.uint8))
            use.copying = copying = self.copying[use.wave]
            copying.rows(use.size)[use.addresses] += 1
            others = [each for each in in_flight() if not each.copying] if use.kind == READ else []
        elif (
            use.wave in self.copying and self.copying[use.wave].rows(use.size)[use.addresses].any()
        ):
            others = [other for other in in_flight() if other.copying]
        else:
            return
        for other in others:
            shared = np.intersect1d(use.octets(), other.octets())
            if len(shared) and not use.kind == other.kind == READ:
                self.report(use, other, int(shared[0]))

    def _forget(self) -> None:
        """To bound memory, a very long epoch is examined in pieces."""
        for epoch in sorted({use.first_epoch for use in self.uses}):
            self._examine(epoch)
        self.uses = [use for use in self.uses if use.last_epoch == _IN_FLIGHT]

    def _examine(self, epoch: int) -> None:
        present = [use for use in self.uses if use.first_epoch <= epoch <= use.last_epoch]
        if any(use.kind != READ for use in present) and self._is_shared(present):
            self._find(present)

    def examine(self, before: int) -> None:
        """No wave will issue another access in an epoch before this one."""
        for epoch in range(self.epoch, before):
            self._examine(epoch)
            self.uses = [use for use in self.uses if use.last_epoch > epoch]
        self.epoch = max(self.epoch, before)

    def _is_shared(self, uses: list[LdsUse]) -> bool:
        """Whether some byte is written, and used by several waves."""
        addresses: dict[int, dict[tuple[int, bool], list[Array]]] = defaultdict(dict)
        for use in uses:
            addresses[use.wave].setdefault((use.size, use.kind != READ), []).append(use.addresses)
        written, used = (Bytes("", np.zeros(self.lds_bytes, np.uint8)) for _ in range(2))
        users = np.zeros(self.lds_bytes, np.uint8)
        for groups in addresses.values():
            used.data[:] = 0
            for (size, writes), group in groups.items():
                starts = np.concatenate(group)
                used.rows(size)[starts] = 1
                if writes:
                    written.rows(size)[starts] = 1
            users += used.data
        return bool((users * written.data).max() > 1)

    def _find(self, uses: list[LdsUse]) -> None:
        # For each byte: the set of waves that write it, and the last value written.
        writers = {kind: np.zeros(self.lds_bytes, np.int64) for kind in (WRITE, ATOMIC)}
        values = np.zeros(self.lds_bytes, np.uint8)
        suspects = []
        for use in uses:
            if use.kind != READ:
                octets, own = use.octets(), 1 << use.wave
                if use.data is not None:
                    differs = values[octets] != use.data.ravel()
                    suspects.append(
                        (use, WRITE, octets[differs & (writers[WRITE][octets] & ~own > 0)])
                    )
                    values[octets] = use.data.ravel()
                writers[use.kind][octets] |= own
        for use in uses:
            octets, own = use.octets(), 1 << use.wave
            if use.kind == READ:
                # A wave that wrote the same value itself reads it whichever write wins.
                waves = writers[WRITE][octets]
                suspects.append((use, WRITE, octets[(waves > 0) & (waves & own == 0)]))
            if use.kind != ATOMIC:
                suspects.append((use, ATOMIC, octets[writers[ATOMIC][octets] & ~own > 0]))
        reported = set()
        for use, kind, octets in suspects:
            if len(octets) and use.instr not in reported:
                reported.add(use.instr)
                byte = int(octets[0])
                rivals = (other for other in uses if other.kind == kind and other.wave != use.wave)
                self.report(use, next(other for other in rivals if byte in other.octets()), byte)
