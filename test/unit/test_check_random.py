"""The checker against concrete execution: on mutated kernels, and on random divergent programs."""

import gzip
import random
import re
from collections import Counter

import pytest
from check_pairs import expand
from support import CORPUS, KERNELS, ROOT, SHARED, dump, function_of, kernel

from mirtools.check.equivalence import check_function
from mirtools.mir import MirError, parse_instruction, parse_mir, read_mir
from mirtools.passes import Stage
from mirtools.target.prepare import prepare

SAMPLE = [
    kernel("gfx1250/mx_fp8_divergent_2x2"),
    kernel("gfx950/attn_bf16_128x64_d64_w4_s1"),
]
EVERY_KERNEL = [
    pytest.param(path, id=f"{path.parent.name}/{path.stem}", marks=marks)
    for path in KERNELS
    for marks in [() if path in SAMPLE else pytest.mark.corpus]
]


@pytest.fixture(autouse=True)
def _benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")


@pytest.mark.parametrize("path", EVERY_KERNEL)
def test_reordered_and_renamed_kernels_are_proved(path):
    from mutations import renamed, reordered

    for stage in Stage:
        function, target = dump(path, stage)
        rng = random.Random(stage)
        variant = reordered(function, target, rng) if stage <= Stage.POST_RA else function
        variant = renamed(variant, target, rng)
        assert variant.fingerprint() != function.fingerprint()
        assert check_function(function, variant, target)[1:] == ("proved", ""), stage


@pytest.mark.parametrize("path", EVERY_KERNEL)
def test_harmful_changes_are_refuted(path):
    from mutations import KINDS, WAIT_KINDS, Mutator

    statuses = Counter()
    for stage in Stage:
        function, target = dump(path, stage)
        mutator = Mutator(function, target, random.Random(stage))
        kinds = KINDS | WAIT_KINDS if stage > Stage.POST_RA else KINDS
        for mutant in filter(None, map(mutator.harmful, kinds)):
            statuses[check_function(function, mutant, target).status] += 1
    assert statuses["proved"] == 0
    assert statuses["refuted"] >= 0.95 * statuses.total() > 20


@pytest.mark.parametrize("path", sorted(CORPUS.glob("triton-mir/*.gz")), ids=lambda path: path.name)
def test_reordered_dumps_of_triton_are_proved(path):
    from mutations import reordered

    module = parse_mir(gzip.decompress(path.read_bytes()).decode(), path.name)
    (function,), target = module.functions, prepare(module)
    variant = reordered(function, target, random.Random(0))
    assert check_function(function, variant, target)[1:] == ("proved", "")


@pytest.mark.outside
def test_llvms_own_tests_are_proved_equal_to_themselves():
    statuses = Counter()
    for path in sorted((SHARED / "llvm-tests").rglob("*.mir")):
        try:
            module = read_mir(path)
            target = prepare(module, "gfx950")
        except MirError:
            continue
        for function in (function for function in module.functions[:10] if function.blocks):
            padded = function.clone()
            padded.blocks[0].instructions.insert(0, parse_instruction("S_NOP 0"))
            statuses[check_function(function, padded, target).status] += 1
    assert statuses["refuted"] == 0
    assert statuses["proved"] > 100 * statuses["undecided"] + 500


