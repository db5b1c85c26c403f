"""The dependence graph: against LLVM's, against an interpreter, and rule by rule."""

import gzip
import random
import re

import pytest
from support import CORPUS, dump, function_of, kernel, llc

from mirtools.analysis import Analyses
from mirtools.mir import Module, Reg, RegFlag, format_mir, parse_mir
from mirtools.passes.stage import Stage
from mirtools.target.prepare import prepare

HEADER = "tracksRegLiveness: true\n"


def graph_of(body, cpu="gfx1250", **options):
    function, target = function_of(body, cpu)
    analyses = Analyses.of(function, target)
    (region,) = analyses.regions(function.blocks[0])
    return analyses.dependences(region, **options)


def random_order(graph, rng):
    """A topological order that prefers late instructions, so that much moves."""
    unmet = [len(edges) for edges in graph.predecessors]
    ready = [node for node, count in enumerate(unmet) if not count]
    order = []
    while ready:
        order.append(max(ready) if rng.random() < 0.5 else rng.choice(ready))
        ready.remove(order[-1])
        for edge in graph.successors[order[-1]]:
            unmet[edge.after] -= 1
            if not unmet[edge.after]:
                ready.append(edge.after)
    assert graph.allows(order)
    return order


def shuffle(function, target, rng):
    analyses = Analyses.of(function, target)
    for block in function.blocks:
        for region in analyses.regions(block):
            analyses.reorder(region, random_order(analyses.dependences(region), rng))


def test_orders_every_pair_that_llvm_orders():
    edges = 0
    for path in sorted(CORPUS.glob("triton-mir/*.gz")):
        text = gzip.decompress(path.read_bytes()).decode()
        module = parse_mir(text, path.name)
        (function,) = module.functions
        analyses = Analyses.of(function, prepare(module))
        for line in filter(None, text.partition("SCHEDULING DAG ==========")[2].splitlines()):
            word, first, second, *_ = line.split()
            if word == "region":
                graph = analyses.dependences(analyses.regions(function.block(int(first)))[0])
            elif word == "node":
                assert graph.instructions[int(first)].opcode == line.split()[-1]
            else:
                assert graph.orders(int(first), int(second)), (path.name, line)
                edges += 1
    assert edges == 2869


