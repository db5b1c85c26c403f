"""Random loops of assembly, reshaped and edited blindly: whatever is proved must run the same."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from check_pairs import PROVED, file_verdict, kernel_text

from mirtools import run_kernel

ARGUMENTS = """.args:
      - { .address_space: global, .offset: 0, .size: 8, .value_kind: global_buffer }
      - { .offset: 8, .size: 4, .value_kind: by_value }
    .max_flat_workgroup_size: 64"""
START = """s_load_dwordx2 s[8:9], s[0:1], 0x0; s_load_dword s4, s[0:1], 0x8; s_waitcnt lgkmcnt(0)
    v_and_b32 v0, 63, v0; v_lshlrev_b32 v8, 4, v0; v_lshlrev_b32 v0, 2, v0
    global_load_dwordx4 v[2:5], v8, s[8:9]; s_waitcnt vmcnt(0); ds_write_b128 v8, v[2:5]
    scratch_store_dwordx2 off, v[2:3], off; v_mov_b32 v9, 0; v_writelane_b32 v9, s4, 0
    v_writelane_b32 v9, s8, 1; s_mov_b32 s5, 3; s_mov_b32 s6, 0x5040100
    v_cmp_lt_u32 s[10:11], v2, v3; s_mov_b32 m0, 0; s_waitcnt vmcnt(0) lgkmcnt(0)"""
END = """.LBB0_9:; s_waitcnt vmcnt(0) lgkmcnt(0); v_add_u32 v2, s5, v2
    global_store_dwordx4 v8, v[2:5], s[8:9] offset:1024"""
TEST = "s_add_i32 s4, s4, -1; s_cmp_lg_u32 s4, 0; s_cbranch_scc{} .LBB0_{}"
MASKED = "s_and_saveexec_b64 s[12:13], s[10:11]; {}; s_or_b64 exec, exec, s[12:13]"
LOADED, READ = "s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)"


def arithmetic(rng):
    a, b, c = (f"v{rng.randrange(2, 6)}" for _ in range(3))
    return rng.choice(
        [
            f"v_add_u32 {a}, {b}, {c}",
            f"v_sub_u32 {a}, s5, {a}",
            f"v_add3_u32 {a}, {b}, {c}, 1",
            f"v_xor_b32 {a}, {b}, {a}",
            f"v_mov_b32 {a}, {b}",
            f"v_lshrrev_b32 {a}, 16, {b}",
            f"v_cndmask_b32 {a}, {b}, {c}, s[10:11]",
            f"v_perm_b32 {a}, {b}, {c}, s6",
            "s_mul_i32 s5, s5, 3",
        ]
    )


def statement(rng):
    a, slot, lane = f"v{rng.randrange(2, 6)}", 256 * rng.randrange(4), rng.randrange(2)
    return rng.choice(
        [
            *(arithmetic(rng) for _ in range(5)),
            f"ds_read_b32 {a}, v0 offset:{slot}; {READ}",
            f"ds_write_b{rng.choice((16, 32))} v0, {a} offset:{slot}; {READ}",
            f"s_movk_i32 m0, {slot}; global_load_lds_dword v0, s[8:9]; {LOADED}",
            f"global_load_dword {a}, v0, s[8:9] offset:{slot}; {LOADED}",
            f"scratch_load_dword {a}, off, off offset:{4 * lane}; {LOADED}",
            f"scratch_store_dword off, {a}, off offset:{4 * lane}",
            rng.choice((f"v_writelane_b32 v9, s5, {lane}", "v_readlane_b32 s5, v9, 0")),
            MASKED.format(arithmetic(rng)),
        ]
    ).split("; ")


def reshaped(head, tail, rng):
    """The loop with its tail in the next trip, unrolled, or peeled; and then perhaps spoilt."""
    again, leave = TEST.format(1, 1), TEST.format(0, 9)
    lines = rng.choice(
        [
            [".LBB0_1:", *head, *tail, again],
            [*head, *tail, leave, ".LBB0_1:", *head, *tail, again],
            [".LBB0_1:", *head, *tail, leave, *head, *tail, again],
            [*head, TEST.format(0, 2), ".LBB0_1:", *tail, *head, again, ".LBB0_2:", *tail],
        ]
    )
    for _ in range(rng.randrange(1, 3)):
        at = rng.choice([at for at, line in enumerate(lines) if "LBB" not in line])
        match rng.randrange(4):
            case 0:
                del lines[at]
            case 1:
                lines[at] = lines[at].replace("cnt(0)", "cnt(1)").replace("offset:256", "offset:0")
            case 2:
                lines[at] = re.sub(r", v[2-5]", f", v{rng.randrange(2, 6)}", lines[at], count=1)
            case 3:
                lines.insert(min(max(at + rng.randint(-3, 3), 0), len(lines) - 1), lines.pop(at))
    return lines


def kernel(lines):
    text = kernel_text("; ".join([START, *lines, END]))
    text = text.replace("user_sgpr_count 8", "user_sgpr_kernarg_segment_ptr 1")
    return text.replace(".max_flat_workgroup_size: 1024", ARGUMENTS)


def results(text):
    for trips in (1, 2, 5):
        memory = np.random.default_rng(0).integers(1 << 32, size=512, dtype=np.uint32)
        run_kernel(text, 1, [memory, trips])
        yield memory.tobytes()


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 400), marks=pytest.mark.corpus)], ids=str
)
def test_whatever_is_proved_runs_the_same(seeds):
    statuses = Counter()
    for seed in seeds:
        rng = random.Random(seed)
        head = [line for _ in range(rng.randint(3, 7)) for line in statement(rng)]
        tail = [arithmetic(rng) for _ in range(rng.randint(1, 3))]
        before = kernel([".LBB0_1:", *head, *tail, TEST.format(1, 1)])
        expected = list(results(before))
        for _ in range(8):
            after = kernel(reshaped(head, tail, rng))
            statuses[status := file_verdict(before, after).status] += 1
            assert status != PROVED or list(results(after)) == expected, seed
    assert min(statuses["proved"], statuses["refuted"]) > 2 * len(seeds)
