"""Branches, waits, barriers and the wave's mode."""

import re
from collections.abc import Callable
from itertools import dropwhile, islice

from mirtools.execute.faults import Fatal, NotModelled
from mirtools.execute.launch import CODE_BASE
from mirtools.execute.operands import Operands
from mirtools.execute.wave import (
    COPIES_IN,
    COPIES_OUT,
    LDS,
    LOADS,
    SCALAR_LOADS,
    SCC,
    STORES,
    TENSORS,
    Action,
    Wave,
)
from mirtools.mir import Imm, Reg, Symbolic

# These change only timing, or guard against what we do not model.
_NO_EFFECT = re.compile(
    r"[SV]_NOP|S_(CLAUSE|DELAY_ALU|SETPRIO.*|SLEEP.*|WAKEUP|WAITCNT_DEPCTR|WAIT_XCNT|VERSION"
    r"|.CACHE_(INV|WB).*|(BUFFER_)?PREFETCH_.*|TTRACEDATA.*|..CPERFLEVEL)|V_PIPEFLUSH"
    r"|(GLOBAL|FLAT)_PREFETCH_B8.*|BUFFER_INV(L2)?"
)
# Caches are not modelled, but these count as accesses.
_CACHE_OPERATIONS = {
    "BUFFER_WBL2": LOADS,
    "GLOBAL_INV": LOADS,
    "GLOBAL_WB": STORES,
    "GLOBAL_WBINV": STORES,
    "DS_NOP": LDS,
}
# For each wait: how many accesses its immediate leaves in each queue.
_WAITS: dict[str, Callable[[int], dict[str, int]]] = {
    "S_WAITCNT": lambda n: {
        LOADS: n & 15 | n >> 10 & 48,
        LDS: n >> 8 & 15,
        SCALAR_LOADS: n >> 8 & 15,
    },
    "S_WAIT_LOADCNT": lambda n: {LOADS: n},
    "S_WAIT_STORECNT": lambda n: {STORES: n},
    "S_WAIT_DSCNT": lambda n: {LDS: n},
    "S_WAIT_KMCNT": lambda n: {SCALAR_LOADS: n},
    "S_WAIT_ASYNCCNT": lambda n: {COPIES_IN: n, COPIES_OUT: n},
    "S_WAIT_TENSORCNT": lambda n: {TENSORS: n},
    "S_WAIT_LOADCNT_DSCNT": lambda n: {LOADS: n >> 8 & 63, LDS: n & 63},
    "S_WAIT_STORECNT_DSCNT": lambda n: {STORES: n >> 8 & 63, LDS: n & 63},
}
_BRANCH = re.compile(r"S_CBRANCH_(SCC|VCC|EXEC)(0|1|Z|NZ)")
_WORKGROUP_BARRIER, _CLUSTER_BARRIER = 0xFFFF, 0xFFFD
_DEALLOCATE_VGPRS = 3
# Hardware registers. IB_STS2 says whether the launch has clusters, and ours has none.
_MODE, _SCHED_MODE, _IB_STS2 = 1, 26, 28
_GROUP_BITS = 0xFF << 12


def decode(operands: Operands) -> Action | None:
    name = operands.name
    if _NO_EFFECT.fullmatch(name):
        return lambda wave: None
    if name in _CACHE_OPERATIONS:
        queue = _CACHE_OPERATIONS[name]
        return lambda wave: wave.issue(queue)
    if name in _WAITS:
        return _wait(_WAITS[name](operands.imm("simm16") & 0xFFFF))
    if branch := _BRANCH.fullmatch(name):
        return _branch(operands, branch[1].lower(), branch[2] in ("1", "NZ"))
    return _OTHERS[name](operands) if name in _OTHERS else None


def _wait(counts: dict[str, int]) -> Action:
    def run(wave: Wave) -> None:
        for queue, allowed in counts.items():
            wave.wait(queue, allowed)

    return run


def _branch(operands: Operands, condition: str, if_set: bool) -> Action:
    read, target = operands.mask(condition), operands.imm("simm16")

    def run(wave: Wave) -> None:
        if bool(read(wave)) == if_set:
            wave.position = target

    return run


def _go_to(wave: Wave, address: int) -> None:
    if not 0 <= address - CODE_BASE < len(wave.group.program.instructions):
        raise Fatal("out-of-bounds", f"the jump goes to {address:#x}, where there is no code")
    wave.position = address - CODE_BASE


def _jump(operands: Operands) -> Action:
    """An address counts instructions from CODE_BASE, and so does a label."""
    if operands.name == "S_ADD_PC_I64" and isinstance(operands.instr.operands[0], Imm | Reg):
        raise NotModelled("a jump by a number of bytes")
    read = operands.scalar("src0" if operands.has("src0") else "simm16", 64)
    base = 0 if operands.name in ("S_SETPC_B64", "S_SWAPPC_B64") else CODE_BASE
    link = operands.set_scalar("sdst") if operands.has("sdst") else None

    def run(wave: Wave) -> None:
        address = base + read(wave)
        if link:
            link(wave, CODE_BASE + wave.position)
        _go_to(wave, address)

    return run


def _get_pc(operands: Operands) -> Action:
    """Our addresses are not the real ones, so the distance that follows must be a symbol's."""
    following = dropwhile(lambda instr: instr is not operands.instr, operands.function.walk())
    if not any(
        isinstance(each, Symbolic) for instr in islice(following, 64) for each in instr.operands
    ):
        raise NotModelled("an address at a numeric distance from the program counter")
    write = operands.set_scalar("sdst")
    return lambda wave: write(wave, CODE_BASE)


