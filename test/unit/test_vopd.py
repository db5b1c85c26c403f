"""The VOPD rule, with llvm-mc as the oracle."""

import random
import re
import subprocess

from support import TIME_LIMIT, tool

from mirtools.check.lint import lint_code
from mirtools.mir import MirError
from mirtools.target.assembly import parse_assembly

# d is the result, s any source, v a VGPR, k a literal; capitals are 64 bits wide.
HALVES = """mov_b32 d,s|add_f32 d,s,v|mul_f32 d,s,v|fmac_f32 d,s,v|fmaak_f32 d,s,v,k
cndmask_b32 d,s,v|cndmask_b32 d,s,v,s4|fma_f32 d,s,v,v|add_nc_u32 d,s,v|lshlrev_b32 d,s,v
fmamk_f32 d,s,k,v|add_f64 D,V,V|fma_f64 D,V,V,V"""


def random_half(rng):
    name, layout = rng.choice(re.split(r"[|\n]", HALVES)).split()
    literal = rng.choice(["0x1234", "0x1234", "0x4321"])

    def field(letter):
        vgpr, pair = f"v{rng.randrange(8)}", 2 * rng.randrange(4)
        if letter == "s":
            return rng.choice([vgpr, vgpr, vgpr, f"s{rng.randrange(2)}", literal, "1.0", "7"])
        wide = f"v[{pair}:{pair + 1}]"
        return {"d": vgpr, "v": vgpr, "k": literal, "D": wide, "V": wide}.get(letter, letter)

    return f"v_dual_{name} {', '.join(map(field, layout.split(',')))}"


def is_accepted(line):
    try:
        rules = {item.rule for item in lint_code(parse_assembly(line, cpu="gfx1250"))}
        return rules.isdisjoint({"vopd", "unknown-instruction"})  # an F64 second half has no opcode
    except MirError:
        return False


def test_lint_refuses_the_pairs_that_the_assembler_refuses():
    rng = random.Random(4)
    lines = [f"{random_half(rng)} :: {random_half(rng)}" for _ in range(3000)]
    command = [tool("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250"]
    done = subprocess.run(
        command, input="\n".join(lines), capture_output=True, text=True, timeout=TIME_LIMIT
    )
    refused = {int(number) for number in re.findall(r"<stdin>:(\d+):\d+: error", done.stderr)}
    assert 500 < len(refused) < 2500
    wrong = [
        (line, number in refused)
        for number, line in enumerate(lines, 1)
        if is_accepted(line) == (number in refused)
    ]
    assert wrong == []
