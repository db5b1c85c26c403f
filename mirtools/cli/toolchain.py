"""`mirtools toolchain`."""

import argparse
import os
import sys

from mirtools.llvm.process import CompileError
from mirtools.llvm.toolchain import (
    ENVIRONMENT_VARIABLE,
    Toolchain,
    cache_folder,
    find_toolchain,
    install_toolchain,
)
from mirtools.target.description import LLVM_MAJOR

_COMPANIONS = ("llvm-mc", "ld.lld")


def add_llc(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--llc", metavar="PATH", help=f"default: ${ENVIRONMENT_VARIABLE}, then PATH, then the cache"
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("install",), help="fetch LLVM into the cache")
    parser.add_argument("--if-missing", action="store_true", help="install only if none is found")
    add_llc(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.action is None:
        toolchain = find_toolchain(arguments.llc)
    else:
        toolchain = fetch_if_missing(arguments.llc) if arguments.if_missing else _fetch()
    print(f"LLVM {toolchain.version}, from {toolchain.origin}\nllc: {toolchain.llc}")
    for name in _COMPANIONS:
        print(f"{name}: {toolchain.tool(name)}")
    return 0


def fetch_if_missing(llc: str | None) -> Toolchain:
    """A toolchain with all the tools that we run. An llc that the user named is never replaced."""
    try:
        toolchain = find_toolchain(llc)
    except CompileError:
        if llc or os.environ.get(ENVIRONMENT_VARIABLE):
            raise
        return _fetch()
    try:
        for name in _COMPANIONS:
            toolchain.tool(name)
    except CompileError:
        _fetch()
    return toolchain


def _fetch() -> Toolchain:
    print(f"fetching LLVM {LLVM_MAJOR} from conda-forge into {cache_folder()}", file=sys.stderr)
    return install_toolchain()
