"""What the runtime and the hardware need of a kernel, whichever LLVM made its code."""

import re

# All that the descriptor and the metadata say, but for the kernel's own registers and code size.
_SETTING = re.compile(
    r"^\s*(?:- )?\.(?:amdhsa_(?!next_free|accum_offset|reserve_vcc|inst_pref|\w*private_segment)\w+"
    r"|offset:|size:|value_kind:|address_space:|\w+_workgroup_size:) .*",
    re.MULTILINE,
)
# A gfx1250 kernel must begin with a set sequence that works around a hardware fault (LLVM PRs
# #208467 and #210874). The LLVM that we can stop emits an earlier form than Triton's own code has.
_EARLIER_ENTRY = re.compile(
    r"(^; %bb\.0:.*\n)(\ts_set_vgpr_msb .*\n)?"
    r"\tglobal_prefetch_b8 v0, s\[0:1\] scope:SCOPE_SE\n(\ts_set_vgpr_msb .*\n)?\tv_nop\n",
    re.MULTILINE,
)
_ENTRY = re.compile(
    r"^; %bb\.0:.*\n((?:\ts_setreg_imm32_b32 .*\n)?"
    r"\ts_mov_b64 s\[64:65\], 0\n\tv_nop\n\tglobal_prefetch_b8 v0, s\[64:65\] .*\n)",
    re.MULTILINE,
)
_SGPRS_WITH_ENTRY = {".amdhsa_next_free_sgpr": 66, ".sgpr_count:": 68}
_SGPR_COUNT = re.compile(r"(\.amdhsa_next_free_sgpr|\.sgpr_count:)( +)(\d+)$", re.MULTILINE)


def launch_settings(assembly: str) -> list[str]:
    """The lines of the kernel descriptor and metadata that must not change."""
    return [" ".join(line.split()) for line in _SETTING.findall(assembly)]


def with_entry_of(normal: str, assembly: str) -> str:
    """The assembly, beginning as `normal` does. No wave starts with a value in s[64:65]."""
    entry = _ENTRY.search(normal)
    if entry is None:
        return assembly
    assembly = _EARLIER_ENTRY.sub(rf"\g<1>{entry[1]}\2\3", assembly)
    return _SGPR_COUNT.sub(_raised_count, assembly)


def _raised_count(match: re.Match[str]) -> str:
    return f"{match[1]}{match[2]}{max(int(match[3]), _SGPRS_WITH_ENTRY[match[1]])}"
