"""Instructions that move values between lanes or registers."""

from collections.abc import Callable

import numpy as np

from mirtools.execute.faults import Fatal, NotModelled
from mirtools.execute.instructions.modifiers import HIGH
from mirtools.execute.numbers import Array
from mirtools.execute.operands import Operands, Read
from mirtools.execute.wave import LDS, Action, Wave


def decode(operands: Operands) -> Action | None:
    return _TABLE[operands.name](operands) if operands.name in _TABLE else None


def _read_lane(operands: Operands) -> Action:
    read = operands.dword("src0")
    chosen = operands.scalar("src1") if operands.has("src1") else _first_active
    write = operands.set_scalar("vdst")
    return lambda wave: write(wave, int(read(wave)[chosen(wave) % wave.lanes]))


def _first_active(wave: Wave) -> int:
    return max((wave.exec & -wave.exec).bit_length() - 1, 0)


def _write_lane(operands: Operands) -> Action:
    read, chosen = operands.scalar("src0"), operands.scalar("src1")
    row = operands.result("vdst").first

    def run(wave: Wave) -> None:
        wave.v[row, chosen(wave) % wave.lanes] = read(wave)

    return run


def _swap(operands: Operands, distance: int) -> Action:
    """vdst's upper lanes of each pair of `distance` lanes change places with src0's lower."""
    first, second = operands.dword("vdst"), operands.dword("src0")
    write_first, write_second = operands.set_rows("vdst"), operands.set_rows("src0")
    lane = np.arange(operands.lanes)
    is_upper = lane & distance != 0 if distance else np.ones(operands.lanes, bool)
    is_lower = ~is_upper if distance else is_upper

    def run(wave: Wave) -> None:
        a, b = first(wave), second(wave)
        a, b = np.where(is_upper, b[lane ^ distance], a), np.where(is_lower, a[lane ^ distance], b)
        write_first(wave, a)
        write_second(wave, b)

    return run


def _permute_rows(operands: Operands) -> Action:
    """Each lane picks a lane of its row of 16, or for `x` of the other row."""
    read, lane = operands.dword("src0"), np.arange(operands.lanes)
    row = lane & ~15 ^ 16 * ("X16" in operands.name)
    if "_VAR_" in operands.name:
        selectors = operands.dword("src1")
    else:
        low, high = operands.scalar("src1"), operands.scalar("src2")

        def selectors(wave: Wave, /) -> Array:
            return np.where(lane & 8, high(wave), low(wave)) >> 4 * (lane & 7)

    fetches_inactive = bool(operands.imm("src0_modifiers") & HIGH)
    writes_zero = operands.imm("src1_modifiers") & HIGH
    old, write = operands.register("vdst"), operands.set_rows("vdst")
    assert old

    def run(wave: Wave) -> None:
        chosen = row | selectors(wave) & 15
        otherwise = 0 if writes_zero else wave.v[old.first]
        write(
            wave, np.where(wave.enabled[chosen] | fetches_inactive, read(wave)[chosen], otherwise)
        )

    return run


def _through_lds(operands: Operands, compute: Read) -> Action:
    """These use the LDS's crossbar, and so arrive in its queue."""
    row = operands.result("vdst").first
    operands.queue = LDS

    def run(wave: Wave) -> None:
        values, enabled = compute(wave), wave.enabled
        wave.issue(LDS, lambda: np.copyto(wave.v[row], values, where=enabled))

    return run


def _permute(operands: Operands) -> Action:
    address, read, offset = operands.dword("addr"), operands.dword("data0"), operands.imm("offset")
    pulls, fetches_inactive = "BPERMUTE" in operands.name, "_FI_" in operands.name

    def compute(wave: Wave) -> Array:
        other = (address(wave) + offset >> 2) % wave.lanes
        if pulls:
            pulled: Array = (read(wave) * (wave.enabled | fetches_inactive))[other]
            return pulled
        values = np.zeros(wave.lanes, np.uint32)
        values[other[wave.active]] = read(wave)[wave.active]
        return values

    return _through_lds(operands, compute)


def _swizzle(operands: Operands) -> Action:
    read, code, lane = operands.dword("addr"), operands.imm("offset"), np.arange(operands.lanes)
    if code >= 0xC000:
        raise NotModelled("a rotating or FFT swizzle")
    if code & 0x8000:
        other = lane & ~3 | code >> 2 * (lane & 3) & 3
    else:
        other = lane & 32 | (lane & code | code >> 5) & 31 ^ code >> 10 & 31
    return _through_lds(operands, lambda wave: (read(wave) * wave.enabled)[other])


def _move_relative(operands: Operands) -> Action:
    """M0 is added to the number of the source (`s`), the destination (`d`) or both."""
    sides = operands.name.split("_")[1].removeprefix("MOVREL")
    index, read = operands.scalar("m0"), operands.dword("src0")
    origin, row = operands.register("src0"), operands.result("vdst").first
    vgprs = operands.program.launch.registers["vgpr"]

    def moved(wave: Wave, first: int) -> Array:
        if first + index(wave) >= vgprs:
            raise Fatal("descriptor", f"M0 leads beyond the {vgprs} VGPRs of the kernel descriptor")
        register: Array = wave.v[first + index(wave)]
        return register

    def run(wave: Wave) -> None:
        values = moved(wave, origin.first) if origin and "S" in sides else read(wave)
        np.copyto(moved(wave, row) if "D" in sides else wave.v[row], values, where=wave.enabled)

    return run


def _move_scalar_relative(operands: Operands) -> Action:
    index, read = operands.scalar("m0"), operands.scalar("src0", 64)
    origin, result = operands.register("src0"), operands.result("sdst")
    moves_source = "MOVRELS" in operands.name
    sgprs = operands.program.launch.registers["sgpr"]

    def run(wave: Wave) -> None:
        first = (origin if origin and moves_source else result).first + index(wave)
        if first + result.dwords > sgprs:
            raise Fatal("descriptor", f"M0 leads beyond the {sgprs} SGPRs of the kernel descriptor")
        value = wave.s[first] | wave.s[first + 1] << 32 if moves_source else read(wave)
        for at in range(result.dwords):
            wave.s[(result.first if moves_source else first) + at] = value >> 32 * at & 0xFFFFFFFF

    return run


_TABLE: dict[str, Callable[[Operands], Action]] = {
    "V_READLANE_B32": _read_lane,
    "V_READFIRSTLANE_B32": _read_lane,
    "V_WRITELANE_B32": _write_lane,
    "V_SWAP_B32": lambda operands: _swap(operands, 0),
    "V_PERMLANE16_SWAP_B32": lambda operands: _swap(operands, 16),
    "V_PERMLANE32_SWAP_B32": lambda operands: _swap(operands, 32),
    **{f"V_PERMLANE{x}16_{var}B32": _permute_rows for x in ("", "X") for var in ("", "VAR_")},
    **{f"DS_{name}_B32": _permute for name in ("PERMUTE", "BPERMUTE", "BPERMUTE_FI")},
    "DS_SWIZZLE_B32": _swizzle,
    **{f"V_MOVREL{sides}_B32": _move_relative for sides in ("S", "D", "SD")},
    **{f"S_MOVREL{side}_B{bits}": _move_scalar_relative for side in "SD" for bits in (32, 64)},
}
