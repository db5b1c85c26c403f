"""Put back the descriptor fields and metadata that MIR does not carry across a cut.

Each is set by one pass of llc and held where no dump shows it. Its true value comes from a
*witness*: assembly from a run that was not cut at or after that pass. A witness costs a run of
llc, so one is made only when the assembly shows that the fact may have been lost.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from mirtools.llvm.process import CompileError
from mirtools.llvm.resume.cuts import FRAME_LOWERED, ISEL, Cut, before
from mirtools.mir import Module
from mirtools.mir.header import Entry
from mirtools.mir.ir import IRModule

NAMED_BARRIER = 'target("amdgcn.named.barrier"'

_STACK_ALIGNMENT = 16
_STACK_SIZE = re.compile(r"stackSize:\s*\d+")
_DYNAMIC_LDS = re.compile(r"addrspace\(3\) (?:global|constant) \[0 x |define [^\n]*addrspace\(3\)")


class _Fact(NamedTuple):
    name: str
    set_at: Cut
    pattern: re.Pattern[str]  # matches once per function or kernel, in the same order in any run
    may_matter: Callable[[Module, str], bool]


def _has_spilled(kind: str) -> Callable[[Module, str], bool]:
    spilled = re.compile(rf"hasSpilled{kind}s:\s*true")

    def may_matter(module: Module, _: str) -> bool:
        infos = (
            function.header.entries.get("machineFunctionInfo") for function in module.functions
        )
        return any(info and spilled.search(info.text) for info in infos)

    return may_matter


_FACTS = (
    _Fact(
        "named barrier count",
        ISEL,
        re.compile(r"^\t\.set .*[._]num_named_barrier\b.*$", re.MULTILINE),
        lambda module, _: NAMED_BARRIER in module.ir.text,
    ),
    _Fact(
        "named barrier count",
        ISEL,
        re.compile(r"^(?:\t\t\.amdhsa_named_barrier_count|; NamedBarCnt:) .*$", re.MULTILINE),
        lambda module, _: NAMED_BARRIER in module.ir.text,
    ),
    _Fact(
        "hidden_dynamic_lds_size argument",
        ISEL,
        re.compile(r"^  [ -] \.args:.*\n(?:      .*\n)*", re.MULTILINE),
        lambda module, assembly: (
            "hidden_" in assembly and bool(_DYNAMIC_LDS.search(module.ir.text))
        ),
    ),
    _Fact(
        "SGPR spill count",
        before("si-lower-sgpr-spills"),
        re.compile(r"^    \.sgpr_spill_count: \d+$", re.MULTILINE),
        _has_spilled("SGPR"),
    ),
    _Fact(
        "VGPR spill count",
        before("prologepilog"),
        re.compile(r"^    \.vgpr_spill_count: \d+$", re.MULTILINE),
        _has_spilled("VGPR"),
    ),
)


def declare_kernels(module: Module) -> None:
    """Give IR to MIR that has none. Without it llc counts no registers in a kernel's descriptor."""
    infos = [function.header.mapping("machineFunctionInfo") for function in module.functions]
    kinds = ["amdgpu_kernel " if info.get("isEntryFunction") == "true" else "" for info in infos]
    if not module.ir.text.strip() and any(kinds):
        named = zip(kinds, module.functions, strict=True)
        lines = [
            f'define {kind}void @"{item.name}"() {{\n  unreachable\n}}\n' for kind, item in named
        ]
        module.ir = IRModule("".join(lines))


def count_realignment(module: Module, resumed: Cut) -> None:
    """Add to each frame the slack of aligning it, which only `prologepilog` knows of."""
    for function in module.functions if resumed >= FRAME_LOWERED else ():
        frame, attributes = function.header.mapping("frameInfo"), function.attributes
        info = function.header.mapping("machineFunctionInfo")
        alignment = int(frame.get("maxAlignment", 0))
        is_forced = "stackrealign" in attributes or "alignstack" in attributes
        has_caller = "true" not in (info.get("isEntryFunction"), info.get("isChainFunction"))
        is_wanted = alignment > _STACK_ALIGNMENT or is_forced
        if frame and has_caller and is_wanted and "no-realign-stack" not in attributes:
            size = int(frame.get("stackSize", 0)) + alignment
            text = function.header.entries["frameInfo"].text
            function.header.entries["frameInfo"] = Entry(
                _STACK_SIZE.sub(f"stackSize: {size}", text)
            )


def restore_facts(
    assembly: str, module: Module, resumed: Cut, witness: Callable[[Cut], str]
) -> str:
    """The assembly that llc made of `module` from `resumed` on, with the lost facts put back.

    `witness(cut)` gives the assembly of a run that was not cut after `cut`.
    """
    for fact in _FACTS:
        if resumed > fact.set_at and fact.may_matter(module, assembly):
            assembly = _transplant(fact, witness(fact.set_at), assembly)
    return assembly


def _transplant(fact: _Fact, witness: str, assembly: str) -> str:
    true_values = fact.pattern.findall(witness)
    if len(true_values) != len(fact.pattern.findall(assembly)):
        message = f"cannot restore the {fact.name}: the MIR and its IR hold different functions"
        raise CompileError(message, note="resume the whole dump, or compile from the IR")
    remaining = iter(true_values)
    return fact.pattern.sub(lambda _: next(remaining), assembly)
