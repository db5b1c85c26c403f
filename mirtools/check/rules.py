"""Which rules apply to a pair of functions. That depends on where they came from."""

from typing import Final, NamedTuple

from mirtools.mir import MachineFunction
from mirtools.target import Target
from mirtools.target.kernel import HEADER_KEY
from mirtools.target.sync import SYNC

ASYNC_COPIES_MAY_SINK: Final = "async-copies-may-sink"
WAITS_COME_LATER: Final = "waits-come-later"
ASSUMPTIONS: Final = (ASYNC_COPIES_MAY_SINK, WAITS_COME_LATER)

# An unknown opcode with such a name may join any counter, and so change what a wait covers.
_ACCESSES = ("ds_", "buffer_", "tbuffer_", "global_", "flat_", "scratch_", "image_", "tensor_")
_MAY_BE_COUNTED = (*_ACCESSES, "cluster_", "s_load", "s_buffer", "s_sendmsg", ".")
_COUNTED_WAITS = frozenset(
    {"S_WAITCNT", "S_WAIT_LOADCNT", "S_WAIT_DSCNT", "S_WAIT_KMCNT", "S_WAIT_LOADCNT_DSCNT"}
    | {"S_WAIT_XCNT", "S_WAIT_STORECNT", "S_WAIT_STORECNT_DSCNT", SYNC}
)


class Rules(NamedTuple):
    is_final: bool  # both are assembly, which hardware will run as it stands
    is_from_assembly: bool  # so memory operands are made up, and opcodes alone say what happens
    is_relowered: bool  # waits and nops may have been derived again, and count by what they achieve
    waits_come_later: bool
    copies_sink: bool
    keeps_inactive_lanes: bool  # across an IMPLICIT_DEF

    @classmethod
    def of(
        cls,
        pair: tuple[MachineFunction, MachineFunction],
        target: Target,
        assumptions: frozenset[str],
        is_final: bool,
    ) -> "Rules":
        sides = [{instr.opcode for instr in function.walk()} for function in pair]
        opcodes = sides[0] | sides[1]
        is_from_assembly = is_final or "xnack" in pair[0].header.mapping(HEADER_KEY)
        comes_later = WAITS_COME_LATER in assumptions and not is_final
        has_waits = [any(map(target.hardware.counters.is_wait, side)) for side in sides]
        is_lifted = SYNC in opcodes or (comes_later and has_waits[0] != has_waits[1])
        is_countable = not any(
            name.lower().startswith(_MAY_BE_COUNTED) and target.opcode(name).is_unknown
            for name in opcodes
        )
        return cls(
            is_final,
            is_from_assembly,
            is_relowered=(is_from_assembly or is_lifted) and is_countable,
            waits_come_later=comes_later,
            copies_sink=ASYNC_COPIES_MAY_SINK in assumptions,
            keeps_inactive_lanes=is_from_assembly or not _COUNTED_WAITS.isdisjoint(sides[0]),
        )
