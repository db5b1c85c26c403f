"""Turn the words after an instruction's fields, such as `offset:16` or `nv`, into operands.

The encodings are those of llvm-mc 22. A word that is not known here is ignored.
"""

from mirtools.target.assembly.fields import parse_integer
from mirtools.target.opcodes import InstrDesc

_CACHE_BITS = {"sc0": 1, "glc": 1, "nt": 2, "slc": 2, "sc1": 16, "nv": 32, "scale_offset": 2048}
_SCOPES = {"SCOPE_CU": 0, "SCOPE_SE": 8, "SCOPE_DEV": 16, "SCOPE_SYS": 24}
_HINTS = {"NT": 1, "HT": 2, "LU": 3, "WB": 3, "BYPASS": 3, "NT_RT": 4, "RT_NT": 5, "NT_HT": 6}
_ATOMIC_HINTS = {"RETURN": 1, "NT": 2, "CASCADE": 4}
_OUTPUT_SCALES = {"mul:2": 1, "mul:4": 2, "div:2": 3}
_ENUMERATIONS = (
    "MATRIX_FMT_FP8 MATRIX_FMT_BF8 MATRIX_FMT_FP6 MATRIX_FMT_BF6 MATRIX_FMT_FP4",
    "MATRIX_SCALE_ROW0 MATRIX_SCALE_ROW1",
    "MATRIX_SCALE_FMT_E8 MATRIX_SCALE_FMT_E5M3 MATRIX_SCALE_FMT_E4M3",
    "BYTE_0 BYTE_1 BYTE_2 BYTE_3 WORD_0 WORD_1 DWORD",
    "UNUSED_PAD UNUSED_SEXT UNUSED_PRESERVE",
)
_NAMED_VALUES = {name: value for names in _ENUMERATIONS for value, name in enumerate(names.split())}
# What is added to each lane pattern's argument to give `dpp_ctrl`.
DPP_PATTERNS = {
    "quad_perm": 0,
    "dpp8": 0,
    "row_shl": 0x100,
    "row_shr": 0x110,
    "row_ror": 0x120,
    "wave_shl": 0x12F,
    "wave_rol": 0x133,
    "wave_shr": 0x137,
    "wave_ror": 0x13B,
    "row_mirror": 0x13F,
    "row_half_mirror": 0x140,
    "row_bcast": 0x142,
    "row_share": 0x150,
    "row_newbcast": 0x150,
    "row_xmask": 0x160,
}
# The bit of `srcN_modifiers` that each per-source list sets.
_LIST_BITS = {"neg_lo": 1, "neg_hi": 2, "op_sel": 4, "op_sel_hi": 8}
_DEFAULTS = {"row_mask": 15, "bank_mask": 15, "dst_sel": 6, "src0_sel": 6, "src1_sel": 6}
_RENAMED = {"index_key": ("index_key_8bit", "index_key_16bit", "index_key_32bit")}


def modifier_values(desc: InstrDesc, words: list[str]) -> dict[str, int]:
    """The immediates that `words` give, or leave at a default other than 0, by operand name."""
    values = dict(_DEFAULTS) if "DPP" in desc.flags or "SDWA" in desc.flags else {}
    if "VOP3P" in desc.flags and _selects_high_halves(desc, words):
        words = ["op_sel_hi:[1,1,1]", *words]
    for word in words:
        key, _, text = word.partition(":")
        if cache_bits := _cache_bits(key, text):
            values["cpol"] = values.get("cpol", 0) | cache_bits
        elif key in _LIST_BITS:
            _spread(desc, _list(text), _LIST_BITS[key], values)
        elif word in _OUTPUT_SCALES:
            values["omod"] = _OUTPUT_SCALES[word]
        elif key in DPP_PATTERNS:
            values["dpp_ctrl"] = _lane_pattern(key, text)
        else:
            number = _NAMED_VALUES.get(text, parse_integer(text or "1"))
            values.update(dict.fromkeys(_RENAMED.get(key, (key,)), number or 0))
    return values


def _selects_high_halves(desc: InstrDesc, words: list[str]) -> bool:
    """Whether op_sel_hi is left at all ones, as it is by default for all but mixed precision."""
    return "_MIX" not in desc.name and not any(word.startswith("op_sel_hi:") for word in words)


def _cache_bits(key: str, text: str) -> int:
    if key == "scope":
        return _SCOPES.get(text, 0)
    if key != "th":
        return _CACHE_BITS.get(key, 0)
    if text.startswith("TH_ATOMIC_"):
        return sum(bit for name, bit in _ATOMIC_HINTS.items() if name in text.split("_"))
    return _HINTS.get(text.split("_", 2)[-1], 0)


def _list(text: str) -> list[int]:
    return [parse_integer(item) or 0 for item in text.strip("[]").split(",")[:8]]


def _spread(desc: InstrDesc, chosen: list[int], bit: int, values: dict[str, int]) -> None:
    sources = sum(f"src{source}" in desc.index for source in range(3))
    for source, is_set in enumerate(chosen):
        name, own_bit = f"src{source}_modifiers", bit
        if source == sources and "VOP3P" not in desc.flags:
            # The entry after the sources selects the half of the result.
            name, own_bit = "src0_modifiers", _LIST_BITS["op_sel_hi"]
        if is_set:
            values[name] = values.get(name, 0) | own_bit


def _lane_pattern(key: str, text: str) -> int:
    if key == "quad_perm":
        return sum((lane & 3) << 2 * place for place, lane in enumerate(_list(text)))
    if key == "row_bcast":
        return DPP_PATTERNS[key] + (text == "31")
    return DPP_PATTERNS[key] + (parse_integer(text or "1") or 0)
