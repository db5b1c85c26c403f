"""Modelled loop cycles of the corpus's Triton kernels: Triton's normal compile, and the hook.

Each kernel is compiled from its Python source to a code object. Needs the triton extra.
"""

import os
import sys
import tempfile
from statistics import geometric_mean

from common import CORPUS, argument_parser, print_table

import mirtools.triton

sys.path.append(str(CORPUS / "sources"))


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def measure(cpu, config, ratios, show_remarks):
    started = cpu_seconds()
    config.compile(cpu)
    alone = cpu_seconds() - started
    with mirtools.triton.enable():
        kernel = config.compile(cpu)
    hooked = cpu_seconds() - started - alone
    if not kernel.asm["hsaco"].startswith(b"\x7fELF"):
        sys.exit(f"{config.name} gave no code object")
    result = kernel.metadata.mirtools
    if result["before"] is None:
        sys.exit(mirtools.triton.summary(kernel))
    if show_remarks:
        for remark in result["remarks"]:
            print("{kind}: {pass}: {message}".format_map(remark), file=sys.stderr)
    before, after = result["before"]["loop_cycles"], result["after"]["loop_cycles"]
    ratios.setdefault(cpu, []).append(after / before)
    row = f"{cpu}/{config.name}", before, after, after / before, alone, hooked
    return *row, result["reason"]


def main() -> None:
    from triton_configs import CONFIGS

    parser = argument_parser(__doc__)
    parser.add_argument("--remarks", action="store_true", help="show each decision")
    arguments = parser.parse_args()
    chosen = [
        (cpu, config)
        for cpu, configs in CONFIGS.items()
        for config in configs
        if any(pattern in f"{cpu}/{config.name}" for pattern in arguments.patterns or [""])
    ]
    ratios: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        print_table(
            ["kernel", "Triton", "hook", "ratio", "Triton CPU s", "hook CPU s", "verdict"],
            (measure(cpu, config, ratios, arguments.remarks) for cpu, config in chosen),
        )
    print_table(
        ["CPU", "kernels", "improved", "geometric mean", "best"],
        (
            (cpu, len(found), sum(r < 1 for r in found), f"{geometric_mean(found):.3f}", min(found))
            for cpu, found in ratios.items()
        ),
    )


if __name__ == "__main__":
    main()
