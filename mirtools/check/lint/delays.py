"""Check `s_delay_alu`. It is a hint, so a wrong one costs time and never changes a result."""

import re
from collections.abc import Iterator

from mirtools.check.lint.findings import Fault
from mirtools.mir import Imm
from mirtools.target.assembly.groups import SWITCH
from mirtools.target.delay import DELAY, TRANS_ID
from mirtools.target.issued import Issued, IssuedCode

_SPELLED = re.compile(r"\.id0_(\w+?)(?:_skip_(\w+?)_id1_(\w+))?")
_SKIPS = ("SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4")
_TRANS_DEPTHS = (1, 2, 3)


def check_delays(code: IssuedCode) -> Iterator[Fault]:
    for block in code.blocks:
        transcendentals: list[Issued] = []
        for index, item in enumerate(block):
            if item.desc.name == DELAY:
                depth, skip = _decode(item)
                if any(other.desc.name == SWITCH for other in block[index + 1 : index + 2 + skip]):
                    # LLVM PR #175925
                    message = "instskip counts across s_set_vgpr_msb, which hardware may not count"
                    yield Fault("warning", "delay-across-switch", item.instr, message)
                if 0 < depth <= len(transcendentals) and _is_f64(transcendentals[-depth]):
                    # LLVM PR #180940
                    message = "waits for an F64 transcendental as TRANS32; hardware counts a VALU"
                    cause = transcendentals[-depth].instr
                    yield Fault("warning", "delay-f64-trans", item.instr, message, cause)
            elif "TRANS" in item.desc.flags or "XDLWMMA" in item.desc.flags:
                transcendentals.append(item)


def _is_f64(item: Issued) -> bool:
    return "TRANS" in item.desc.flags and "F64" in item.desc.name


def _decode(delay: Issued) -> tuple[int, int]:
    """Which transcendental, counting back, the first id waits for (0 for none), and the skip."""
    operand = delay.instr.operands[0]
    if isinstance(operand, Imm):
        depth, skip = (operand.value & 15) - TRANS_ID, operand.value >> 4 & 7
        return depth if depth in _TRANS_DEPTHS else 0, skip
    first, name, _ = match.groups("") if (match := _SPELLED.fullmatch(str(operand))) else [""] * 3
    depth = next((n for n in _TRANS_DEPTHS if first == f"TRANS32_DEP_{n}"), 0)
    return depth, _SKIPS.index(name) if name in _SKIPS else 0
