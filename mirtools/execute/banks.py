"""LDS bank conflicts, from the addresses that a run saw.

The LDS serves a wave in phases. In one phase, lanes that name different dwords of one bank wait for
each other. CDNA3's phases are from AMD's blog on bank conflicts, and CDNA4's were measured for
HipKittens (table 5). Elsewhere we take a phase to be as many neighbouring lanes as the banks hold.
"""

from typing import NamedTuple

import numpy as np

from mirtools.execute.faults import Place
from mirtools.execute.numbers import Array
from mirtools.execute.races import READ, LdsUse
from mirtools.target.description import Target

# The phase of each four lanes, of 32, in a read of 96 or 128 bits: by the number of banks.
_WIDE_READ_PHASES = {32: (0, 1, 2, 3, 1, 0, 3, 2), 64: (0, 1, 1, 0, 1, 0, 0, 1)}


class BankConflict(NamedTuple):
    """`ways` is the most dwords of one bank in one phase, so 1 is no conflict.

    `factor` is the mean time in the LDS over that with no conflict.
    """

    place: Place
    ways: int
    factor: float


class Sample(NamedTuple):
    use: LdsUse
    enabled: Array


def _phases(use: LdsUse, target: Target) -> tuple[int, Array]:
    """How many banks there are, and each lane's phase."""
    lane = np.arange(target.wave_size)
    size = max(4, 1 << (use.size - 1).bit_length())
    if target.wave_size == 32:
        return 64, lane * size // 256
    opcode = use.instr.opcode
    is_read = use.kind == READ and "READ2" not in opcode
    banks = 64 if "gfx950-insts" in target.features and is_read and use.size in (8, 16) else 32
    if is_read and size == 16:
        return banks, np.array(_WIDE_READ_PHASES[banks])[lane // 4 % 8] + lane // 32 * 4
    return banks, lane * size // (4 * banks)


def _cycles(sample: Sample, target: Target) -> Array:
    """For each phase that has a lane, the most distinct dwords of one bank."""
    use = sample.use
    banks, phases = _phases(use, target)
    addresses = use.addresses.reshape(sample.enabled.sum(), -1)  # a column for each address
    phase = phases[sample.enabled, None] * addresses.shape[1] + np.arange(addresses.shape[1])
    dwords = addresses[:, :, None] // 4 + np.arange(max(use.size // 4, 1))
    distinct = np.unique(phase[:, :, None] << 32 | dwords)
    counts = np.bincount((distinct >> 32) * banks + distinct % banks, minlength=32 * banks)
    cycles: Array = counts.reshape(-1, banks).max(axis=1)
    return cycles[cycles > 0]


def measure(samples: list[Sample], target: Target) -> BankConflict:
    """From some executions of one instruction."""
    cycles = np.concatenate([_cycles(sample, target) for sample in samples])
    place = Place.of(samples[0].use.instr)
    return BankConflict(place, int(cycles.max()), round(float(cycles.mean()), 2))
