"""VOPD pairs of random instructions, judged by llvm-mc and by the checker."""

import random

from test_assembly import llvm_mc

from mirtools.check.assembly import check_assembly
from mirtools.passes.lower.pairs import join_pairs, split_pairs
from mirtools.target.assembly import parse_assembly
from mirtools.target.assembly.printer import format_assembly

FORMS = """\
v_mov_b32 V, A
v_add_f32 V, A, V
v_sub_f32 V, -V, V
v_subrev_f32 V, A, V
v_mul_f32_e64 V, V, S
v_max_num_f32 V, A, V
v_fmac_f32 V, A, V
v_fmac_f32 V, -V, V
v_fmaak_f32 V, V, V, 0x1234
v_fmamk_f32 V, V, 0x1234, V
v_fmamk_f32 V, V, 0x0, V
v_fma_f32 V, C, -V, V
v_fma_f32 V, V, V, C
v_cndmask_b32 V, V, V, vcc_lo
v_cndmask_b32 V, C, -V, S
v_add_nc_u32 V, A, V
v_sub_nc_u32 V, A, V
v_lshlrev_b32 V, A, V
v_ashrrev_i32 V, A, V
v_min_i32 V, A, V
v_and_b32 V, A, V
v_or_b32 V, A, V
v_xor_b32 V, A, V
v_xnor_b32 V, A, V
v_add_f64 W, W, W
v_fma_f64 W, W, -W, W""".splitlines()


def random_instruction(rng):
    def operand(letter):
        constants = ["0", "1.0", "17", f"s{rng.randrange(3)}", "vcc_lo", "ttmp3"]
        vgpr, low = f"v{rng.randrange(20)}", 2 * rng.randrange(10)
        choices = {"V": [vgpr], "W": [f"v[{low}:{low + 1}]"], "S": ["s0", "s4"], "C": constants}
        choices["A"] = [*constants, "0x1234", "0x4321", "m0", *[vgpr] * 9]
        return rng.choice(choices.get(letter, [letter]))

    return "".join(map(operand, rng.choice(FORMS)))


def test_pairs_assemble_and_are_proved_and_split_again():
    rng = random.Random(11)
    text = "".join(
        f"k{number}:\n"
        + "".join(f"{random_instruction(rng)}\n" for _ in range(30))
        + "".join(f"ds_store_b128 v30, v[{first}:{first + 3}]\n" for first in range(0, 20, 4))
        + "s_endpgm\n"
        for number in range(60)
    )
    original = code = parse_assembly(text, cpu="gfx1250")
    for step, is_expected in ((join_pairs, lambda n: n > 300), (split_pairs, lambda n: n == 0)):
        functions = [function.clone() for function in code.module.functions]
        for function in functions:
            step(function, code.target)
        printed = format_assembly(code, functions)
        assert is_expected(printed.count("::"))
        assert llvm_mc(printed, "gfx1250").stderr == ""
        code = parse_assembly(printed, cpu="gfx1250")
        assert [item for item in check_assembly(original, code) if item.status != "proved"] == []
