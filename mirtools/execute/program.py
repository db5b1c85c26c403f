"""A kernel and the functions beside it, laid out in one list and decoded when first reached."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from mirtools.execute import instructions
from mirtools.execute.faults import NotModelled, Place
from mirtools.execute.launch import CODE_BASE, IMAGE_BASE, Launch
from mirtools.execute.operands import Operands
from mirtools.execute.symbols import variables
from mirtools.execute.wave import SCALARS, Mode, Op, Slots
from mirtools.mir import MachineFunction, MachineInstr, MirError, Position
from mirtools.target.assembly import Code

_LITERAL = re.compile(r"lit(?:64)?\((-?\w+)\)")
_RELOCATION = re.compile(r'"?([^"@]+)"?@(gotpc)?rel(?:32@(lo|hi)|64)?(\+\d+)?')
_DISTANCE = re.compile(r"\(?([\w.$]+)-[\w.$]+\)?(?:&4294967295|(>>32))?")


def kernel_names(code: Code) -> list[str]:
    """Without any descriptor, every function with an `s_endpgm` is a kernel."""
    if not code.is_assembly:
        note = "to get assembly, run: mirtools compile FILE -o FILE.s"
        raise MirError("only final code can be run", Position(code.module.path), note)
    functions = code.module.functions
    names = [each.name for each in functions if each.name in code.descriptors] or [
        each.name for each in functions if any(instr.opcode == "S_ENDPGM" for instr in each.walk())
    ]
    if not names:
        raise MirError("there is no kernel to run", Position(code.module.path))
    return names


class Program:
    def __init__(self, code: Code, kernel: str | None = None) -> None:
        self.code = code
        self.path = code.module.path
        self.target = code.target
        self.name = _chosen(code, kernel)
        self.launch = Launch.of(code, self.name)
        self.functions = {function.name: function for function in code.module.functions}
        self.instructions: list[tuple[MachineFunction, MachineInstr]] = []
        self.starts: dict[tuple[str, int], int] = {}  # of each block
        self.entries: dict[str, int] = {}
        for function in code.module.functions:
            self.entries[function.name] = len(self.instructions)
            for block in function.blocks:
                self.starts[function.name, block.number] = len(self.instructions)
                self.instructions += [(function, instr) for instr in block]
        self.ops: dict[Mode, dict[int, Op]] = defaultdict(dict)

    @cached_property
    def _symbols(self) -> tuple[dict[str, int], bytes]:
        """The address of each, and their image: a table of those addresses, then the variables."""
        defined = variables(self.code.lines)
        addresses = {name: CODE_BASE + entry for name, entry in self.entries.items()}
        data = bytearray(8 * (len(addresses) + len(defined)))
        for name, contents in defined.items():
            data += bytes(-len(data) % 256)
            addresses[name] = IMAGE_BASE + len(data)
            data += contents
        struct.pack_into(f"<{len(addresses)}Q", data, 0, *addresses.values())
        return addresses, bytes(data) + bytes(64)

    @property
    def image(self) -> bytes:
        return self._symbols[1]

    def place(self, position: int) -> Place:
        return Place.of(self.instructions[min(position, len(self.instructions) - 1)][1])

    def decode(self, position: int, mode: Mode) -> Op:
        function, instr = self.instructions[position]
        operands = Operands(self, function, instr, mode)
        run = instructions.decode(operands)
        flows = operands.flows
        reads = _bit_set(slots for flow in flows for slots in flow.sources)
        writes = _bit_set(slots for flow in flows for slots in flow.results)
        op = Op(run, reads | writes, reads, writes, operands.queue, flows, instr)
        self.ops[mode][position] = op
        return op

    def evaluate(self, text: str, function: MachineFunction) -> int:
        """An operand that names code. Every `s_getpc` gives CODE_BASE, from which this counts."""
        if literal := _LITERAL.fullmatch(text):
            return int(literal[1], 0)
        addresses = self._symbols[0]
        if (symbol := _RELOCATION.fullmatch(text)) and symbol[1] in addresses:
            in_table = IMAGE_BASE + 8 * list(addresses).index(symbol[1])
            # The addend includes the distance from the `s_getpc` to this literal.
            addend = int(symbol[4] or 0) - (12 if symbol[3] == "hi" else 4)
            value = (in_table if symbol[2] else addresses[symbol[1]]) - CODE_BASE
            value += (
                addend if addend >= 0 and symbol[1] not in self.entries and not symbol[2] else 0
            )
            return value >> 32 if symbol[3] == "hi" else value
        if distance := _DISTANCE.fullmatch(text):
            for block in self.code.bodies[function.name].blocks:
                if block.label == distance[1]:
                    return 0 if distance[2] else self.starts[function.name, block.number]
        raise NotModelled(f"the value of '{text[:60]}'")

    def spell(self, slots: int) -> str:
        """The lowest of a set of registers."""
        slot = (slots & -slots).bit_length() - 1
        row, vgprs = slot - SCALARS, self.launch.registers["vgpr"]
        return f"s{slot}" if row < 0 else f"v{row}" if row < vgprs else f"a{row - vgprs}"


def _bit_set(groups: Iterable[Slots]) -> int:
    bits = 0
    for slots in groups:
        if slots:
            bits |= (1 << len(slots)) - 1 << slots[0]
    return bits


def _chosen(code: Code, kernel: str | None) -> str:
    names = kernel_names(code)
    if kernel in names or (kernel is None and len(names) == 1):
        return kernel or names[0]
    problem = f"there is no kernel '{kernel}'" if kernel else "there are several kernels"
    raise MirError(problem, Position(code.module.path), f"name one of: {', '.join(names[:20])}")
