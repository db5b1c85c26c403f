"""What the checker knows about each opcode: its one name, its operands and its symmetry."""

import re
from functools import cache
from typing import Final, NamedTuple

from mirtools.check.steps import READS_INACTIVE, SPOILS_INACTIVE
from mirtools.target import InstrDesc
from mirtools.target.unstated import keeps_result

# LLVM 22's operand types for 32-bit integers and floats: a constant there means what a register
# with the same bits would. In a 16-bit, 64-bit or packed operand it does not.
_DWORD_TYPES = (13, 16)

_SUFFIX = r"(?:_(?:B?F|[BIU])(?:16|24|32|64))+(?:_pseudo|_gfx\d+|_t16|_fake16|_nosdst)*(?:_e\d\d)?"
_SYMMETRIC = re.compile(
    r"[VS]_(?:PK_)?(?:ADD(?:C|3|_CO|_LSHL)?|MUL(?:_LO|_HI|_LEGACY)?|MAD(?:_NC)?|FMA(?:C|AK)?"
    r"|N?AND|AND_OR|N?OR3?|XN?OR3?|XAD|M(?:IN|AX)(?:3|_NUM|IMUM)?|MED3"
    rf"|CMPX?_(?:EQ|NEQ?|N?LG|O|U|F|T|TRU)){_SUFFIX}"
)
_MIRRORED = re.compile(rf"(V_)(SUBB?)REV((?:_CO)?{_SUFFIX})|([VS]_CMPX?_N?)G([TE]{_SUFFIX})")
_THREE_ADDRESS = {"V_FMAC_F32_e64": "V_FMA_F32_e64", "V_FMAC_F64_e64": "V_FMA_F64_e64"}
# These say only where the accumulator lies.
_MATRIX_REGISTERS = re.compile(r"_mac(?=_)|_vgprcd|_twoaddr|_threeaddr")
_HALF_STORE = re.compile(r"DS_WRITE_B16(?:_gfx9|_D16_HI)")
_CROSSES_LANES = re.compile(
    r"READLANE|WRITELANE|PERMLANE|_FI_|_dpp|DPP|WWM|WQM|INACTIVE|_S32_(?:TO|FROM)_VGPR|INLINEASM"
    r"|_TR\d*_B"
)
_IGNORES_EXEC = re.compile(r"WRITELANE|SI_SPILL_S32_TO_VGPR|WWM_COPY|SI_SPILL_WWM_\w+_RESTORE")
_ORDERS_SOURCES = re.compile(r"S_M(?:IN|AX)_[IU]32")
# The `INDIRECT_REG` pseudos name the whole tuple, so they are ordinary operations.
_INDEXES = re.compile(r"(?<!REG_WRITE_)MOVREL|SWAPREL|indirect")

# The roles of explicit operands.
FIELD: Final = 0
SOURCE: Final = 1
DWORD_SOURCE: Final = 2
MODIFIERS: Final = 3


class Slot(NamedTuple):
    """An explicit operand. `modifiers` is the index of the operand that holds its own, or 0."""

    role: int
    name: str
    modifiers: int


class Form(NamedTuple):
    """With `is_mirrored`, `name` is of the opcode that takes the first two sources swapped."""

    name: str
    slots: tuple[Slot, ...]
    is_symmetric: bool
    is_mirrored: bool
    inactive: int
    indexes_registers: bool
    names_matter: bool  # something other than the operands says which registers it uses
    selects_result_half: bool  # bit 3 of `src0_modifiers` makes it keep the low half
    may_keep_result: bool  # though no operand says so
    ignores_exec: bool
    orders_sources: bool  # SCC says which of them it chose
    stored_half: int | None  # of its data, if it stores just that


@cache
def form_of(desc: InstrDesc) -> Form:
    name, flags = desc.name.removesuffix("_term"), desc.flags
    # The encodings of 16-bit operations differ in what they leave in the other half.
    if name.endswith("_e32") and "16" not in name:
        name = desc.related.get("e64", name)
    name = _THREE_ADDRESS.get(name, name)
    if desc.is_matrix:
        name = _MATRIX_REGISTERS.sub("", name)
    if half_store := _HALF_STORE.fullmatch(name):
        name = name.replace("_D16_HI", "").removesuffix("_gfx9")
    mirror = _MIRRORED.fullmatch(name)
    if mirror:
        name = "".join(mirror.group(1, 2, 3)) if mirror[1] else f"{mirror[4]}L{mirror[5]}"
    is_opaque = desc.is_unknown or name.startswith("INLINEASM")
    leaves = "Call" in flags or ("Return" in flags and not name.startswith("S_ENDPGM"))
    inactive = READS_INACTIVE if is_opaque or _CROSSES_LANES.search(name) else 0
    return Form(
        name,
        tuple(_slot(desc, place) for place in range(len(desc.operands))),
        _SYMMETRIC.fullmatch(name) is not None,
        mirror is not None,
        SPOILS_INACTIVE if desc.is_matrix else inactive,
        _INDEXES.search(name) is not None,
        is_opaque or leaves,
        "VOP3_OPSEL" in flags and "VOP3P" not in flags and "_t16" not in name,
        desc.is_unknown or keeps_result(name),
        _IGNORES_EXEC.search(name) is not None,
        _ORDERS_SOURCES.fullmatch(name) is not None,
        int("_HI" in desc.name) if half_store else None,
    )


def _slot(desc: InstrDesc, place: int) -> Slot:
    operand = desc.operands[place]
    name = operand.name
    if name.endswith("_modifiers") and name.removesuffix("_modifiers") in desc.index:
        return Slot(MODIFIERS, name, 0)
    role = SOURCE if operand.takes_inline_constant or operand.reg_class else FIELD
    if operand.type in _DWORD_TYPES and not desc.is_matrix and "SDWA" not in desc.flags:
        role = DWORD_SOURCE
    return Slot(role, name, desc.index.get(f"{name}_modifiers", 0))
