"""Run a whole grid on NumPy arrays."""

from collections.abc import Sequence
from itertools import product
from math import prod
from numbers import Integral

import numpy as np

from mirtools.execute.faults import Fault, KernelFault
from mirtools.execute.launch import TRITON_POINTERS, Argument, Dispatch, Triple
from mirtools.execute.memory import MOST_BUFFERS, Bytes, GlobalMemory, buffer_base
from mirtools.execute.numbers import Array
from mirtools.execute.program import Program
from mirtools.execute.wave import SCALAR_LOADS
from mirtools.execute.workgroup import EARLY, LATE, Findings, Limits, Timing, Workgroup
from mirtools.mir import MirError, Position

_MOST_THREADS = 1024


def triple(sizes: int | Sequence[int], what: str) -> Triple:
    listed = list(sizes) if isinstance(sizes, Sequence) else [sizes]
    if not 1 <= len(listed) <= 3 or not all(isinstance(n, Integral) and n >= 0 for n in listed):
        raise MirError(f"{what} must be one to three whole numbers, not {sizes!r}")
    x, y, z = [*map(int, listed), 1, 1][:3]
    return x, y, z


def check_launch(program: Program, workgroup: Triple, lds_bytes: int) -> None:
    """`lds_bytes` is what the launch adds."""
    where = Position(program.path)
    most = program.launch.metadata.get(".max_flat_workgroup_size", _MOST_THREADS)
    if not 0 < prod(workgroup) <= min(most, _MOST_THREADS):
        message = f"a workgroup of @{program.name} has 1 to {most} threads, not {prod(workgroup)}"
        raise MirError(message, where)
    room = program.target.hardware.lds_bytes - program.launch.static_lds_bytes
    if not 0 <= lds_bytes <= room:
        raise MirError(f"the launch can add 0 to {room} bytes of LDS, not {lds_bytes}", where)


def scalar_bytes(value: object, size: int) -> bytes:
    """A Python number takes the argument's size; anything else must have it. Raises ValueError."""
    if isinstance(value, int):
        if not -(1 << 8 * size - 1) <= value < 1 << 8 * size:
            raise ValueError(f"{value} does not fit in {size} bytes")
        return (value % (1 << 8 * size)).to_bytes(size, "little")
    if type(value) is float and size in (2, 4, 8):
        value = np.array(value, f"f{size}")
    data = value.tobytes() if isinstance(value, np.generic | np.ndarray) else value
    if not isinstance(data, bytes) or len(data) != size:
        raise ValueError(f"expected a number or bytes of size {size}, not {value!r:.60}")
    return data


class _Buffer(Bytes):
    """A copy of the bytes of some arrays that overlap, so that a run can be undone."""

    def __init__(self, index: int, array: Array) -> None:
        self.arrays = [array]
        self.low, self.high = np.lib.array_utils.byte_bounds(array)
        self.group: Workgroup | None = None
        super().__init__(f"argument {index}", np.zeros(0, np.uint8))

    def absorb(self, other: "_Buffer") -> None:
        self.arrays += other.arrays
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)

    def _view(self, array: Array) -> Array:
        start = array.ctypes.data - self.low if array.size else 0
        return np.ndarray(array.shape, array.dtype, self.data, start, array.strides)

    def load(self) -> None:
        super().__init__(self.name, np.zeros(self.high - self.low, np.uint8))
        self.is_written = False
        for array in self.arrays:
            self._view(array)[...] = array

    def save(self) -> None:
        for array in self.arrays:
            if self.is_written and array.flags.writeable:
                array[...] = self._view(array)

    def read(self, addresses: Array, size: int) -> Array:
        """LLVM widens a scalar load past the end of what is needed."""
        is_scalar = self.group and self.group.running.op.queue == SCALAR_LOADS
        left = len(self.data) - int(addresses[0]) if is_scalar else size
        if 0 < left < size:
            return np.pad(super().read(addresses, left), ((0, 0), (0, size - left)))
        return super().read(addresses, size)

    def write(self, addresses: Array, data: Array) -> None:
        if not any(array.flags.writeable for array in self.arrays):
            raise MirError(f"the kernel writes to {self.name}, which is read-only")
        self.is_written = True
        super().write(addresses, data)


