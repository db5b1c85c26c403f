"""`mirtools cc COMPILER ARGUMENT...`: a compiler launcher for HIP."""

import argparse
import os
import subprocess
import sys

from mirtools.cc.replay import Replay
from mirtools.cli.arguments import add_lds_bytes, comma_list, positive_number
from mirtools.mir import MirError
from mirtools.mir.text import decode, encode

_TIME_LIMIT = 3600.0  # for a step of the user's compiler, which may be a large build's slowest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("command", nargs=argparse.REMAINDER, help="clang++ or hipcc, with its arguments")
    add_lds_bytes(parser)
    add("--passes", type=comma_list, help="just these, unguarded (default: all that gain)")
    add("--load-pass", metavar="FILE.py", action="append", default=[], help="add your own passes")
    add("--remarks", action="store_true", help="print what changed in each function, and why")
    add(
        "--timeout",
        metavar="SECONDS",
        type=positive_number,
        default=_TIME_LIMIT,
        help="the time limit of each step of the compiler (default: %(default)g)",
    )
    parser.epilog = "Our flags go before the compiler; everything after it is the compiler's."
    parser.set_defaults(pass_options={})


def run(arguments: argparse.Namespace) -> int:
    command, notes = arguments.command, list[str]()
    if not command:
        raise MirError("cc needs a compiler to run", note="as in: mirtools cc hipcc -c kernel.hip")
    replay = Replay(lambda name, data: _rewrite(name, data, arguments, notes), arguments.timeout)
    try:
        is_done = replay.run(command)
    except Exception as error:  # whatever went wrong, the user's build must go on
        reason = (
            error.message if isinstance(error, MirError) else f"{type(error).__name__}: {error}"
        )
        return _after_failure(command, reason)
    if not is_done:
        try:
            os.execvp(command[0], command)
        except OSError as error:
            raise MirError(f"cannot run {command[0]}: {error.strerror}") from None
    sys.stdout.buffer.write(replay.output)
    sys.stderr.buffer.write(encode("".join([*replay.messages, *(f"{note}\n" for note in notes)])))
    return 0


def _rewrite(name: str, assembly: bytes, arguments: argparse.Namespace, notes: list[str]) -> bytes:
    # Most commands of a build have no device code, and need none of these.
    from mirtools.cli.summary import format_table
    from mirtools.driver.assembly import compile_assembly
    from mirtools.driver.options import CompileOptions

    options = CompileOptions(
        lds_bytes=arguments.lds_bytes,
        passes=[] if arguments.passes == ["none"] else arguments.passes,
        pass_options=arguments.pass_options,
        load_passes=arguments.load_pass,
    )
    result = compile_assembly(decode(assembly), options, name)
    if arguments.remarks:
        notes += [f"{name}:", *map(str, result.remarks), *map(format_table, result.functions)]
    return result.output


def _after_failure(command: list[str], reason: str) -> int:
    """If the compiler fails by itself too, its own message is the whole story."""
    code = subprocess.call(command)
    if code == 0:
        reason = reason.partition("\n")[0]
        print(f"mirtools: warning: kept the compiler's own code: {reason}", file=sys.stderr)
    return code if code >= 0 else 128 - code
