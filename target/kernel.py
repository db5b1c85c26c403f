"""What is known of a function besides its instructions: how it is entered, and what it may use.

These facts ride on the function's header, so that clones and MIR that `opt` writes keep them.
MIR from llc has them in `machineFunctionInfo` and the IR's attributes. The reader of assembly
takes them from the descriptor, and the caller adds what only the launch knows.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mirtools.mir import MachineFunction
from mirtools.mir.ir import IRModule
from mirtools.target.description import Target
from mirtools.target.footprint import register_set

# A key of ours, which llc does not read: MIR for llc is written without it.
HEADER_KEY = "kernel"

_RESERVING_KEYS = (
    "scratchRSrcReg",
    "frameOffsetReg",
    "stackPtrOffsetReg",
    "vgprForAGPRCopy",
    "sgprForEXECCopy",
    "longBranchReservedReg",
)
_SCHED_MODE, _REGISTER_ID = 26, 0x3F  # of `s_setreg`

_DEFINITION = re.compile(r"^(?=[ \t]*define )", re.MULTILINE)
# Assembly has a scope only on an access to global memory that reaches beyond the workgroup.
# LLVM turns an atomic operation that changes nothing into a load.
_UNMARKED_ATOMIC = re.compile(
    r"= *(?:load atomic |atomicrmw (?=(?:volatile )?(?:add|sub|or|xor) .*, i\d+ 0 ))"
    r'.*(?:addrspace\(3\)|syncscope\("(?:workgroup|wavefront))'
    r"|= *load volatile \w+, ptr addrspace\(3\)"
)


@dataclass(frozen=True)
class Kernel:
    """`workgroup_size` is the largest, in threads, and None where nothing states it."""

    is_entry_point: bool
    is_whole_kernel: bool  # an entry point by its descriptor or header, and not by a guess
    is_expert: bool
    has_xnack: bool  # an access may be replayed after a page fault
    workgroup_size: int | None
    lds_bytes: int  # static, plus what the launch adds
    reserved: int  # the set of registers that llc keeps for its own use
    least_vgprs: int  # what a descriptor allocates, if that is more than the code needs; else 0
    expects_low_bf16: bool  # its compiler takes a BF16 inline constant to be in the lower half
    has_unmarked_atomics: bool  # its IR has atomic or volatile loads that look plain in assembly
    has_unknown_fences: bool  # it came without IR, so any barrier may have had a fence

    @classmethod
    def of(cls, function: MachineFunction, target: Target) -> "Kernel":
        """Reads the header and the code, so ask once for each function."""
        info = function.header.mapping("machineFunctionInfo")
        stated = function.header.mapping(HEADER_KEY)
        attributes = function.attributes
        sizes = integers(stated.get("workgroupSize", attributes.get("amdgpu-flat-work-group-size")))
        static = integers(info.get("ldsSize")) or integers(attributes.get("amdgpu-lds-size"))
        reserved = 0
        for name in [*map(info.get, _RESERVING_KEYS), *(info.get("wwmReservedRegs") or ())]:
            reserved |= register_set(str(name))
        return cls(
            is_entry_point=info.get("isEntryFunction") != "false",
            is_whole_kernel=info.get("isEntryFunction") == "true" and "excerpt" not in stated,
            is_expert=target.hardware.has_expert_mode
            and (
                attributes.get("amdgpu-expert-scheduling-mode") == "true"
                or _sets_expert_mode(function, target)
            ),
            has_xnack=stated.get("xnack") != "false"
            and "-xnack" not in attributes.get("target-features", "").split(","),
            workgroup_size=sizes[-1] if sizes else None,
            lds_bytes=sum(static[:1]) + sum(integers(stated.get("launchLdsSize"))),
            reserved=reserved,
            least_vgprs=sum(integers(stated.get("leastVgprs"))),
            expects_low_bf16=stated.get("lowBf16Constants") == "true",
            has_unmarked_atomics=stated.get("unmarkedAtomics") == "true",
            has_unknown_fences=stated.get("unknownFences") == "true",
        )


def state_descriptor(
    function: MachineFunction,
    *,
    is_entry_point: bool,
    lds_bytes: int,
    workgroup_size: int | None,
    has_xnack: bool,
    least_vgprs: int = 0,
    is_excerpt: bool = False,
) -> None:
    """Record what assembly says of a function."""
    function.header.set(
        "machineFunctionInfo", {"isEntryFunction": is_entry_point, "ldsSize": lds_bytes}
    )
    size = {"workgroupSize": workgroup_size} if workgroup_size else {}
    least = {"leastVgprs": least_vgprs} if least_vgprs else {}
    excerpt = {"excerpt": True} if is_excerpt else {}
    function.header.set(HEADER_KEY, {"xnack": has_xnack, **excerpt, **size, **least})


def state_launch(
    function: MachineFunction, lds_bytes: int, workgroup_size: int | None = None
) -> None:
    """Record the LDS that the launch adds and, if known, the size of its workgroups."""
    size = {"workgroupSize": workgroup_size} if workgroup_size else {}
    _state(function, launchLdsSize=lds_bytes, **size)


def state_low_bf16(function: MachineFunction) -> None:
    """Record that the code is from LLVM 24 or older, which misplaces BF16 constants."""
    _state(function, lowBf16Constants=True)


def state_unknown_fences(function: MachineFunction) -> None:
    _state(function, unknownFences=True)


def state_unmarked_atomics(functions: Iterable[MachineFunction], ir: str) -> None:
    """Record which functions of assembly have loads that only their IR shows to be ordered.

    A function that is no kernel may have been inlined into any other.
    """
    if not _UNMARKED_ATOMIC.search(ir):
        return
    parts = (part for part in _DEFINITION.split(ir) if _UNMARKED_ATOMIC.search(part))
    headers = {name: line for part in parts for name, line in IRModule(part).definitions.items()}
    is_anywhere = not all("amdgpu_kernel" in line for line in headers.values())
    for function in functions:
        if is_anywhere or function.name in headers:
            _state(function, unmarkedAtomics=True)


def _state(function: MachineFunction, **facts: int) -> None:
    function.header.set(HEADER_KEY, function.header.mapping(HEADER_KEY) | facts)


def integers(text: object) -> list[int]:
    """The integers of an attribute such as "1,256"; none if it is absent or malformed."""
    parts = [part.strip() for part in str(text).split(",")]
    return [int(part) for part in parts] if all(part.isdecimal() for part in parts) else []


def _sets_expert_mode(function: MachineFunction, target: Target) -> bool:
    for instr in function.walk():
        if instr.opcode == "S_SETREG_IMM32_B32":
            desc = target.desc(instr)
            register = (desc.imm(instr, "simm16") or 0) & _REGISTER_ID
            if register == _SCHED_MODE and (desc.imm(instr, "imm") or 0) & 3:
                return True
    return False
