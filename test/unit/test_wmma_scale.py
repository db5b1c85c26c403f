"""Copying WMMA scales, against brute force, the checker and llc."""

import random
import re
import subprocess
from itertools import combinations, count

import pytest
from support import SHARED, dump, function_of, kernel, llc, mirtools, run_pass, tool

from mirtools.driver.compile import compile_data
from mirtools.driver.opt import format_for_llc
from mirtools.driver.options import CompileOptions
from mirtools.mir import Module, format_mir, parse_mir
from mirtools.passes import Stage
from mirtools.passes.wmma_scale.choice import Reader, best_keys, best_keys_with_loop_ties
from mirtools.target.prepare import prepare

PASS = "si-materialize-wmma-scale"
SGPR_SCALE = re.compile(r"v_wmma_scale\S* (?:[^,\n]+, ){4,5}s[\d\[]")


def random_readers(generator, heaviest=1):
    keys = range(generator.randint(1, 7))
    hoisted = generator.choice([0, 0.5, 1])
    return [
        Reader(
            tuple(dict.fromkeys(generator.choices(keys, k=generator.randint(1, 2)))),
            generator.randint(1, heaviest),
            generator.random() < hoisted,
        )
        for _ in range(generator.randint(1, 12))
    ]


def subsets(readers):
    """Smallest first, and then by the bit mask over the keys in order of first use."""
    keys = list(dict.fromkeys(key for reader in readers for key in reader.keys))
    every = [set(some) for size in range(len(keys) + 1) for some in combinations(keys, size)]
    return sorted(every, key=lambda some: (len(some), sum(1 << keys.index(key) for key in some)))


def cleared(readers, keys):
    return [reader for reader in readers if keys.issuperset(reader.keys)]


def components(readers):
    groups = []
    for reader in readers:
        touched = [group for group in groups if group & set(reader.keys)]
        groups = [group for group in groups if group not in touched]
        groups.append(set(reader.keys).union(*touched))
    return [cleared(readers, group) for group in groups]


def rule_by_brute_force(readers, depth):
    """The keys that the pull request's rule takes, and how often its loop tie decided."""
    chosen, ties = set(), 0
    for group in components(readers):
        scored = [(len(cleared(group, keys)) - depth * len(keys), keys) for keys in subsets(group)]
        score, best = max(scored, key=lambda item: item[0])
        even = [keys for score, keys in scored if keys and score == 0]
        even = [keys for keys in even if all(item.hoisted for item in cleared(group, keys))]
        if score == 0 and even:
            best, ties = even[0], ties + 1
        chosen |= best
    return chosen, ties


def test_the_rule_of_the_pull_request_equals_brute_force():
    generator, all_ties = random.Random(0), 0
    for _ in range(3000):
        readers, depth = random_readers(generator), generator.randint(1, 2)
        expected, ties = rule_by_brute_force(readers, depth)
        assert set(best_keys_with_loop_ties(readers, depth)) == expected, (readers, depth)
        all_ties += ties
    assert all_ties > 300


def test_the_weighted_choice_equals_brute_force():
    generator = random.Random(1)
    for _ in range(2000):
        readers = random_readers(generator, heaviest=9)
        costs = {key: generator.randint(0, 14) for key in range(7)}
        scores = [
            (sum(item.weight for item in cleared(readers, keys)) - sum(map(costs.get, keys)), keys)
            for keys in subsets(readers)
        ]
        assert set(best_keys(readers, costs)) == max(scores, key=lambda item: item[0])[1]


def test_many_keys_that_pay_only_together():
    grid = [Reader((("row", i), ("column", j))) for i in range(40) for j in range(40)]
    tail = [Reader((("row"), ("own", n))) for n in range(500)]
    assert {kind for kind, _ in best_keys_with_loop_ties(grid + tail, 1)} == {"row", "column"}
    assert len(best_keys_with_loop_ties(grid + tail, 1)) == 80


def wmma(result, first, second):
    opcode = "V_WMMA_SCALE_F32_16X16X128_F8F6F4_f8_f8_w32_threeaddr"
    operands = f"%ab, %ab, 0, %acc, {first}, {second}{', 0' * 10}, implicit $exec"
    return f"early-clobber {result}:vreg_256_align2 = {opcode} {operands}"


