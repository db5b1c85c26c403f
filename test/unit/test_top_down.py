"""The top-down strategy on real kernels, and on the two loops of LLVM PR #224057."""

import pytest
from support import SHARED, dump, function_of, kernel, run_pass

from mirtools.analysis import Analyses
from mirtools.mir import read_mir
from mirtools.passes.stage import Stage
from mirtools.target.prepare import prepare


def schedule(function, target, mode):
    options = {"coexec-scheduler-strategy": "top-down", "amdgpu-block-carried-latency": mode}
    return run_pass("coexec-scheduler", function, target, Stage.PRE_SCHED, options)


@pytest.mark.outside
@pytest.mark.parametrize(
    ("name", "mode", "matrices", "scalar_work"),
    [
        ("same_iteration_loop", "auto", 0, False),
        ("same_iteration_loop", "off", 0, False),
        ("same_iteration_loop", "fence", 0, True),
        ("same_iteration_loop", "all", 0, True),
        ("prefetch_loop", "auto", 2, True),
        ("prefetch_loop", "off", 0, False),
        ("prefetch_loop", "fence", 2, True),
        ("prefetch_loop", "all", 2, True),
    ],
)
def test_what_precedes_the_first_fence_in_the_prs_loops(name, mode, matrices, scalar_work):
    module = read_mir(SHARED / "cases" / "pr-tests" / f"{name}.mir")
    (function,) = module.functions
    schedule(function, prepare(module, "gfx1250"), mode)
    opcodes = [instr.opcode for instr in function.block(1)]
    early = opcodes[: opcodes.index("ATOMIC_FENCE")]
    assert sum("WMMA" in opcode for opcode in early) == matrices
    assert ("S_CMP_LT_U32" in early) == bool(early) == scalar_work


@pytest.mark.parametrize(
    ("name", "mode"),
    [("gfx1250/lds_prefetch_chain_2x2x4", "auto"), ("gfx950/attn_bf16_128x64_d64_w4_s1", "all")],
)
def test_a_kernel_is_reordered_provably_and_keeps_its_occupancy(name, mode):
    function, target = dump(kernel(name), Stage.PRE_SCHED)
    waves, before = Analyses.of(function, target).waves, function.fingerprint()
    schedule(function, target, mode)
    assert function.fingerprint() != before
    assert Analyses.of(function, target).waves >= waves


def test_loads_are_not_hoisted_past_the_register_budget():
    lines = ["%0:vgpr_32 = IMPLICIT_DEF"]
    for number in range(1, 41):
        lines += [
            f"%{number}:vreg_128_align2 = GLOBAL_LOAD_DWORDX4 undef $vgpr0_vgpr1, "
            f"{16 * number}, 0, implicit $exec :: (load (s128), addrspace 1)",
            f"%0 = V_ADD_U32_e32 %0, %{number}.sub0, implicit $exec, implicit %{number}",
        ]
    function, target = function_of("\n".join([*lines, "S_ENDPGM 0, implicit %0"]))
    schedule(function, target, "off")
    analyses = Analyses.of(function, target)
    assert 40 < analyses.peak_pressure.vgpr <= analyses.occupancy.vgpr_budget(16) == 64
