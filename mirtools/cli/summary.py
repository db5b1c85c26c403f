"""What `compile` shows while it works, and the before-and-after table."""

import shutil
import sys
from functools import partial
from threading import Timer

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
_LONG_STEP_SECONDS = 10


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
    """One line that a terminal shows in place. A log is told only of a step that takes long."""

    def __init__(self) -> None:
        self._reminder: Timer | None = None

    def __call__(self, step: str) -> None:
        """`step` is what starts now, or '' once it is over."""
        self.clear()
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1
            # The cursor goes back, so that a message replaces this line.
            print(ascii(step)[1:-1][:width], end="\r", file=sys.stderr, flush=True)
        elif step:
            say = partial(print, f"running {step}", file=sys.stderr, flush=True)
            self._reminder = Timer(_LONG_STEP_SECONDS, say)
            self._reminder.daemon = True
            self._reminder.start()

    def clear(self) -> None:
        if self._reminder:
            self._reminder.cancel()
        if sys.stderr.isatty():
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
