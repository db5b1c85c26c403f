"""A pool of worker processes that end, with the tools that they run, when their parent does.

A Python signal handler runs only once the main thread wakes, which a worker waiting for llc may
never do. So each worker has a thread that sleeps on pipes instead.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import wait

from mirtools.llvm.process import end_with_tools


@contextmanager
def worker_processes(count: int) -> Iterator[Executor]:
    others = set(multiprocessing.active_children())
    # Only the parent keeps the writing end, so the pipe closes even if it is killed.
    lifeline = os.pipe()
    # Forked workers start with our modules imported and the user's passes loaded.
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(count, context, _prepare_worker, lifeline)
    try:
        # The pool's threads inherit the mask, so every signal wakes the main thread.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            pool.submit(int)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield pool
        pool.shutdown(cancel_futures=True)
    finally:
        for end in lifeline:
            os.close(end)
        for worker in set(multiprocessing.active_children()) - others:
            wait([worker.sentinel])
        # A worker that died while sending a result leaves the pool's thread waiting for the rest.
        pool.shutdown(wait=False, cancel_futures=True)


def _prepare_worker(lifeline: int, parent_end: int) -> None:
    os.close(parent_end)
    signalled, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGTERM, lambda *_: None)
    # A terminal sends these to the parent too, which decides.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_when_readable, args=([lifeline, signalled],), daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _end_when_readable(pipes: list[int]) -> None:
    wait(pipes)
    end_with_tools()
