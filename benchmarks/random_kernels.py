"""Seeded random kernels, as LLVM IR: loops with LDS, fences, barriers, copies, divergence and
matrix instructions. Each is free of races, so its result does not depend on timing.

A kernel is a tree of statements, any of which can be deleted. Barriers are added as it is written.
"""

import random
from typing import NamedTuple

CPUS = ("gfx1250", "gfx950", "gfx942")
TABLE_SIZE = 1024  # of each input, in elements of 16 bytes
OWN_SLOTS = 4  # of 16 bytes, which a thread stores to and loads from
MOST_RESULTS = 256  # likewise, for the variables' last values
_BUFFERS = 3  # in LDS, each with 16 bytes for each thread

_ANYWHERE = ["integer"] * 3 + ["real"] * 3 + ["halves", "wide", "packed", "convert", "load", "load"]
_ANYWHERE += ["buffer_load", "store", "reload", "atomic", "private", "rescale", "scalar"]
_CONVERGED = ["matrix"] * 8 + ["lds_read"] * 4 + ["lds_write"] * 3 + ["copy", "lanes", "barrier"]


class Statement(NamedTuple):
    kind: str
    seed: int
    body: tuple["Statement", ...] = ()


class RandomKernel(NamedTuple):
    """Its arguments are: floats, integers, halves, output, counters, and the number of trips."""

    cpu: str
    waves: int
    tiles: int  # accumulators
    is_expert: bool
    statements: tuple[Statement, ...]

    @property
    def threads(self) -> int:
        return self.waves * (32 if self.cpu == "gfx1250" else 64)

    def ir(self) -> str:
        return _Writer(self).module()


def random_kernel(seed: int) -> RandomKernel:
    choose = random.Random(seed)

    def block(length: int, depth: int, is_converged: bool) -> tuple[Statement, ...]:
        return tuple(statement(depth, is_converged) for _ in range(length))

    def statement(depth: int, is_converged: bool) -> Statement:
        number = choose.getrandbits(32)
        if depth < 3 and choose.random() < nesting:
            kind = choose.choice(["divergent_if", "divergent_if", "divergent_loop", "if", "loop"])
            stays = is_converged and not kind.startswith("divergent")
            return Statement(kind, number, block(choose.randint(1, 5), depth + 1, stays))
        return Statement(choose.choice(others + _CONVERGED * is_converged), number)

    nesting = choose.choice([0, 0, 0.05, 0.15])
    others = choose.sample(_ANYWHERE, choose.randint(4, len(_ANYWHERE)))
    tiles = choose.choice([1, 2, 2, 3, 4, 4, 6, 8, 8, 34])
    loop = block(choose.randint(6, 28), 1, True)
    loop += (Statement("all_tiles", choose.getrandbits(32)),) * (choose.random() < 0.6 or tiles > 8)
    main = Statement("main_loop", 0, tuple(choose.sample(loop, len(loop))))
    statements = (
        *block(choose.randint(0, 4), 1, True),
        main,
        *block(choose.randint(0, 4), 1, True),
    )
    return RandomKernel(
        CPUS[seed % 3], choose.choice([2, 2, 3]), tiles, choose.random() < 0.6, statements
    )


