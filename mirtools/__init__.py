"""Make AMD GPU kernels better between LLVM's passes.

The names in `__all__` are the public API, described in docs/api.md. Each is imported when it is
first used, so that the command line starts quickly.
"""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from mirtools.analysis import Analyses
    from mirtools.api import (
        compile_file,
        compile_files,
        compile_text,
        lint_file,
        run_kernel,
        run_passes,
        write_mir,
    )
    from mirtools.check.equivalence import check_modules
    from mirtools.driver.options import CompileOptions
    from mirtools.driver.result import CompileResult
    from mirtools.execute.faults import Inconclusive, KernelFault
    from mirtools.llvm.process import CompileError
    from mirtools.mir import (
        Imm,
        MachineBasicBlock,
        MachineFunction,
        MachineInstr,
        MirError,
        Module,
        Reg,
        RegFlag,
        format_mir,
        parse_instruction,
        parse_mir,
        read_mir,
    )
    from mirtools.passes import Context, Pass, Remark, Stage, option
    from mirtools.report import report_file

__all__ = [
    "Analyses",
    "CompileError",
    "CompileOptions",
    "CompileResult",
    "Context",
    "Imm",
    "Inconclusive",
    "KernelFault",
    "MachineBasicBlock",
    "MachineFunction",
    "MachineInstr",
    "MirError",
    "Module",
    "Pass",
    "Reg",
    "RegFlag",
    "Remark",
    "Stage",
    "check_modules",
    "compile_file",
    "compile_files",
    "compile_text",
    "format_mir",
    "lint_file",
    "option",
    "parse_instruction",
    "parse_mir",
    "read_mir",
    "report_file",
    "run_kernel",
    "run_passes",
    "write_mir",
]

# Lightest first: a name comes from the first of these that has it.
_HOMES = (
    "mir",
    "passes",
    "analysis",
    "llvm.process",
    "driver.options",
    "check.equivalence",
    "api",
    "report",
    "execute.faults",
)


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'mirtools' has no attribute '{name}'")
    modules = (import_module(f"{__name__}.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