def _end(wave: Wave) -> bool:
    wave.wait_for_all()
    wave.has_ended = True
    return True


def _trap(wave: Wave) -> None:
    raise Fatal("trap", "the kernel traps")


def _message(operands: Operands) -> Action:
    if operands.imm("simm16") != _DEALLOCATE_VGPRS:
        raise NotModelled("this message")
    return lambda wave: None


def _signal(operands: Operands) -> Action:
    _require_workgroup_barrier(operands.imm("src0"))
    tells_first = "ISFIRST" in operands.name
    if tells_first:
        operands.result("scc")

    def run(wave: Wave) -> None:
        if tells_first:
            wave.s[SCC] = int(all(other.signals <= wave.signals for other in wave.group.waves))
        wave.group.arrive(wave)

    return run


def _barrier_wait(operands: Operands) -> Action:
    _require_workgroup_barrier(operands.imm("simm16"))
    return _pass_barrier


def _require_workgroup_barrier(number: int) -> None:
    if number & 0xFFFF != _WORKGROUP_BARRIER:
        is_cluster = number & 0xFFFF == _CLUSTER_BARRIER
        raise NotModelled("a cluster's barrier" if is_cluster else "a named barrier")


def _pass_barrier(wave: Wave) -> bool:
    """A wave that has ended no longer counts."""
    if any(other.signals <= wave.passed and not other.has_ended for other in wave.group.waves):
        wave.position -= 1
        return True
    wave.passed += 1
    return False


def _barrier(wave: Wave) -> bool:
    if wave.signals == wave.passed:
        wave.group.arrive(wave)
    return _pass_barrier(wave)


def _switch(operands: Operands) -> Action:
    groups = operands.imm("simm16") & 0xFF
    return lambda wave: wave.set_mode(wave.mode._replace(groups=groups))


def _field(operands: Operands) -> tuple[int, int, int]:
    """The register, offset and mask that `hwreg(...)` names."""
    code = operands.imm("simm16")
    offset = code >> 6 & 31
    return code & 63, offset, (2 << (code >> 11 & 31)) - 1 << offset & 0xFFFFFFFF


def _set_register(operands: Operands) -> Action:
    register, offset, mask = _field(operands)
    if register == _SCHED_MODE:
        return lambda wave: None
    if register != _MODE:
        raise NotModelled("this hardware register")
    read = operands.scalar("imm" if operands.has("imm") else "sdst")
    has_groups = operands.hardware.has_vgpr_groups
    mask &= ~_GROUP_BITS if has_groups else -1

    def run(wave: Wave) -> None:
        value = read(wave)
        # Whatever the field, bits 19:12 of the value become the groups (LLVM PR #174681).
        groups = (value >> 14 & 63 | value >> 6 & 0xC0) * has_groups
        mode = wave.mode.register & ~mask | value << offset & mask
        wave.set_mode(wave.mode._replace(groups=groups, register=mode))

    return run


def _get_register(operands: Operands) -> Action:
    register, offset, mask = _field(operands)
    write = operands.set_scalar("sdst")
    if register == _IB_STS2 and mask == 0xF << 6:
        return lambda wave: write(wave, 0)
    if register != _MODE:
        raise NotModelled("this hardware register")

    def run(wave: Wave) -> None:
        groups = wave.mode.groups
        value = wave.mode.register | (groups & 63) << 14 | (groups & 0xC0) << 6
        write(wave, (value & mask) >> offset)

    return run


def _float_mode(operands: Operands) -> Action:
    offset = 4 if operands.name == "S_DENORM_MODE" else 0
    bits, kept = (operands.imm("simm16") & 15) << offset, ~(15 << offset)
    return lambda wave: wave.set_mode(wave.mode._replace(register=wave.mode.register & kept | bits))


def _index_vgprs(operands: Operands) -> Action:
    if not operands.has("src0"):
        return lambda wave: wave.set_mode(wave.mode._replace(indexed=0, shift=0))
    read, named = operands.scalar("src0"), operands.instr.operands[operands.index["src1"]]
    bits = enumerate(("SRC0", "SRC1", "SRC2", "DST"))
    indexed = (
        named.value
        if isinstance(named, Imm)
        else sum(1 << n for n, name in bits if name in str(named))
    )
    return lambda wave: wave.set_mode(wave.mode._replace(indexed=indexed, shift=read(wave) & 255))


_OTHERS: dict[str, Callable[[Operands], Action]] = {
    **dict.fromkeys(["S_BRANCH", "S_SETPC_B64", "S_SWAPPC_B64", "S_ADD_PC_I64"], _jump),
    "S_GETPC_B64": _get_pc,
    "S_ENDPGM": lambda operands: _end,
    "S_TRAP": lambda operands: _trap,
    "S_WAIT_IDLE": lambda operands: Wave.wait_for_all,
    "S_SENDMSG": _message,
    "S_BARRIER": lambda operands: _barrier,
    "S_BARRIER_SIGNAL_IMM": _signal,
    "S_BARRIER_SIGNAL_ISFIRST_IMM": _signal,
    "S_BARRIER_WAIT": _barrier_wait,
    "S_SET_VGPR_MSB": _switch,
    "S_SETREG_B32": _set_register,
    "S_SETREG_IMM32_B32": _set_register,
    "S_GETREG_B32": _get_register,
    "S_DENORM_MODE": _float_mode,
    "S_ROUND_MODE": _float_mode,
    "S_SET_GPR_IDX_ON": _index_vgprs,
    "S_SET_GPR_IDX_OFF": _index_vgprs,
}
