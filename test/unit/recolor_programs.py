"""Random programs for the recolouring, and a four-lane machine that runs the MIR ones."""

import random
import re

from mirtools.mir import Imm, Reg, RegFlag

LANES = range(4)
EXEC = "implicit $exec"
WMMA = "V_WMMA_F32_16X16X32_F16_w32_twoaddr"


def v(first, width=1):
    return "$" + "_".join(f"vgpr{first + offset}" for offset in range(width))


class RandomMir:
    """Any register of a small pool may be read or written anywhere, under any EXEC."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.windows = self.random.sample([0, 32, 240, 256, 288, 496, 512, 768], 4)
        self.pool = [start + offset for start in self.windows for offset in range(16)]
        self.lines, self.blocks = [], 0
        self.emit("bb.0:", "  liveins: $sgpr0, $sgpr1, $sgpr2")
        self.emit(*(f"  {v(r)} = V_MOV_B32_e32 {r}, {EXEC}" for r in self.pool))
        self.region(0)
        for register in self.random.sample(self.pool, 8):
            self.emit(f"  DS_WRITE_B32_gfx9 {self.any()}, {v(register)}, 0, 0, {EXEC}")
        self.emit("  S_ENDPGM 0")
        self.body = "\n".join(self.lines)

    def emit(self, *lines):
        self.lines += lines

    def any(self, width=1):
        offset = self.random.randrange(0, 17 - width, min(width, 2))
        return v(self.random.choice(self.windows) + offset, width)

    def new_block(self, depth):
        self.blocks += 1
        scalars = [f"$sgpr{number}" for number in (0, 1, 2, *range(10, 10 + depth))]
        self.emit(f"bb.{self.blocks}:", f"  liveins: {', '.join([*scalars, *map(v, self.pool)])}")
        return self.blocks

    def region(self, depth):
        for _ in range(self.random.randint(2, 4 - depth // 2)):
            self.emit(*(f"  {self.instruction()}" for _ in range(self.random.randint(3, 14))))
            if depth < 2:
                self.random.choice([self.masked, self.loop, self.divergent_loop, self.pause])(depth)

    def pause(self, depth):
        self.new_block(depth)

    def masked(self, depth):
        saved, mask = f"$sgpr{10 + depth}", f"$sgpr{self.random.randrange(3)}"
        effects = f"implicit-def $exec, implicit-def $scc, {EXEC}"
        self.emit(f"  {saved} = S_AND_SAVEEXEC_B32 {mask}, {effects}")
        self.region(depth + 1)
        self.emit(f"  $exec_lo = S_OR_B32 $exec_lo, {saved}, implicit-def $scc")

    def loop(self, depth, ending=()):
        self.emit(f"  $sgpr{10 + depth} = S_MOV_B32 $exec_lo")
        header = self.new_block(depth + 1)
        self.region(depth + 1)
        self.emit(*ending, "  S_CMP_EQ_U32 $sgpr0, 0, implicit-def $scc")
        self.emit(f"  S_CBRANCH_SCC1 %bb.{header}, implicit $scc")
        self.new_block(depth + 1)

    def divergent_loop(self, depth):
        self.loop(depth, ["  $exec_lo = S_ANDN2_B32 $exec_lo, $sgpr1, implicit-def $scc"])
        self.emit(f"  $exec_lo = S_OR_B32 $exec_lo, $sgpr{10 + depth}, implicit-def $scc")

    def instruction(self):
        r, tied = self.any, self.any()
        d, a, b = (v(start + 8, 8) for start in self.random.sample(self.windows, 3))
        choices = {
            f"{r()} = V_MOV_B32_e32 {self.random.randrange(64)}, {EXEC}": 4,
            f"{r()} = V_SUB_U32_e32 {r()}, {r()}, {EXEC}": 8,
            f"{r()} = V_ADD3_U32_e64 {r()}, {r()}, {r()}, {EXEC}": 3,
            f"{tied} = V_FMAC_F32_e32 {r()}, {r()}, {tied}, implicit $mode, {EXEC}": 2,
            f"{r(2)} = V_LSHL_ADD_U64_e64 {r(2)}, 1, {r(2)}, {EXEC}": 2,
            f"{r(4)} = DS_READ_B128_gfx9 {r()}, 0, 0, {EXEC}": 4,
            f"DS_WRITE_B64_gfx9 {r()}, {r(2)}, 0, 0, {EXEC}": 2,
            f"{tied} = DS_READ_U16_D16_HI {r()}, 0, 0, {tied}, {EXEC}": 1,
            f"$sgpr3 = V_READLANE_B32 {r()}, 1\n  {r()} = V_MOV_B32_e32 $sgpr3, {EXEC}": 1,
            f"early-clobber {d} = {WMMA} 8, {a}, 8, {b}, 8, {d}, 0, 0, 0, 0, {EXEC}": 0.5,
        }
        return self.random.choices(list(choices), list(choices.values()))[0]


def stores_of(function, masks):
    """What a `RandomMir` stores, given three lane masks. Every loop runs twice."""
    scalars = {f"$sgpr{number}": mask for number, mask in enumerate(masks)} | {"$exec_lo": 15}
    cells, stores, taken = {}, [], set()

    def dwords(operand):
        return re.findall(r"vgpr(\d+)", operand.name) if type(operand) is Reg else []

    def read(operand, lane):
        if type(operand) is Imm:
            return operand.value
        return tuple(cells[dword, lane] for dword in dwords(operand)) or scalars[operand.name]

    number = 0
    while number < len(function.blocks):
        block, number = function.blocks[number], number + 1
        for instr in block:
            opcode, results, exec_mask = instr.opcode, instr.defs(), scalars["$exec_lo"]
            sources = [
                operand
                for operand in instr.explicit_operands()
                if not (type(operand) is Reg and operand.flags & RegFlag.DEF)
            ]
            if opcode == "S_CBRANCH_SCC1":
                taken ^= {instr}
                number = sources[0].number if instr in taken else number
            elif opcode == "S_AND_SAVEEXEC_B32":
                scalars[results[0].name] = exec_mask
                scalars["$exec_lo"] &= read(sources[0], 0)
            elif opcode in ("S_OR_B32", "S_ANDN2_B32"):
                other = read(sources[1], 0)
                scalars["$exec_lo"] = exec_mask | other if "OR" in opcode else exec_mask & ~other
            elif opcode in ("S_MOV_B32", "V_READLANE_B32"):
                scalars[results[0].name] = read(sources[0], 1)
            elif not opcode.startswith("S_"):
                values = {
                    lane: hash(
                        tuple(
                            read(source, seen)
                            for source in sources
                            for seen in (LANES if opcode == WMMA else [lane])
                        )
                    )
                    for lane in LANES
                    if exec_mask >> lane & 1
                }
                if not results:
                    stores.append(values)
                for part, dword in enumerate(dwords(results[0]) if results else []):
                    cells.update({(dword, lane): value + part for lane, value in values.items()})
    return stores


def random_kernel(seed, vectors=72):
    """IR that keeps about 300 VGPRs live through branches, loops, calls, asm and indexing."""
    rng = random.Random(seed)
    lines, live, names = [], [], iter(range(1 << 20))
    vector, block = "<4 x float>", "entry"

    def new(text):
        lines.append(f"  {(name := f'%v{next(names)}')} = {text}")
        return name

    def mix(count):
        for _ in range(count):
            operation = rng.choice(["fadd", "fmul"])
            one, other = rng.sample(live, 2)
            live[live.index(one)] = new(f"{operation} {vector} {one}, {other}")

    def through_scalar(*templates):
        place = rng.randrange(vectors)
        value = new(f"extractelement {vector} {live[place]}, i32 1")
        for template in templates:
            value = new(template.replace("%x", value))
        live[place] = new(f"insertelement {vector} {live[place]}, float {value}, i32 2")

    def label(name):
        lines.append(f"{name}:")
        return name

    for _ in range(vectors):
        live.append(new(f"load volatile {vector}, ptr addrspace(1) %mine"))
    for stage, kind in enumerate(rng.sample(["if", "loop", "call", "asm", "index", "wwm"], 5)):
        mix(20)
        before, bound = live[:], rng.choice(["%lane", "%lane", "%n"])
        if kind == "if":
            lines.append(
                f"  br i1 {new(f'icmp ult i32 {bound}, 7')}, label %a{stage}, label %b{stage}"
            )
            label(f"a{stage}")
            mix(30)
            lines.append(f"  store volatile {vector} {rng.choice(live)}, ptr addrspace(1) %mine")
            lines.append(f"  br label %b{stage}")
            entry, block = block, label(f"b{stage}")
            for place, (old, value) in enumerate(zip(before, live, strict=True)):
                live[place] = new(f"phi {vector} [{old}, %{entry}], [{value}, %a{stage}]")
        elif kind == "loop":
            lines.append(f"  br label %a{stage}")
            label(f"a{stage}")
            top, live[:] = len(lines), [f"%p{stage}.{place}" for place in range(vectors)]
            count = new(f"phi i32 [0, %{block}], [%next{stage}, %a{stage}]")
            mix(40)
            lines[top:top] = (
                f"  %p{stage}.{place} = phi {vector} [{old}, %{block}], [{value}, %a{stage}]"
                for place, (old, value) in enumerate(zip(before, live, strict=True))
            )
            lines.append(f"  %next{stage} = add i32 {count}, 1")
            again = new(f"icmp ult i32 %next{stage}, {bound}")
            lines.append(f"  br i1 {again}, label %a{stage}, label %b{stage}")
            block = label(f"b{stage}")
        elif kind == "call" and seed % 4 == 3:
            through_scalar("call float @callee(float %x)")
        elif kind == "asm":
            through_scalar('call float asm "v_add_f32 $0, $1, $1", "=v,v,~{v7}"(float %x)')
        elif kind == "index":
            wide = new("load volatile <16 x float>, ptr addrspace(1) %mine")
            picked = new(f"extractelement <16 x float> {wide}, i32 {bound}")
            through_scalar(f"fadd float %x, {picked}")
        elif kind == "wwm":
            through_scalar(
                "call float @llvm.amdgcn.set.inactive.f32(float %x, float 0.0)",
                "call float @llvm.amdgcn.update.dpp.f32(float 0.0, float %x, i32 273, i32 15,"
                " i32 15, i1 false)",
                "call float @llvm.amdgcn.strict.wwm.f32(float %x)",
            )
    lines += (f"  store volatile {vector} {value}, ptr addrspace(1) %mine" for value in live)
    body = "\n".join(lines)
    return f"""
declare float @callee(float)
attributes #0 = {{ "amdgpu-flat-work-group-size"="32,32" }}
define amdgpu_kernel void @k(ptr addrspace(1) %data, i32 %n) #0 {{
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %mine = getelementptr {vector}, ptr addrspace(1) %data, i32 %lane
{body}
  ret void
}}
"""
