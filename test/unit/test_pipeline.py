"""Pipelined loops are proved, and store the same for any trip count; harmed ones are not proved."""

import functools
import re

import numpy as np
import pytest

from mirtools import CompileOptions, compile_text, run_kernel
from mirtools.check.assembly import check_assembly
from mirtools.target.assembly import parse_assembly

TYPES = {
    "gfx942": (
        "<4 x half>",
        "<4 x float>",
        "mfma.f32.16x16x16f16({a}, {b}, {c}, i32 0, i32 0, i32 0)",
    ),
    "gfx950": (
        "<8 x half>",
        "<4 x float>",
        "mfma.f32.16x16x32.f16({a}, {b}, {c}, i32 0, i32 0, i32 0)",
    ),
    "gfx1250": (
        "<16 x half>",
        "<8 x float>",
        "wmma.f32.16x16x32.f16.v8f32.v16f16(i1 0, {a}, i1 0, {b}, i16 0, {c}, i1 0, i1 0)",
    ),
}
BARRIER = """
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
"""
# What stands between the loads and the matrix work of each shape of loop.
MIDDLES = {
    "plain": "br label %latch",
    "side exit": "%stop = icmp eq i32 %i, %limit\n br i1 %stop, label %left, label %latch",
    "branch": """%odd = icmp eq i32 %i, %limit
      br i1 %odd, label %then, label %latch
    then:
      store volatile i32 %i, ptr addrspace(1) %mark
      br label %latch""",
    "prefetch": "br label %latch",
}


def kernel_ir(cpu, shape):
    """Tiles go through LDS to two accumulators. A `prefetch` multiplies the last trip's tile."""
    tile, total, call = TYPES[cpu]

    def product(name, a, b, c):
        operands = {"a": f"{tile} %{a}", "b": f"{tile} %{b}", "c": f"{total} %{c}"}
        return f"%{name} = call {total} @llvm.amdgcn.{call.format(**operands)}"

    other = "old" if shape == "prefetch" else "own"
    return f"""
    @lds = internal addrspace(3) global [128 x {tile}] poison, align 32
    define amdgpu_kernel void @k(
      ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %n, i32 %limit
    ) #0 {{
    entry:
      %t = call i32 @llvm.amdgcn.workitem.id.x()
      %mine = getelementptr {tile}, ptr addrspace(3) @lds, i32 %t
      %mirror = xor i32 %t, 127
      %theirs = getelementptr {tile}, ptr addrspace(3) @lds, i32 %mirror
      %first = getelementptr {total}, ptr addrspace(1) %out, i32 %t
      %second = getelementptr {total}, ptr addrspace(1) %first, i32 128
      %mark = getelementptr {total}, ptr addrspace(1) %first, i32 256
      %any = icmp ne i32 %n, 0
      br i1 %any, label %loop, label %done
    loop:
      %i = phi i32 [0, %entry], [%next, %latch]
      %x = phi {total} [zeroinitializer, %entry], [%x2, %latch]
      %y = phi {total} [zeroinitializer, %entry], [%y2, %latch]
      %old = phi {tile} [zeroinitializer, %entry], [%far, %latch]
      %row = shl i32 %i, 7
      %place = add i32 %row, %t
      %source = getelementptr {tile}, ptr addrspace(1) %in, i32 %place
      %own = load {tile}, ptr addrspace(1) %source
      {BARRIER}
      store {tile} %own, ptr addrspace(3) %mine
      {BARRIER}
      %far = load {tile}, ptr addrspace(3) %theirs
      {MIDDLES[shape]}
    latch:
      {product("x1", other, "far", "x")}
      {product("y1", "far", other, "y")}
      {product("x2", "far", "far", "x1")}
      {product("y2", other, "far", "y1")}
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, %n
      br i1 %more, label %loop, label %done
    left:
      store {total} %x, ptr addrspace(1) %mark
      ret void
    done:
      %xs = phi {total} [zeroinitializer, %entry], [%x2, %latch]
      %ys = phi {total} [zeroinitializer, %entry], [%y2, %latch]
      store {total} %xs, ptr addrspace(1) %first
      store {total} %ys, ptr addrspace(1) %second
      ret void
    }}
    attributes #0 = {{ "amdgpu-flat-work-group-size"="128,128" }}
    """


@functools.cache
def before_and_after(cpu, shape):
    """The input is llc's code with our mends, since llc's own has a race."""
    safe = CompileOptions(cpu=cpu, passes=["amdgpu-coalesce-copies"], language="ir")
    before = compile_text(kernel_ir(cpu, shape), safe).output.decode()
    forced = {"amdgpu-pipeline-loops-force": True, "amdgpu-pipeline-loops-effort": 0.1}
    options = CompileOptions(
        language="asm", lds_bytes=56_000, passes=["amdgpu-pipeline-loops"], pass_options=forced
    )
    result = compile_text(before, options)
    remarks = [item.message for item in result.remarks if item.pass_name == options.passes[0]]
    return before, result.output.decode(), remarks


def stores(code, trips, limit):
    tiles = np.random.default_rng(trips).integers(-2, 3, 6 * 128 * 16).astype(np.float16)
    out = np.zeros(3 * 128 * 8, np.float32)
    run_kernel(code, (1,), [out, tiles, np.int32(trips), np.int32(limit)])
    return out.view(np.uint32)


def verdict(before, after):
    return check_assembly(parse_assembly(before), parse_assembly(after))[0].status


@pytest.mark.parametrize("shape", MIDDLES)
@pytest.mark.parametrize("cpu", TYPES)
def test_any_trip_count_stores_the_same(cpu, shape):
    before, after, remarks = before_and_after(cpu, shape)
    assert "modelled clocks go from" in remarks[0]
    assert after.count("s_barrier") > before.count("s_barrier")
    assert verdict(before, after) == "proved"
    for trips, limit in ((0, 9), (1, 9), (2, 9), (5, 9), (6, 9), (4, 0), (4, 1), (4, 2)):
        expected = stores(before, trips, limit)
        assert expected.any() or trips == 0 or shape == "side exit"
        np.testing.assert_array_equal(stores(after, trips, limit), expected)


@pytest.mark.parametrize("shape", ["plain", "prefetch"])
def test_no_harmed_copy_of_the_loop_is_proved(shape):
    before, after, _ = before_and_after("gfx950", shape)
    lines = after.splitlines(keepends=True)
    harmed = []
    for place, line in enumerate(lines):
        changes = []
        if re.match(r"\s+(v_mfma|s_barrier|ds_|s_add_i32)", line):
            changes = ["", line * 2] if "ds_read" not in line else [""]
        elif "s_cbranch_scc" in line:
            changes = [
                "",
                line.replace("scc0", "scc2").replace("scc1", "scc0").replace("scc2", "scc1"),
            ]
        harmed += ["".join([*lines[:place], change, *lines[place + 1 :]]) for change in changes]
    assert len(harmed) > 30
    assert [text for text in harmed if verdict(before, text) == "proved"] == []


def test_unrolling_leaves_no_copy_in_the_loop():
    def copies_in_loop(text):
        [body] = re.findall(r"^(\.L\w+):((?:(?!^\1).)*?)s_cbranch\w+ \1\n", text, re.M | re.S)
        return len(re.findall(r"v_mov_b|v_accvgpr", body[1]))

    before, after, remarks = before_and_after("gfx950", "prefetch")
    assert "unrolled by two" in remarks[0]
    assert copies_in_loop(before) > copies_in_loop(after) == 0
