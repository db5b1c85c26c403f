"""amdgpu-insert-delay-alu against llc 22, on real kernels and on seeded random functions."""

import random

import pytest
from support import KERNELS, SHARED, dump_text, kernel, llc, mir_text, run_pass

from mirtools import CompileOptions, compile_file
from mirtools.mir import parse_mir, read_mir
from mirtools.passes import Stage
from mirtools.target.delay import continues_accumulator
from mirtools.target.prepare import prepare

PASS = "amdgpu-insert-delay-alu"
LLVM22 = {"amdgpu-delay-alu-rules": "llvm22"}


def delayed(module, options=None):
    target = prepare(module, "gfx1250")
    for function in module.functions:
        run_pass(PASS, function, target, Stage.PRE_EMIT, options)
    return module


def listing(function):
    return [
        str(instr) if instr.opcode == "S_DELAY_ALU" else instr.opcode for instr in function.walk()
    ]


def tuple_of(first, count):
    return "$" + "_".join(f"vgpr{first + offset}" for offset in range(count))


def random_instruction(rng):
    def v():
        return f"$vgpr{rng.randrange(8)}"

    def pair():
        return tuple_of(2 * rng.randrange(4), 2)

    def s():
        return rng.choice(["$sgpr0", "$sgpr1", "$sgpr2", "$vcc_lo"])

    def tile():
        return tuple_of(8 * rng.randrange(3), 8)

    accumulator, tied = tile(), v()
    exe, fp = "implicit $exec", "implicit $mode, implicit $exec"
    half = rng.choice(["lo16", "hi16"])
    return rng.choice([
        f"{v()} = V_ADD_U32_e32 {v()}, {v()}, {exe}",
        f"{v()} = V_ADD_U32_e32 {s()}, {v()}, {exe}",
        f"{v()} = V_FMA_F32_e64 0, {v()}, 0, {s()}, 0, {v()}, 0, 0, {fp}",
        f"{v()}_{half} = V_MOV_B16_t16_e64 0, {v()}_lo16, 0, {exe}",
        f"{v()} = V_MUL_LO_U32_e64 {v()}, {v()}, {exe}",
        f"{v()} = V_EXP_F32_e32 {v()}, {fp}",
        f"{s()} = V_S_EXP_F32_e64 0, {s()}, 0, 0, {fp}",
        f"{pair()} = V_RCP_F64_e32 {pair()}, {fp}",
        f"{pair()} = V_ADD_F64_pseudo_e32 {pair()}, {pair()}, {fp}",
        f"{v()}, {s()} = V_ADD_CO_U32_e64 {v()}, {v()}, 0, {exe}",
        f"{s()} = V_CMP_LT_U32_e64 {v()}, {v()}, {exe}",
        f"{v()} = V_CNDMASK_B32_e64 0, {v()}, 0, {v()}, {s()}, {exe}",
        f"$sgpr1 = V_READFIRSTLANE_B32 {v()}, {exe}",
        f"{tied} = V_WRITELANE_B32 $sgpr0, 0, {tied}",
        f"$vgpr0, $vgpr1 = V_DUAL_MOV_B32_e32_X_MOV_B32_e32_gfx1250 {v()}, {v()}, {exe}",
        f"V_NOP_e32 {exe}",
        f"{accumulator} = V_WMMA_F32_16X16X64_FP8_FP8_w32_twoaddr {tile()}, {tile()}, 8,"
        f" {accumulator}, 0, 0, 0, 0, {exe}",
        f"{s()} = S_ADD_U32 {s()}, {s()}, implicit-def $scc",
        f"{s()} = S_ADD_F32 {s()}, {s()}, implicit $mode",
        f"S_NOP {rng.randrange(4)}",
        f"S_WAITCNT_DEPCTR {rng.choice([3999, 65411])}",
        "S_SET_VGPR_MSB 0, implicit-def $mode",
        "$sgpr2 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0",
        "TENSOR_LOAD_TO_LDS_D2 $sgpr0_sgpr1_sgpr2_sgpr3, "
        "$sgpr0_sgpr1_sgpr2_sgpr3_sgpr4_sgpr5_sgpr6_sgpr7, 0, 0, "
        f"implicit-def $tensorcnt, {exe}, implicit $tensorcnt",
        f"{v()} = DS_READ_B32_gfx9 {v()}, 0, 0, {exe}",
        f"{v()} = IMPLICIT_DEF",
        'INLINEASM &"s_nop 0", 1',
    ])  # fmt: skip