def _buffers(arguments: list[Argument], values: list[object]) -> list[_Buffer]:
    found = [
        _Buffer(index, value)
        for index, (argument, value) in enumerate(zip(arguments, values, strict=True))
        if argument.kind == "global_buffer" and isinstance(value, np.ndarray)
    ]
    merged: list[_Buffer] = []
    for buffer in sorted(found, key=lambda each: each.low):
        if merged and buffer.low < merged[-1].high:
            merged[-1].absorb(buffer)
        else:
            merged.append(buffer)
    if len(merged) > MOST_BUFFERS:
        raise MirError(f"at most {MOST_BUFFERS} arrays can be given")
    return sorted(merged, key=lambda each: each.name)


def _argument_bytes(
    program: Program, argument: Argument, value: object, buffers: list[_Buffer]
) -> bytes:
    if argument.kind == "global_buffer" and isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            raise ValueError("expected an array of numbers")
        number = next(n for n, each in enumerate(buffers) if any(a is value for a in each.arrays))
        value = buffer_base(number) + (value.ctypes.data - buffers[number].low if value.size else 0)
    elif argument.kind == "global_buffer":
        if not (value is None or (isinstance(value, int) and value == 0)):
            raise ValueError(f"expected a NumPy array or None, not {value!r:.60}")
        value = 0
    elif argument.kind == "dynamic_shared_pointer":
        value = program.launch.static_lds_bytes + (value if isinstance(value, int) else 0)
    elif isinstance(value, np.integer):
        value = int(value)
    return scalar_bytes(value, argument.size)


def _complete(program: Program, given: Sequence[object]) -> list[object]:
    launch, where = program.launch, Position(program.path)
    if not launch.metadata:
        raise MirError(f"no .amdgpu_metadata describes the arguments of @{program.name}", where)
    missing = launch.arguments[len(given) :]
    may_omit = 0 if ".language" in launch.metadata else TRITON_POINTERS
    are_null = len(missing) in (0, may_omit) and all(a.kind == "global_buffer" for a in missing)
    if len(given) > len(launch.arguments) or not are_null:
        message = f"@{program.name} takes {len(launch.arguments)} arguments, not {len(given)}"
        raise MirError(message, where)
    return [*given, *[None] * len(missing)]


def run_grid(
    program: Program,
    grid: int | Sequence[int],
    given: Sequence[object],
    lds_bytes: int,
    workgroup: int | Sequence[int] | None,
    limits: Limits,
    timings: Sequence[Timing] = (EARLY, LATE),
) -> None:
    """Every timing starts from the arrays as given, and the first one's result is kept."""
    launch = program.launch
    shape = launch.workgroups[0] if workgroup is None else triple(workgroup, "a workgroup's size")
    check_launch(program, shape, lds_bytes)
    dispatch = Dispatch(triple(grid, "the grid"), shape, launch.static_lds_bytes + lds_bytes)
    values = _complete(program, given)
    buffers = _buffers(launch.arguments, values)
    data = bytearray(launch.arguments_size)
    for index, (argument, value) in enumerate(zip(launch.arguments, values, strict=True)):
        try:
            encoded = _argument_bytes(program, argument, value, buffers)
        except ValueError as error:
            raise MirError(f"argument {index} of @{program.name}: {error}") from None
        data[argument.offset : argument.offset + argument.size] = encoded
    findings = Findings()
    for timing in reversed(timings):
        memory = GlobalMemory(
            [launch.runtime_memory(bytes(data), dispatch, program.image), *buffers]
        )
        for buffer in buffers:
            buffer.load()
        for z, y, x in product(*map(range, reversed(dispatch.grid))):
            group = Workgroup(program, memory, dispatch, (x, y, z), timing, limits, findings)
            for buffer in buffers:
                buffer.group = group
            group.run()
            if findings.faults:
                faults: list[Fault] = list(findings.faults.values())
                raise KernelFault(faults, (x, y, z))
    for buffer in buffers:
        buffer.save()