class RandomProgram:
    """Straight-line code over four 128-bit registers, SCC, LDS and global memory."""

    def __init__(self, rng, physical):
        self.rng, self.physical = rng, physical
        self.defined = {number: set() for number in range(4)}
        self.lines = ["liveins: $vgpr100, $sgpr0, $sgpr2_sgpr3", "S_CMP_EQ_U32 $sgpr0, 0, $SCC"]
        for step in range(30):
            self.lines.append(rng.choice(self.STEPS)(self, step))
        uses = [self.name(n, part) for n, parts in self.defined.items() for part in sorted(parts)]
        self.lines.append(", implicit ".join(["S_ENDPGM 0", "$scc", *uses]))
        self.mark_flags()

    def name(self, number, part=None):
        parts = range(4) if part is None else [part]
        if self.physical:
            return "$" + "_".join(f"vgpr{4 * number + part}" for part in parts)
        return f"%{number}" + ("" if part is None else f".sub{part}")

    def source(self):
        known = [(number, part) for number, parts in self.defined.items() for part in sorted(parts)]
        return self.name(*self.rng.choice(known)) if known else "$vgpr100"

    def result(self, whole=False):
        number, part = self.rng.randrange(4), None if whole else self.rng.randrange(4)
        anew = not (whole or self.physical) and (
            not self.defined[number] or self.rng.random() < 0.25
        )
        kept = set() if anew else self.defined[number]
        self.defined[number] = kept | (set(range(4)) if whole else {part})
        return "undef " * anew + self.name(number, part) + ":vreg_128_align2" * (not self.physical)

    def add(self, step):
        source = self.source()
        return f"{self.result()} = V_ADD_U32_e32 {step}, {source}, implicit $exec"

    def constant(self, step):
        return f"{self.result()} = V_MOV_B32_e32 {step}, implicit $exec"

    def place(self, size):
        offset = 4 * self.rng.randrange(6)
        base = self.rng.choice([f"%stack.0 + {offset}", f"%stack.0 + {offset}", "unknown-address"])
        return offset, f"(s{size}) {{}} {base}"

    def load(self, step):
        whole = self.rng.random() < 0.3
        offset, place = self.place(128 if whole else 32)
        opcode = "DS_READ_B128_gfx9" if whole else "DS_READ_B32_gfx9"
        memory = f"(load {place.format('from')}, addrspace 3)"
        return f"{self.result(whole)} = {opcode} $vgpr100, {offset}, 0, implicit $exec :: {memory}"

    def store(self, step):
        offset, place = self.place(32)
        memory = f"(store {place.format('into')}, addrspace 3)"
        operands = f"$vgpr100, {self.source()}, {offset}, 0, implicit $exec"
        return f"DS_WRITE_B32_gfx9 {operands} :: {memory}"

    def global_store(self, step):
        operands = f"$vgpr100, {self.source()}, $sgpr2_sgpr3, 0, 0, implicit $exec"
        return f"GLOBAL_STORE_DWORD_SADDR {operands} :: (store (s32), addrspace 1)"

    def fence(self, step):
        return "ATOMIC_FENCE 5, 2"

    def set_flag(self, step):
        return f"$sgpr{10 + step} = S_ADD_I32 $sgpr0, {step}, $SCC"

    def read_flag(self, step):
        return f"$sgpr{10 + step} = S_CSELECT_B32 {step}, 0, implicit $scc"

    STEPS = (add, add, constant, constant, load, store, global_store, fence, set_flag, read_flag)

    def mark_flags(self):
        is_read = False
        for index, line in reversed(list(enumerate(self.lines))):
            if "$SCC" in line:
                dead = not is_read and self.rng.random() < 0.8
                self.lines[index] = line.replace("$SCC", f"implicit-def {'dead ' * dead}$scc")
                is_read = False
            elif "$scc" in line:
                is_read = True

    def function(self):
        stack = "stack:\n  - { id: 0, size: 64 }\n"
        return function_of("\n".join(self.lines), header=HEADER + stack)


def cells(operand):
    if operand.is_physical:
        return operand.name[1:].split("_")
    return [f"{operand.name}.{operand.subreg or f'sub{part}'}" for part in range(4)]


def observe(function):
    """What each instruction reads, and the final memory, by an interpreter of its own."""
    registers, memory, seen = {}, {}, {}
    for instr in function.walk():
        inputs = [registers.get(cell) for operand in instr.uses() for cell in cells(operand)]
        numbers = [operand.value for operand in instr.operands if not isinstance(operand, Reg)]
        if instr.opcode.startswith("DS_READ"):
            inputs += [
                memory.get(numbers[0] + at) for at in range(0, instr.memory_operands[0].size, 4)
            ]
        elif instr.opcode.startswith(("DS_WRITE", "GLOBAL_STORE")):
            memory[numbers[0] if instr.opcode[0] == "D" else "global"] = instr.line
        elif instr.opcode == "ATOMIC_FENCE":
            inputs.append(dict(memory))
        if instr.memory_operands or instr.opcode == "ATOMIC_FENCE":
            inputs.append(memory.get("fence"))
        if instr.opcode == "ATOMIC_FENCE":
            memory["fence"] = instr.line
        seen[instr.line] = inputs
        for operand in instr.defs():
            if operand.is_undef:
                registers |= dict.fromkeys(cells(Reg(operand.name)))
            registers |= dict.fromkeys(cells(operand), instr.line)
    return seen, memory


@pytest.mark.parametrize("physical", [False, True])
def test_every_allowed_order_computes_the_same(physical):
    moved = 0
    for seed in range(200):
        rng = random.Random(seed)
        function, target = RandomProgram(rng, physical).function()
        expected, lines = observe(function), [instr.line for instr in function.walk()]
        for _ in range(3):
            shuffle(function, target, rng)
            assert observe(function) == expected, seed
        moved += sum(instr.line != line for instr, line in zip(function.walk(), lines, strict=True))
    assert moved > 200 * 20


