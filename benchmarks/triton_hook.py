"""What the hook gains and costs on the corpus's Triton kernels.

Each kernel is compiled from its Python source to a code object. Needs the triton extra.
"""

import os
import resource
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
    before, after = (result[side]["matrix_efficiency"] for side in ("before", "after"))
    ratios.setdefault(cpu, []).append((before / after, hooked / alone))
    row = f"{cpu}/{config.name}", f"{before:.0%}", f"{after:.0%}", before / after, alone, hooked
    return *row, result["reason"]


def summary(item):
    """Ratios to Triton's, as geometric means."""
    cpu, ratios = item
    clocks, costs = zip(*ratios, strict=True)
    means = f"{geometric_mean(clocks):.3f}", f"{geometric_mean(costs):.2f}"
    return cpu, len(clocks), sum(ratio < 1 for ratio in clocks), *means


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
    ratios: dict[str, list[tuple[float, float]]] = {}
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        print_table(
            [
                "kernel",
                "Triton's efficiency",
                "ours",
                "clocks",
                "Triton CPU s",
                "hook CPU s",
                "verdict",
            ],
            (measure(cpu, config, ratios, arguments.remarks) for cpu, config in chosen),
        )
    print_table(["CPU", "kernels", "improved", "clocks", "CPU time"], map(summary, ratios.items()))
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


if __name__ == "__main__":
    main()
