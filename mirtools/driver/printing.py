"""The listings of -print-before, -print-after and -print-changed."""

from collections.abc import Callable
from dataclasses import dataclass

from mirtools.mir import MachineFunction
from mirtools.mir.writer import format_body


@dataclass(frozen=True)
class Printer:
    """An observer of passes. `before` and `after` hold pass names, or `all`."""

    write: Callable[[str], None]
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    changed: bool = False

    def __call__(self, name: str, old: MachineFunction, new: MachineFunction) -> None:
        if name in self.before or "all" in self.before:
            self.write(f"# *** IR Dump Before {name} on {old.name} ***\n{format_body(old)}")
        if name in self.after or "all" in self.after:
            self.write(f"# *** IR Dump After {name} on {new.name} ***\n{format_body(new)}")
        if self.changed:
            self.write(_difference(name, old, new))


def _difference(name: str, old: MachineFunction, new: MachineFunction) -> str:
    from difflib import unified_diff

    sides = [format_body(function).splitlines(keepends=True) for function in (old, new)]
    if sides[0] == sides[1]:
        return f"# *** IR Dump After {name} on {new.name} omitted because no change ***"
    lines = unified_diff(sides[0], sides[1], f"before {name}", f"after {name}")
    return f"# *** IR Dump After {name} on {new.name} ***\n{''.join(lines)}"
