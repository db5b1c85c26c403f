"""What llc 22 gets wrong on the inputs of test/inputs/rules, `compile` gets right."""

import re
import subprocess

import numpy as np
import pytest
from support import INPUTS, llc, tool

from mirtools import CompileOptions, MirError, compile_file, compile_text, run_kernel
from mirtools.check.assembly import check_assembly
from mirtools.check.lint import lint_code
from mirtools.llvm.triton import TritonLlvm
from mirtools.target.assembly import parse_assembly

ENTRY = r"s_mov_b64 s\[64:65\], 0\s+v_nop\s+global_prefetch_b8 v0, s\[64:65\] scope:SCOPE_SE"
# The rule that llc's code breaks, and what ours has instead.
CASES = {
    "gfx1250-entry.ll": ("entry-sequence", rf"25, 1\), 1\s+{ENTRY}(?s:.*)next_free_sgpr 66"),
    "gfx1250-bf16-inline-constant.ll": (
        "bf16-constant",
        r"v_pk_add_bf16 v0, v0, 1.0 op_sel:\[0,1\]\n(?s:.*)v_tanh_bf16_e32 v0, lit\(0x4080\)",
    ),
    "gfx1250-long-branch.ll": ("add-pc", r"s_get_pc_i64 .*\s+s_add_nc_u64 (?s:.*)s_set_pc_i64"),
    "gfx1250-perm-pk16.ll": ("perm-pk16", r"v_perm_pk16.*\s+v_nop"),
    "gfx1250-vopd-swapped-halves.mir": ("vopd-wide", r"\tv_add_f32_e32 v9.*\n\tv_add_f64"),
    "gfx1250-vopd3-f64-last-vgpr.mir": ("vopd-wide", r"\tv_add_f64_e32 "),
    "gfx950-convert-overlap.ll": ("convert-overlap", r"fp6_f32 v\[32:37\], v\[0:15\], v\[16:31\]"),
    "gfx950-mix-forwarding.ll": ("partial-write", r"v_fma_mixlo_f16.*\s+s_nop 0"),
    "gfx950-mixed-mfma-chain.ll": ("mfma-chain", r"s_nop 5\s+v_mfma_f32_16x16x16"),
    "gfx950-packed-op-sel.ll": ("packed-op-sel", r"op_sel:\[1,0,0\](?s:.*)op_sel:\[1,0\]"),
    "gfx950-store-data-sgpr-soffset.ll": ("store-data", r"offen\s+s_nop 0\s+v_pk_mul"),
    "gfx950-two-paths-sgpr.mir": ("sgpr-spacing", r"s_nop 3\s+buffer_load"),
    "pk_fma_high_broadcast.ll": ("packed-op-sel", r"v_pk_fma_f32.* op_sel:\[1,0,0\]"),
    "unlike_mfmas_one_accumulator.ll": ("mfma-chain", "v_mfma_f32_16x16x16"),
    "wide_store_sgpr_offset.ll": ("store-data", r"offen\s+s_nop 0\s+v_pk_mul"),
}


def rules_broken(text):
    return {finding.rule for finding in lint_code(parse_assembly(text))} - {"unknown-instruction"}


def mended(text):
    options = CompileOptions(language="asm", passes=["amdgpu-lower"])
    return compile_text(text, options).output.decode()


@pytest.mark.parametrize("name", CASES)
def test_compile_obeys_the_rule_that_llc_breaks(name):
    path, (rule, pattern) = INPUTS / "rules" / name, CASES[name]
    cpu = "gfx1250" if "gfx1250" in name else "gfx950"
    start = re.search(r"-start-before=(\S+)", path.read_text())
    flags = ["-x=mir", start[0]] if start else []
    assert rule in rules_broken(llc(path.read_text(), cpu, *flags))
    options = CompileOptions(cpu=cpu, start_before=start and start[1])
    ours = compile_file(path, options).output.decode()
    assert rules_broken(ours) == set()
    assert re.search(pattern, ours), ours


def kernel_of(code, cpu="gfx1250", vgprs=8, sgprs=8):
    accumulators = "" if cpu == "gfx1250" else f".amdhsa_accum_offset {vgprs}"
    return f"""
    .amdgcn_target "amdgcn-amd-amdhsa--{cpu}"
    .text
k:
{code}
    s_endpgm
    .section .rodata,"a",@progbits
    .amdhsa_kernel k
        .amdhsa_next_free_vgpr {vgprs}
        .amdhsa_next_free_sgpr {sgprs}
        {accumulators}
    .end_amdhsa_kernel
"""


