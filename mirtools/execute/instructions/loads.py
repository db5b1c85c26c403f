"""Loads, stores and atomics.

Global memory and scratch are read and written at issue, and only the result arrives later. LDS is
read and written when the access finishes.
"""

import re
from collections.abc import Callable
from functools import cache

import numpy as np

from mirtools.execute.faults import NotModelled
from mirtools.execute.instructions.addresses import Spot, locator, offset_scale, resource
from mirtools.execute.instructions.atomics import Atomic
from mirtools.execute.memory import Memory, Ranged
from mirtools.execute.numbers import Array, fields, registers, signed
from mirtools.execute.operands import Operands, Read
from mirtools.execute.races import ATOMIC, READ, WRITE
from mirtools.execute.wave import LDS, LOADS, SCALAR_LOADS, STORES, Action, Wave, lane_mask

_ADDRESSING = r"(?:_(?:VBUFFER|SADDR|SVS|ST|OFFSET|OFFEN|IDXEN|BOTHEN|IMM|SGPR))*"
_PLAIN = re.compile(
    r"(GLOBAL|BUFFER|SCRATCH|FLAT|DS|S|S_BUFFER)_(LOAD|STORE|READ|WRITE)(?:2|2ST64|_ADDTID)?"
    rf"_([US]?BYTE|[US]?SHORT|DWORD(?:X\d+)?|[BUI]\d+)(_D16(?:_HI)?)?{_ADDRESSING}"
)
_TRANSPOSING = re.compile(r"DS_READ_B(\d+)_TR_B(\d+)|(DS|GLOBAL)_LOAD_TR(\d*)_B(\d+)(?:_SADDR)?")
_MASKED_LDS_ADDRESS = 0x7FFFFFFF

Landing = Callable[[Wave, Array | slice, Array], None]  # the wave, its active lanes, their bytes


def size_of(word: str) -> int:
    """The bytes that an opcode's `UBYTE`, `DWORDX4` or `B128` stands for."""
    if word.startswith("DWORD"):
        return 4 * int(word[6:] or 1)
    return 1 if "BYTE" in word else 2 if "SHORT" in word else int(word[1:]) // 8


def is_signed(word: str) -> bool:
    return word in ("SBYTE", "SSHORT", "I8", "I16")


def decode(operands: Operands) -> Action | None:
    name = operands.name
    if transposing := _TRANSPOSING.fullmatch(name):
        size = int(transposing[1] or transposing[5]) // 8
        return _transposing_load(operands, size, int(transposing[2] or transposing[4] or size))
    plain = _PLAIN.fullmatch(name)
    if plain is None:
        is_atomic = name.startswith("DS_") or ("_ATOMIC_" in name and not name.startswith("S_"))
        return _atomic(operands) if is_atomic else None
    space, verb, word, half = plain.groups()
    if "ADDTID" in name and space != "DS":
        return None
    if space in ("S", "S_BUFFER"):
        return _scalar_load(operands, size_of(word), is_signed(word)) if verb == "LOAD" else None
    if verb in ("STORE", "WRITE"):
        return _store(operands, size_of(word), half == "_D16_HI")
    return _load(operands, size_of(word), _landing(operands, size_of(word), is_signed(word), half))


def _result_name(operands: Operands) -> str:
    return "vdst" if operands.has("vdst") else "vdata"


def _landing(operands: Operands, size: int, extends: bool = False, half: str = "") -> Landing:
    """With ECC on, as on all these CPUs, a load of one half clears the other."""
    register = operands.result(_result_name(operands))
    rows = slice(register.first, register.first + register.dwords)
    if size >= 4:

        def land(wave: Wave, active: Array | slice, data: Array) -> None:
            wave.v[rows, active] = data.view(np.uint32).reshape(-1, register.dwords).T

        return land
    dtype = f"{'i' if extends else 'u'}{size}"
    mask, shift = 0xFFFF if half else 0xFFFFFFFF, 16 * (half == "_D16_HI")

    def land_narrow(wave: Wave, active: Array | slice, data: Array) -> None:
        wave.v[rows, active] = (data.view(dtype).astype(np.uint32).T & mask) << shift

    return land_narrow


def _result_queue(operands: Operands) -> str:
    operands.queue = {"DS": LDS, "FLAT": ""}.get(operands.name.split("_")[0], LOADS)
    return LOADS


def _store_queue(operands: Operands) -> str:
    return STORES if operands.hardware.has_split_counters else LOADS


def _load(operands: Operands, size: int, land: Landing) -> Action:
    locate, queue = locator(operands, size), _result_queue(operands)

    def run(wave: Wave) -> None:
        memory, addresses, in_lds = locate(wave)
        active = wave.active
        if in_lds is None:
            data = memory.read(addresses, size)
            wave.issue(queue, lambda: land(wave, active, data))
        else:
            use = wave.group.use_lds(wave, READ, in_lds, size)
            wave.issue(LDS, lambda: land(wave, active, memory.read(addresses, size)), use)

    return run


def _data(operands: Operands) -> Read:
    """The bytes that each active lane supplies."""
    names = [name for name in ("data0", "data1") if operands.has(name)]
    reads = [operands.rows(name) for name in names or ["vdata"]]

    def read(wave: Wave) -> Array:
        rows = reads[0](wave) if len(reads) == 1 else np.vstack([each(wave) for each in reads])
        data: Array = rows.T[wave.active].copy(order="C").view(np.uint8)
        return data

    return read


