"""amdgpu-lower-vgpr-encoding against an exhaustive search, llc and LLVM's disassembler."""

import itertools
import random
import re
import subprocess

import pytest
from support import KERNELS, TIME_LIMIT, function_of, kernel, llc, mir_text, run_pass, tool

from mirtools import CompileOptions, compile_file
from mirtools.mir import format_mir, parse_mir
from mirtools.passes import Stage
from mirtools.passes.vgpr_encoding import count_switches
from mirtools.passes.vgpr_encoding.commute import is_commutable
from mirtools.target.description import get_target
from mirtools.target.llvm24 import get_llvm24_target
from mirtools.target.prepare import prepare

PASS = "amdgpu-lower-vgpr-encoding"
EXEC, FLOAT = "implicit $exec", "implicit $mode, implicit $exec"
# Text with {0} to {3} for the VGPRs in src0, src1, src2 and dst, and whether it commutes.
FORMS = [
    (f"{{3}} = V_MOV_B32_e32 0, {EXEC}", False),
    (f"{{3}} = V_MOV_B32_e32 {{0}}, {EXEC}", False),
    (f"{{3}} = V_ADD_U32_e32 {{0}}, {{1}}, {EXEC}", True),
    (f"{{3}} = V_ADD_U32_e32 $sgpr0, {{1}}, {EXEC}", False),
    (f"{{3}} = V_SUB_U32_e64 $sgpr0, {{1}}, 0, {EXEC}", True),
    (f"{{3}} = V_LSHLREV_B32_e32 {{0}}, {{1}}, {EXEC}", False),
    (f"{{3}} = V_FMA_F32_e64 1, {{0}}, 0, {{1}}, 0, {{2}}, 0, 0, {FLOAT}", True),
    (f"{{3}} = V_FMAC_F32_e32 {{0}}, {{1}}, {{3}}, {FLOAT}", True),
    (f"{{3}} = V_FMAMK_F32 {{0}}, 1078530011, {{2}}, {FLOAT}", False),
    (f"$sgpr1 = V_CMP_LT_U32_e64 {{0}}, {{1}}, {EXEC}", True),
    (f"$sgpr1 = V_READFIRSTLANE_B32 {{0}}, {EXEC}", False),
    ("{3} = V_WRITELANE_B32 $sgpr0, 0, {3}", False),
    (f"{{3}} = DS_READ_B32_gfx9 {{0}}, 0, 0, {EXEC}", False),
    (f"DS_WRITE2_B32_gfx9 {{0}}, {{1}}, {{2}}, 0, 1, 0, {EXEC}", False),
    (f"GLOBAL_STORE_DWORD_SADDR {{0}}, {{1}}, $sgpr0_sgpr1, 0, 0, {EXEC}", False),
    (f"BUFFER_STORE_DWORD_VBUFFER_OFFEN {{3}}, {{0}}, $sgpr0_sgpr1_sgpr2_sgpr3, $sgpr4, 0, 0, 0, {EXEC}", False),  # noqa: E501
    ("S_BARRIER_WAIT -1", False),
    ("S_WAIT_DSCNT 0", False),
]  # fmt: skip
MODE = "implicit-def $mode, implicit $mode"
MODE_WRITES = [
    f"S_SETREG_IMM32_B32 3, 6145, {MODE}",
    f"S_SETREG_IMM32_B32 4096, -2047, {MODE}",
    f"S_SETREG_IMM32_B32 0, -2047, {MODE}",
    f"S_SETREG_B32 $sgpr0, 6145, {MODE}",
    f"S_ROUND_MODE 3, {MODE}",
]
MODES = list(itertools.product(range(4), repeat=4))


