"""Translate 32-bit additions, so that sums are equal in any order and grouping."""

from mirtools.check.forms import form_of
from mirtools.check.locations import Location
from mirtools.check.operations import add_operation, constant_source
from mirtools.check.steps import SUM, Builder
from mirtools.mir import Imm, MachineInstr, Operand, Reg
from mirtools.target import InstrDesc

_VECTOR = {"ADD": (1, 1), "SUB": (1, -1), "SUBREV": (-1, 1)}
# The sign of each source.
SIGNS: dict[str, tuple[int, ...]] = {
    **{f"V_{name}_U32_e{size}": signs for name, signs in _VECTOR.items() for size in (32, 64)},
    **{f"S_{name}_{kind}32": _VECTOR[name] for name in ("ADD", "SUB") for kind in "IU"},
    "S_ADDK_I32": (1, 1),
    "V_ADD3_U32_e64": (1, 1, 1),
    "V_LSHL_ADD_U32_e64": (1, 1, 1),
    "V_ADD_LSHL_U32_e64": (1, 1, 1),
}


def translate_sum(builder: Builder, instr: MachineInstr, desc: InstrDesc) -> bool:
    signs, name = SIGNS[desc.name], desc.name
    result, *operands = instr.operands[: 1 + len(signs)]
    if type(result) is not Reg or desc.imm(instr, "clamp"):
        return False
    if name == "S_ADDK_I32":
        if type(constant := operands[1]) is not Imm:
            return False
        operands[1], name = Imm((constant.value + 0x8000) % 0x10000 - 0x8000), "S_ADD_I32"
    if not all(_is_dword(builder, operand) for operand in (result, *operands)):
        return False
    sources = [
        builder.read(op)[0] if type(op) is Reg else constant_source(builder, op, is_dword=True)
        for op in operands
    ]
    if name.startswith("S_"):
        if any(source & 1 for source in sources):
            return False
        flag = builder.temporary()
        parts = [(0, (source,)) for source in sources]
        add_operation(builder, f"the SCC of {name}", (), parts, flag, form_of(desc).is_symmetric)
        builder.write_late(flag, builder.locations.scc)
    if name == "V_ADD_LSHL_U32_e64":
        (total,) = builder.temporary()
        _add(builder, sources[:2], (1, 1), total)
        _shift(builder, total, sources[2], builder.write(result)[0])
    elif name == "V_LSHL_ADD_U32_e64":
        (shifted,) = builder.temporary()
        _shift(builder, sources[0], sources[1], shifted)
        _add(builder, [shifted, sources[2]], (1, 1), builder.write(result)[0])
    else:
        _add(builder, sources, signs, builder.write(result)[0])
    return True


def _is_dword(builder: Builder, operand: Operand) -> bool:
    if type(operand) is not Reg:
        return True
    place = builder.place(operand)
    return len(place.dwords) == 1 and place.half is None


def _add(
    builder: Builder, sources: list[Location], signs: tuple[int, ...], result: Location
) -> None:
    step = builder.add(SUM, sources, (result,), builder.shape(signs))
    step.detail = signs
    step.swap, step.swapped_shape = int(signs[0] == signs[1]), step.shape


def _shift(builder: Builder, value: Location, amount: Location, result: Location) -> None:
    sources = [(0, (amount,)), (0, (value,)), (0, builder.locations.exec)]
    add_operation(builder, "V_LSHLREV_B32_e64", (), sources, (result,), is_symmetric=False)
