"""How the CPU time of the scheduler's search grows with the length of a loop.

Each step of the loop has two LDS loads, a matrix instruction, a transcendental and a multiply. The
launch's LDS leaves one wave on each SIMD.
"""

import time

from common import argument_parser, print_table

from mirtools.passes.coexec import CoexecScheduler
from mirtools.passes.coexec.refine import schedule_loop
from mirtools.passes.lower import lift
from mirtools.target.assembly import parse_assembly
from mirtools.target.kernel import state_launch

STEPS = (40, 400)
WAIT = {"gfx1250": "s_wait_dscnt 0x0", "gfx950": "s_waitcnt lgkmcnt(0)"}
LOAD = {"gfx1250": "ds_load_b128", "gfx950": "ds_read_b128"}
MULTIPLY = {
    "gfx1250": "v_wmma_f32_16x16x32_f16 v[{0}:{2}], v[8:15], v[16:23], v[{0}:{2}]",
    "gfx950": "v_mfma_f32_16x16x32_f16 v[{0}:{1}], v[8:11], v[12:15], v[{0}:{1}]",
}


def kernel(cpu: str, steps: int) -> str:
    lines = ["f:", ".LBB0_1:"]
    for step in range(steps):
        first = 24 + step % 4 * 8
        lines += [
            f"{LOAD[cpu]} v[8:11], v0 offset:{32 * step}",
            f"{LOAD[cpu]} v[12:15], v0 offset:{32 * step + 16}",
            WAIT[cpu],
            MULTIPLY[cpu].format(first, first + 3, first + 7),
            "v_exp_f32_e32 v2, v1",
            "v_mul_f32_e32 v1, v2, v3",
        ]
    return "\n".join([*lines, "s_cbranch_scc1 .LBB0_1", "s_endpgm", ""])


def search(cpu: str, steps: int) -> tuple[float, float]:
    """The seconds, and the clocks over those before."""
    code = parse_assembly(kernel(cpu, steps), "loop.s", cpu)
    [function] = code.module.functions
    state_launch(function, code.target.hardware.lds_bytes, 4 * code.target.wave_size)
    lift(function, code.target)
    started = time.process_time()
    outcome = schedule_loop(function, function.blocks[-2].number, code.target, CoexecScheduler())
    assert outcome
    return time.process_time() - started, outcome.after.usual / outcome.before.usual


def main() -> None:
    argument_parser(__doc__).parse_args()
    search("gfx950", 1)  # loads the machine code
    rows = []
    for cpu in MULTIPLY:
        (short, short_ratio), (long, long_ratio) = (search(cpu, steps) for steps in STEPS)
        rows.append([cpu, short, long, long / short, short_ratio, long_ratio])
    seconds, ratios = ([f"{what}, {n} steps" for n in STEPS] for what in ("seconds", "clocks"))
    print_table(["cpu", *seconds, "growth", *ratios], rows)


if __name__ == "__main__":
    main()
