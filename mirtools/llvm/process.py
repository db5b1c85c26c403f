"""Run a tool under a time limit, leaving no process behind."""

import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, NoReturn

from mirtools.mir import MirError
from mirtools.mir.text import decode

DEFAULT_TIME_LIMIT = 120.0

_running: set[subprocess.Popen[bytes]] = set()
_starting = threading.Lock()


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
    from concurrent.futures import ThreadPoolExecutor

    started: list[subprocess.Popen[bytes]] = []
    try:
        # An interrupt reaches only the main thread, so it cannot lose a child that is starting.
        with ThreadPoolExecutor(1) as starter:
            starter.submit(_start, command, started).result()
        output, messages = started[0].communicate(data, time_limit)
    except OSError as error:
        return Outcome(b"", "", f"could not be started ({error.strerror})")
    except subprocess.TimeoutExpired:
        return Outcome(b"", "", f"did not finish within {time_limit:g} s")
    finally:
        for child in started:
            with child:
                _kill(child)
            _running.discard(child)
    return Outcome(output, decode(messages), _describe_exit(started[0].returncode))


def end_with_tools() -> NoReturn:
    """Kill the tools that any thread is waiting for, and end before another can start."""
    with _starting:
        for child in list(_running):
            _kill(child)
        os._exit(1)


def _start(command: Sequence[str], started: list[subprocess.Popen[bytes]]) -> None:
    pipe = subprocess.PIPE
    with _starting:
        # A group of its own lets us also stop whatever a wrapper script started.
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, process_group=0)
        started.append(child)
        _running.add(child)


def _kill(child: subprocess.Popen[bytes]) -> None:
    if child.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)


def _describe_exit(code: int) -> str:
    if code < 0:
        return f"crashed ({signal.strsignal(-code)})"
    return f"failed (exit code {code})" if code else ""