def random_instruction(rng, groups):
    """Its text, and the ways to run it: for each slot the group that it needs, or None."""
    form, commutes = rng.choice(FORMS)
    numbers = [256 * rng.choice(groups) + rng.randrange(256) for _ in range(4)]
    needs = [number // 256 if f"{{{i}}}" in form else None for i, number in enumerate(numbers)]
    ways = [needs, [needs[1], needs[0], *needs[2:]]] if commutes else [needs]
    return form.format(*(f"$vgpr{number}" for number in numbers)), ways


def random_function(seed, extras=()):
    rng = random.Random(seed)
    groups = rng.choice([(0, 1), (0, 1, 1, 1), (0, 1, 2, 3)])
    blocks = rng.randint(1, 3)
    lines = []
    for number in range(blocks):
        lines.append(f"bb.{number}:")
        for _ in range(rng.randrange(12)):
            is_extra = extras and rng.random() < 0.2
            lines.append(
                "  " + (rng.choice(extras) if is_extra else random_instruction(rng, groups)[0])
            )
        if number == blocks - 1:
            lines.append("  S_ENDPGM 0")
        elif rng.random() < 0.5:
            lines.append(f"  S_CBRANCH_SCC1 %bb.{rng.randrange(blocks)}, implicit $scc")
    return mir_text("\n".join(lines), f"f{seed}")


def lowered(text):
    module = parse_mir(text)
    target = prepare(module, "gfx1250")
    for function in module.functions:
        run_pass(PASS, function, target, Stage.PRE_EMIT)
    return module


def switches_in(function):
    return sum(instr.opcode == "S_SET_VGPR_MSB" for instr in function.walk())


def fewest_by_search(sequence):
    """Try every mode at every instruction, from mode 0 and back to it."""
    costs = {mode: int(any(mode)) for mode in MODES}
    for ways in [*sequence, [[0, 0, 0, 0]]]:
        switched = min(costs.values()) + 1
        costs = {
            mode: min(costs.get(mode, switched), switched)
            for mode in MODES
            if any(all(n in (None, g) for n, g in zip(way, mode, strict=True)) for way in ways)
        }
    return min(costs.values())


def high_registers(text):
    """For each instruction with VGPRs, their first numbers; a comment gives the full number."""
    text = re.sub(r"v(\d+|\[\d+:\d+\])(\.[lh])? /\*(v[^*]*)\*/", r"\3", text)
    lines = (
        re.split(r"//|;", line)[0] for line in text.splitlines() if re.match(r"\s+[a-z]", line)
    )
    return [found for line in lines if (found := re.findall(r"\bv\[?(\d+)", line))]


def disassembled(assembly):
    def run(name, *flags, data):
        command = [tool(name), "--mcpu=gfx1250", *flags]
        return subprocess.run(
            command, input=data, capture_output=True, check=True, timeout=TIME_LIMIT
        ).stdout

    code = run("llvm-mc", "-triple=amdgcn-amd-amdhsa", "-filetype=obj", data=assembly.encode())
    return run("llvm-objdump", "-d", "-", data=code).decode()


def code_of(assembly):
    return assembly.partition(".amdgpu_metadata")[0]


@pytest.mark.parametrize("seed", range(4))
def test_no_placement_has_fewer_switches(seed):
    rng = random.Random(seed)
    for _ in range(25):
        groups = rng.choice([(0, 1), (0, 1, 1, 1), (0, 1, 2, 3)])
        texts, sequence = zip(*(random_instruction(rng, groups) for _ in range(12)), strict=True)
        function, target = function_of("\n".join([*texts, "S_SETPC_B64_return $sgpr30_sgpr31"]))
        predicted = count_switches(function, target)
        run_pass(PASS, function, target, Stage.PRE_EMIT)
        assert switches_in(function) == predicted[0] == fewest_by_search(sequence), texts


def test_the_disassembler_reads_the_registers_that_were_meant():
    text = "".join(map(random_function, range(150)))
    resume = ("-x=mir", "-start-after=amdgpu-insert-delay-alu")
    assembly = code_of(llc(format_mir(lowered(text)), "gfx1250", *resume))
    # llc prints each register in full from the MIR, whatever the switches say.
    meant = high_registers(code_of(llc(text, "gfx1250", *resume)))
    assert len(meant) > 1000
    assert high_registers(disassembled(assembly)) == high_registers(assembly)
    assert list(map(sorted, high_registers(assembly))) == list(map(sorted, meant))


def test_no_function_gets_more_switches_than_from_llc():
    text = "".join(map(random_function, range(150)))
    theirs = parse_mir(llc(text, "gfx1250", "-x=mir", f"-run-pass={PASS}")).functions
    for ours, other in zip(lowered(text).functions, theirs, strict=True):
        assert switches_in(ours) <= switches_in(other), ours.name


def test_mode_writes_are_proved_and_never_directly_before_a_switch():
    text = "".join(random_function(seed, MODE_WRITES) for seed in range(200))
    module = parse_mir(text)
    target = prepare(module, "gfx1250")
    predicted = [sum(count_switches(function, target).values()) for function in module.functions]
    functions = lowered(text).functions
    assert list(map(switches_in, functions)) == predicted
    for function in functions:
        for first, second in itertools.pairwise(function.walk()):
            assert not (first.opcode.startswith("S_SETREG") and second.opcode == "S_SET_VGPR_MSB")


def test_a_second_run_changes_nothing():
    once = format_mir(lowered("".join(map(random_function, range(60)))))
    assert format_mir(lowered(once)) == once


def test_an_opcode_whose_order_matters_commutes_into_its_mirror_image():
    target = get_target("gfx1250")
    opcodes = filter(is_commutable, map(target.opcode, target.table.index["opcodes"]))
    ordered = [desc for desc in opcodes if re.match(r"V_(SUB|CMP_N?[LG][TE]_)", desc.name)]
    assert len(ordered) > 50
    for desc in ordered:
        assert target.opcode(desc.related["commuted"]).related["commuted"] == desc.name


def test_a_clause_is_cut_at_the_longest_that_hardware_takes():
    loads = [
        f"$vgpr{2 + n % 2 * 256 + n} = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, {EXEC}"
        for n in range(40)
    ]
    function, target = function_of("\n".join(["S_CLAUSE 39", *loads, "S_ENDPGM 0"]))
    run_pass(PASS, function, target, Stage.PRE_EMIT)
    marker, *others = function.walk()
    assert str(marker) == "S_CLAUSE 62"
    assert others[62].opcode == "GLOBAL_LOAD_DWORD"


def test_switches_of_a_later_llvm_are_kept():
    body = f"S_SET_VGPR_MSB 0, implicit-def $mode\n$vgpr0 = V_MOV_B32_e32 0, {EXEC}\nS_ENDPGM 0"
    function, _ = function_of(body)
    (remark,) = run_pass(PASS, function, get_llvm24_target("gfx1250"), Stage.PRE_EMIT)
    assert (remark.kind, switches_in(function)) == ("missed", 1)


def compiled_as_meant(path):
    """Our assembly for a kernel, once the disassembler has agreed with it."""
    result = compile_file(path, CompileOptions(cpu="gfx1250", passes=[PASS]))
    assert not [str(r) for r in result.remarks if r.kind == "warning" and r.pass_name != "llc"]
    assembly = result.output.decode()
    assert high_registers(disassembled(assembly)) == high_registers(code_of(assembly)), path.stem
    return assembly


def test_a_kernel_that_llc_miscompiles():
    path = kernel("gfx1250/gemm_bf8_256x256x64_w8_s3")
    straight = llc(path.read_text(), "gfx1250")
    assert high_registers(disassembled(straight)) != high_registers(code_of(straight))
    assert compiled_as_meant(path).count("s_set_vgpr_msb") < straight.count("s_set_vgpr_msb")


@pytest.mark.corpus
def test_the_corpus_is_encoded_as_meant_with_fewer_switches_than_llcs():
    paths = [path for path in KERNELS if path.parent.name == "gfx1250"]
    assert sum(compiled_as_meant(path).count("s_set_vgpr_msb") for path in paths) <= 5159
