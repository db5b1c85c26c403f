"""The register assigner, judged by the checker, execution and llc's verifier."""

import random

import pytest
from recolor_programs import RandomMir, stores_of
from support import dump, function_of, kernel, llc
from trim_programs import random_kernel, results

from mirtools import CompileOptions, Pass, Stage, parse_mir
from mirtools.check.equivalence import check_function
from mirtools.driver.assembly import compile_assembly
from mirtools.driver.opt import format_for_llc
from mirtools.mir import Module
from mirtools.passes.registers import Budget, VirtualCode, Webs
from mirtools.passes.registers.assigner import Assigner
from mirtools.passes.registers.rewrite import with_bases
from mirtools.target.prepare import prepare


def scrambled(function, target, seed=0):
    """The function after every web has asked for a random place."""
    rng, webs = random.Random(seed), Webs(function, target)
    homes = [web.first + web.stride * rng.randrange(-8, 8) for web in webs.webs]
    bases = Assigner(webs, Budget.of(function, target), [max(home, 0) for home in homes]).assign()
    assert sum(base != web.first for base, web in zip(bases, webs.webs, strict=True)) > 3
    return with_bases(webs, bases)


class Scramble(Pass):
    name, stage = "scramble", Stage.POST_RA

    def run(self, function, context):
        function.blocks = scrambled(function, context.target).blocks


@pytest.mark.parametrize("cpu", ["gfx942", "gfx1250"])
def test_any_assignment_stores_the_same(cpu):
    for seed in range(4):
        text = random_kernel(seed, cpu)
        result = compile_assembly(text, CompileOptions(passes=[Scramble()]))
        assert not [str(remark) for remark in result.remarks if "dropped" in remark.message]
        assert results(result.output.decode(), [0, 3]) == results(text, [0, 3])


def test_inactive_lanes_survive_any_assignment():
    for seed in range(15):
        function, target = function_of(RandomMir(seed).body)
        for masks in ([5, 3, 6], [9, 4, 14]):
            assert stores_of(scrambled(function, target, seed), masks) == stores_of(function, masks)


@pytest.mark.parametrize(
    "name", ["gfx950/attn_bf16_128x64_d64_w4_s1", "gfx1250/mx_fp8_divergent_2x2"]
)
def test_llc_accepts_any_assignment_of_its_code(name):
    function, target = dump(kernel(name), Stage.POST_RA)
    for other in (scrambled(function, target), VirtualCode(function, target).allocated()):
        assert check_function(function, other, target).status == "proved"
        text = format_for_llc(Module([other], other.ir), target.cpu)
        llc(text, target.cpu, "-x=mir", "-run-pass=machineverifier")


@pytest.mark.parametrize(
    ("attributes", "vgprs", "agprs"),
    [("", 64, 64), ('"amdgpu-agpr-alloc"="0"', 128, 0), ('"amdgpu-agpr-alloc"="30"', 96, 32)],
)
def test_the_budget_ends_where_llc_reserves_registers(attributes, vgprs, agprs):
    """llc's verifier refuses a reserved register that is marked as renamable."""

    def text(register):
        return (
            f"--- |\n  define amdgpu_kernel void @f() nounwind {attributes} {{ ret void }}\n...\n"
            f"---\nname: f\nbody: |\n  bb.0:\n"
            f"    renamable {register} = IMPLICIT_DEF\n    S_ENDPGM 0\n...\n"
        )

    module = parse_mir(text("$vgpr0"))
    assert Budget.of(module.functions[0], prepare(module, "gfx950"), 1)[:2] == (vgprs, agprs)
    llc(text(f"$vgpr{vgprs - 1}"), "gfx950", "-x=mir", "-run-pass=machineverifier")
    with pytest.raises(AssertionError, match="reserved"):
        llc(text(f"$vgpr{vgprs}"), "gfx950", "-x=mir", "-run-pass=machineverifier")


def test_a_wide_conversion_never_overlaps_its_sources():
    def names(first, count):
        return "$" + "_".join(f"vgpr{first + n}" for n in range(count))

    function, target = function_of(
        f"""
        {names(0, 16)} = IMPLICIT_DEF
        {names(16, 16)} = IMPLICIT_DEF
        {names(32, 6)} = V_CVT_SCALEF32_2XPK16_FP6_F32_e64 {names(0, 16)}, {names(16, 16)}, $sgpr0, implicit $mode, implicit $exec
        """,  # noqa: E501
        "gfx950",
    )
    webs = Webs(function, target)
    assert Assigner(webs, Budget(38, 0, 8)).assign()
    assert not Assigner(webs, Budget(36, 0, 8)).assign()


def test_clones_of_one_instruction_get_registers_of_their_own():
    function, target = function_of(
        """
        $vgpr1 = DS_READ_B32_gfx9 $vgpr0, 0, 0, implicit $exec
        DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 4, 0, implicit $exec
        S_ENDPGM 0
        """
    )
    code = VirtualCode(function, target)
    load, store, end = code.function.blocks[0]
    early, late = load.clone(), store.clone()
    early.set_operand(0, fresh := code.fresh(load.operands[0]))
    late.set_operand(1, fresh._replace(flags=0))
    code.function.blocks[0].instructions = [load, early, store, late, end]
    load, early, store, late, _ = code.allocated().blocks[0]
    assert load.operands[0].name == store.operands[1].name == "$vgpr1"
    assert early.operands[0].name == late.operands[1].name == "$vgpr2"
