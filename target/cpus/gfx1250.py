"""CDNA5: MI450 and MI455."""

from mirtools.target.counters import GFX1250_COUNTERS
from mirtools.target.cpus.cpu import Cpu, RegisterFiles
from mirtools.target.cpus.timing import GFX1250_TIMING
from mirtools.target.hazards.table import CDNA5

GFX1250 = Cpu(
    name="gfx1250",
    elf_machine=0x49,
    waves_per_simd=16,
    lds_bytes=320 << 10,
    registers=RegisterFiles(1024, 16, vgprs=1024, agprs=0, sgprs=106, sgprs_at_full_occupancy=106),
    timing=GFX1250_TIMING,
    counters=GFX1250_COUNTERS,
    hazards=CDNA5,
    constant_bus_limit=2,
    has_mfma=False,
    has_wmma=True,
    has_vgpr_groups=True,
    has_vopd=True,
    has_delay_alu=True,
    has_hard_clauses=True,
    has_expert_mode=True,
    has_split_counters=True,
    has_vop3_literals=True,
    has_sdwa=False,
    has_indexed_vgprs=False,
    skips_preload_header=False,
    packed_reads_scalar_pairs=False,
)
