"""Turn the words after an instruction's fields, such as `offset:16` or `nv`, into operands.

The encodings are those of llvm-mc 22. A word that no operand can hold is handed back.
"""

from mirtools.target.assembly.fields import parse_integer
from mirtools.target.assembly.swizzle import swizzle_offset
from mirtools.target.opcodes import InstrDesc

CACHE_BITS = {"sc0": 1, "glc": 1, "nt": 2, "slc": 2, "sc1": 16, "nv": 32, "scale_offset": 2048}
SCOPES = {"SCOPE_CU": 0, "SCOPE_SE": 8, "SCOPE_DEV": 16, "SCOPE_SYS": 24}
# The values of `th:`, by number. At system scope, 3 is called BYPASS.
HINTS = {
    "LOAD": ("RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT"),
    "STORE": ("RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"),
    "ATOMIC": ("RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "", "CASCADE_NT"),
}
_HINT_VALUES = {
    f"TH_{kind}_{name}": value for kind in HINTS for value, name in enumerate(HINTS[kind])
} | {"TH_DEFAULT": 0, "TH_LOAD_BYPASS": 3, "TH_STORE_BYPASS": 3, "TH_ATOMIC_RT_RETURN": 1}
OUTPUT_SCALES = {"mul:1": 0, "mul:2": 1, "mul:4": 2, "div:2": 3}
_FORMATS = "MATRIX_FMT_FP8 MATRIX_FMT_BF8 MATRIX_FMT_FP6 MATRIX_FMT_BF6 MATRIX_FMT_FP4"
_SCALE_ROWS = "MATRIX_SCALE_ROW0 MATRIX_SCALE_ROW1"
_SCALE_FORMATS = "MATRIX_SCALE_FMT_E8 MATRIX_SCALE_FMT_E5M3 MATRIX_SCALE_FMT_E4M3"
_SELECTS = "BYTE_0 BYTE_1 BYTE_2 BYTE_3 WORD_0 WORD_1 DWORD"
ENUMERATIONS = {
    name: values.split()
    for names, values in (
        ("matrix_a_fmt matrix_b_fmt", _FORMATS),
        ("matrix_a_scale matrix_b_scale", _SCALE_ROWS),
        ("matrix_a_scale_fmt matrix_b_scale_fmt", _SCALE_FORMATS),
        ("dst_sel src0_sel src1_sel", _SELECTS),
        ("dst_unused", "UNUSED_PAD UNUSED_SEXT UNUSED_PRESERVE"),
    )
    for name in names.split()
}
# The `dpp_ctrl` of each lane pattern's argument, or of the pattern if it takes none.
DPP_CONTROLS = {
    **{f"row_shl:{count}": 0x100 + count for count in range(1, 16)},
    **{f"row_shr:{count}": 0x110 + count for count in range(1, 16)},
    **{f"row_ror:{count}": 0x120 + count for count in range(1, 16)},
    **{f"row_share:{lane}": 0x150 + lane for lane in range(16)},
    **{f"row_newbcast:{lane}": 0x150 + lane for lane in range(16)},
    **{f"row_xmask:{mask}": 0x160 + mask for mask in range(16)},
    "wave_shl:1": 0x130,
    "wave_rol:1": 0x134,
    "wave_shr:1": 0x138,
    "wave_ror:1": 0x13C,
    "row_mirror": 0x140,
    "row_half_mirror": 0x141,
    "row_bcast:15": 0x142,
    "row_bcast:31": 0x143,
}
DPP_PATTERNS = frozenset({"quad_perm", "dpp8", *[word.partition(":")[0] for word in DPP_CONTROLS]})
# The `dpp_ctrl` of an instruction whose lane pattern is opaque. It is no pattern of the hardware.
OPAQUE_PATTERN = 0x100
# The bit of `srcN_modifiers` that each per-source list sets.
LIST_BITS = {"neg_lo": 1, "neg_hi": 2, "op_sel": 4, "op_sel_hi": 8}
DEFAULTS = {"row_mask": 15, "bank_mask": 15, "dst_sel": 6, "src0_sel": 6, "src1_sel": 6}
# Words that choose the opcode, and so need no operand.
KEYWORDS = frozenset({"idxen", "offen", "tfe", "lds"})
SWITCHES = frozenset({"clamp", "gds", "r128", "matrix_a_reuse", "matrix_b_reuse"})
BARE_WORDS = KEYWORDS | SWITCHES | {*CACHE_BITS, "row_mirror", "row_half_mirror"}
INDEX_KEYS = ("index_key_8bit", "index_key_16bit", "index_key_32bit")
_UNUSED_PRESERVE = 2


def modifier_values(desc: InstrDesc, words: list[str]) -> tuple[dict[str, int], list[str]]:
    """The immediates that `words` give or leave at a default, by name; and the other words."""
    values: dict[str, int] = {}
    if "DPP" in desc.flags or "SDWA" in desc.flags:
        values = DEFAULTS | {"dpp_ctrl": OPAQUE_PATTERN, "dst_unused": _UNUSED_PRESERVE}
    if selects_high_halves(desc) and not any(word.startswith("op_sel_hi:") for word in words):
        values |= {f"src{source}_modifiers": LIST_BITS["op_sel_hi"] for source in range(3)}
    others = []
    for word in words:
        found = _word_values(desc, word)
        if found is None or not found.keys() <= desc.index.keys():
            others.append(word)
            continue
        for name, value in found.items():
            accumulates = name == "cpol" or name.endswith("_modifiers")
            values[name] = value | values.get(name, 0) if accumulates else value
    return values, others


def selects_high_halves(desc: InstrDesc) -> bool:
    """Whether op_sel_hi is all ones by default, as it is but for mixed precision and MFMAs."""
    return "VOP3P" in desc.flags and "_MIX" not in desc.name and not desc.is_mfma


def takes_list(desc: InstrDesc, key: str) -> bool:
    """A scaled MFMA has no operand for `op_sel`, which selects the bytes of its scales."""
    return key in desc.index or (key.startswith("op_sel") and "scale_src0" in desc.index)


def list_places(desc: InstrDesc, key: str) -> list[tuple[str, int]]:
    """The operand and the bit that each entry of a per-source list stands for."""
    sources = sum(f"src{source}" in desc.index for source in range(3))
    places = [(f"src{source}_modifiers", LIST_BITS[key]) for source in range(sources)]
    if "VOP3P" in desc.flags or key != "op_sel":
        return places
    if desc.name.startswith(("V_PERMLANE16", "V_PERMLANEX16")):
        return places[:2]
    # The entry after the sources selects the half of the result.
    return [*places, ("src0_modifiers", LIST_BITS["op_sel_hi"])]


def _word_values(desc: InstrDesc, word: str) -> dict[str, int] | None:
    key, colon, text = word.partition(":")
    if not colon:
        if key in KEYWORDS:
            return {}
        if key in CACHE_BITS:
            return {"cpol": CACHE_BITS[key]}
        return {key: 1} if key in SWITCHES else _one("dpp_ctrl", DPP_CONTROLS.get(key))
    if key in LIST_BITS or key in ("neg", "quad_perm"):
        return _list_values(desc, key, text)
    if key in ENUMERATIONS and text in ENUMERATIONS[key]:
        return {key: ENUMERATIONS[key].index(text)}
    if key in ("scope", "th"):
        return _one("cpol", (SCOPES if key == "scope" else _HINT_VALUES).get(text))
    if text.startswith("swizzle("):
        return _one("offset", swizzle_offset(text))
    number = parse_integer(text)
    if number is None:
        return None
    if key in DPP_PATTERNS:
        return _one("dpp_ctrl", DPP_CONTROLS.get(f"{key}:{number}"))
    if key in ("mul", "div"):
        return _one("omod", OUTPUT_SCALES.get(f"{key}:{number}"))
    if key == "bound_ctrl":
        # The assembler sets the bit for both `bound_ctrl:0` and `bound_ctrl:1`.
        number = 1
    elif key == "index_key":
        key = next((name for name in INDEX_KEYS if name in desc.index), key)
    is_immediate = key in desc.index and not desc.operands[desc.index[key]].reg_class
    return {key: number} if is_immediate else None


def _one(name: str, value: int | None) -> dict[str, int] | None:
    return None if value is None else {name: value}


def _list_values(desc: InstrDesc, key: str, text: str) -> dict[str, int] | None:
    digits = "0123" if key == "quad_perm" else "01"
    items = text.removeprefix("[").removesuffix("]").split(",")
    if not all(len(item) == 1 and item in digits for item in items):
        return None
    chosen = [int(item) for item in items]
    if key == "quad_perm":
        pattern = sum(lane << 2 * place for place, lane in enumerate(chosen))
        return {"dpp_ctrl": pattern} if len(chosen) == 4 else None
    if key == "neg":
        # An F64 MFMA keeps its negations where the others keep `blgp`.
        return {"blgp": sum(bit << place for place, bit in enumerate(chosen))}
    places = list_places(desc, key)
    if any(chosen[len(places) :]) or not takes_list(desc, key):
        return None
    values: dict[str, int] = {}
    for (name, bit), is_set in zip(places, chosen, strict=False):
        if is_set:
            values[name] = values.get(name, 0) | bit
    return values
