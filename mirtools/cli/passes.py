"""`mirtools passes`."""

import argparse
import textwrap

from mirtools.cli.running import add_load_pass
from mirtools.driver.plugins import load_passes
from mirtools.passes import Pass
from mirtools.passes.options import options_of
from mirtools.passes.registry import Registry

_WIDTH = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="PASS", help="only these (default: all)")
    add_load_pass(parser)


def run(arguments: argparse.Namespace) -> int:
    registry = Registry(load_passes(arguments.load_pass))
    names = arguments.names or registry.names
    print("\n\n".join([_describe(registry.lookup(name)) for name in names]))
    return 0


def _describe(pass_type: type[Pass]) -> str:
    lines = [f"{pass_type.name} ({', '.join(pass_type.cpus)})"]
    lines.append(_wrap((pass_type.__doc__ or "").strip().partition("\n")[0], 2))
    lines += [f"  runs {stage.title}: llc {stage.stop_flag}" for stage in pass_type.stages()]
    for option in options_of(pass_type):
        default = str(option.default).lower() if option.expected != "TEXT" else option.default
        lines += [f"  -{option.flag}={option.expected} (default: {default})", _wrap(option.help, 6)]
    return "\n".join(filter(None, lines))


def _wrap(text: str, margin: int) -> str:
    return textwrap.indent(textwrap.fill(text, _WIDTH - margin), " " * margin)
