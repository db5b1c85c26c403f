"""CDNA4: MI350 and MI355."""

from mirtools.target.counters import GFX9_COUNTERS
from mirtools.target.cpus.cpu import Cpu, RegisterFiles
from mirtools.target.cpus.timing import GFX950_TIMING
from mirtools.target.hazards.table import CDNA4

GFX950 = Cpu(
    name="gfx950",
    elf_machine=0x4F,
    waves_per_simd=8,
    lds_bytes=160 << 10,
    registers=RegisterFiles(512, 8, vgprs=256, agprs=256, sgprs=102, sgprs_at_full_occupancy=94),
    timing=GFX950_TIMING,
    counters=GFX9_COUNTERS,
    hazards=CDNA4,
    constant_bus_limit=1,
    has_mfma=True,
    has_wmma=False,
    has_vgpr_groups=False,
    has_vopd=False,
    has_delay_alu=False,
    has_hard_clauses=False,
    has_expert_mode=False,
    has_split_counters=False,
    has_vop3_literals=False,
    has_sdwa=True,
    has_indexed_vgprs=True,
    skips_preload_header=True,
    packed_reads_scalar_pairs=True,
)
