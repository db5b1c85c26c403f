"""Rewrite what llc 22 prints but cannot read. Fences are in fences.py, block names in mir/."""

import re

from mirtools.llvm.resume.scopes import replace_ir
from mirtools.mir import MachineFunction, Module, Reg, RegFlag, Symbolic
from mirtools.mir.header import Entry
from mirtools.mir.ir import IRModule
from mirtools.target import get_target
from mirtools.target.vcc import widen_vcc

_DEFINITION = re.compile(r"^define .*\{\n(?:(?!\}).*\n)*\}", re.MULTILINE)
_STACK_REFERENCE = re.compile(r"%stack\.(\d+)")
_STACK_ID = re.compile(r"(?<=[{,\s])id:\s*(\d{1,9})")
_SCAVENGED = re.compile(r"scavengeFI:\s*'?%stack\.")
_SEVERAL_NODES = re.compile(r"(debug-info-\w+:\s*'!(?:\d+|\w+\([^()']*\)))![^']*'")


def make_readable(module: Module, edited_only: bool = False) -> None:
    """Make the module readable by llc. With `edited_only`, touch no instruction that was not."""
    for function in module.functions:
        for instr in function.walk():
            as_read = instr.as_read()
            is_suspect = as_read is None or (not edited_only and "$vcc" in as_read[1])
            if is_suspect and "$vcc_lo" in (getattr(item, "name", "") for item in instr.operands):
                # Only wave32 code names $vcc_lo where the opcode has $vcc.
                widen_vcc(instr, get_target("gfx1250"))
            # On anything but a fence the annotation can only relax, and llc 22 ignores it.
            if instr.annotations and instr.opcode != "ATOMIC_FENCE" and not edited_only:
                instr.annotations = tuple(n for n in instr.annotations if n[:5] != "mmra ")
        if not edited_only:
            _number_stack_objects_by_position(function)
            _keep_first_debug_variable(function)
            _drop_convergence_tokens(function)
            _pin_whole_wave_registers(function)


def order_like_straight_run(module: Module) -> None:
    """Sort the IR's definitions as the machine functions are.

    A straight run emits callees first, as it dumps them, but a resumed one follows the IR.
    """
    names = [function.name for function in module.functions]
    in_ir = list(module.ir.definitions)
    if names == in_ir or sorted(names) != sorted(in_ir) or any(map(str.isdecimal, names)):
        return
    bodies = _DEFINITION.findall(module.ir.text)
    if len(bodies) != len(names):
        return
    by_name = dict(zip(in_ir, bodies, strict=True))
    ordered = iter([by_name[name] for name in names])
    replace_ir(module, IRModule(_DEFINITION.sub(lambda _: next(ordered), module.ir.text)))


def shares_debug_slots(function: MachineFunction) -> bool:
    return _SEVERAL_NODES.search(_text(function, "stack")) is not None


def _drop_convergence_tokens(function: MachineFunction) -> None:
    """llc verifies tokens as if they were SSA values, even once they have been given registers."""
    tokens = [instr for instr in function.walk() if instr.opcode.startswith("CONVERGENCECTRL_")]
    results = [result for instr in tokens for result in instr.defs()]
    if not tokens or (function.header.flag("isSSA") and all(reg.is_virtual for reg in results)):
        return
    for instr in tokens:
        instr.opcode, instr.operands = "IMPLICIT_DEF", tuple(instr.defs())


def _pin_whole_wave_registers(function: MachineFunction) -> None:
    """A whole-wave function reserves its registers only after they were marked `renamable`."""
    if "isWholeWaveFunction: true" not in _text(function, "machineFunctionInfo"):
        return
    for instr in function.walk():
        instr.operands = tuple(
            item.with_flags(remove=RegFlag.RENAMABLE) if isinstance(item, Reg) else item
            for item in instr.operands
        )


def _keep_first_debug_variable(function: MachineFunction) -> None:
    """Variables that share a slot are printed as '!31!36', but a slot can name only one."""
    if shares_debug_slots(function):
        function.header.entries["stack"] = Entry(
            _SEVERAL_NODES.sub(r"\1'", _text(function, "stack"))
        )


def _number_stack_objects_by_position(function: MachineFunction) -> None:
    """`scavengeFI` is printed as an id but read as a position in the list; make the two agree."""
    if not _SCAVENGED.search(_text(function, "machineFunctionInfo")):
        return
    ids = _STACK_ID.findall(_text(function, "stack"))
    position = {old: str(new) for new, old in enumerate(ids)}
    if all(old == new for old, new in position.items()):
        return

    def renumber(text: str) -> str:
        return _STACK_REFERENCE.sub(
            lambda found: f"%stack.{position.get(found[1], found[1])}", text
        )

    entries = function.header.entries
    for key in ("frameInfo", "machineFunctionInfo"):
        if key in entries:
            entries[key] = Entry(renumber(entries[key].text))
    stack = _STACK_ID.sub(lambda found: f"id: {position[found[1]]}", entries["stack"].text)
    entries["stack"] = Entry(stack)
    for instr in function.walk():
        instr.operands = tuple(
            Symbolic("stack", renumber(operand.text))
            if isinstance(operand, Symbolic) and operand.kind == "stack"
            else operand
            for operand in instr.operands
        )
        instr.memory_operands = tuple(
            access._replace(base=renumber(access.base)) for access in instr.memory_operands
        )


def _text(function: MachineFunction, key: str) -> str:
    return function.header.entries.get(key, Entry("")).text
