"""The register assigner: live ranges of allocated code, and new registers for them.

`VirtualCode` serves passes that edit code, `Reordering` the scheduler, and `Webs` with `Packer`
recolouring.
"""

from mirtools.passes.registers.budget import Budget
from mirtools.passes.registers.virtual import VirtualCode
from mirtools.passes.registers.webs import Webs

__all__ = ["Budget", "VirtualCode", "Webs"]
