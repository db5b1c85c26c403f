"""Every fence gets its waits on every path, though llc 22 erases some in loops."""

import difflib
import random
import re

import pytest
from barrier_walk import lds_in_flight_at_barriers
from support import INPUTS, KERNELS, llc

from mirtools import CompileOptions, compile_file, compile_text, parse_mir
from mirtools.driver.opt import format_for_llc
from mirtools.llvm.fence_waits import with_fence_waits
from mirtools.llvm.llc import Llc
from mirtools.llvm.toolchain import find_toolchain
from mirtools.target import CPUS, get_target

RING = (INPUTS / "faults/fence_wait_dropped_in_loop.ll").read_text()
BARRIER = """fence syncscope("workgroup") release{0}
call void @llvm.amdgcn.s.barrier()
fence syncscope("workgroup") acquire{0}"""
LOCAL = ', !mmra !{!"amdgpu-synchronize-as", !"local"}'
STORE = "store volatile i32 %t, ptr addrspace(3) %lds"
LOAD = "%v{n} = load volatile i32, ptr addrspace(3) %lds"
DMA = """call void @llvm.amdgcn.global.load.lds(
ptr addrspace(1) %own, ptr addrspace(3) %base, i32 4, i32 0, i32 0)"""


def kernel_of(*blocks, name="k"):
    """Each block is its statements and the block that it may branch to instead of the next."""
    lines = [
        f"define amdgpu_kernel void @{name}(ptr addrspace(3) %base, ptr addrspace(1) %p) {{",
        "%t = call i32 @llvm.amdgcn.workitem.id.x()",
        "%lds = getelementptr i32, ptr addrspace(3) %base, i32 %t",
        "%own = getelementptr i32, ptr addrspace(1) %p, i32 %t",
        "br label %b0",
    ]
    for number, (statements, other) in enumerate(blocks):
        lines += [f"b{number}:"]
        lines += [text.replace("{n}", f"{number}_{n}") for n, text in enumerate(statements)]
        lines += [
            f'%s{number} = call i32 asm sideeffect "s_mov_b32 $0, 0", "=s"()',
            f"%c{number} = icmp eq i32 %s{number}, 1",
            f"br i1 %c{number}, label %b{other}, label %b{number + 1}",
        ]
    return "\n".join([*lines, f"b{len(blocks)}:", "ret void", "}", ""])


def random_kernel(seed):
    chance = random.Random(seed)
    choices = [STORE, LOAD, BARRIER.format(""), BARRIER.format(LOCAL)]
    blocks = [(chance.sample(choices, chance.randrange(3)), chance.randrange(6)) for _ in range(5)]
    return kernel_of(*blocks, name=f"k{seed}")


def plain_and_mended(ir, cpu, *flags):
    generated = Llc(find_toolchain(), cpu).generate(ir.encode(), flags)
    return generated.text, with_fence_waits(generated, get_target(cpu))


def added_lines(plain, mended):
    matcher = difflib.SequenceMatcher(None, plain.splitlines(), mended.splitlines())
    return [n for tag, *_, a, b in matcher.get_opcodes() if tag != "equal" for n in range(a, b)]


def through_opt(ir, cpu, cut):
    dump = parse_mir(llc(ir, cpu, f"-stop-before={cut}"))
    written = format_for_llc(dump, cpu)
    assert format_for_llc(parse_mir(written), cpu).count("S_WAIT") == written.count("S_WAIT")
    return llc(written, cpu, "-x=mir", "-verify-machineinstrs", f"-start-before={cut}")


@pytest.mark.parametrize("cpu", CPUS)
def test_random_loops_get_each_wait_that_is_needed_and_no_other(cpu):
    plain, mended = plain_and_mended("".join(map(random_kernel, range(40))), cpu)
    assert len(lds_in_flight_at_barriers(plain)) > 5
    assert lds_in_flight_at_barriers(mended) == []
    lines = mended.splitlines()
    for number in added_lines(plain, mended):
        assert lds_in_flight_at_barriers("\n".join(lines[:number] + lines[number + 1 :]))


@pytest.mark.parametrize("cut", ["machine-scheduler", "postmisched", "si-insert-waitcnts"])
@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_plain_llc_keeps_the_waits_in_what_opt_writes(cpu, cut):
    ir = "".join(map(random_kernel, range(12)))
    assert lds_in_flight_at_barriers(llc(ir, cpu))
    assert lds_in_flight_at_barriers(through_opt(ir, cpu, cut)) == []