def random_function(seed):
    rng = random.Random(seed)
    blocks = rng.randint(1, 5)
    lines = []
    for number in range(blocks):
        lines.append(f"bb.{number}:")
        for _ in range(rng.randrange(14)):
            if rng.random() < 0.05:
                members = [f"    {random_instruction(rng)}" for _ in range(2)]
                lines += ["  BUNDLE {", *members, "  }"]
            else:
                lines.append(f"  {random_instruction(rng)}")
        if number == blocks - 1:
            lines.append("  S_ENDPGM 0")
        elif rng.random() < 0.7:
            branch = rng.choice(["S_CBRANCH_SCC1 %bb.{}, implicit $scc"] * 3 + ["S_BRANCH %bb.{}"])
            lines.append("  " + branch.format(rng.randrange(blocks)))
    return mir_text("\n".join(lines), f"f{seed}")


def compare_with_llc(seeds):
    text = "".join(map(random_function, seeds))
    theirs = llc(text, "gfx1250", "-x=mir", f"-run-pass={PASS}", "-verify-machineinstrs=0")
    ours = delayed(parse_mir(text), LLVM22)
    for mine, expected in zip(ours.functions, parse_mir(theirs).functions, strict=True):
        assert listing(mine) == listing(expected), mine.name
    return theirs.count("S_DELAY_ALU")


def test_llvm22_rules_match_llc_on_random_functions():
    assert compare_with_llc(range(300)) > 500


@pytest.mark.parametrize("name", ["attn_f16_64x64_d64_w4_s1", "mx_fp8fp4_pertile_4x8"])
def test_llvm22_rules_reproduce_the_delays_of_a_kernel(name):
    source = kernel(f"gfx1250/{name}").read_text()
    text = llc(source, "gfx1250", f"-stop-after={PASS}")
    assert "S_DELAY_ALU" in text
    (ours,) = delayed(parse_mir(text), LLVM22).functions
    assert listing(ours) == listing(parse_mir(text).functions[0])


def delayed_chains(module):
    target, instrs = prepare(module, "gfx1250"), list(module.functions[0].walk())
    return sum(
        between.opcode == "S_DELAY_ALU" and continues_accumulator(first, second, target)
        for first, between, second in zip(instrs, instrs[1:], instrs[2:], strict=False)
    )


def test_no_accumulator_chain_is_delayed():
    text = dump_text(kernel("gfx1250/lds_prefetch_chain_2x2x4"), Stage.PRE_EMIT)
    assert delayed_chains(delayed(parse_mir(text), LLVM22)) == 5
    assert delayed_chains(delayed(parse_mir(text))) == 0


def test_a_second_run_changes_nothing():
    module = delayed(parse_mir("".join(map(random_function, range(40)))))
    once = [listing(function) for function in module.functions]
    assert [listing(function) for function in delayed(module).functions] == once


@pytest.mark.outside
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("wmma_xdl_c_reuse_no_delay", {}),
        ("wmma_xdl_c_reuse_chain_no_delay", {}),
        ("wmma_xdl_no_c_reuse_when_interrupted", {2: "S_DELAY_ALU .id0_TRANS32_DEP_1"}),
    ],
)
def test_the_pull_requests_own_tests(name, expected):
    (function,) = delayed(read_mir(SHARED / "cases" / "pr-tests" / f"{name}.mir")).functions
    lines = enumerate(listing(function))
    assert {place: line for place, line in lines if line.startswith("S_DELAY")} == expected


@pytest.mark.corpus
def test_the_corpus_has_llcs_delays_or_no_delayed_chain():
    chains = {"llc": 0, "ours": 0}
    for path in (path for path in KERNELS if path.parent.name == "gfx1250"):
        text = llc(path.read_text(), "gfx1250", f"-stop-after={PASS}")
        (ours,) = delayed(parse_mir(text), LLVM22).functions
        assert listing(ours) == listing(parse_mir(text).functions[0]), path.stem
        chains["llc"] += delayed_chains(parse_mir(text))
        result = compile_file(path, CompileOptions(cpu="gfx1250", passes=[PASS], filetype="mir"))
        chains["ours"] += delayed_chains(parse_mir(result.output.decode()))
    assert chains == {"llc": 8, "ours": 0}
