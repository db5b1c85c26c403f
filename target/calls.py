"""What a function that is no kernel may overwrite, by LLVM's calling convention."""

import re
from collections.abc import Iterable
from typing import Final

from mirtools.target.footprint import register_set

# Above the arguments and results, a callee has every other block of eight registers.
_VGPRS = [f"$vgpr{number}" for number in range(32, 256) if number // 8 % 2 == 0]
_SGPRS = [f"$sgpr{number}" for number in range(40, 96) if number // 8 % 2 == 1]
TEMPORARIES: Final = sum(map(register_set, _VGPRS + _SGPRS))

_CALL = re.compile(r"\bs_(swap_?pc|call)_", re.IGNORECASE)


def is_called(name: str, assembly: Iterable[str]) -> bool:
    """Whether a file takes the address of one of its functions, or makes any call.

    LLVM lets such a caller rely on the temporaries that the callee happens not to use.
    """
    return any(f"{name}@" in line or _CALL.search(line) for line in assembly)
