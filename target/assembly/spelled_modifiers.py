"""Spell the operands that follow an instruction's fields as words: the inverse of `modifiers`."""

from mirtools.mir import MachineInstr
from mirtools.mir.errors import SyntaxFault
from mirtools.target.assembly.forms import Form
from mirtools.target.assembly.modifiers import (
    CACHE_BITS,
    DEFAULTS,
    DPP_CONTROLS,
    ENUMERATIONS,
    HINTS,
    INDEX_KEYS,
    LIST_BITS,
    OPAQUE_PATTERN,
    OUTPUT_SCALES,
    SCOPES,
    SWITCHES,
    list_places,
    selects_high_halves,
    takes_list,
)
from mirtools.target.description import Target
from mirtools.target.opaque import opaque_words
from mirtools.target.opcodes import InstrDesc

# The order in which the assembler expects them.
_ORDER = """idxen offen format offset offset0 offset1 gds r128 cpol lds tfe bitop3 op_sel op_sel_hi
index_key_8bit index_key_16bit index_key_32bit matrix_a_fmt matrix_b_fmt matrix_a_scale
matrix_b_scale matrix_a_scale_fmt matrix_b_scale_fmt matrix_a_reuse matrix_b_reuse neg_lo neg_hi
cbsz abid blgp byte_sel scale_sel clamp omod dst_sel dst_unused src0_sel src1_sel dpp_ctrl row_mask
bank_mask bound_ctrl fi waitexp""".split()  # noqa: SIM905
_SCOPE_BITS, _HINT_BITS = 24, 7
# Bits of `cpol` that only llc uses: a swizzled buffer, and a volatile access.
_UNENCODED_CACHE_BITS = 1 << 6 | 1 << 31


def spell_modifiers(instr: MachineInstr, form: Form, target: Target) -> list[str]:
    desc = form.desc
    words = []
    for name in _ORDER:
        if name in form.keywords:
            words.append(name)
        elif name in LIST_BITS:
            words += _spell_list(instr, desc, name) if takes_list(desc, name) else []
        elif name in desc.index and desc.index[name] not in form.fields:
            value = desc.imm(instr, name)
            if value is None:
                words.append(f"{name}:{desc.operand(instr, name)}")
            elif name == "offset" and "SMRD" in desc.flags:
                words.append(f"offset:{value:#x}")
            elif name == "cpol":
                words += _spell_cache_policy(value, desc, target)
            elif name == "dpp_ctrl":
                words += [] if value == OPAQUE_PATTERN else [_spell_lane_pattern(value, target)]
            elif value != DEFAULTS.get(name, 0) or "SDWA" in desc.flags:
                words += _spell_value(name, value, desc)
    for word in opaque_words(instr):
        key = word.partition(":")[0]
        words.insert(0 if key == "format" else len(words), word)
    return words


def _spell_value(name: str, value: int, desc: InstrDesc) -> list[str]:
    if name in ENUMERATIONS and 0 <= value < len(ENUMERATIONS[name]):
        return [f"{name}:{ENUMERATIONS[name][value]}"]
    if not value and name not in DEFAULTS:
        return []
    if name in SWITCHES:
        return [name]
    if name == "omod":
        return [word for word, scale in OUTPUT_SCALES.items() if scale == value]
    if name == "blgp" and "DGEMM" in desc.flags:
        return [f"neg:[{value & 1},{value >> 1 & 1},{value >> 2 & 1}]"]
    if name in ("bitop3", "row_mask", "bank_mask"):
        return [f"{name}:{value & 255:#x}"]
    return [f"{'index_key' if name in INDEX_KEYS else name}:{value}"]


def _spell_list(instr: MachineInstr, desc: InstrDesc, key: str) -> list[str]:
    if key.startswith("neg") and not takes_negation_lists(desc):
        return []
    default = key == "op_sel_hi" and selects_high_halves(desc)
    chosen = [
        bool((desc.imm(instr, name) or 0) & bit) if name in desc.index else default
        for name, bit in list_places(desc, key)
    ]
    is_always_printed = key == "op_sel_hi" and desc.is_mfma
    if all(is_set == default for is_set in chosen) and not is_always_printed:
        return []
    return [f"{key}:[{','.join(str(int(is_set)) for is_set in chosen)}]"]


def takes_negation_lists(desc: InstrDesc) -> bool:
    """Whether the two low bits of a source's modifiers are `neg_lo` and `neg_hi`, not `-|x|`."""
    return "neg_lo" in desc.index and "_MIX" not in desc.name


def _spell_cache_policy(policy: int, desc: InstrDesc, target: Target) -> list[str]:
    policy &= ~_UNENCODED_CACHE_BITS & 0xFFFFFFFF
    if "gfx12-insts" not in target.features:
        names = ("glc",) if "SMRD" in desc.flags else ("sc0", "nt", "sc1")
        return [name for name in names if policy & CACHE_BITS[name]]
    words = ["scale_offset"] if policy & CACHE_BITS["scale_offset"] else []
    hint, scope = policy & _HINT_BITS, policy & _SCOPE_BITS
    if hint:
        kind = _hint_kind(desc)
        bypasses = hint == 3 and scope == SCOPES["SCOPE_SYS"] and kind != "ATOMIC"
        name = "BYPASS" if bypasses else "".join(HINTS[kind][hint : hint + 1])
        if not name:
            raise SyntaxFault(f"the cache hint {hint} has no name")
        words.append(f"th:TH_{kind}_{name}")
    words += [f"scope:{name}" for name, bits in SCOPES.items() if scope and bits == scope]
    return words + ["nv"] * bool(policy & CACHE_BITS["nv"])


def _hint_kind(desc: InstrDesc) -> str:
    if "IsAtomicRet" in desc.flags or "IsAtomicNoRet" in desc.flags:
        return "ATOMIC"
    return "STORE" if "STORE" in desc.name or "SAVE" in desc.name else "LOAD"


def _spell_lane_pattern(control: int, target: Target) -> str:
    if control < 0x100:
        return f"quad_perm:[{','.join(str(control >> shift & 3) for shift in (0, 2, 4, 6))}]"
    words = [word for word, value in DPP_CONTROLS.items() if value == control]
    if not words:
        raise SyntaxFault(f"{control:#x} is no lane pattern")
    # One encoding is `row_share` on gfx10 and later, and `row_newbcast` before.
    return words[0] if "gfx10-insts" in target.features else words[-1]
