"""Check that MIR fits a target well enough for a pass to trust its operands.

This is much less than llc's verifier. An unknown opcode is accepted, and acts as a barrier.
"""

from mirtools.mir import BlockRef, MachineFunction, MachineInstr, MirError, Operand, Reg, RegFlag
from mirtools.target.cpus import CPUS
from mirtools.target.description import Target, get_target
from mirtools.target.opaque import is_opaque
from mirtools.target.opcodes import InstrDesc

_IMMEDIATE_TYPE = 1  # LLVM's OPERAND_IMMEDIATE


def validate(function: MachineFunction, target: Target) -> None:
    """Raise MirError at the first instruction that no LLVM for this target could have written."""
    checked: set[Reg] = set()
    for instr in function.walk():
        desc = target.desc(instr)
        if desc.is_unknown:
            _check_cpu(function, instr, target)
        else:
            _check_layout(function, instr, desc)
        for operand in instr.operands:
            if type(operand) is Reg and operand not in checked:
                checked.add(operand)
                if fault := _register_fault(function, operand, target):
                    raise MirError(fault, function.position(instr, operand.name))
        if desc.num_defs:
            _check_result_width(function, instr, desc, target)
    for block in function.blocks:
        for live_in in block.live_ins:
            if target.register(live_in.name) is None:
                where = function.position()._replace(line=block.line)
                raise MirError(f"the live-in {live_in.name} is not a register", where)


def unknown_instructions(function: MachineFunction, target: Target) -> list[MachineInstr]:
    """The first instruction of each opcode that the target cannot describe."""
    first: dict[str, MachineInstr] = {}
    for instr in function.walk():
        if target.desc(instr).is_unknown:
            first.setdefault(instr.opcode, instr)
    return list(first.values())


def _check_cpu(function: MachineFunction, instr: MachineInstr, target: Target) -> None:
    if not target.opcode(instr.opcode).is_unknown:
        return  # a later LLVM's layout of a known opcode
    for cpu in CPUS:
        if cpu != target.cpu and not get_target(cpu).desc(instr).is_unknown:
            message = f"{instr.opcode} is not a {target.cpu} instruction"
            raise function.error(instr, message, f"if this is {cpu} code, use -mcpu={cpu}")


def _check_layout(function: MachineFunction, instr: MachineInstr, desc: InstrDesc) -> None:
    operands, expected = instr.operands, len(desc.operands)
    explicit = len(operands)
    while explicit and type(last := operands[explicit - 1]) is Reg and last.is_implicit:
        explicit -= 1
    takes_more = "Variadic" in desc.flags or "Call" in desc.flags
    surplus = any(
        getattr(operand, "kind", "") != "regmask" and not is_opaque(operand)
        for operand in operands[expected:explicit]
    )
    if explicit < expected or (surplus and not takes_more):
        layout = ", ".join(operand.name or "?" for operand in desc.operands)
        message = f"{instr.opcode} takes {expected} explicit operands, found {explicit}"
        raise function.error(instr, message, layout and f"they are: {layout}")
    for result in operands[: desc.num_defs]:
        if type(result) is not Reg or not result.is_def:
            raise function.error(instr, f"{instr.opcode} has {desc.num_defs} results before '='")
    for place in range(desc.num_defs, expected):
        if fault := _operand_fault(operands[place], desc, place):
            name = desc.operands[place].name or f"operand {place}"
            message = f"{name} of {instr.opcode} {fault}"
            raise MirError(message, function.position(instr, str(operands[place])))
    if "Call" in desc.flags or not (desc.implicit_uses or desc.implicit_defs):
        return
    present = {
        (operand.name.removesuffix("_lo"), operand.flags & RegFlag.DEF)
        for operand in operands
        if type(operand) is Reg
    }
    for names, role in ((desc.implicit_uses, 0), (desc.implicit_defs, RegFlag.DEF)):
        for name in names:
            if (name.removesuffix("_lo"), role) not in present:
                missing = Reg(name, RegFlag.IMPLICIT | role)
                raise function.error(instr, f"{instr.opcode} lacks its operand '{missing}'")


def _check_result_width(
    function: MachineFunction, instr: MachineInstr, desc: InstrDesc, target: Target
) -> None:
    result = instr.operands[0]
    if type(result) is not Reg or not result.is_virtual or result.subreg:
        return
    wanted = target.reg_class(desc.operands[0].reg_class)
    found = target.reg_class(function.reg_class(result.name))
    # A lane mask's class does not give its width, and 16-bit results may sit in whole registers.
    if wanted and found and found.bits > max(wanted.bits, 64):
        message = f"{instr.opcode} writes {wanted.bits} bits, but {result.name} has {found.bits}"
        raise function.error(instr, message)


def _operand_fault(operand: Operand, desc: InstrDesc, place: int) -> str:
    """What is wrong with the kind of an explicit operand after the results."""
    if type(operand) is not Reg:
        slot = desc.operands[place]
        is_misplaced = slot.tied_to is not None or (slot.reg_class and type(operand) is BlockRef)
        return "must be a register" if is_misplaced or desc.name == "COPY" else ""
    if operand.flags & RegFlag.IMPLICIT:
        return "cannot be implicit"
    if operand.flags & RegFlag.DEF and desc.flags.isdisjoint(("HasOptionalDef", "Variadic")):
        return "cannot be a definition"
    return "must be an immediate" if desc.operands[place].type == _IMMEDIATE_TYPE else ""


def _register_fault(function: MachineFunction, operand: Reg, target: Target) -> str:
    if not operand.is_virtual:
        if operand.subreg:
            return "a physical register takes no sub-register index"
        known = operand.name == "$noreg" or target.register(operand.name)
        return "" if known else f"{operand.name[:60]} is not a register"
    name = function.reg_class(operand.name)
    if not name:
        return f"{operand.name} has no register class; write it as {operand.name}:vgpr_32, say"
    reg_class = target.reg_class(name)
    if reg_class is None:
        return f"'{name}', the class of {operand.name}, is not a register class"
    if operand.subreg:
        subreg = target.subreg(operand.subreg)
        if subreg is None or subreg.offset + subreg.bits > reg_class.bits:
            return f"{name} has no sub-register '{operand.subreg}'"
    return ""