@pytest.mark.parametrize("physical", [False, True])
def test_llc_verifies_reordered_programs(physical):
    texts = []
    for seed in range(40):
        rng = random.Random(seed)
        function, target = RandomProgram(rng, physical).function()
        shuffle(function, target, rng)
        texts.append(format_mir(Module([function])).replace("name: f", f"name: f{seed}"))
    printed = llc("".join(texts), "gfx1250", "-x=mir", "-run-pass=liveintervals")
    assert printed.count("S_ENDPGM") == 40


@pytest.mark.parametrize("stage", [Stage.SSA, Stage.PRE_SCHED, Stage.POST_RA])
@pytest.mark.parametrize("name", ["gfx950/attn_bf16_128x64_d64_w4_s1", "gfx1250/mx_fp8_mixed_4x2"])
def test_llc_verifies_reordered_kernels(name, stage):
    function, target = dump(kernel(name), stage)
    before = function.fingerprint()
    shuffle(function, target, random.Random(1))
    assert function.fingerprint() != before
    # llc prints `mmra`, but cannot read it.
    text = re.sub(r", mmra !\d+", "", format_mir(Module([function], function.ir)))
    assert "S_ENDPGM" in llc(text, target.cpu, "-x=mir", "-run-pass=machineverifier")


def test_pressure_in_another_order_is_the_pressure_after_reordering():
    for seed in range(100):
        rng = random.Random(seed)
        function, target = RandomProgram(rng, physical=False).function()
        analyses, block = Analyses.of(function, target), function.blocks[0]
        (region,) = analyses.regions(block)
        order = random_order(analyses.dependences(region), rng)
        before = function.fingerprint()
        assert analyses.peak_pressure.vgpr > 0
        predicted = analyses.pressure_in_order(region, order)
        assert function.fingerprint() == before
        analyses.reorder(region, order)
        fresh = Analyses(function, target)
        assert predicted == fresh.pressure(block)[:-1]
        assert analyses.pressure(block) == fresh.pressure(block)
        assert analyses.peak_pressure == fresh.peak_pressure


def ds_write(memory):
    return f"DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 0, 0, implicit $exec :: ({memory}, addrspace 3)"


def ds_read(memory, result=2):
    return (
        f"$vgpr{result} = DS_READ_B32_gfx9 $vgpr0, 0, 0, implicit $exec :: ({memory}, addrspace 3)"
    )


