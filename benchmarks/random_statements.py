"""Write a random kernel's simple statements as LLVM IR."""

from random_control import ControlWriter
from random_kernels import BUFFERS, OWN_SLOTS, TABLE_SIZE, RandomKernel


def ir_of(kernel: RandomKernel) -> str:
    return _Writer(kernel).module()


class _Writer(ControlWriter):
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
        buffer = self.random.randrange(BUFFERS)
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