class _Writer:
    """Writes SSA form. `values` has the present value of each variable."""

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
        if any(each.kind == "private" for each in _walk(kernel.statements)):
            self.do("store <24 x float> zeroinitializer, ptr addrspace(5) %array, align 4")
        for kind, n in self.variables:
            table = {"i32": "%integers", "float": "%floats", "<8 x half>": "%halves"}.get(kind)
            at = table and self.address(table, self.emit(f"add i32 %thread, {n * 200}"))
            self.values[kind, n] = self.emit(f"load {kind}, {at}") if at else "zeroinitializer"
        for buffer in range(_BUFFERS):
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
        slots, pointers = _BUFFERS * kernel.threads, ", ".join(tables + outputs)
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
        kinds = {each.kind for each in _walk(body)}
        uses = {"read": "lds_read", "write": "lds_write", "copy": "copy"}
        self.unsettled |= {(use, n) for use in uses for n in range(_BUFFERS) if uses[use] in kinds}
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

    def integer(self) -> None:
        operation = self.random.choice(["add", "sub", "xor", "mul"])
        mixed = self.emit(f"lshr i32 {self.get('i32')}, {self.random.randrange(9)}")
        odd = self.emit(f"or i32 {self.random.choice([self.uniform, self.get('i32')])}, 1")
        self.put("i32", f"{operation} i32 {mixed}, {odd}")

    def wide(self) -> None:
        a, b = (self.emit(f"zext i32 {self.get('i32')} to i64") for _ in range(2))
        total = self.emit(f"add i64 {self.emit(f'mul i64 {a}, {b}')}, 81985529216486895")
        self.put("i32", f"trunc i64 {self.emit(f'lshr i64 {total}, 19')} to i32")

    def scalar(self) -> None:
        at = self.address("%integers", self.emit(f"and i32 {self.uniform}, 255"))
        self.uniform = self.emit(f"load i32, {at}")

    def real(self) -> None:
        a, b = f"float {self.get('float')}", self.get("float")
        half = self.emit(f"fmul {a}, 0.5")
        small = self.emit(f"call float @llvm.minnum.f32({a}, float 1.0)")
        choices = [
            f"call float @llvm.fma.f32(float {b}, float -0.5, float {half})",
            f"call float @llvm.maxnum.f32(float {half}, float {b})",
            f"call float @llvm.amdgcn.exp2.f32(float {small})",
            f"fsub float {half}, {b}",
            f"fdiv {a}, 3.0",
        ]
        self.put("float", self.random.choice(choices))

    def convert(self) -> None:
        element = self.emit(
            f"extractelement {self.tile} {self.get(self.tile)}, i32 {self.random.randrange(4)}"
        )
        self.put("float", f"call float @llvm.amdgcn.fract.f32(float {element})")
        narrow = self.emit(f"fptrunc float {self.get('float')} to half")
        old, place = self.get("<8 x half>"), self.random.randrange(8)
        self.put("<8 x half>", f"insertelement <8 x half> {old}, half {narrow}, i32 {place}")

    def halves(self) -> None:
        half = self.emit(f"fmul <8 x half> {self.get('<8 x half>')}, splat (half 0xH3800)")
        self.put("<8 x half>", f"fsub <8 x half> {half}, {self.get('<8 x half>')}")

    def splat(self, value: str) -> str:
        one = self.emit(f"insertelement {self.tile} poison, float {value}, i32 0")
        mask = self.tile.replace("float", "i32")
        return self.emit(
            f"shufflevector {self.tile} {one}, {self.tile} poison, {mask} zeroinitializer"
        )

    def rescale(self) -> None:
        key = self.pick(self.tile)
        factor = self.splat(
            self.emit(f"call float @llvm.amdgcn.fract.f32(float {self.get('float')})")
        )
        self.values[key] = self.emit(f"fmul {self.tile} {self.values[key]}, {factor}")

    def packed(self) -> None:
        key, addend = self.pick(self.tile), self.splat(self.get("float"))
        self.values[key] = self.emit(f"fadd {self.tile} {self.values[key]}, {addend}")

    def load(self) -> None:
        kind, table = self.random.choice(
            [("<8 x half>", "%halves")] * 3 + [("float", "%floats"), ("i32", "%integers")]
        )
        self.put(kind, f"load {kind}, {self.address(table, self.index())}")

    def buffer_load(self) -> None:
        resource = self.emit(
            "call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %halves, "
            f"i16 0, i64 {TABLE_SIZE * 12}, i32 {0 if self.is_wmma else 0x27000})"
        )
        offset = self.emit(f"shl i32 {self.index()}, 4")
        callee = "@llvm.amdgcn.raw.ptr.buffer.load.v8f16"
        self.put(
            "<8 x half>",
            f"call <8 x half> {callee}(ptr addrspace(8) {resource}, i32 {offset}, i32 0, i32 0)",
        )

    def some_own(self) -> str:
        """The compiler cannot always tell which slot it is."""
        value = self.random.choice([self.uniform, self.get("i32"), self.random.randrange(4)])
        return self.own(self.emit(f"and i32 {value}, {OWN_SLOTS - 1}"))

    def store(self) -> None:
        kind = self.random.choice(["i32", "<8 x half>"])
        self.do(f"store {kind} {self.get(kind)}, {self.some_own()}")

    def reload(self) -> None:
        loaded = self.emit(f"load i32, {self.some_own()}")
        self.put("i32", f"add i32 {loaded}, {self.get('i32')}")

    def atomic(self) -> None:
        order = self.random.choice(["monotonic", "monotonic", "release", "acq_rel"])
        scope = f'syncscope("{self.random.choice(["agent", "workgroup"])}") {order}'
        if self.random.random() < 0.5:
            self.put("i32", f"atomicrmw xor {self.some_own()}, i32 {self.get('i32')} {scope}")
        else:
            at = self.address("%counters", self.emit(f"and i32 {self.get('i32')}, 7"))
            self.emit(f"atomicrmw add {at}, i32 {self.get('i32')} {scope}")

    def private(self) -> None:
        def element() -> str:
            index = self.emit(f"and i32 {self.get('i32')}, 23")
            return "ptr addrspace(5) " + self.emit(
                f"getelementptr float, ptr addrspace(5) %array, i32 {index}"
            )

        self.do(f"store volatile float {self.get('float')}, {element()}")
        self.put("float", f"load float, {element()}")

    def lanes(self) -> None:
        a, b = self.get("i32"), self.get("i32")
        controls = (
            f"i32 {self.random.choice([0xB1, 0x111, 0x124, 0x140])}, i32 15, i32 15, i1 false"
        )
        choices = [
            f"ds.bpermute(i32 {self.emit(f'and i32 {a}, 124')}, i32 {b})",
            f"update.dpp.i32(i32 {a}, i32 {b}, {controls})",
            f"readlane.i32(i32 {a}, i32 {self.random.randrange(32)})",
            f"ds.swizzle(i32 {a}, i32 1055)",
        ]
        moved = self.emit(f"call i32 @llvm.amdgcn.{self.random.choice(choices)}")
        self.put("i32", f"add i32 {moved}, {self.get('i32')}")

    def fragment(self) -> str:
        count = {"gfx1250": 16, "gfx950": 8, "gfx942": 4}[self.kernel.cpu]
        first = 4 * self.random.randrange(2) if count == 4 else 0
        lanes = ", ".join(f"i32 {first + n}" for n in range(count))
        both = f"<8 x half> {self.get('<8 x half>')}, <8 x half> {self.get('<8 x half>')}"
        return f"<{count} x half> " + self.emit(f"shufflevector {both}, <{count} x i32> <{lanes}>")

    def multiply(self, key: tuple[str, int], a: str, b: str) -> None:
        c = f"{self.tile} {self.values[key]}"
        if self.is_wmma:
            call = (
                f"wmma.f32.16x16x32.f16.v8f32.v16f16(i1 0, {a}, i1 0, {b}, i16 0, {c}, i1 0, i1 0)"
            )
        else:
            shapes = {"gfx950": ("16x16x32.", "32x32x16."), "gfx942": ("16x16x16", "32x32x8")}
            shape = shapes[self.kernel.cpu][self.tile.startswith("<16")]
            call = f"mfma.f32.{shape}f16({a}, {b}, {c}, i32 0, i32 0, i32 0)"
        self.values[key] = self.emit(f"call {self.tile} @llvm.amdgcn.{call}")

    def matrix(self) -> None:
        self.multiply(self.pick(self.tile), self.fragment(), self.fragment())

    def all_tiles(self) -> None:
        fragments = [self.fragment() for _ in range(6)]
        for n in range(self.kernel.tiles):
            self.multiply((self.tile, n), fragments[n % 6], fragments[n // 6])

    def lds(self, buffer: int, thread: str) -> str:
        return self.address(
            "@lds", self.emit(f"add i32 {thread}, {buffer * self.kernel.threads}"), 3
        )

    def use_lds(self, use: str, *rivals: str) -> int:
        buffer = self.random.randrange(_BUFFERS)
        if any((rival, buffer) in self.unsettled for rival in rivals):
            self.barrier()
        self.unsettled.add((use, buffer))
        return buffer

    def lds_read(self) -> None:
        buffer = self.use_lds("read", "write", "copy")
        moved = self.emit(f"add i32 %thread, {self.random.randrange(self.kernel.threads)}")
        other = self.emit(f"urem i32 {moved}, {self.kernel.threads}")
        self.put("<8 x half>", f"load <8 x half>, {self.lds(buffer, other)}")

    def lds_write(self) -> None:
        buffer = self.use_lds("write", "read", "copy")
        self.do(f"store <8 x half> {self.get('<8 x half>')}, {self.lds(buffer, '%thread')}")

    def copy(self) -> None:
        buffer, origin = (
            self.use_lds("copy", "read", "write", "copy"),
            self.address("%halves", self.index()),
        )
        if self.is_wmma:
            to = self.lds(buffer, "%thread")
            callee = "@llvm.amdgcn.global.load.async.to.lds.b128"
            self.do(f"call void {callee}({origin}, {to}, i32 0, i32 0)")
            return
        to = self.lds(buffer, self.emit("call i32 @llvm.amdgcn.readfirstlane.i32(i32 %thread)"))
        size = 16 if self.kernel.cpu == "gfx950" else 4
        self.do(f"call void @llvm.amdgcn.global.load.lds({origin}, {to}, i32 {size}, i32 0, i32 0)")

    def barrier(self) -> None:
        if any(use == "copy" for use, _ in self.unsettled):
            wait = "s.wait.asynccnt(i16 0)" if self.is_wmma else "s.waitcnt(i32 3952)"  # vmcnt(0)
            self.do(f"call void @llvm.amdgcn.{wait}")
        only_lds = self.random.choice(["", ", !mmra !0"])
        self.do(f'fence syncscope("workgroup") release{only_lds}')
        self.do("call void @llvm.amdgcn.s.barrier()")
        self.do(f'fence syncscope("workgroup") acquire{only_lds}')
        self.unsettled = set()


def _walk(statements: tuple[Statement, ...]) -> list[Statement]:
    return [inner for each in statements for inner in (each, *_walk(each.body))]
