"""Write small pairs of functions in shorthand, and get the checker's verdict."""

import re

from support import function_of

from mirtools.check.equivalence import check_function

PROVED, REFUTED, UNDECIDED = "proved", "refuted", "undecided"
ADD = "v2 = V_ADD_F32_e32 v0, v1 @FP; END v2"

SHORTHAND = [
    (r"\bv\[(\d+):(\d+)\]", lambda m: registers("v", m)),
    (r"\bs\[(\d+):(\d+)\]", lambda m: registers("s", m)),
    (r"\b([vs])(\d+)\b(?!\))", r"$\1gpr\2"),
    (r"@FP", ", implicit $mode, implicit $exec"),
    (r"@SCC", ", implicit-def $scc"),
    (r"@X", ", implicit $exec"),
    (r"@SAVE", ", implicit-def $exec, implicit-def $scc, implicit $exec"),
    (r"END (.*)", lambda m: "S_ENDPGM 0, implicit " + ", implicit ".join(m[1].split())),
]


def registers(bank, match):
    return "$" + "_".join(f"{bank}gpr{n}" for n in range(int(match[1]), int(match[2]) + 1))


def expand(text):
    """MIR from a shorthand: `;` ends a line, and registers are spelled as in assembly."""
    for pattern, replacement in SHORTHAND:
        text = re.sub(pattern, replacement, re.sub(r" *; *", "\n", text))
    lines = [line.strip().replace(" ,", ",") for line in text.splitlines() if line.strip()]
    indent = "  " if lines[0].startswith("bb.") else ""
    return "\n".join(line if re.match(r"bb\.\d+:", line) else indent + line for line in lines)


def verdict(before, after, cpu="gfx1250", assumptions=(), header=""):
    (old, target), (new, _) = (function_of(expand(x), cpu, header) for x in (before, after))
    return check_function(old, new, target, frozenset(assumptions))


def status(*arguments, **options):
    return verdict(*arguments, **options).status


def edited(text, old, new, **options):
    assert old in text
    return status(text, text.replace(old, new), **options)


def swapped(template, first, second, **options):
    """The verdict on exchanging two neighbouring instructions."""
    orders = (template.format(f"{a}; {b}") for a, b in ((first, second), (second, first)))
    return status(*orders, **options)
