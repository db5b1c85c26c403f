"""Work out the arithmetic in a register's brackets, as in `v[520-512:523-512]` or `v[base+1]`."""

import re

from mirtools.target.assembly.fields import parse_integer

_BRACKETS = re.compile(r"(?<![\w.$])([vsa]|acc|ttmp)\[(?!\d+:\d+\])([^\[\]]{1,200})\]")
_SIGNED_TERM = re.compile(r"([-+]?)([^-+]+)")


def evaluate(text: str, symbols: dict[str, int]) -> int | None:
    """The value of a sum of products; None for anything else, which is left to an assembler."""
    text = "".join(text.split())
    terms = _SIGNED_TERM.findall(text)
    if not terms or "".join(map("".join, terms)) != text:
        return None
    total = 0
    for sign, term in terms:
        product = -1 if sign == "-" else 1
        for factor in term.split("*"):
            value = symbols.get(factor, parse_integer(factor))
            if value is None:
                return None
            product *= value
        total += product
    return total if abs(total) < 1 << 64 else None


def with_plain_registers(line: str, symbols: dict[str, int]) -> str:
    """The line with each register that can be worked out spelled as llc spells it."""

    def plain(match: re.Match[str]) -> str:
        numbers = [evaluate(part, symbols) for part in match[2].split(":")]
        if any(number is None or number < 0 for number in numbers):
            return match[0]
        spelled = ":".join(map(str, numbers))
        return match[1] + (f"[{spelled}]" if ":" in spelled else spelled)

    return _BRACKETS.sub(plain, line)