def straight_line(pairs, held=0):
    """WMMAs with these pairs of scales, while `held` more VGPRs are live."""
    lines = ["%ab:vreg_512_align2 = IMPLICIT_DEF", "%acc:vreg_256_align2 = IMPLICIT_DEF"]
    lines += [f"%held{n}:vgpr_32 = V_MOV_B32_e32 {n}, implicit $exec" for n in range(held)]
    lines += [f"%s{key}:sreg_32 = S_MOV_B32 {key}" for key in sorted({*sum(pairs, ())})]
    lines += [wmma(f"%w{n}", f"%s{a}", f"%s{b}") for n, (a, b) in enumerate(pairs)]
    lines += ["S_NOP 0" + "".join(f", implicit %held{n}" for n in range(held)), "S_ENDPGM 0"]
    return function_of("\n".join(lines), header="tracksRegLiveness: true\n")


def copied(function):
    return {int(key) for key in re.findall(r"COPY %s(\d+)", format_mir(Module([function])))}


@pytest.mark.parametrize("policy", ["frequency", "pr"])
def test_the_pass_copies_what_brute_force_chooses(policy):
    generator, texts = random.Random(2), []
    for number in range(40):
        readers = [reader._replace(hoisted=False) for reader in random_readers(generator)]
        function, target = straight_line([(item.keys[0], item.keys[-1]) for item in readers])
        run_pass(PASS, function, target, Stage.SSA, {f"{PASS}-policy": policy})
        assert copied(function) == rule_by_brute_force(readers, 1)[0]
        texts.append(format_mir(Module([function])).replace("name: f", f"name: f{number}"))
    llc("".join(texts), "gfx1250", "-x=mir", "-run-pass=machineverifier")


def test_the_last_free_vgprs_go_to_the_busiest_scales():
    pairs = [(0, 0)] * 2 + [(1, 1)] * 4 + [(2, 2)] * 3
    random.Random(3).shuffle(pairs)
    seen = []
    for held in range(90, 100):
        function, target = straight_line([(0, 0), (1, 1), (2, 2), *pairs], held)
        remarks = run_pass(PASS, function, target, Stage.SSA)
        if copied(function) not in seen:
            seen.append(copied(function))
        is_crowded = any(remark.message.startswith("register pressure") for remark in remarks)
        assert is_crowded == (len(copied(function)) < 3)
    assert seen == [{0, 1, 2}, {1, 2}, {1}, set()]


def test_copies_and_early_loads_do_not_count_as_pressure():
    parts = [f"%part{n}:vreg_256_align2 = COPY %acc" for n in range(12)]
    load = "GLOBAL_LOAD_DWORDX4 undef %address:vreg_64_align2, 0, 0, implicit $exec"
    loads = [f"%x{n}:vreg_128_align2 = {load}" for n in range(30)]
    sums = [f"%y{n}:vgpr_32 = V_MOV_B32_e32 %x{n}.sub0, implicit $exec" for n in range(30)]
    sums = [line + f", implicit %x{n}" for n, line in enumerate(sums)]
    for between, expected in (("", {0}), ("S_BARRIER_WAIT -1", set())):
        lines = ["%ab:vreg_512_align2 = IMPLICIT_DEF", "%acc:vreg_256_align2 = IMPLICIT_DEF"]
        lines += [*parts, *loads, between, "%s0:sreg_32 = S_MOV_B32 0"]
        lines += [wmma("%w0", "%s0", "%s0"), wmma("%w1", "%s0", "%s0"), *sums]
        lines.append("S_ENDPGM 0" + "".join(f", implicit %part{n}" for n in range(12)))
        function, target = function_of("\n".join(lines))
        run_pass(PASS, function, target, Stage.SSA)
        assert copied(function) == expected


@pytest.mark.parametrize(
    ("name", "policy"),
    [
        ("mx_fp8_divergent_2x2", "frequency"),
        ("mx_fp8_mixed_4x2", "frequency"),
        ("mx_fp8_scale16_4x4", "pr"),
    ],
)
def test_no_sgpr_scale_returns_in_final_assembly(name, policy):
    path = kernel(f"gfx1250/{name}")
    options = CompileOptions(
        passes=[PASS], pass_options={f"{PASS}-policy": policy}, llc_flags=["-verify-machineinstrs"]
    )
    assert SGPR_SCALE.search(llc(path.read_text(), "gfx1250"))
    assembly = compile_data(str(path), path.read_bytes(), options).output.decode()
    assert not SGPR_SCALE.search(assembly)
    assert ".vgpr_spill_count: 0" in assembly


@pytest.mark.parametrize("policy", ["frequency", "pr"])
def test_scales_that_are_not_shared_stay(policy):
    function, target = dump(kernel("gfx1250/mx_fp8_unpaired_2x2"), Stage.SSA)
    before = function.fingerprint()
    remarks = run_pass(PASS, function, target, Stage.SSA, {f"{PASS}-policy": policy})
    assert function.fingerprint() == before
    assert [remark.message.partition(":")[0] for remark in remarks] == ["no gain"] * 4


