"""Atomic operations, on global memory or LDS."""

import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from mirtools.execute.faults import NotModelled
from mirtools.execute.memory import Memory
from mirtools.execute.numbers import DTYPES, Array, larger, smaller

# Each takes the value in memory, then the instruction's data.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["ADD", "PK_ADD"], operator.add),
    "SUB": operator.sub,
    "RSUB": lambda old, a: a - old,
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
    **dict.fromkeys(["MIN", "SMIN", "UMIN", "FMIN"], smaller),
    **dict.fromkeys(["MAX", "SMAX", "UMAX", "FMAX"], larger),
    **dict.fromkeys(["SWAP", "WRXCHG"], lambda old, a: a),
    "INC": lambda old, a: np.where(old >= a, 0, old + 1),
    "DEC": lambda old, a: np.where((old == 0) | (old > a), a, old - 1),
    "COND_SUB": lambda old, a: np.where(old >= a, old - a, old),
    **dict.fromkeys(["CSUB", "SUB_CLAMP"], lambda old, a: np.where(old >= a, old - a, 0)),
    **dict.fromkeys(["CMPSWAP", "CMPSTORE"], lambda old, a, b: np.where(old == b, a, old)),
    "CMPST": lambda old, a, b: np.where(old == a, b, old),
    "MSKOR": lambda old, a, b: old & ~a | b,
}
_NAME = re.compile(
    rf"(?:DS|[A-Z]+_ATOMIC)_({'|'.join(_OPERATIONS)})(?:_RTN)?(_X2|_B?[BFIU]\d+)?"
    r"(?:_(?:VBUFFER|SADDR|OFFSET|OFFEN|IDXEN|BOTHEN|RTN))*"
)


class Atomic:
    def __init__(self, opcode: str) -> None:
        match = _NAME.fullmatch(opcode)
        if match is None:
            raise NotModelled
        name, kind = match[1], (match[2] or "_")[1:].lower()
        if kind in ("", "x2"):
            letter = {"SM": "i", "FM": "f"}.get(name[:2], "u")
            kind = letter + ("64" if kind else "32")
        self.function = _OPERATIONS[name]
        self.dtype = DTYPES[kind]
        self.size = max(self.dtype.itemsize, 4)

    def apply(self, memory: Memory, addresses: Array, data: Array) -> Array:
        """Lane by lane where addresses repeat. Returns what each lane found."""
        distinct, cells = np.unique(addresses, return_inverse=True)
        values = memory.read(distinct, self.size).view(self.dtype)
        operands = [
            each.copy().view(self.dtype) for each in np.hsplit(data, data.shape[1] // self.size)
        ]
        found = values[cells]
        rounds = (
            [slice(None)]
            if len(distinct) == len(cells)
            else [slice(n, n + 1) for n in range(len(cells))]
        )
        for lanes in rounds:
            old = found[lanes] = values[cells[lanes]]
            values[cells[lanes]] = self.function(old, *[each[lanes] for each in operands])
        memory.write(distinct, values.view(np.uint8))
        return np.asarray(found.view(np.uint8))