def _store(operands: Operands, size: int, is_high: bool) -> Action:
    locate, read, queue = locator(operands, size), _data(operands), _store_queue(operands)
    stored = operands.register("data0" if operands.has("data0") else "vdata")
    first = 2 * (is_high or bool(stored and stored.half == "hi16"))

    def run(wave: Wave) -> None:
        memory, addresses, in_lds = locate(wave)
        data = read(wave)[:, first : first + size] if size < 4 else read(wave).reshape(-1, size)
        if in_lds is None:
            memory.write(addresses, data)
            wave.issue(queue)
        else:
            use = wave.group.use_lds(wave, WRITE, in_lds, size, data)
            wave.issue(LDS, lambda: memory.write(addresses, data), use)

    return _without_masked_lanes(operands, run) if operands.has("addr") else run


def _without_masked_lanes(operands: Operands, store: Action) -> Action:
    """Hardware drops a store outside LDS. Triton uses that on purpose, with one address."""
    read = operands.dword("addr")
    operands.flow.sources.pop()  # it is there already, in front of the data

    def run(wave: Wave) -> None:
        _with_exec(wave, wave.exec & lane_mask(read(wave) != _MASKED_LDS_ADDRESS), store)

    return run


def _with_exec(wave: Wave, mask: int, action: Action) -> None:
    before = wave.exec
    if mask == before:
        action(wave)
        return
    wave.set_exec(mask)
    action(wave)
    wave.set_exec(before)


def _atomic(operands: Operands) -> Action:
    atomic = Atomic(operands.name)
    locate, read = locator(operands, atomic.size), _data(operands)
    returns = operands.desc.num_defs > 0
    queue = _result_queue(operands) if returns else _store_queue(operands)
    first = operands.register(_result_name(operands)) if returns else None
    if returns:
        operands.result(_result_name(operands))

    def land(wave: Wave, active: Array | slice, found: Array) -> None:
        if first:
            wave.v[first.first : first.first + atomic.size // 4, active] = found.view(np.uint32).T

    def apply(wave: Wave, spot: Spot, data: Array) -> Array:
        wave.group.has_atomics = True
        return atomic.apply(spot.memory, spot.addresses, data)

    def run(wave: Wave) -> None:
        spot, data, active = locate(wave), read(wave), wave.active
        if spot.in_lds is None:
            found = apply(wave, spot, data)
            wave.issue(queue, lambda: land(wave, active, found))
        else:
            use = wave.group.use_lds(wave, ATOMIC, spot.in_lds, atomic.size)
            wave.issue(LDS, lambda: land(wave, active, apply(wave, spot, data)), use)

    return run


@cache
def _transposition(lanes: int, size: int, bits: int, is_global: bool) -> Array:
    """For each lane and element, where it is among what the lanes read (rocjitsu's layouts)."""
    count = 8 * size // bits
    lane, n = np.ogrid[:lanes, :count]
    part = lane % 16 // count  # which of the lanes that read a row of 16 has this column
    if lanes == 64:
        origin = lane // 16 * 16 + n * (16 // count) + part
    elif bits == 16 or (bits == 8 and is_global):
        origin = lane // 8 * 8 + n
    elif bits == 8:
        origin = lane // 16 * 16 + 4 * part + n % 4 + n // 4 * 8
    elif is_global:
        raise NotModelled
    else:
        run = 8 if bits == 4 else 4
        origin = lane // 16 * run + n % run + n // run * 2 * run
    order: Array = origin * count + lane % count
    return order


def _transposing_load(operands: Operands, size: int, bits: int) -> Action:
    """Every lane takes part, unless EXEC is 0."""
    order = _transposition(operands.lanes, size, bits, operands.name.startswith("GLOBAL"))
    register = operands.result("vdst")
    rows = slice(register.first, register.first + register.dwords)

    def land(wave: Wave, _: Array | slice, data: Array) -> None:
        if len(data):
            wave.v[rows] = registers(fields(data.view(np.uint32).T, bits).take(order), bits)

    load = _load(operands, size, land)
    return lambda wave: _with_exec(wave, (1 << wave.lanes) - 1 if wave.exec else 0, load)


def _scalar_load(operands: Operands, size: int, extends: bool) -> Action:
    described = resource(operands, "sbase") if "BUFFER" in operands.name else None
    pointer = None if described else operands.scalar("sbase", 64)
    operands.mark(operands.flow.addresses)
    soffset = operands.scalar("soffset") if operands.has("soffset") else lambda wave: 0
    operands.mark(operands.flow.addresses)
    offset, scale = operands.imm("offset"), offset_scale(operands, size)
    write, alignment = operands.set_scalar("sdst"), min(size, 4)
    operands.queue = SCALAR_LOADS

    def run(wave: Wave) -> None:
        memory: Memory = wave.group.memory
        if described:
            base, records, stride = described(wave)
            memory = Ranged(memory, base + records * (stride or 1))
        else:
            assert pointer
            base = pointer(wave)
        address = signed(base + offset + soffset(wave) * scale, 64) & -alignment
        addresses = wave.named["global"] = np.array([address])
        value = int.from_bytes(memory.read(addresses, size).tobytes(), "little", signed=extends)
        wave.issue(SCALAR_LOADS, lambda: write(wave, value))

    return run
