"""Write a random kernel's variables, branches and loops as LLVM IR."""

import random

from random_kernels import BUFFERS, OWN_SLOTS, RandomKernel, Statement, walk


class ControlWriter:
    """Writes SSA form. `values` has the present value of each variable.

    A subclass has a method for each kind of simple statement.
    """

    def __init__(self, kernel: RandomKernel) -> None:
        self.kernel = kernel
        self.is_wmma = kernel.cpu == "gfx1250"
        self.lines: list[str] = []
        self.block = "entry"
        self.names = 0
        self.random = random.Random(0)
        self.tile = "<8 x float>" if self.is_wmma else f"<{16 if kernel.tiles == 3 else 4} x float>"
        counts = {"i32": 3, "float": 3, "<8 x half>": 4, self.tile: kernel.tiles}
        self.variables = [(kind, n) for kind, count in counts.items() for n in range(count)]
        self.values: dict[tuple[str, int], str] = {}
        self.uniform = "%trips"
        self.unsettled: set[tuple[str, int]] = set()  # the uses of LDS since the last barrier

    def name(self) -> str:
        self.names += 1
        return f"n{self.names}"

    def emit(self, text: str) -> str:
        name = f"%{self.name()}"
        self.lines.append(f"  {name} = {text}")
        return name

    def do(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def start(self, block: str) -> None:
        self.block = block
        self.lines.append(f"{block}:")

    def pick(self, kind: str) -> tuple[str, int]:
        return self.random.choice([each for each in self.variables if each[0] == kind])

    def get(self, kind: str) -> str:
        return self.values[self.pick(kind)]

    def put(self, kind: str, text: str) -> None:
        self.values[self.pick(kind)] = self.emit(text)

    def address(self, base: str, index: str, space: int = 1) -> str:
        pointer = f"ptr addrspace({space})"
        return f"{pointer} " + self.emit(
            f"getelementptr inbounds <4 x i32>, {pointer} {base}, i32 {index}"
        )

    def index(self) -> str:
        start = self.random.choice([self.uniform, self.uniform, self.get("i32")])
        total = self.emit(f"add i32 {self.emit(f'mul i32 {start}, 37')}, %thread")
        return self.emit(
            f"add i32 {self.emit(f'and i32 {total}, 511')}, {self.random.randrange(512)}"
        )

    def own(self, slot: str | int) -> str:
        row = self.emit(f"mul i32 {slot}, {self.kernel.threads}")
        return self.address("%out", self.emit(f"add i32 {row}, %thread"))

    def module(self) -> str:
        kernel = self.kernel
        self.do("%array = alloca [24 x float], addrspace(5)")
        self.do("%thread = call i32 @llvm.amdgcn.workitem.id.x()")
        if any(each.kind == "private" for each in walk(kernel.statements)):
            self.do("store <24 x float> zeroinitializer, ptr addrspace(5) %array, align 4")
        for kind, n in self.variables:
            table = {"i32": "%integers", "float": "%floats", "<8 x half>": "%halves"}.get(kind)
            at = table and self.address(table, self.emit(f"add i32 %thread, {n * 200}"))
            self.values[kind, n] = self.emit(f"load {kind}, {at}") if at else "zeroinitializer"
        for buffer in range(BUFFERS):
            self.do(f"store <8 x half> {self.get('<8 x half>')}, {self.lds(buffer, '%thread')}")
            self.unsettled.add(("write", buffer))
        self.write(kernel.statements)
        if any(use == "copy" for use, _ in self.unsettled):
            self.barrier()
        slot = OWN_SLOTS
        for (kind, _), value in self.values.items():
            for first in range(0, int(kind[1:3]), 4) if kind == self.tile else [None]:
                lanes = first is not None and ", ".join(f"i32 {first + n}" for n in range(4))
                part = lanes and self.emit(
                    f"shufflevector {kind} {value}, {kind} poison, <4 x i32> <{lanes}>"
                )
                stored = f"<4 x float> {part}" if part else f"{kind} {value}"
                self.do(f"store {stored}, {self.own(slot)}")
                slot += 1
        tables = [
            f"ptr addrspace(1) noalias readonly %{n}" for n in ("floats", "integers", "halves")
        ]
        outputs = [f"ptr addrspace(1) noalias %{name}" for name in ("out", "counters")]
        slots, pointers = BUFFERS * kernel.threads, ", ".join(tables + outputs)
        is_expert = str(kernel.is_expert and self.is_wmma).lower()
        return "\n".join(
            [
                'target triple = "amdgcn-amd-amdhsa"',
                f"@lds = internal addrspace(3) global [{slots} x <4 x i32>] poison",
                f"define amdgpu_kernel void @random({pointers}, i32 %trips) #0 {{",
                "entry:",
                *self.lines,
                "  ret void\n}",
                f'attributes #0 = {{ "target-cpu"="{kernel.cpu}" '
                f'"amdgpu-flat-work-group-size"="{kernel.threads},{kernel.threads}" '
                f'"amdgpu-expert-scheduling-mode"="{is_expert}" }}',
                '!0 = !{!"amdgpu-synchronize-as", !"local"}\n',
            ]
        )

    def write(self, statements: tuple[Statement, ...]) -> None:
        for kind, seed, body in statements:
            self.random = random.Random(seed)
            if kind.endswith("if"):
                self.branch(self.uniform if kind == "if" else self.get("i32"), body)
            elif kind == "main_loop":
                self.loop("%trips", body, True)
            elif kind.endswith("loop"):
                source = self.uniform if kind == "loop" else self.get("i32")
                self.loop(self.emit(f"and i32 {source}, 3"), body, kind == "loop")
            else:
                getattr(self, kind)()

    def merge(self, other: dict[tuple[str, int], str], block: str, last: str) -> None:
        for key, value in self.values.items():
            if value != other[key]:
                self.values[key] = self.emit(
                    f"phi {key[0]} [{value}, %{last}], [{other[key]}, %{block}]"
                )

    def branch(self, on: str, body: tuple[Statement, ...]) -> None:
        bit = self.emit(f"and i32 {on}, {1 << self.random.randrange(2)}")
        taken, otherwise, after = self.name(), self.name(), self.name()
        self.do(f"br i1 {self.emit(f'icmp ne i32 {bit}, 0')}, label %{taken}, label %{otherwise}")
        before, uniform, split = (
            (self.values, self.unsettled),
            self.uniform,
            self.random.randint(1, 5),
        )
        ends = []
        for block, part in (taken, body[:split]), (otherwise, body[split:]):
            self.start(block)
            self.values, self.unsettled = dict(before[0]), set(before[1])
            self.write(part)
            self.do(f"br label %{after}")
            ends.append((self.values, self.unsettled, self.block))
            self.uniform = uniform
        self.start(after)
        self.merge(ends[0][0], ends[0][2], ends[1][2])
        self.unsettled |= ends[0][1]

    def loop(self, trips: str, body: tuple[Statement, ...], is_uniform: bool) -> None:
        head, after, entry, before = self.name(), self.name(), self.block, dict(self.values)
        self.do(f"br i1 {self.emit(f'icmp sgt i32 {trips}, 0')}, label %{head}, label %{after}")
        self.start(head)
        first, uniform, unsettled = len(self.lines), self.uniform, set(self.unsettled)
        counter = f"%{self.name()}"
        carried = {key: f"%{self.name()}" for key in before}
        self.values = dict(carried)
        self.uniform = counter if is_uniform else uniform
        kinds = {each.kind for each in walk(body)}
        uses = {"read": "lds_read", "write": "lds_write", "copy": "copy"}
        self.unsettled |= {(use, n) for use in uses for n in range(BUFFERS) if uses[use] in kinds}
        self.write(body)
        following = self.emit(f"add nsw i32 {counter}, 1")
        goes_on, last = self.emit(f"icmp slt i32 {following}, {trips}"), self.block
        self.do(f"br i1 {goes_on}, label %{head}, label %{after}")
        self.lines[first:first] = [
            f"  {counter} = phi i32 [0, %{entry}], [{following}, %{last}]",
            *[
                f"  {name} = phi {key[0]} [{before[key]}, %{entry}], [{self.values[key]}, %{last}]"
                for key, name in carried.items()
            ],
        ]
        self.start(after)
        self.merge(before, entry, last)
        self.uniform, self.unsettled = uniform, self.unsettled | unsettled