class RandomKernel:
    """Nested uniform and divergent branches and loops, whose WMMAs use any scale in reach."""

    def __init__(self, seed):
        self.random, self.names, self.scales = random.Random(seed), count(), []
        self.lines = [
            f"define amdgpu_kernel void @k{seed}(ptr addrspace(1) %out, ptr addrspace(4) %in,"
            " <16 x i32> %m, i32 %uniform) {",
            "%divergent = call i32 @llvm.amdgcn.workitem.id.x()",
        ]
        self.label()
        self.load("0")
        self.statements(depth=2)
        self.lines += ["ret void", "}\n"]

    def value(self, text):
        name = f"%v{next(self.names)}"
        self.lines.append(f"{name} = {text}")
        return name

    def label(self, name=""):
        self.block = name or f"b{next(self.names)}"
        self.lines += [f"br label %{self.block}", f"{self.block}:"]

    def load(self, index):
        address = self.value(f"getelementptr i32, ptr addrspace(4) %in, i32 {index}")
        self.scales.append(self.value(f"load i32, ptr addrspace(4) {address}"))

    def statements(self, depth):
        for _ in range(3):
            self.random.choice([self.multiply, self.branch, self.loop][: 3 if depth else 1])(depth)

    def multiply(self, _):
        first, second = self.random.choices(self.scales[-3:], k=2)
        result = self.value(
            "call <8 x float> @llvm.amdgcn.wmma.scale.f32.16x16x128.f8f6f4(i32 0, <16 x i32> %m,"
            f" i32 0, <16 x i32> %m, i16 0, <8 x float> splat (float {next(self.names)}.0),"
            f" i32 0, i32 0, i32 {first}, i32 0, i32 0, i32 {second}, i1 false, i1 false)"
        )
        self.lines.append(f"store volatile <8 x float> {result}, ptr addrspace(1) %out")

    def condition(self, bound):
        return self.value(f"icmp ult i32 {bound}, {self.random.choice(['%uniform', '%divergent'])}")

    def branch(self, depth):
        inside, join = f"b{next(self.names)}", f"b{next(self.names)}"
        self.lines.append(
            f"br i1 {self.condition(next(self.names))}, label %{inside}, label %{join}"
        )
        self.lines.append(f"{inside}:")
        start, outer, self.block = self.block, list(self.scales), inside
        self.load(next(self.names))
        self.statements(depth - 1)
        choices = f"[{outer[-1]}, %{start}], [{self.scales[-1]}, %{self.block}]"
        self.label(join)
        self.scales = [*outer, self.value(f"phi i32 {choices}")]

    def loop(self, depth):
        start, latch, after = self.block, f"b{next(self.names)}", f"b{next(self.names)}"
        self.label()
        header = self.block
        step = self.value(f"phi i32 [0, %{start}], [%{latch}.next, %{latch}]")
        self.load(step)
        self.statements(depth - 1)
        self.label(latch)
        self.lines.append(f"%{latch}.next = add i32 {step}, 1")
        self.lines += [
            f"br i1 {self.condition(step)}, label %{header}, label %{after}",
            f"{after}:",
        ]
        self.block = after


@pytest.mark.parametrize("policy", ["frequency", "pr"])
def test_random_control_flow_is_proved_and_verified(policy):
    source = "".join("\n".join(RandomKernel(seed).lines) for seed in range(8))
    module = parse_mir(llc(source, "gfx1250", Stage.SSA.stop_flag))
    target, options = prepare(module, "gfx1250"), {f"{PASS}-policy": policy}
    remarks = [
        remark
        for function in module.functions
        for remark in run_pass(PASS, function, target, Stage.SSA, options)
    ]
    assert sum(remark.kind == "applied" for remark in remarks) >= 10
    flags = "-x=mir", "-start-after=si-fold-operands,1", "-verify-machineinstrs"
    llc(format_for_llc(module, "gfx1250"), "gfx1250", *flags)


@pytest.mark.outside
@pytest.mark.parametrize("policy", ["frequency", "pr"])
@pytest.mark.parametrize("name", ["mixed_shared_sgpr_scales", "shared_scale_with_physical_sgpr"])
def test_the_tests_of_the_pull_request(name, policy):
    path = SHARED / "cases" / "pr-tests" / f"{name}.mir"
    done = mirtools("opt", "-mcpu=gfx1250", f"-run-pass={PASS}", f"-{PASS}-policy={policy}", path)
    assert done.returncode == 0, done.stderr
    check = subprocess.run([tool("FileCheck"), path], input=done.stdout, text=True, timeout=60)
    assert check.returncode == 0
