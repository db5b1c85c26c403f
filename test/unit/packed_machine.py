"""Run one lane of packed and unpacked gfx950 arithmetic on concrete values.

It is written from the operand layouts alone, and shares nothing with the pass.
"""

import functools
import random
import re
import struct

from mirtools.mir import Imm

FORMATS = {"F32": ("<f", "<I"), "F16": ("<e", "<H")}
FLOAT_OPERATIONS = {
    "ADD": lambda a, b: a + b,
    "MUL": lambda a, b: a * b,
    "FMA": lambda a, b, c: a * b + c,
    "MIN": min,
    "MAX": max,
    "EXP": lambda a: 2**a,
}
INTEGER_OPERATIONS = {
    "ADD": lambda a, b: a + b,
    "SUB": lambda a, b: a - b,
    "MUL_LO": lambda a, b: a * b,
    "MAD": lambda a, b, c: a * b + c,
    "MIN": min,
    "MAX": max,
    "LSHLREV": lambda a, b: b << a % 16,
    "LSHRREV": lambda a, b: b >> a % 16,
    "ASHRREV": lambda a, b: b >> a % 16,
}
OPCODE = re.compile(r"V_(PK_)?(\w+?)_([FIUB](?:16|32))(?:_gfx9)?(?:_(e64|sdwa))?")
JUNK = 0x5A5A


def to_bits(value, kind):
    real, integer = FORMATS[kind]
    return struct.unpack(integer, struct.pack(real, max(-6e4, min(value, 6e4))))[0]


def to_float(bits, kind):
    real, integer = FORMATS[kind]
    return struct.unpack(real, struct.pack(integer, bits))[0]


@functools.cache
def random_dword(seed, kind):
    """Floats lie around 0 and 1, so that a wrong sign or clamp shows."""
    generator = random.Random(seed)
    if kind == "F32":
        return to_bits(generator.uniform(-1.2, 1.2), kind)
    if kind == "F16":
        low, high = (to_bits(generator.uniform(-1.2, 1.2), kind) for _ in range(2))
        return high << 16 | low
    return generator.getrandbits(32)


def compute(operation, kind, inputs, negations, clamp):
    if kind in FORMATS:
        values = [to_float(bits, kind) for bits in inputs]
        values = [-value if flip else value for value, flip in zip(values, negations, strict=True)]
        if operation == "EXP":
            values = [min(values[0], 8)]
        result = FLOAT_OPERATIONS[operation](*values)
        return to_bits(max(0.0, min(result, 1.0)) if clamp else result, kind)
    assert not any(negations)
    signed = kind == "I16"
    values = [bits - 0x10000 if signed and bits >> 15 else bits for bits in inputs]
    result = INTEGER_OPERATIONS[operation](*values)
    if clamp:
        result = max(-0x8000, min(result, 0x7FFF)) if signed else max(0, min(result, 0xFFFF))
    return result & 0xFFFF


def dwords_of(register, count):
    """Names for the first `count` dwords of a register operand."""
    if register.is_virtual:
        first = int(register.subreg.split("_")[0].removeprefix("sub") or 0)
        return [(register.name, first + place) for place in range(count)]
    if register.name == "$vcc":
        return ["vcc_lo", "vcc_hi"]
    return register.name[1:].split("_") if count == 2 else [register.name[1:]]


class Machine:
    def __init__(self, target, kind, seed):
        self.target, self.kind, self.seed = target, kind, seed
        self.written = {}

    def run(self, instructions):
        """The dwords that the instructions write. Other dwords hold seeded random values."""
        for instr in instructions:
            if match := OPCODE.fullmatch(instr.opcode):
                self.step(instr, *match.groups())
        return self.written

    def load(self, name):
        if name in self.written:
            return self.written[name]
        return random_dword(f"{self.seed}{name}", self.kind)

    def half(self, source, kind, high, packed):
        if isinstance(source, Imm):
            assert not (high and source.value), "the high half of a constant is not known"
            return source.value & (0xFFFFFFFF if kind == "F32" else 0xFFFF)
        if kind == "F32":
            return self.load(dwords_of(source, 1 + packed)[high])
        return self.load(dwords_of(source, 1)[0]) >> 16 * high & 0xFFFF

    def step(self, instr, packed, operation, kind, encoding):
        desc = self.target.desc(instr)
        named = {name: instr.operands[place] for name, place in desc.index.items()}
        field = {name: op.value for name, op in named.items() if isinstance(op, Imm)}
        names = [name for name in ("src0", "src1", "src2") if name in named]
        modifiers = [field[f"{name}_modifiers"] for name in names]

        def result(highs, negations):
            inputs = [
                self.half(named[name], kind, bool(high), bool(packed))
                for name, high in zip(names, highs, strict=True)
            ]
            return compute(operation, kind, inputs, negations, field["clamp"])

        if packed:
            low = result([bits & 4 for bits in modifiers], [bits & 1 for bits in modifiers])
            high = result([bits & 8 for bits in modifiers], [bits & 2 for bits in modifiers])
            values = [low, high] if kind == "F32" else [high << 16 | low]
            self.written.update(zip(dwords_of(named["vdst"], len(values)), values, strict=True))
            return
        assert not field.get("omod") and not any(bits & 2 for bits in modifiers)
        (name,) = dwords_of(named["vdst"], 1)
        negations = [bits & 1 for bits in modifiers]
        if kind == "F32":
            assert all(bits < 2 for bits in modifiers)
            self.written[name] = result([0] * len(names), negations)
            return
        preserves = instr.operands[-1].tied_def == 0
        if encoding == "sdwa":
            value = result([{4: 0, 5: 1}[field[f"{name}_sel"]] for name in names], negations)
            writes_high = field["dst_sel"] == 5
            assert preserves == (field["dst_unused"] == 2) == (field["dst_sel"] != 6)
        else:
            value = result([bits & 4 for bits in modifiers], negations)
            writes_high = modifiers[0] & 8
        old = self.load(name) if preserves else JUNK * 0x10001
        self.written[name] = value << 16 | old & 0xFFFF if writes_high else old & ~0xFFFF | value
