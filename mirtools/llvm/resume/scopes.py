"""Keep the scope of fences across a dump.

`ATOMIC_FENCE` holds its scope as a number, and LLVM numbers scopes in the order in which it
meets them. Reading a dump it meets them in the dump's IR, which may be another order than the
original's: the input was bitcode, or dead code was removed. Fences would then silently trade
scopes. We learn each number's name from the IR fences, and renumber.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from mirtools.mir import Imm, MachineBasicBlock, MachineInstr, Module
from mirtools.mir.ir import IRModule

# LLVM's AtomicOrdering.
ORDERINGS = {4: "acquire", 5: "release", 6: "acq_rel", 7: "seq_cst"}
SINGLE_THREAD = 0

_AMDGPU_SCOPES = """agent workgroup wavefront cluster one-as agent-one-as workgroup-one-as
wavefront-one-as singlethread-one-as cluster-one-as"""
_SCOPE = re.compile(r'syncscope\("([^"]*)"\)')
_FENCE_OR_LABEL = re.compile(
    r'^[ \t]+fence (?:syncscope\("([^"]*)"\) )?(\w+)|^("[^"\n]*"|[-\w$.]+):', re.MULTILINE
)


def scope_names(ir: IRModule) -> list[str]:
    """The scopes, in the order in which LLVM numbers them when it reads this IR."""
    code = (line for line in ir.text.split("\n") if "syncscope" in line)
    found = _SCOPE.findall("\n".join(line for line in code if line.lstrip()[0] != ";"))
    return list(dict.fromkeys(["singlethread", "", *found]))


def all_scope_names(ir: IRModule) -> list[str]:
    """The same, and then those that the AMDGPU back end adds, which MIR by hand may use."""
    return list(dict.fromkeys([*scope_names(ir), *_AMDGPU_SCOPES.split()]))


def fence_operands(instr: MachineInstr) -> tuple[int, int] | None:
    """The ordering and scope, if this is a well-formed fence."""
    match instr.opcode, instr.operands:
        case "ATOMIC_FENCE", (Imm(ordering), Imm(scope), *_) if ordering in ORDERINGS:
            return ordering, scope
    return None


def renumber_scopes(module: Module) -> None:
    """Give each fence the number that LLVM will read as the scope which it had."""
    fences = [
        (function, instr, operands[1])
        for function in module.functions
        for instr in function.walk()
        if instr.opcode == "ATOMIC_FENCE" and (operands := fence_operands(instr))
    ]
    if all(scope <= 1 for _, _, scope in fences):
        return
    names = scope_names(module.ir)
    seen: dict[int, set[str]] = defaultdict(set)
    for scope, name in _pair_with_ir(module):
        seen[scope].add(name)
    # A hand-edited fence disagrees with its IR; the numbers are then the user's own.
    meaning = {scope: found.pop() for scope, found in seen.items() if len(found) == 1}
    if len(meaning) < len(seen) or all(names.index(meaning[s]) == s for s in meaning):
        return
    for function, instr, scope in fences:
        if scope > 1 and scope not in meaning:
            message = "cannot tell the scope of this fence: the dump renumbered the scopes"
            raise function.error(instr, message, "dump the MIR at an earlier pass")
        if scope > 1:
            instr.set_operand(1, Imm(names.index(meaning[scope])))


def replace_ir(module: Module, ir: IRModule) -> None:
    """Give the module a rearranged copy of its IR, which may number the scopes differently."""
    old, new = scope_names(module.ir), scope_names(ir)
    module.ir = ir
    for function in module.functions:
        function.ir = ir
        for instr in function.walk():
            if (operands := fence_operands(instr)) and operands[1] in range(len(old)):
                instr.set_operand(1, Imm(new.index(old[operands[1]])))


def _pair_with_ir(module: Module) -> Iterator[tuple[int, str]]:
    """Scope numbers with their names, from blocks whose fences line up with their IR block's."""
    for function in module.functions:
        in_ir = _ir_fences(module.ir, function.name)
        in_mir: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for block in function.blocks:
            label = "" if block is function.blocks[0] else _ir_label(block)
            in_mir[label] += filter(None, map(fence_operands, block.walk()))
        pairs = [(fences, in_ir.get(label, [])) for label, fences in in_mir.items()]
        if len(function.blocks) == 1:
            pairs = [(in_mir[""], [fence for fences in in_ir.values() for fence in fences])]
        for machine, original in pairs:
            if [ORDERINGS[order] for order, _ in machine] == [order for order, _ in original]:
                for (_, scope), (_, name) in zip(machine, original, strict=True):
                    if scope > 1 and name not in ("singlethread", ""):
                        yield scope, name


def _ir_label(block: MachineBasicBlock) -> str:
    for attribute in block.attributes:
        if attribute.startswith("%ir-block."):
            return attribute.removeprefix("%ir-block.").strip('"')
    return block.name or f"bb {block.number}"


def _ir_fences(ir: IRModule, function: str) -> dict[str, list[tuple[str, str]]]:
    """The ordering and scope of the fences of each IR block. The entry block is ''."""
    definition = ir.definitions.get(function)
    if not definition:
        return {}
    start = ir.text.index(definition) + len(definition)
    body = ir.text[start : ir.text.find("\n}", start)].lstrip("\n")
    fences: dict[str, list[tuple[str, str]]] = defaultdict(list)
    label = ""
    for match in _FENCE_OR_LABEL.finditer(body):
        if match[2]:
            fences[label].append((match[2], match[1] or ""))
        elif match.start():
            label = match[3].strip('"')
    return fences
