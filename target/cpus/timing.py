"""What the cycle model knows of each compute unit, in shader clocks, with each figure's source.

None was measured by this project. They are:

- traces: thread traces from MI350X, in jhinpan/flydsl-kernel-profiling-lib
- Gluon: AMD's account of MI355X, in ROCm/gfx950-gluon-tutorials
- latency test: jamesbowley/gfx950-gluon-tutorials, on MI355X
- fetch test: lijinpei-amd/gfx950-fetch-align-demo, on MI350X
- pyhip, gcnasm: microbenchmarks of gfx942, in tingqli/pyhip and carlushuang/gcnasm
- roofline: microbenchmarks and traces from MI455X, in AMD-AGI/Primus-Turbo
- simulator: AMD's static simulator for gfx1250, as built into Triton 3.9. It is a model too, and
  supplies only what nobody has measured.
"""

from dataclasses import dataclass, replace
from typing import Final, NamedTuple

SIMDS: Final = 4  # of a compute unit
UNLIMITED: Final = 0

ByWidth = tuple[int, int, int, int]  # for accesses of one to four dwords a thread


class MemoryPath(NamedTuple):
    """LDS or vector memory. All SIMDs share it, and it serves one access at a time."""

    load_clocks: ByWidth  # for which an access holds it
    store_clocks: ByWidth
    load_latency: int  # from the start of its service until a wait can issue
    store_latency: int
    queue: int  # accesses of the compute unit that may await service; then a wave stalls
    dwords_in_flight: int  # likewise, of unfinished accesses, each counting by its width
    in_flight_per_wave: int
    ports: int  # one SIMD gets only one port's share of the rate and of the queue


@dataclass(frozen=True, kw_only=True)
class Timing:
    cycle: int  # a wave issues at most one instruction in this many clocks
    is_well_tested: bool  # against loops that were timed on this CPU
    lds: MemoryPath
    vmem: MemoryPath
    lds_store_issue: ByWidth
    scratch_latency: int
    scalar_latency: int
    tensor_latency: int
    tensors_in_flight: int
    tensor_issue: int
    taken_branch: int
    barrier: int  # from the last wave's signal until a wait can issue
    transcendental: int  # for which one holds its unit
    has_transcendental_unit: bool  # else that unit is the vector ALU
    pairs_waves: bool  # plain vector instructions of two waves can issue together
    exclusive_delay: int  # what cannot run beside a matrix instruction waits this long after it
    memory_after_matrix: int  # outside expert mode, likewise for the same wave's memory accesses
    result_after_matrix: int  # outside expert mode, likewise for a reader of its result
    fetch_bytes: int  # an instruction across such a boundary can cost a cycle more


GFX950_TIMING: Final = Timing(
    cycle=4,  # traces
    is_well_tested=True,
    lds=MemoryPath(
        load_clocks=(2, 2, 4, 4),  # Gluon: 256 bytes a clock, and at most 32 threads
        store_clocks=(4, 6, 8, 10),  # `lds_store_issue`, through two ports
        load_latency=48,  # traces: 48 to 60 to the end of the wait
        store_latency=56,  # traces, gcnasm: about 60, likewise
        queue=16,  # Gluon: 8 for each pair of SIMDs
        dwords_in_flight=UNLIMITED,
        in_flight_per_wave=UNLIMITED,
        ports=2,  # Gluon: one wave alone reads 128 bits a thread in 8 clocks
    ),
    vmem=MemoryPath(
        load_clocks=(4, 16, 16, 16),  # Gluon, latency test
        store_clocks=(4, 16, 16, 16),  # taken to be the same
        load_latency=648,  # traces: kernels' medians run from 280 to 2,200, commonly about 650
        store_latency=648,
        queue=12,  # Gluon
        dwords_in_flight=48 * 4,  # latency test: 44 to 48 loads of four dwords
        in_flight_per_wave=63,  # what vmcnt can count
        ports=1,
    ),
    lds_store_issue=(8, 12, 16, 20),  # traces
    scratch_latency=204,  # latency test: a hit in L2
    scalar_latency=20,  # LLVM's scheduling model
    tensor_latency=0,
    tensors_in_flight=UNLIMITED,
    tensor_issue=0,
    taken_branch=20,  # traces
    barrier=4,  # traces: the last wave to arrive spends 8
    transcendental=8,  # traces, Gluon
    has_transcendental_unit=False,
    pairs_waves=True,  # traces
    exclusive_delay=12,  # traces, Gluon: packed F32 follows a 32-clock MFMA at 44
    memory_after_matrix=0,
    result_after_matrix=0,
    fetch_bytes=32,  # fetch test
)

# What nobody published for gfx942 is taken from gfx950.
GFX942_TIMING: Final = replace(
    GFX950_TIMING,
    is_well_tested=False,
    # AMD's CDNA3 white paper: 128 bytes a clock. gcnasm, pyhip: 48 to 64 to the end of the wait.
    lds=GFX950_TIMING.lds._replace(load_clocks=(2, 4, 8, 8), load_latency=52, ports=1),
    transcendental=16,  # pyhip
    pairs_waves=False,
)

GFX1250_TIMING: Final = Timing(
    cycle=1,
    is_well_tested=True,
    lds=MemoryPath(
        load_clocks=(1, 1, 2, 2),  # roofline: 256 bytes a clock from one partition
        store_clocks=(1, 1, 2, 2),  # taken to be the same
        load_latency=50,  # simulator
        store_latency=8,  # simulator
        queue=UNLIMITED,
        dwords_in_flight=UNLIMITED,
        in_flight_per_wave=16,  # simulator
        ports=1,
    ),
    vmem=MemoryPath(
        # roofline: from L2 each of 256 compute units reads at least 98 bytes a clock, and writes
        # at least 52. The paths are taken to have the next powers of two.
        load_clocks=(1, 2, 3, 4),
        store_clocks=(2, 4, 6, 8),
        load_latency=500,  # simulator
        store_latency=500,
        queue=UNLIMITED,
        dwords_in_flight=UNLIMITED,
        in_flight_per_wave=16,  # simulator
        ports=1,
    ),
    lds_store_issue=(1, 1, 1, 1),
    scratch_latency=500,  # simulator
    scalar_latency=20,  # simulator
    tensor_latency=320,  # LLVM's scheduling model
    tensors_in_flight=4,  # simulator
    tensor_issue=9,  # roofline: 8 idle clocks
    taken_branch=9,  # roofline: 8 idle clocks
    barrier=18,  # AMD's blog on MI450's LDS: a load and a barrier take about 68
    transcendental=2,  # roofline
    has_transcendental_unit=True,
    pairs_waves=False,
    exclusive_delay=0,
    memory_after_matrix=28,  # roofline, for LDS loads; other accesses are taken to be alike
    result_after_matrix=8,  # roofline: a chain takes 16 for each, but 8 in an expert-mode trace
    fetch_bytes=UNLIMITED,
)
