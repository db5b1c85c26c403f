"""Small Triton kernels, and arguments for them."""

import numpy as np
import triton
import triton.language as tl


def matmul(a, b, c, depth, SIDE: tl.constexpr, STEP: tl.constexpr):
    rows, steps = tl.program_id(0) * SIDE + tl.arange(0, SIDE), tl.arange(0, STEP)
    columns = tl.arange(0, SIDE)
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for start in range(0, depth, STEP):
        left = tl.load(a + rows[:, None] * depth + (start + steps)[None, :])
        right = tl.load(b + (start + steps)[:, None] * SIDE + columns[None, :])
        total = tl.dot(left, right, total)
    # It adds to `c`, so a launch too many shows.
    places = c + rows[:, None] * SIDE + columns[None, :]
    tl.store(places, tl.load(places) + total)


def scale(source, target, factor, count, bias, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source[0] + places * source[1], places < count).to(tl.float32) * factor
    if bias is not None:
        values += tl.load(bias)
    tl.store(target + places, values, places < count)


def copy_tile(source, target, SIDE: tl.constexpr):
    places = tl.arange(0, SIDE)
    tl.store(target + places[:, None] * SIDE + places[None, :], source.load([SIDE, 0]))


def tuned_matmul():
    configs = [triton.Config({"STEP": step}) for step in (32, 64)]
    sized = triton.heuristics({"SIDE": lambda named: named["b"].shape[1]})(triton.jit(matmul))
    return triton.autotune(configs, ["depth"], restore_value=[])(sized)


def matmul_arguments(depth=192):
    """Small integers, whose products are exact. Returns the arguments and the right `c`."""
    chance = np.random.default_rng(0)
    a, b = (
        chance.integers(-3, 4, shape).astype(np.float16) for shape in [(128, depth), (depth, 128)]
    )
    c = np.ones((128, 128), np.float32)
    return (a, b, c, depth), c + a.astype(np.float32) @ b.astype(np.float32)
