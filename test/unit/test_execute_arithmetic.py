"""The executor's arithmetic, judged by LLVM's back end for the host.

Each expression is compiled twice from the same IR: by llc for the GPU, and by llvmlite for the CPU
that runs the test. Both must give the same bits.
"""

import ctypes
import functools
import re

import llvmlite.binding as llvm
import numpy as np
import pytest
from support import llc

from mirtools.execute.arrays import run_grid
from mirtools.execute.program import Program
from mirtools.execute.workgroup import EARLY, Limits
from mirtools.target import CPUS
from mirtools.target.assembly import parse_assembly

COUNT = 64
DTYPES = {"half": np.float16, "float": np.float32, "double": np.float64}
DTYPES |= {f"i{n}": np.dtype(f"u{n // 8}") for n in (8, 16, 32, 64)}


def call(name, count=2, extra=""):
    return f"call T @llvm.{name}({', '.join(f'T %{n}' for n in 'abc'[:count])}{extra})"


def choose(test):
    return f"%t = {test}; select B %t, T %c, T %a"


# In these, T is the type, B as many flags, and K(n) a constant. The last line gives the result.
INTEGER = [
    *[f"{name} T %a, %b" for name in ("add", "sub", "mul", "and", "or", "xor")],
    *[f"%n = and T %b, K(7); {name} T %a, %n" for name in ("shl", "lshr", "ashr")],
    *[f"%h = lshr T %b, K(3); %d = or T %h, K(1); {name} T %a, %d" for name in ("udiv", "srem")],
    *[f"{name} T %a, K(7)" for name in ("sdiv", "urem")],
    *map(call, ["smin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"]),
    *[call(name, 1) for name in ("ctpop", "bitreverse")],
    *[call(name, 1, ", i1 0") for name in ("ctlz", "cttz", "abs")],
    *[call(name, 3) for name in ("fshl", "fshr")],
    *[choose(f"icmp {name} T %a, %b") for name in ("slt", "uge", "eq")],
    "%p = mul T %a, %b; add T %p, %c",
    "%x = xor T %a, %b; %y = and T %x, %c; xor T %y, %b",
    "%x = lshr T %a, K(2); %y = and T %x, K(15); %z = shl T %b, K(4); or T %y, %z",
    "%x = shl T %a, K(1); %y = ashr T %x, K(3); add T %y, %c",
    f"%m = {call('smax')}; call T @llvm.smin(T %m, T %c)",
    f"%m = {call('umin')}; call T @llvm.umin(T %m, T %c)",
    "%m = call T @llvm.smax(T %a, T K(-9)); call T @llvm.smin(T %m, T K(100))",
]
FLOAT = [
    *[f"{name} T %a, %b" for name in ("fadd", "fsub", "fmul", "fdiv")],
    *map(call, ["minimum", "maximum", "minimumnum", "maximumnum", "copysign"]),
    *[call(name, 1) for name in ("floor", "ceil", "trunc", "rint", "round", "sqrt")],
    *[
        choose(f"fcmp {name} T %a, %b")
        for name in ("olt", "one", "ueq", "uge", "ord", "uno", "une")
    ],
    *[choose(f"call B @llvm.is.fpclass(T %a, i32 {mask})") for mask in (0x90, 0x10B, 0x264)],
    f"%m = {call('fabs', 1)}; %n = fneg T %b; fmul T %m, %n",
    "%x = fmul T %a, K(-2.0); fadd T %x, K(0.25)",
    f"%m = {call('maximumnum')}; call T @llvm.maximumnum(T %m, T %c)",
]


def there_and_back(down, other, up):
    return f"%x = {down} T %a to {other}; {up} {other} %x to T"


def through_integer(sign, other):
    return f"%x = call {other} @llvm.fpto{sign}i.sat(T %a); {sign}itofp {other} %x to T"


def low24(extend, shift):
    return (
        f"%x = {shift} T %a, 8; %y = {shift} T %b, 8; %v = {extend} T %x to i64; "
        f"%w = {extend} T %y to i64; %p = mul i64 %v, %w; %h = lshr i64 %p, 20; trunc i64 %h to T"
    )


