"""The passes that take copies, spills and invariants out of loops, judged by execution."""

import re

import pytest
from check_pairs import file_verdict
from trim_programs import arithmetic_kernel, crowded_kernel, kernel_text, random_kernel, results

from mirtools import CompileOptions
from mirtools.driver.assembly import compile_assembly
from mirtools.passes.trim import copies, hoist, packing, recompute, shifts, sums

COPIES, SPILLS, HOIST = PASSES = [
    "amdgpu-coalesce-copies",
    "amdgpu-promote-spills",
    "amdgpu-hoist-invariants",
]
SHIFTS, PACK = "amdgpu-fold-shifts", "amdgpu-pack-f32"


def compiled(text, passes, check=True):
    """The output, which is proved, and the passes that changed it."""
    result = compile_assembly(text, CompileOptions(passes=passes, check=check))
    assert not [str(remark) for remark in result.remarks if "dropped" in remark.message]
    return result.output.decode(), {r.pass_name for r in result.remarks if r.kind == "applied"}


def loop_of(text):
    return text[text.index(".LBB0_1:") : text.index(".LBB0_2:")]


@pytest.mark.parametrize("cpu", ["gfx942", "gfx950", "gfx1250"])
def test_random_loops_store_the_same_for_any_trip_count(cpu):
    applied = set()
    for seed in range(6):
        text = random_kernel(f"{cpu}{seed}", cpu)
        output, names = compiled(text, PASSES)
        assert results(output) == results(text), seed
        assert "scratch_" not in loop_of(output)
        applied |= names
    assert applied.issuperset(PASSES)


@pytest.mark.parametrize(
    ("name", "owner", "rule", "answer"),
    [
        (COPIES, copies._Groups, "_clash", False),
        (
            HOIST,
            hoist._Planner,
            "_is_invariant",
            lambda self, step, _: self._survey.is_pure(step) and step.desc.name.startswith("V_XOR"),
        ),
        (SHIFTS, shifts, "_reaches", True),
        (PACK, packing, "_node", lambda step, _: packing._Node(step, set(), set())),
        (HOIST, sums, "_last", True),
        (SPILLS, recompute._Recomputer, "_is_constant", True),
    ],
    ids=[
        "live values share",
        "variant hoisted",
        "stale shift",
        "dependence lost",
        "stale term",
        "stale source",
    ],
)
def test_a_pass_without_one_of_its_rules_is_not_proved(name, owner, rule, answer, monkeypatch):
    monkeypatch.setattr(owner, rule, answer if callable(answer) else lambda *_: answer)
    for seed in range(60):
        text = arithmetic_kernel(seed) if name in (SHIFTS, PACK) else random_kernel(seed, "gfx950")
        output, _ = compiled(text, [name], check=False)
        if file_verdict(text, output).status == "proved":
            assert results(output, [3]) == results(text, [3]), seed
        elif results(output, [3]) != results(text, [3]):
            return
    pytest.fail("no mutation was harmful")


def test_packing_and_folding_keep_every_bit():
    applied = set()
    for seed in range(6):
        text = arithmetic_kernel(seed)
        output, names = compiled(text, [SHIFTS, PACK])
        assert results(output) == results(text), seed
        applied |= names
    assert applied.issuperset([SHIFTS, PACK])


def test_accumulators_make_room_for_what_the_loop_copies():
    text = crowded_kernel()
    output, _ = compiled(text, [COPIES])
    assert "v_accvgpr" not in loop_of(output)
    assert 1 <= len(re.findall(r"v_mfma\S+ a\[", output)) <= 4
    assert results(output) == results(text)


def test_spills_take_only_the_registers_that_the_real_occupancy_leaves():
    """64 VGPRs allow 8 waves. With 40 KiB of LDS only one fits, and then it may have more."""
    setup = [f"global_load_dword v{n}, v0, s[4:5] offset:{n % 20 * 4}" for n in range(1, 64)]
    setup += ["s_waitcnt vmcnt(0)", "scratch_store_dword off, v1, off", "v_not_b32 v1, v2"]
    setup += ["scratch_store_dword off, v1, off offset:4"]
    loop = []
    for offset in (0, 4):
        loop += [f"scratch_load_dword v1, off, off offset:{offset}", "s_waitcnt vmcnt(0)"]
        loop += [f"v_xad_u32 v{n}, v{n}, v1, s6" for n in range(2, 64)]
    finish = [f"v_xad_u32 v2, v2, v{n}, v2" for n in range(3, 64)]
    finish += ["global_store_dword v0, v2, s[4:5]"]
    full, roomy = (
        kernel_text(setup, loop, finish, vgprs=64, agprs=0, lds=n) for n in (0, 40 << 10)
    )
    assert loop_of(compiled(full, [SPILLS])[0]).count("scratch_load") == 2
    output, _ = compiled(roomy, [SPILLS])
    assert "scratch_" not in output
    assert ".vgpr_spill_count: 0\n" in output
    assert results(output) == results(roomy)
