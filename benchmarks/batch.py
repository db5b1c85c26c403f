"""A batch on two cores, beside the same batch on one."""

import tempfile

from common import MIRTOOLS, argument_parser, cost_of, kernels, print_table


def main() -> None:
    chosen = kernels(argument_parser(__doc__).parse_args().patterns or ["gfx1250/"])
    chosen = [kernel for kernel in chosen if kernel.cpu == chosen[0].cpu]
    with tempfile.TemporaryDirectory() as folder:
        command = [*MIRTOOLS, "compile", f"-mcpu={chosen[0].cpu}", "-o", folder]
        paths = [kernel.path for kernel in chosen]
        serial, parallel = (cost_of([*command, f"-j{jobs}", *paths]).wall for jobs in (1, 2))
    print_table(
        ["files", "-j1, s", "-j2, s", "ratio"], [[len(chosen), serial, parallel, parallel / serial]]
    )


if __name__ == "__main__":
    main()
