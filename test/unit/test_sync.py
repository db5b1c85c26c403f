"""What a `SYNC`, a split barrier and a known LDS address let the scheduler move."""

import random

import pytest
from support import function_of

from mirtools.analysis import Analyses
from mirtools.analysis.lds_spans import find_spans
from mirtools.target.assembly import parse_code
from mirtools.target.kernel import state_launch

EXEC = "implicit $exec"
READ = f"$vgpr4 = DS_READ_B32_gfx9 $vgpr0, 0, 0, {EXEC} :: (load (s32), addrspace 3)"
WRITE = f"DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 0, 0, {EXEC} :: (store (s32), addrspace 3)"
LOAD = f"$vgpr5 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 0, {EXEC} :: (load (s32), addrspace 1)"
SPILL = (
    f"SCRATCH_STORE_DWORD $vgpr1, $vgpr0, 0, 0, {EXEC}, implicit $flat_scr"
    " :: (store (s32), addrspace 5)"
)
COPY = (
    f"GLOBAL_LOAD_ASYNC_TO_LDS_B32 $vgpr0, $vgpr2_vgpr3, 0, 0, implicit-def $asynccnt, {EXEC},"
    " implicit $asynccnt :: (load (s32), addrspace 1), (store (s32), addrspace 3)"
)
ADD = f"$vgpr6 = nofpexcept V_ADD_F32_e32 $vgpr7, $vgpr7, implicit $mode, {EXEC}"
SIGNAL, WAIT = "S_BARRIER_SIGNAL_IMM -1", "S_BARRIER_WAIT -1"


def at(access, start, stop):
    return access.replace("addrspace 3", f"addrspace 3, !lds.from {start}, !lds.to {stop}")


@pytest.mark.parametrize(
    ("first", "second", "is_ordered"),
    [
        (READ, "SYNC .lds_reads, 0", True),
        (READ, "SYNC .lds_reads", True),
        ("SYNC .lds_reads", READ, True),
        (LOAD, "SYNC .lds_reads, 0", False),
        ("SYNC .lds_reads, 0", LOAD, False),
        ("SYNC .lds_reads, 0", WRITE, False),
        ("SYNC .lds_reads, 0", COPY, True),
        ("SYNC .lds_reads", COPY, False),
        ("SYNC .lds_reads, 0", SIGNAL, True),
        ("SYNC .loads, 2", WRITE, True),
        ("SYNC .copies, 8", LOAD, True),
        ("SYNC .copies, 8", SPILL, False),
        ("SYNC .copies, 8", ADD, False),
        (ADD, SIGNAL, False),
        (WAIT, ADD, False),
        (WAIT, READ, True),
        (COPY, READ, True),
        (at(COPY, 0, 256), at(READ, 256, 512), False),
        (at(READ, 256, 512), at(COPY, 0, 256), False),
        (at(COPY, 0, 260), at(READ, 256, 512), True),
        (at(COPY, 0, 256), at(COPY, 256, 512), True),
        (at(WRITE, 0, 256), at(WRITE, 256, 512), True),
    ],
)
def test_the_order_of_two_instructions(first, second, is_ordered):
    function, target = function_of(f"{first}\n{second}")
    analyses = Analyses(function, target)
    [region] = analyses.regions(function.blocks[0])
    assert analyses.dependences(region).orders(0, 1) == is_ordered


OPERATIONS = {
    "v_add_u32": lambda a, b: a + b,
    "v_and_b32": lambda a, b: a & b,
    "v_or_b32": lambda a, b: a | b,
    "v_xor_b32": lambda a, b: a ^ b,
    "v_lshlrev_b32": lambda a, b: b << a % 32,
    "v_lshrrev_b32": lambda a, b: b >> a % 32,
    "v_lshl_or_b32": lambda a, b, c: a << b % 32 | c,
    "v_lshl_add_u32": lambda a, b, c: (a << b % 32) + c,
    "v_and_or_b32": lambda a, b, c: a & b | c,
}


def test_a_span_holds_the_address_of_every_lane():
    rng, known = random.Random(1), 0
    for _ in range(200):
        lines = ["v_and_b32 v0, 0x3ff, v0"]
        values = {"v0": range(64)}
        for number in range(1, 6):
            name, operation = rng.choice(list(OPERATIONS.items()))
            choices = [*values, *values, "1", "4", "15", "48", "-16"]
            sources = rng.choices(choices, k=operation.__code__.co_argcount)
            columns = [values.get(source) or [int(source) % 2**32] * 64 for source in sources]
            values[f"v{number}"] = [operation(*row) % 2**32 for row in zip(*columns, strict=True)]
            lines += [f"{name}_e64 v{number}, {', '.join(sources)}"]
            lines += [f"ds_write_b64 v{number}, v[8:9] offset:16"]
        code = parse_code("\n".join([*lines, "s_endpgm"]), cpu="gfx950")
        [function] = code.module.functions
        function.header.set("machineFunctionInfo", {"isEntryFunction": True})
        state_launch(function, 0, 64)
        for access, span in find_spans(function, code.target).items():
            addresses = values[access.operands[0].name.replace("$vgpr", "v")]
            assert span.start <= min(addresses) + 16 and max(addresses) + 24 <= span.stop, lines
            known += 1
    assert known > 300