PARTICULAR = {
    "float": [
        call("fma", 3),
        there_and_back("fptrunc", "half", "fpext"),
        *[through_integer(sign, other) for sign in "su" for other in ("i16", "i32", "i64")],
        "%n = bitcast T %b to i32; %e = srem i32 %n, 200; call T @llvm.ldexp(T %a, i32 %e)",
        "%h = fptrunc T %a to half; %x = fpext half %h to T; call T @llvm.fma(T %x, T %b, T %c)",
        "%n = bitcast T %a to <4 x i8>; %y = extractelement <4 x i8> %n, i32 2; uitofp i8 %y to T",
    ],
    "double": [
        call("fma", 3),
        there_and_back("fptrunc", "float", "fpext"),
        *[through_integer(sign, other) for sign in "su" for other in ("i32", "i64")],
    ],
    "<2 x float>": [call("fma", 3), there_and_back("fptrunc", "<2 x half>", "fpext")],
    "i32": [
        call("bswap", 1),
        low24("zext", "lshr"),
        low24("sext", "ashr"),
        "%x = and T %a, 255; %y = lshr T %b, 16; add T %x, %y",
        "%x = ashr T %a, 24; %y = ashr T %b, 16; mul T %x, %y",
    ],
    "i64": ["%x = ashr T %a, 32; %y = ashr T %b, 32; %p = mul T %x, %y; add T %p, %c"],
    "<4 x i8>": [
        "add T %a, %b",
        "shufflevector T %a, T %b, <4 x i32> <i32 5, i32 0, i32 7, i32 2>",
    ],
    "<2 x i16>": INTEGER[:9]
    + INTEGER[13:19]
    + ["shufflevector T %a, T %b, <2 x i32> <i32 3, i32 0>"],
    "<2 x half>": FLOAT[:3] + FLOAT[6:8] + FLOAT[-3:],
}
CASES = [
    *[(kind, text) for kind in ("i16", "i32", "i64") for text in INTEGER],
    *[(kind, text) for kind in ("half", "float", "double") for text in FLOAT],
    *[("<2 x float>", text) for text in FLOAT[:3] + FLOAT[-3:]],
    *[(kind, text) for kind, texts in PARTICULAR.items() for text in texts],
]


def body(kind, text, space, index):
    """Element `index` of the output is the expression of those of three inputs."""
    width = re.match(r"<\d x ", kind)
    text = re.sub(r"K\((.*?)\)", rf"splat ({kind[5:-1]} \1)" if width else r"\1", text)
    text = re.sub(r"\bB\b", f"{width[0]}i1>" if width else "i1", text)
    *steps, last = re.sub(r"\bT\b", kind, text).split("; ")
    lines = [f"%at{n} = getelementptr {kind}, {space} %in{n}, i32 {index}" for n in "abcr"]
    lines += [f"%{n} = load {kind}, {space} %at{n}" for n in "abc"]
    return "\n".join([*lines, *steps, f"%r = {last}", f"store {kind} %r, {space} %atr", "ret void"])


def pointers(space, attributes=""):
    return ", ".join(f"{space} {attributes} %in{n}" for n in "abcr")


@functools.cache
def host():
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    text = "\n".join(
        f"define void @f{n}({pointers('ptr')}, i32 %i) {{\n{body(*case, 'ptr', '%i')}\n}}"
        for n, case in enumerate(CASES)
    )
    features = llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_default_triple().create_target_machine(features=features, opt=1)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    return engine


def gpu(cpu, is_uniform, cases):
    """Where a workgroup takes one element, llc uses the scalar unit as far as it can."""
    space, which = "ptr addrspace(1)", "workgroup" if is_uniform else "workitem"
    text = "\n".join(
        f"define amdgpu_kernel void @f{n}({pointers(space, 'noalias')}) {{\n"
        f"%i = call i32 @llvm.amdgcn.{which}.id.x()\n{body(*case, space, '%i')}\n}}"
        for n, case in cases
    )
    return parse_assembly(llc(text, cpu))


def inputs(kind, seed):
    element = kind.strip("<>").split()[-1]
    dtype, random = np.dtype(DTYPES[element]), np.random.default_rng(seed)
    count = COUNT * (int(kind[1]) if kind[0] == "<" else 1)
    found = []
    for _ in range(3):
        values = np.frombuffer(random.bytes(count * dtype.itemsize), dtype).copy()
        special = np.array([0, 1, -1, 2, 100, 1 << 8 * dtype.itemsize - 2]).astype(dtype)
        if dtype.kind != "u":
            values[::2] = random.normal(size=count // 2) * 50
            tiny = np.finfo(dtype).smallest_subnormal
            special = np.array([0, -0.0, 1, 2.5, np.inf, -np.inf, np.nan, 3 * tiny], dtype)
            values[values != values] = np.nan
        chosen = random.random(count) < 0.25
        values[chosen] = random.choice(special, chosen.sum())
        found.append(values)
    return found


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("is_uniform", [False, True], ids=["vector", "scalar"])
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("stride", [6, pytest.param(1, marks=pytest.mark.corpus)])
def test_the_gpu_code_computes_what_the_host_code_does(cpu, is_uniform, stride):
    cases = list(enumerate(CASES))[(2 * CPUS.index(cpu) + is_uniform) % stride :: stride]
    code = gpu(cpu, is_uniform, cases)
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4, ctypes.c_int)
    count, wrong = 6 if is_uniform else COUNT, []
    for n, (kind, text) in cases:
        given = inputs(kind, n)
        expected, got = np.zeros_like(given[0]), np.zeros_like(given[0])
        function = prototype(host().get_function_address(f"f{n}"))
        for index in range(count):
            function(*[each.ctypes.data for each in (*given, expected)], index)
        grid, threads = (count, 1) if is_uniform else (1, count)
        program = Program(code, f"f{n}")
        run_grid(program, grid, [*given, got], 0, threads, Limits(), [EARLY])
        bits = f"u{got.itemsize}"
        differs = (got.view(bits) != expected.view(bits)) & ((got == got) | (expected == expected))
        for at in np.flatnonzero(differs)[:1]:
            operands = [each[at] for each in given]
            wrong.append(f"{kind}: {text}: {operands} gave {got[at]}, not {expected[at]}")
    assert not wrong, "\n".join(wrong)