@pytest.mark.parametrize("halves", [(1, 1), (1, 0), (0, 1), (-2, -2)])
def test_a_packed_bf16_constant_is_added_when_executed(halves):
    constant = ", ".join(f"bfloat {half}.0" for half in halves)
    source = f"""define amdgpu_kernel void @k(ptr addrspace(1) %p) {{
      %x = load volatile <2 x bfloat>, ptr addrspace(1) %p
      %y = fadd <2 x bfloat> %x, <{constant}>
      store <2 x bfloat> %y, ptr addrspace(1) %p
      ret void
    }}"""
    data = np.array([0x4080, 0x4100], np.uint16)  # 4 and 8
    run_kernel(compile_text(source, CompileOptions(cpu="gfx1250")), 1, [data], workgroup=1)
    assert list((data.astype(np.uint32) << 16).view(np.float32)) == [4 + halves[0], 8 + halves[1]]


def test_a_bf16_function_of_a_constant_is_right_when_executed():
    source = """define amdgpu_kernel void @k(ptr addrspace(1) %p) {
      %y = call bfloat @llvm.amdgcn.tanh.bf16(bfloat -4.0)
      store bfloat %y, ptr addrspace(1) %p
      ret void
    }"""
    data = np.zeros(2, np.uint16)
    run_kernel(compile_text(source, CompileOptions(cpu="gfx1250")), 1, [data], workgroup=1)
    assert data[0] == 0xBF80  # -0.9993 rounds to -1


def test_the_checker_refutes_a_mend_to_another_constant():
    before = kernel_of("v_pk_add_bf16 v0, v0, 1.0 op_sel_hi:[1,0]\nds_store_b32 v0, v0")
    for constant, status in (("1.0", "proved"), ("2.0", "refuted")):
        after = before.replace("1.0 op_sel_hi:[1,0]", f"{constant} op_sel:[0,1]")
        assert check_assembly(parse_assembly(before), parse_assembly(after))[0].status == status


def test_the_long_branch_reaches_its_label(tmp_path):
    options = CompileOptions(cpu="gfx1250", filetype="obj")
    path = tmp_path / "far.o"
    path.write_bytes(compile_file(INPUTS / "rules" / "gfx1250-long-branch.ll", options).output)
    listing = subprocess.run([tool("llvm-objdump"), "-d", path], capture_output=True, text=True)
    address, low = re.search(r"s_add_nc_u64.*// (\w+): \w+ (\w+)", listing.stdout).groups()
    reached = int(address, 16) + int(low, 16)
    assert reached > 140000
    assert re.search(rf"s_load_b64 .*// 0*{reached:X}:", listing.stdout)


def test_the_entry_sequence_stays_out_of_a_loop_and_is_added_once():
    once = mended(kernel_of(".L0:\n s_add_co_u32 s0, s0, 1\n s_cbranch_scc0 .L0"))
    assert re.search(ENTRY + r"(?s:.*)\.L0:", once)
    assert len(re.findall(ENTRY, mended(once))) == 1
    assert rules_broken(once) == set()
    assert rules_broken(once.replace("next_free_sgpr 66", "next_free_sgpr 64")) == {
        "entry-sequence"
    }


def test_an_excerpt_needs_no_entry_sequence():
    assert lint_code(parse_assembly("v_mov_b32 v0, 0\ns_endpgm", cpu="gfx1250")) == []


CONVERT = "v_cvt_scalef32_2xpk16_fp6_f32 v[0:5], v[0:15], v[16:31], 2.0\nds_write_b128 v31, v[0:3]"


def test_a_conversion_borrows_registers_that_are_about_to_be_overwritten():
    writes = "".join(f"\nv_mov_b32 v{number}, 0" for number in range(40, 46))
    assert "fp6_f32 v[40:45]" in mended(kernel_of(CONVERT + writes, "gfx950", 48))


def test_a_conversion_with_no_register_to_spare_is_reported():
    reads = "".join(f"\nds_write_b128 v31, v[{first}:{first + 3}]" for first in range(32, 256, 4))
    with pytest.raises(MirError, match="breaks the rule convert-overlap"):
        mended(kernel_of(CONVERT + reads, "gfx950", 256))


@pytest.mark.triton
def test_the_newer_assembler_asks_for_the_entry_sequence_only_of_llc():
    path = INPUTS / "rules" / "gfx1250-entry.ll"
    assembler = TritonLlvm("gfx1250", "amdgcn-amd-amdhsa")
    assembler.assemble(compile_file(path, CompileOptions(cpu="gfx1250")).output.decode())
    assert not assembler.warnings
    assembler.assemble(llc(path.read_text(), "gfx1250"))
    assert "required prologue" in "".join(assembler.warnings)
