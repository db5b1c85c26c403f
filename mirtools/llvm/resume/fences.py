"""Carry fences with `mmra` annotations through llc 22, which prints but cannot read them.

Dropping the annotation would widen an LDS-only fence to all memory. So we ask LLVM what each
such fence lowers to, and hand llc one of two stand-ins:

- A *tagged* fence has an unused scope number. llc schedules around it as it would around the
  original, and we cut before si-memory-legalizer to put the lowering in its place.
- A *spelled-out* fence is a single-thread fence, which only keeps order, followed by the
  lowering. It needs no further cut, so it is what a user's own llc gets. We mark it with
  the flag `unpredictable`, which means nothing on a fence, to turn it back into a tagged one.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from mirtools.llvm.backend import CodeGenerator
from mirtools.llvm.process import CompileError
from mirtools.llvm.resume.scopes import (
    ORDERINGS,
    SINGLE_THREAD,
    all_scope_names,
    fence_operands,
    scope_names,
)
from mirtools.mir import Imm, MachineBasicBlock, MachineFunction, MachineInstr, Module, parse_mir
from mirtools.mir.ir import IRModule
from mirtools.mir.text import encode
from mirtools.target.description import LLVM_MAJOR
from mirtools.target.select import llvm_major_of

# LLVM holds a scope in a byte, and numbers real ones from 0.
_TAGS = range(64, 256)
_ATTACHED = re.compile(r"!mmra (!\d+)")
_MARK = "unpredictable"
_LOWERING_OPCODE = re.compile(
    r"S_WAIT\w+_(soft|lds_direct)|GLOBAL_(WB|INV|WBINV)|BUFFER_(WBL2|INV|WBINVL1)\w*"
)


class _Fence(NamedTuple):
    """What a tag stands for: an annotated fence, or just a lowering that was spelled out."""

    function: str
    ordering: int
    scope: int
    mmra: str = ""  # the node itself, since llc may renumber metadata
    lowering: tuple[MachineInstr, ...] = ()


class Fences:
    """The fences of one module that need a stand-in."""

    def __init__(self, generator: CodeGenerator) -> None:
        self._generator = generator
        # Tags are per function, since a lowering depends on the function's attributes.
        self._tagged: dict[tuple[str, int], _Fence] = {}
        self._lowerings: dict[_Fence, tuple[MachineInstr, ...]] = {}

    def needed_by(self, module: Module) -> bool:
        return any(self._special(module))

    def tag(self, module: Module) -> None:
        for function, _, instr, fence in self._special(module):
            instr.set_operand(1, Imm(self._tag_of(fence, function)))
            _drop_mmra(instr)

    def spell_out(self, module: Module, keep_order: bool = True) -> None:
        """Follow each fence by its lowering. Without `keep_order` the fence itself goes."""
        special = list(self._special(module))
        self._lower(module.ir, [fence for *_, fence in special if fence.mmra])
        for _, block, instr, fence in special:
            lowering = self._lowerings[fence] if fence.mmra else fence.lowering
            copies = [instr.derive(step.opcode, step.operands) for step in lowering]
            instr.set_operand(1, Imm(SINGLE_THREAD))
            instr.flags = (_MARK,)
            _drop_mmra(instr)
            block.replace(instr, [instr, *copies] if keep_order else copies)

    def recover(self, module: Module) -> None:
        """Undo `tag`, and fold each spelled-out fence into one instruction again."""
        attached = set(_ATTACHED.findall(module.ir.text)) if self._tagged else ()
        numbers = {_expand(module.ir, node): node for node in sorted(attached)}
        for function, block, instr, ordering, scope in _all_fences(module):
            known = self._tagged.get((function.name, scope))
            if known and known.mmra in numbers:
                instr.set_operand(1, Imm(known.scope))
                instr.annotations = (f"mmra {numbers[known.mmra]}", *instr.annotations)
            elif scope == SINGLE_THREAD and _MARK in instr.flags and instr in block.instructions:
                start = block.instructions.index(instr) + 1
                lowering = tuple(takewhile(_is_lowering, block.instructions[start:]))
                del block.instructions[start : start + len(lowering)]
                fence = _Fence(function.name, ordering, scope, "", lowering)
                instr.set_operand(1, Imm(self._tag_of(fence, function)))
                instr.flags = ()

    def lowerings(
        self, module: Module, functions: list[MachineFunction]
    ) -> dict[MachineInstr, tuple[MachineInstr, ...]]:
        """What each fence lowers to. An atomic access counts as a fence of its ordering."""
        special = {instr: fence for _, _, instr, fence in self._special(module)}
        names = all_scope_names(module.ir)
        fences = {
            instr: fence
            for function in functions
            for instr in function.walk()
            if (fence := special.get(instr) or _plain_fence(function.name, instr, names))
        }
        known = {instr for instr, fence in special.items() if not fence.mmra}
        self._lower(module.ir, [fence for instr, fence in fences.items() if instr not in known])
        return {
            instr: fence.lowering if instr in known else self._lowerings[fence]
            for instr, fence in fences.items()
        }

    def _special(
        self, module: Module
    ) -> Iterator[tuple[MachineFunction, MachineBasicBlock, MachineInstr, _Fence]]:
        if llvm_major_of(module.ir) != LLVM_MAJOR:
            return  # later versions read the annotation themselves
        for function, block, instr, ordering, scope in _all_fences(module):
            if mmra := instr.annotation("mmra"):
                if mmra not in module.ir.metadata or not 0 <= scope < len(scope_names(module.ir)):
                    message = f"the IR module lacks this fence's scope or its metadata {mmra}"
                    raise function.error(instr, message, "keep the IR module that llc dumped")
                node = _expand(module.ir, mmra)
                yield function, block, instr, _Fence(function.name, ordering, scope, node)
            elif fence := self._tagged.get((function.name, scope)):
                yield function, block, instr, fence

    def _tag_of(self, fence: _Fence, function: MachineFunction) -> int:
        for tag in _TAGS:
            if _same(self._tagged.setdefault((function.name, tag), fence), fence):
                return tag
        raise CompileError(f"@{function.name} has more than {len(_TAGS)} kinds of fence")

    def _lower(self, ir: IRModule, fences: list[_Fence]) -> None:
        new = [fence for fence in dict.fromkeys(fences) if fence not in self._lowerings]
        if not new:
            return
        probes = encode(_probe_module(ir, new))
        text = self._generator.generate(probes, ["-stop-after=si-memory-legalizer"]).text
        for fence, probe in zip(new, parse_mir(text).functions, strict=True):
            body = list(probe.walk())
            first, last = (place for place, step in enumerate(body) if step.opcode == "INLINEASM")
            self._lowerings[fence] = tuple(body[first + 1 : last])


def _all_fences(
    module: Module,
) -> list[tuple[MachineFunction, MachineBasicBlock, MachineInstr, int, int]]:
    return [
        (function, block, instr, *operands)
        for function in module.functions
        for block in function.blocks
        for instr in block.walk()
        if instr.opcode == "ATOMIC_FENCE" and (operands := fence_operands(instr))
    ]


def _plain_fence(function: str, instr: MachineInstr, scopes: list[str]) -> _Fence | None:
    if operands := fence_operands(instr):
        return _Fence(function, *operands) if operands[1] in range(1, len(scopes)) else None
    for access in instr.memory_operands if instr.opcode != "BUNDLE" else ():
        scope = "".join(re.findall(r'syncscope\("(.*?)"\)', " ".join(access.words)))
        for ordering in (7, 6, 5):  # an acquire waits for the access itself, which llc never misses
            if ORDERINGS[ordering] in access.words and scope in scopes:
                return _Fence(function, ordering, scopes.index(scope))
    return None


def _same(first: _Fence, second: _Fence) -> bool:
    steps = [[(step.opcode, step.operands) for step in item.lowering] for item in (first, second)]
    return first[:-1] == second[:-1] and steps[0] == steps[1]


def _is_lowering(instr: MachineInstr) -> bool:
    return _LOWERING_OPCODE.fullmatch(instr.opcode) is not None


def _drop_mmra(instr: MachineInstr) -> None:
    instr.annotations = tuple(note for note in instr.annotations if not note.startswith("mmra "))


def _probe_module(ir: IRModule, fences: list[_Fence]) -> str:
    """IR with one kernel for each fence, holding just that fence between two markers."""
    names, lines = all_scope_names(ir), []
    marker = 'call void asm sideeffect "", ""()'
    for number, fence in enumerate(fences):
        attributes = " ".join(
            f'"{key}"="{value}"' for key, value in ir.attributes(fence.function).items() if value
        )
        lines += [
            f"define amdgpu_kernel void @fence{number}() {attributes} {{",
            marker,
            f'fence syncscope("{names[fence.scope]}") {ORDERINGS[fence.ordering]}',
            f", !mmra {fence.mmra}" if fence.mmra else "",
            marker,
            "ret void }",
        ]
    return "\n".join(lines) + "\n"


def _expand(ir: IRModule, node: str) -> str:
    """An annotation without references: a pair of strings, or a tuple of such pairs."""
    return re.sub(r"!\d+", lambda pair: ir.metadata.get(pair[0], "!{}"), ir.metadata.get(node, ""))
