"""Compile a Triton attention kernel through the hook, for each CPU. It needs no GPU."""

import argparse

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import mirtools.triton


@triton.jit
def attention(q_ptr, k_ptr, v_ptr, out_ptr, length, ROWS: tl.constexpr, D: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    keys, dims = tl.arange(0, 64), tl.arange(0, D)
    q = tl.load(q_ptr + rows[:, None] * D + dims[None, :])
    peak = tl.full((ROWS,), -1.0e30, tl.float32)
    mass = tl.zeros((ROWS,), tl.float32)
    out = tl.zeros((ROWS, D), tl.float32)
    for _ in range(0, length, 64):
        score = tl.dot(q, tl.load(k_ptr + dims[:, None] + keys[None, :] * D))
        new_peak = tl.maximum(peak, tl.max(score, 1))
        weight, decay = tl.exp2(score - new_peak[:, None]), tl.exp2(peak - new_peak)
        values = tl.load(v_ptr + keys[:, None] * D + dims[None, :])
        out = tl.dot(weight.to(q.dtype), values, out * decay[:, None])
        mass, peak = mass * decay + tl.sum(weight, 1), new_peak
        k_ptr += 64 * D
        v_ptr += 64 * D
    tl.store(out_ptr + rows[:, None] * D + dims[None, :], (out / mass[:, None]).to(q.dtype))


def compile_for(cpu):
    """What a launch on such a GPU would compile, given aligned tensors below 2 GiB."""
    pointers = dict.fromkeys(["q_ptr", "k_ptr", "v_ptr", "out_ptr"], "*fp16")
    constants = {"ROWS": 128, "D": 128}
    signature = {**pointers, "length": "i32", **dict.fromkeys(constants, "constexpr")}
    facts = {(place,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for place in range(4)}
    target = GPUTarget("hip", cpu, 32 if cpu == "gfx1250" else 64)
    return triton.compile(ASTSource(attention, signature, constants, facts), target=target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cpus", nargs="*", default=["gfx1250", "gfx950", "gfx942"])
    parser.add_argument("--no-hook", action="store_true", help="leave the kernel to Triton")
    arguments = parser.parse_args()
    if not arguments.no_hook:
        mirtools.triton.enable(attention)
    for cpu in arguments.cpus:
        kernel = compile_for(cpu)
        print(cpu, mirtools.triton.summary(kernel), f"({len(kernel.asm['hsaco'])} bytes)")
