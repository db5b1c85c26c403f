"""Spell differently what llc 22 would compile to wrong code.

`v_cvt_scalef32_sr_pk_fp4` writes one byte and keeps the other three. LLVM 22's table does not tie
the old value to the result, and even keeps them apart, so the bytes of the old value are lost.
The assembly no longer says where they were, so the IR is given the merge itself.
"""

import re

_VALUE = r'%"[^"\n]*"|[-\w$.%]+'
_CONVERSION = re.compile(
    rf"^(?P<result>[ \t]*(?:{_VALUE}) *=)"
    r"(?P<call>[^@\n]*@llvm\.amdgcn\.cvt\.scalef32\.sr\.pk\.fp4\.\w+"
    rf"\([^,\n]* (?P<old>{_VALUE}) *,[^;\n]* (?P<byte>[0-3]) *\)[^;\n]*)",
    re.MULTILINE,
)


def without_miscompiled(ir: str) -> str:
    """Each line keeps its number."""
    return _CONVERSION.sub(_merged, ir) if "sr.pk.fp4" in ir else ir


def _merged(found: re.Match[str]) -> str:
    if found["old"] in ("poison", "undef"):
        return found[0]
    name, mask = f"%sr.pk.fp4.{found.start()}", 0xFF << 8 * int(found["byte"])
    return (
        f"  {name} ={found['call']}"
        f"  {name}.byte = and i32 {name}, {mask}"
        f"  {name}.old = freeze i32 {found['old']}"
        f"  {name}.rest = and i32 {name}.old, {mask ^ 0xFFFFFFFF}"
        f"{found['result']} or i32 {name}.byte, {name}.rest"
    )
