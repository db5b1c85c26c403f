"""A quick sample of benchmarks/fuzz_mir.py."""

import runpy

from support import ROOT


def test_mutated_inputs_give_a_result_or_a_positioned_error():
    fuzz = runpy.run_path(str(ROOT / "benchmarks" / "fuzz_mir.py"))["fuzz"]
    outcomes, faults = fuzz(2000, seed=1)
    assert faults == {}
    assert min(outcomes["result"], outcomes["refused by validation"]) > 100