class Generator:
    """Nested branches, divergent loops and whole-wave code on a handful of registers."""

    def __init__(self, rng):
        self.rng, self.blocks, self.lines = rng, 0, ["bb.0:"]
        self.body(0)
        self.lines.append(f"END {self.vector()}")

    def vector(self):
        return f"v{self.rng.randrange(4)}"

    def scalar(self):
        return f"s{self.rng.randrange(3)}"

    def label(self):
        self.blocks += 1
        return f"bb.{self.blocks}"

    def simple(self):
        v, s, rng = self.vector, self.scalar, self.rng
        return rng.choice(
            [
                f"{v()} = V_SUB_U32_e32 {v()}, {v()} @X",
                f"{v()} = V_ADD_U32_e32 {s()}, {v()} @X",
                f"{v()} = V_MOV_B32_e32 {rng.randrange(2)} @X",
                f"{v()} = COPY {v()}",
                f"{v()} = COPY {s()}",
                f"{s()} = S_MUL_I32 {s()}, {s()}",
                f"{s()} = V_READLANE_B32 {v()}, {rng.randrange(4)}",
                (lambda r: f"{r} = V_WRITELANE_B32 {s()}, {rng.randrange(4)}, {r}")(v()),
                f"{v()} = DS_READ_B32_gfx9 {v()}, 0, 0 @X :: (load (s32), addrspace 3)",
                f"DS_WRITE_B32_gfx9 {v()}, {v()}, 0, 0 @X :: (store (s32), addrspace 3)",
            ]
        )

    def body(self, depth):
        for _ in range(self.rng.randint(1, 4)):
            if depth < 2 and self.rng.random() < 0.4:
                self.rng.choice((self.branch, self.loop, self.whole_wave))(depth, f"s{10 + depth}")
            else:
                self.lines.append(self.simple())

    def condition(self):
        return f"s8 = V_CMP_LT_I32_e64 {self.vector()}, {self.vector()} @X"

    def branch(self, depth, saved):
        self.lines += [self.condition(), f"{saved} = S_AND_SAVEEXEC_B32 s8 @SAVE"]
        end = self.label()
        if self.rng.random() < 0.7:
            skip = self.rng.choice(("EXECZ %{}, implicit $exec", "SCC1 %{}, implicit $scc"))
            self.lines += ["S_CBRANCH_" + skip.format(end), self.label() + ":"]
        self.body(depth + 1)
        self.lines += [end + ":", f"$exec_lo = S_OR_B32 $exec_lo, {saved} @SCC"]

    def loop(self, depth, exits):
        top = self.label()
        self.lines += [f"{exits} = S_MOV_B32 0", top + ":"]
        self.body(depth + 1)
        if self.rng.random() < 0.4:
            self.lines += [f"S_CBRANCH_VCCZ %{top}, implicit $vcc", self.label() + ":"]
            return
        self.lines += [
            self.condition(),
            f"{exits} = S_OR_B32 s8, {exits} @SCC",
            f"$exec_lo = S_ANDN2_B32 $exec_lo, {exits} @SCC",
            f"S_CBRANCH_EXECNZ %{top}, implicit $exec",
            self.label() + ":",
            f"$exec_lo = S_OR_B32 $exec_lo, {exits} @SCC",
        ]

    def whole_wave(self, _, saved):
        self.lines += [f"{saved} = S_OR_SAVEEXEC_B32 -1 @SAVE", self.simple(), self.simple()]
        self.lines.append(f"$exec_lo = S_MOV_B32 {saved}")

    def edited(self):
        """The lines after a change that may or may not be harmless."""
        rng, lines = self.rng, list(self.lines)
        free = [at for at, line in enumerate(lines) if not re.match("bb|S_CB|END", line)]
        at, there = rng.choice(free), rng.choice(free)
        old = rng.choice((self.vector, self.vector, self.scalar))()
        match rng.randrange(5):
            case 0:
                del lines[at]
            case 1:
                lines.insert(there, lines.pop(at))
            case 2:
                lines.insert(at, self.simple())
            case 3:
                lines[at:] = [re.sub(rf"\b{old}\b", old[0] + "5", line) for line in lines[at:]]
                lines.insert(there if rng.random() < 0.5 else at, f"{old[0]}5 = COPY {old}")
            case 4:
                lines[at] = re.sub(rf"(?<=[ ,]){old}\b", "v5", lines[at], count=1)
                lines.insert(there, f"v5 = COPY {old}")
        return lines


def as_virtual(lines):
    """The same program on virtual registers, each with several definitions."""
    copies = [f"%{number}:vgpr_32 = COPY $vgpr{number}" for number in range(4)]
    return [lines[0], *copies, *(re.sub(r"\bv(\d)", r"%\1:vgpr_32", line) for line in lines[1:])]


@pytest.mark.parametrize("spell", [list, as_virtual])
def test_whatever_is_proved_behaves_the_same(spell):
    from witness import observe

    statuses = Counter()
    for seed in range(100):
        generator = Generator(random.Random(seed))
        before, target = function_of(expand("\n".join(spell(generator.lines))))
        expected = [observe(before, target, path) for path in range(6)]
        for _ in range(8):
            after, _ = function_of(expand("\n".join(spell(generator.edited()))))
            status = check_function(before, after, target).status
            statuses[status] += 1
            if status == "proved":
                assert [observe(after, target, path) for path in range(6)] == expected, seed
    assert min(statuses["proved"], statuses["refuted"]) > 150
