"""What `compile` shows while it works, and the before-and-after table."""

import shutil
import sys
import time

from mirtools.driver.result import FunctionResult

_ROWS = {
    "loop_cycles": "modelled loop cycles",
    "loop_clocks": "modelled loop clocks",
    "matrix_efficiency": "matrix efficiency",
    "switches": "VGPR mode switches",
    "delays": "s_delay_alu",
    "instructions": "instructions",
    "vgprs": "VGPRs",
    "spills": "spills",
    "occupancy": "occupancy",
}
_ERASE_LINE = "\r\x1b[K"
_SECONDS_BETWEEN_LINES = 10


def format_table(function: FunctionResult, source: str = "input") -> str:
    """The figures that either side has, those of the `source` beside ours."""
    name = "".join(char if char.isprintable() else "?" for char in function.name)
    lines = [f"@{name}: {function.plan}", f"  {'':22}{source:>7}{'mirtools':>10}"]
    for key, label in _ROWS.items():
        before, after = getattr(function.before, key), getattr(function.after, key)
        change = f"{after / before - 1:+8.0%}" if before and before != after else ""
        if before or after:
            spec = ".0%" if key == "matrix_efficiency" else ""
            lines.append(f"  {label:22}{before:7{spec}}{after:10{spec}}{'' if spec else change}")
    return "\n".join(lines)


class Progress:
    """One line that a terminal shows in place. A log gets it only when the work is long."""

    def __init__(self) -> None:
        self._last_shown = time.monotonic()

    def __call__(self, step: str) -> None:
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            print(_ERASE_LINE + ascii(step)[1:-1][:width], end="", file=sys.stderr, flush=True)
        elif time.monotonic() - self._last_shown > _SECONDS_BETWEEN_LINES:
            self._last_shown = time.monotonic()
            print(f"running {step}", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if sys.stderr.isatty():
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