STORE = ds_write("store (s32) into %ir.p")
LOAD = ds_read("load (s32) from %ir.p")
GLOBAL_LOAD = (
    "$vgpr3 = GLOBAL_LOAD_DWORD $vgpr4_vgpr5, 0, 0, implicit $exec :: (load (s32), addrspace 1)"
)
FLAT_LOAD = (
    "$vgpr3 = FLAT_LOAD_DWORD $vgpr4_vgpr5, 0, 0, implicit $exec, implicit $flat_scr"
    " :: (load (s32))"
)
CONSTANT = (
    "$sgpr4 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0"
    " :: (dereferenceable invariant load (s32), addrspace 4)"
)
COPY = (
    "GLOBAL_LOAD_ASYNC_TO_LDS_B32 $vgpr0, $vgpr4_vgpr5, 0, 0, implicit-def $asynccnt, "
    "implicit $exec, implicit $asynccnt :: (load (s32), addrspace 1), (store (s32), addrspace 3)"
)
SCRATCH = "0, 0, implicit $exec, implicit $flat_scr :: ({} (s32) {}, addrspace 5)"
SPILL = "SCRATCH_STORE_DWORD_ST $vgpr0, " + SCRATCH.format("store", "into %stack.0")
RELOAD = "$vgpr1 = SCRATCH_LOAD_DWORD_ST " + SCRATCH.format("load", "from {}")
FENCE = "ATOMIC_FENCE 5, 2"
MOVE = "$vgpr9 = V_MOV_B32_e32 0, implicit $exec"
SCALAR = "$sgpr9 = S_MOV_B32 0"
EXP = "$vgpr9 = nofpexcept V_EXP_F32_e32 $vgpr8, implicit $mode, implicit $exec"
DEAD_SCC = "$sgpr{} = S_ADD_I32 $sgpr0, 1, implicit-def dead $scc"


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        (LOAD, "$vgpr9 = COPY $vgpr2", "raw"),
        (LOAD, "$vgpr0 = COPY $vgpr9", "war"),
        (LOAD, "$vgpr2_vgpr3 = IMPLICIT_DEF", "waw"),
        (LOAD, "$vgpr9 = COPY undef $vgpr2", None),
        ("$vgpr2_lo16 = IMPLICIT_DEF", "$vgpr2_hi16 = IMPLICIT_DEF", None),
        ("$vgpr2_lo16 = IMPLICIT_DEF", "$vgpr3 = COPY $vgpr2", "raw"),
        ("%0.sub0:vreg_64 = IMPLICIT_DEF", "%1:vgpr_32 = COPY %0.sub1", None),
        ("%1:vgpr_32 = COPY %0.sub1", "undef %0.sub0:vreg_64 = IMPLICIT_DEF", "war"),
        ("undef %0.sub0:vreg_64 = IMPLICIT_DEF", "%0.sub1 = IMPLICIT_DEF", None),
        ("undef %0.sub0:vreg_64 = COPY %0.sub0", "%0.sub1 = IMPLICIT_DEF", "war"),
        (DEAD_SCC.format(1), DEAD_SCC.format(2), None),
        (DEAD_SCC.format(1), "S_CMP_EQ_U32 $sgpr0, 0, implicit-def $scc", "waw"),
        ("$sgpr1 = S_MOV_B32 $src_scc", DEAD_SCC.format(2), "war"),
        ("S_DENORM_MODE 0, implicit-def $mode, implicit $mode", EXP, "raw"),
        (STORE, LOAD, "memory"),
        (LOAD, STORE, "memory"),
        (LOAD, ds_read("load (s32) from %ir.p", 3), None),
        (STORE, ds_read("load (s32) from %ir.p + 4"), None),
        (STORE, ds_read("load (s32) from %ir.p + 3"), "memory"),
        (STORE, ds_read("load (s32) from %ir.q + 4"), "memory"),
        (STORE, ds_read("load unknown-size from %ir.p - 4"), "memory"),
        (SPILL, RELOAD.format("%stack.1"), None),
        (SPILL, RELOAD.format("%stack.0 + 4"), None),
        (SPILL, RELOAD.format("%stack.0"), "memory"),
        (SPILL, RELOAD.format("%stack.0.array"), "memory"),
        (SPILL, RELOAD.format("%fixed-stack.1"), "memory"),
        (SPILL, RELOAD.format("%ir.p"), "memory"),
        (STORE, GLOBAL_LOAD, None),
        (STORE, FLAT_LOAD, "memory"),
        (LOAD.partition(" ::")[0], GLOBAL_LOAD, "side-effect"),
        (ds_read("volatile load (s32)"), GLOBAL_LOAD, "side-effect"),
        (COPY, LOAD, "memory"),
        (COPY, GLOBAL_LOAD, None),
        (LOAD, FENCE, "side-effect"),
        (FENCE, "S_BARRIER_SIGNAL_IMM -1", "side-effect"),
        ('INLINEASM &"", 0', LOAD, "side-effect"),
        (FENCE, CONSTANT, None),
        (FENCE, EXP, None),
        (FENCE, EXP.replace("nofpexcept ", ""), "side-effect"),
    ],
)
def test_edge_between_two_instructions(first, second, kind):
    graph = graph_of(f"{first}\n{second}")
    assert [edge.kind for edge in graph.successors[0]] == [kind] * bool(kind)


