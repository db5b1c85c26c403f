"""One `Cpu` record for each supported CPU."""

from collections.abc import Callable
from typing import Final

from mirtools.target.cpus.cpu import Cpu
from mirtools.target.cpus.gfx942 import GFX942
from mirtools.target.cpus.gfx950 import GFX950
from mirtools.target.cpus.gfx1250 import GFX1250

__all__ = ["CPUS", "HARDWARE", "Cpu", "cpus_where"]

HARDWARE: Final = {cpu.name: cpu for cpu in (GFX1250, GFX950, GFX942)}
CPUS: Final = tuple(HARDWARE)


def cpus_where(test: Callable[[Cpu], bool]) -> tuple[str, ...]:
    """The names of the CPUs that have some feature."""
    return tuple(name for name, cpu in HARDWARE.items() if test(cpu))
