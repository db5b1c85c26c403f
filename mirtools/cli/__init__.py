"""The `mirtools` command. Only this package prints.

Each command is a module with `add_arguments(parser)` and `run(arguments)`, which returns the
exit code. It is imported only when it is the one asked for.
"""

import argparse
import atexit
import gc
import os
import re
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from mirtools.mir.errors import MirError

COMMANDS = {
    "compile": "compile IR or MIR to assembly or a code object, through our passes",
    "opt": "run passes on MIR and write MIR that plain llc reads",
    "check": "prove that two files of MIR or assembly compute the same",
    "lint": "find faults in final assembly or MIR",
    "report": "show matrix efficiency, what limits each loop, and what to do",
    "run": "execute final code on the CPU, to find races or compare two files",
    "cc": "run a HIP compiler, with its device code put through our passes",
    "update-checks": "write or refresh the CHECK lines of lit tests",
    "passes": "list the passes and their options",
    "toolchain": "show or install the LLVM that is used",
}

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# A long option with llc's single dash. -o, -h, -j2 and -O3 are short options.
_ONE_DASH = re.compile(r"-(?![jO]\d+$)[A-Za-z][\w-]+(=.*)?", re.DOTALL)


def main(argv: list[str] | None = None) -> int:
    # A module is millions of objects without cycles; collecting as it grows doubles reading time.
    gc.set_threshold(1 << 20)
    atexit.register(gc.freeze)  # the collection at exit would add a sixth to a short run
    for number in _ENDING_SIGNALS:
        if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # nohup
            signal.signal(number, _interrupt)
    try:
        with suppress(MemoryError):  # its traceback holds the memory until this block is left
            code = _dispatch(sys.argv[1:] if argv is None else argv)
            sys.stdout.flush()
            return code
        raise MirError("there is not enough memory for this input")
    except MirError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        _leave("mirtools: interrupted", 128 + signal.SIGINT)
    except BrokenPipeError:
        _leave("", 128 + signal.SIGPIPE)
    except OSError as error:
        subject = error.filename or "cannot write the output"
        _leave(str(MirError(f"{subject}: {error.strerror}")), MirError.exit_code)


def _interrupt(*_: object) -> None:
    # A second signal would cut short the stopping of our tools.
    for number in _ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _leave(message: str, code: int) -> NoReturn:
    """End now. Python would flush a broken output again, and wait for a dead pool's thread."""
    for stream, text in ((sys.stdout, ""), (sys.stderr, message and message + "\n")):
        with suppress(OSError):
            stream.write(text)
            stream.flush()
    os._exit(code)


def _dispatch(argv: list[str]) -> int:
    words = ["-" + word if _ONE_DASH.fullmatch(word) else word for word in argv]
    name = words[0] if words else ""
    if name not in COMMANDS:
        return _overview(words)
    command = import_module(f"{__name__}.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(
        f"mirtools {name}", description=COMMANDS[name], allow_abbrev=False
    )
    command.add_arguments(parser)
    if name == "cc":
        arguments, unknown = parser.parse_known_args(words[1:])
        # The compiler's flags keep their single dashes.
        arguments.command = argv[len(argv) - len(arguments.command) :]
    else:
        arguments, unknown = parser.parse_known_intermixed_args(words[1:])
    # Which options exist depends on the passes, so a command that runs some gets the rest.
    takes_options = hasattr(arguments, "pass_options")
    if stray := [word for word in unknown if not (takes_options and word.startswith("--"))]:
        parser.error(f"unrecognized arguments: {' '.join(stray)}")
    arguments.pass_options = dict(word[2:].partition("=")[::2] for word in unknown)
    code: int = command.run(arguments)
    return code


def _overview(words: list[str]) -> int:
    from importlib.metadata import version

    parser = argparse.ArgumentParser(
        "mirtools", description="Tune AMD GPU kernels after the compiler, with a proof."
    )
    parser.add_argument("--version", action="version", version=f"mirtools {version('mirtools')}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(words)
    return 2