def test_opt_adds_no_wait_for_a_load_that_its_block_uses():
    use = '%v = load i32, ptr addrspace(3) %lds\ncall void asm sideeffect "", "v"(i32 %w)'
    ir = kernel_of(([BARRIER.format(LOCAL), use.replace("\n", "\n%w = add i32 %v, 1\n")], 0))
    ours, theirs = through_opt(ir, "gfx950", "postmisched"), llc(ir, "gfx950")
    assert ours.count("s_wait") == theirs.count("s_wait")


@pytest.mark.parametrize(
    ("cpu", "statements", "wait"),
    [
        ("gfx1250", ["store i32 %t, ptr addrspace(1) %own"], "s_wait_storecnt 0x0"),
        ("gfx950", [DMA], "s_waitcnt vmcnt(0)"),
    ],
)
def test_the_other_counters_get_their_waits(cpu, statements, wait):
    ir = kernel_of(([BARRIER.format("" if cpu == "gfx1250" else LOCAL), *statements], 0))
    plain, mended = plain_and_mended(ir, cpu)
    assert [mended.splitlines()[number].strip() for number in added_lines(plain, mended)] == [wait]
    assert wait in through_opt(ir, cpu, "postmisched")


@pytest.mark.parametrize("flags", [[], ["-stop-before=si-pre-emit-peephole"]], ids=["asm", "mir"])
def test_a_wait_is_not_put_inside_a_clause(flags):
    load = "%g{n} = load atomic i32, ptr addrspace(1) %own monotonic, align 4"
    use = 'call void asm sideeffect "", "v,v"(i32 %g0_0, i32 %g0_2)'
    ir = kernel_of(([load, f'fence syncscope("workgroup") release{LOCAL}', load, use, STORE], 0))
    plain, mended = (text.lower() for text in plain_and_mended(ir, "gfx1250", *flags))
    assert re.search(r"s_clause.*\n.*global_load.*\n.*global_load", plain)
    assert re.search(r"global_load.*\n\s*s_wait_dscnt 0.*\n.*global_load", mended)
    assert not re.search(r"s_clause.*\n.*global_load", mended)


@pytest.mark.parametrize(
    ("flag", "follower"),
    [("-amdgpu-kernarg-preload-count=2", "s_barrier"), ("-amdgpu-s-branch-bits=4", "s_")],
)
@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_blocks_that_llc_adds_later_do_not_hide_a_fence(cpu, flag, follower):
    padding = 'call void asm sideeffect "' + "s_nop 0\\0A" * 20 + '", ""()'
    ir = kernel_of(([BARRIER.format(""), padding], 2), ([STORE, padding], 0))
    plain, mended = plain_and_mended(ir, cpu, flag)
    [number] = added_lines(plain, mended)
    wait, after = mended.splitlines()[number : number + 2]
    assert re.search(r"lgkmcnt\(0\)|dscnt 0x0", wait)
    assert after.strip().startswith(follower)


def test_a_release_store_waits_like_a_fence():
    release = 'store atomic i32 1, ptr addrspace(1) %p syncscope("workgroup") release, align 4'
    ir = kernel_of(([release, STORE], 0))
    before_store = re.compile(r"s_wait_\w*dscnt 0x0\n(?:\ts_wait.*\n)*\tglobal_store")
    plain, mended = plain_and_mended(ir, "gfx1250")
    assert not before_store.search(plain)
    assert before_store.search(mended)
    assert "dscnt 0x0" in through_opt(ir, "gfx1250", "postmisched")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"passes": ["coexec-scheduler"]},
        {"filetype": "mir", "stop_before": "postmisched"},
        {"filetype": "mir", "stop_before": "si-pre-emit-peephole"},
    ],
    ids=str,
)
@pytest.mark.parametrize("cpu", ["gfx1250", "gfx950"])
def test_every_way_through_compile_keeps_the_wait(cpu, options):
    code = compile_text(RING, CompileOptions(cpu=cpu, **options)).output.decode()
    if cut := options.get("stop_before"):
        code = llc(code, cpu, "-x=mir", f"-start-before={cut}")
    assert lds_in_flight_at_barriers(llc(RING, cpu))
    assert lds_in_flight_at_barriers(code) == []


def test_the_scheduler_does_not_expose_a_race():
    result = compile_file(INPUTS / "faults/scheduler_exposes_race.gfx950.ll")
    assert lds_in_flight_at_barriers(result.output.decode()) == []


@pytest.mark.corpus
@pytest.mark.parametrize("path", KERNELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_no_lds_access_is_in_flight_at_a_barrier_of_the_corpus(path):
    result = compile_file(path, CompileOptions(cpu=path.parent.name))
    assert lds_in_flight_at_barriers(result.output.decode()) == []
