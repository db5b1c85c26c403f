"""Try two different values on numbers, to tell a wrong rewrite from one that we cannot follow.

Agreement proves nothing. It only keeps `x * 2` against `x + x` from being called refuted.
"""

import random
import re
import struct
from collections.abc import Callable

from mirtools.check.values import Arguments, Value, Values

_TRIALS = 12
_DEEPEST = 24
_DWORD = 0xFFFFFFFF
_LARGEST_FLOAT = 3e38

_INTEGER: dict[str, Callable[..., int]] = {
    "ADD": lambda a, b: a + b,
    "SUB": lambda a, b: a - b,
    "MUL": lambda a, b: a * b,
    "MUL_LO": lambda a, b: a * b,
    "MAD": lambda a, b, c: a * b + c,
    "ADD3": lambda a, b, c: a + b + c,
    "AND": lambda a, b: a & b,
    "OR": lambda a, b: a | b,
    "XOR": lambda a, b: a ^ b,
    "NOT": lambda a: ~a,
    "OR3": lambda a, b, c: a | b | c,
    "AND_OR": lambda a, b, c: a & b | c,
    "LSHL": lambda a, b: a << b % 32,
    "LSHR": lambda a, b: a >> b % 32,
    "LSHLREV": lambda a, b: b << a % 32,
    "LSHRREV": lambda a, b: b >> a % 32,
    "LSHL_ADD": lambda a, b, c: (a << b % 32) + c,
    "LSHL_OR": lambda a, b, c: a << b % 32 | c,
    "ADD_LSHL": lambda a, b, c: a + b << c % 32,
}
_FLOAT: dict[str, Callable[..., float]] = {
    "ADD": lambda a, b: a + b,
    "SUB": lambda a, b: a - b,
    "MUL": lambda a, b: a * b,
    "FMA": lambda a, b, c: a * b + c,
    "FMAC": lambda a, b, c: a * b + c,
}
_OPCODE = re.compile(r"[VS]_(\w+?)_([BIUF])32(?:_e64)?")


class Sampler:
    """Every value that is not the result of simple 32-bit arithmetic is a random number."""

    def __init__(self, values: Values) -> None:
        self._shapes = list(values.shapes)
        self._terms = {value: key for key, value in values.terms.items()}
        self._sums = values.sums
        self._samples: dict[Value, list[int]] = {
            value: [number] * _TRIALS
            for number, value in values.constants.items()
            if type(number) is int
        }

    def agree(self, first: Value, second: Value) -> bool:
        return self._sample(first, _DEEPEST) == self._sample(second, _DEEPEST)

    def _sample(self, value: Value, depth: int) -> list[int]:
        if value not in self._samples and value in self._sums and depth:
            number, addends = self._sums[value]
            parts = [
                [factor * x for x in self._sample(item, depth - 1)] for item, factor in addends
            ]
            self._samples[value] = [
                number + sum(trial) & _DWORD for trial in zip(*parts, strict=True)
            ]
        if value not in self._samples:
            shape, arguments = self._terms.get(value, (None, ()))
            computed = None if shape is None or not depth else self._apply(shape, arguments, depth)
            self._samples[value] = computed or _random_samples(value)
        return self._samples[value]

    def _apply(self, shape: int, arguments: Arguments, depth: int) -> list[int] | None:
        match self._shapes[shape]:
            case (str(name), (), tuple(sources), _) if opcode := _OPCODE.fullmatch(name):
                is_float = opcode[2] == "F"
                operation = (_FLOAT if is_float else _INTEGER).get(opcode[1])
            case _:
                return None
        if operation is None:
            return None
        count = operation.__code__.co_argcount
        modifiers = [bits for bits, _ in sources[:count]]
        if len(sources) < count or any(bits > (3 if is_float else 0) for bits in modifiers):
            return None
        trials = zip(*(self._sample(item, depth - 1) for item in arguments[:count]), strict=True)
        if is_float:
            return [_bits(operation(*map(_real, trial, modifiers))) for trial in trials]
        return [int(operation(*trial)) & _DWORD for trial in trials]


def _random_samples(seed: Value) -> list[int]:
    """Half are any bits, and half are floats near 1, whose sums do not hide a small term."""
    generator = random.Random(str(seed))
    return [
        generator.getrandbits(32) if trial % 2 else _bits(generator.uniform(-2, 2))
        for trial in range(_TRIALS)
    ]


def _real(bits: int, modifiers: int) -> float:
    number: float = struct.unpack("<f", struct.pack("<I", bits))[0]
    number = abs(number) if modifiers & 2 else number
    return -number if modifiers & 1 else number


def _bits(number: float) -> int:
    limited = number if abs(number) < _LARGEST_FLOAT else _LARGEST_FLOAT
    return int.from_bytes(struct.pack("<f", limited), "little")
