"""Work out the formulas in the descriptor of a kernel that makes calls.

llc states its register counts through `.set` symbols, such as `max(32, callee.num_vgpr)`, which
may be defined further down. The operators and their precedence are those of llvm-mc.
"""

import operator
import re
from collections import deque
from collections.abc import Callable
from functools import reduce

from mirtools.target.cpus import Cpu

_TOKEN = re.compile(r'"[^"]*"|[\w.$]+|<<|>>|\S')
_LOOSEST_FIRST: tuple[dict[str, Callable[[int, int], int]], ...] = (
    {"+": operator.add, "-": operator.sub},
    {"|": operator.or_, "&": operator.and_, "^": operator.xor},
    {
        "*": operator.mul,
        "/": operator.floordiv,
        "<<": lambda value, bits: value << bits % 64,
        ">>": operator.rshift,
    },
)
_AGPR_ALIGNMENT = 4


class Formulas:
    def __init__(self, cpu: Cpu) -> None:
        self._texts: dict[str, str] = {}
        self._values: dict[str, int] = {}
        self._functions: dict[str, Callable[..., int]] = {
            "max": _largest,
            "or": _union,
            "alignto": _align,
            "totalnumvgprs": lambda agprs, vgprs: (
                _align(vgprs, _AGPR_ALIGNMENT) + agprs if agprs and cpu.has_mfma else vgprs
            ),
            # VCC; on CDNA also the pairs for flat scratch and XNACK, whether used or not.
            "extrasgprs": lambda vcc, _flat, _xnack: 6 if cpu.has_mfma else 2 * bool(vcc),
        }

    def define(self, symbol: str, text: str) -> None:
        """A symbol that is set twice has no one value."""
        self._texts[symbol] = "" if symbol in self._texts else text

    def value(self, text: str) -> int | None:
        """None for what is left to an assembler, such as the distance between two labels."""
        try:
            return self._whole(text)
        except (LookupError, ValueError, TypeError, ZeroDivisionError, RecursionError):
            return None

    def _whole(self, text: str) -> int:
        tokens = deque(_TOKEN.findall(text))
        value = self._binary(tokens, 0)
        if tokens or abs(value) >= 1 << 63:
            raise ValueError(text)
        return value

    def _binary(self, tokens: deque[str], level: int) -> int:
        if level == len(_LOOSEST_FIRST):
            return self._operand(tokens)
        value = self._binary(tokens, level + 1)
        while tokens and tokens[0] in _LOOSEST_FIRST[level]:
            value = _LOOSEST_FIRST[level][tokens.popleft()](value, self._binary(tokens, level + 1))
        return value

    def _operand(self, tokens: deque[str]) -> int:
        token = tokens.popleft()
        if token in ("-", "~"):
            return -self._operand(tokens) - (token == "~")
        if token == "(":
            [value] = self._list(tokens)
            return value
        if tokens and tokens[0] == "(":
            tokens.popleft()
            return self._functions[token](*self._list(tokens))
        if token[0].isdecimal():
            return int(token, 0)
        name = token.strip('"')
        if name not in self._values:
            self._values[name] = self._whole(self._texts[name])
        return self._values[name]

    def _list(self, tokens: deque[str]) -> list[int]:
        values = [self._binary(tokens, 0)]
        while (token := tokens.popleft()) == ",":
            values.append(self._binary(tokens, 0))
        if token != ")":
            raise ValueError(token)
        return values


def _largest(*values: int) -> int:
    return max(values)


def _union(*values: int) -> int:
    return reduce(operator.or_, values)


def _align(value: int, step: int) -> int:
    return -(-value // step) * step
