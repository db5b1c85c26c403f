"""Put in the nops that the spacing rules ask for, and take out those that they explain."""

from mirtools.passes.lower.nops.insertion import insert_nops
from mirtools.passes.lower.nops.lifting import lift_nops

__all__ = ["insert_nops", "lift_nops"]
