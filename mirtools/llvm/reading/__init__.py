"""Read final code in whatever form people have it, for `lint`, `report` and `run`.

Plain assembly and MIR need no LLVM. Everything else becomes plain assembly first, through
LLVM's assembler and disassembler.
"""

from mirtools.llvm.reading.files import code_of, load_code, load_codes

__all__ = ["code_of", "load_code", "load_codes"]
