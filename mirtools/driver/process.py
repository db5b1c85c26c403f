"""Run a tool under a time limit, leaving no process behind."""

import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from mirtools.mir import MirError
from mirtools.mir.text import decode

DEFAULT_TIME_LIMIT = 120.0

_running: set[subprocess.Popen[bytes]] = set()


class CompileError(MirError):
    """A compile failed: a tool is missing, crashed or hung, or the result has a fault."""

    exit_code = 1


class Outcome(NamedTuple):
    """What a tool wrote. `failure` is '' on success, else a phrase such as 'crashed (SIGSEGV)'."""

    output: bytes
    messages: str
    failure: str


def run_tool(command: Sequence[str], data: bytes, time_limit: float) -> Outcome:
    """Run `command` with `data` as its standard input."""
    pipe = subprocess.PIPE
    try:
        # A group of its own lets us also stop whatever a wrapper script started.
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, process_group=0)
    except OSError as error:
        return Outcome(b"", "", f"could not be started ({error.strerror})")
    with child:
        try:
            _running.add(child)
            output, messages = child.communicate(data, time_limit)
        except subprocess.TimeoutExpired:
            return Outcome(b"", "", f"did not finish within {time_limit:g} s")
        finally:
            _stop(child)
    return Outcome(output, decode(messages), _describe_exit(child.returncode))


def stop_running_tools() -> None:
    """Kill the tools that any thread is waiting for."""
    for child in list(_running):
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def _stop(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
    _running.discard(child)


def _describe_exit(code: int) -> str:
    if code < 0:
        return f"crashed ({signal.strsignal(-code)})"
    return f"failed (exit code {code})" if code else ""