@pytest.mark.parametrize(
    ("instr", "masks"),
    [
        (MOVE, {1, 2}),
        (SCALAR, {1, 4}),
        (EXP, {1, 1024}),
        (GLOBAL_LOAD, {16, 32}),
        (LOAD, {128, 256}),
        (STORE, {128, 512}),
        (FENCE, set()),
        (COPY, set()),
    ],
)
def test_only_the_classes_in_its_mask_cross_a_scheduling_barrier(instr, masks):
    for mask in (1 << bit for bit in range(11)):
        assert graph_of(f"{instr}\nSCHED_BARRIER {mask}").orders(0, 1) == (mask not in masks)
        assert graph_of(f"SCHED_BARRIER {mask}\n{instr}").orders(0, 1) == (mask not in masks)


def test_a_copy_sinks_only_on_request_and_never_past_its_wait():
    body = "\n".join(
        [STORE, COPY, FENCE, LOAD, "S_WAIT_ASYNCCNT 0, implicit-def $asynccnt, implicit $asynccnt"]
    )
    assert not graph_of(body).allows([0, 2, 3, 1, 4])
    sinking = graph_of(body, sink_async_copies=True)
    assert sinking.allows([0, 2, 3, 1, 4])
    assert sinking.orders(0, 1) and sinking.orders(1, 4)


def test_latencies():
    body = [LOAD, FENCE, "S_BARRIER_SIGNAL_IMM -1", "S_BARRIER_WAIT -1", "$vgpr2 = COPY $vgpr9"]
    edges = [edge for edges in graph_of("\n".join(body)).successors for edge in edges]
    latencies = {(edge.before, edge.after): edge.latency for edge in edges}
    assert latencies == {(0, 1): 20, (0, 4): 1, (1, 2): 0, (2, 3): 16}


def test_the_number_of_edges_is_linear():
    def edges(count):
        stores = [ds_write(f"store (s32) into %ir.p + {4 * index}") for index in range(count)]
        loads = [ds_read("load (s32)", 2 + index % 200) for index in range(count)]
        return sum(map(len, graph_of("\n".join(stores + loads + stores)).successors))

    assert edges(2000) < 60 * 2000


@pytest.mark.parametrize(
    "boundary",
    [
        "SCHED_BARRIER 0",
        "$exec_lo = S_MOV_B32 0",
        "S_SETPRIO 1",
        "S_SETREG_IMM32_B32 1, 1601, implicit-def $mode, implicit $mode",
        "S_WAITCNT_DEPCTR 0",
        "V_NOP_e32 implicit $exec",
        "V_MOVRELD_B32_e32 $vgpr0, $vgpr1, implicit $m0, implicit $exec",
        "FROM_A_LATER_LLVM",
    ],
)
def test_boundaries_cut_a_block_into_regions(boundary):
    function, target = function_of("\n".join([MOVE, SCALAR, boundary, MOVE, "S_ENDPGM 0"]))
    regions = Analyses.of(function, target).regions(function.blocks[0])
    assert [(region.start, region.stop) for region in regions] == [(0, 2), (3, 4)]


def test_reordering_corrects_kills_and_keeps_debug_values_with_their_instructions():
    function, target = function_of(
        """
        $vgpr1 = COPY $vgpr0
        DBG_VALUE $vgpr1, $noreg
        $vgpr2 = COPY killed $vgpr0
        """
    )
    analyses, block = Analyses.of(function, target), function.blocks[0]
    (region,) = analyses.regions(block)
    analyses.reorder(region, [1, 0])
    assert [instr.operands[0].name for instr in block] == ["$vgpr2", "$vgpr1", "$vgpr1"]
    assert not block.instructions[0].operands[1].flags & RegFlag.KILL
    with pytest.raises(AssertionError, match="stale"):
        analyses.reorder(region, [1, 0])
    analyses.reorder(analyses.regions(block)[0], [1, 0])
    assert [instr.operands[0].name for instr in block] == ["$vgpr1", "$vgpr1", "$vgpr2"]
