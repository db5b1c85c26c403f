"""CDNA3: MI300 and MI325, as far as they differ from their successor."""

from dataclasses import replace

from mirtools.target.cpus.gfx950 import GFX950
from mirtools.target.cpus.timing import GFX942_TIMING
from mirtools.target.hazards.table import CDNA3

GFX942 = replace(
    GFX950,
    name="gfx942",
    elf_machine=0x4C,
    lds_bytes=64 << 10,
    hazards=CDNA3,
    timing=GFX942_TIMING,
)
