"""Count `s_delay_alu` in the final code of the gfx1250 kernels, and those in accumulator chains.

llc: a straight run. llvm22 and latest: our lowering and our delays, under each set of rules.
"""

from common import Kernel, argument_parser, kernels, llc_command, output_of, print_table

from mirtools import CompileOptions, compile_file
from mirtools.target.assembly import parse_assembly
from mirtools.target.delay import DELAY, continues_accumulator

RULES = ("llvm22", "latest")


def count(assembly: str) -> list[int]:
    """The delays, and how many stand between a WMMA and one that accumulates into its result."""
    code = parse_assembly(assembly, "<assembly>", "gfx1250")
    instrs = [instr for function in code.module.functions for instr in function.walk()]
    in_chains = sum(
        between.opcode == DELAY and continues_accumulator(first, second, code.target)
        for first, between, second in zip(instrs, instrs[1:], instrs[2:], strict=False)
    )
    return [sum(instr.opcode == DELAY for instr in instrs), in_chains]


def measure(kernel: Kernel) -> list[int]:
    counts = count(output_of(llc_command(kernel.cpu, kernel.path, "-o", "-")))
    for rules in RULES:
        options = CompileOptions(
            cpu=kernel.cpu,
            passes=["amdgpu-insert-delay-alu"],
            pass_options={"amdgpu-delay-alu-rules": rules},
        )
        counts += count(compile_file(kernel.path, options).output.decode())
    return counts


def main() -> None:
    chosen = kernels(argument_parser(__doc__).parse_args().patterns)
    rows = {item.path.stem: measure(item) for item in chosen if item.cpu == "gfx1250"}
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    headings = [text for name in ("llc", *RULES) for text in (name, f"{name}, in chains")]
    print_table(["kernel", *headings], ([name, *counts] for name, counts in rows.items()))


if __name__ == "__main__":
    main()
