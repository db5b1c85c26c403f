"""Machine code kept in the user's cache, so that it is built once."""

import fcntl
import hashlib
import logging
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

_DIGEST_SIZE = 32
_UNUSED_SECONDS = 30 * 24 * 3600
_MOST_VERSIONS = 8  # of one function; several installations may share the cache

_log = logging.getLogger("mirtools")


def cached_code(name: str, version: str, purpose: str, build: Callable[[], bytes]) -> bytes:
    base = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    path = Path(base, "mirtools", f"{name}-{version}.o")
    if code := _load(path):
        return code
    with ExitStack() as held:
        # Of several workers one builds, and the others wait for it.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(
                held.enter_context(open(path.with_name(f"{name}.lock"), "w")), fcntl.LOCK_EX
            )
        if code := _load(path):
            return code
        _log.warning("mirtools: building the machine code of %s, once; it takes a while", purpose)
        code = build()
        try:
            _store(path, code)
        except OSError as error:
            _log.error(
                "mirtools: warning: cannot write the cache in %s (%s), so every run builds again; "
                "set XDG_CACHE_HOME to a folder that can be written",
                path.parent,
                error.strerror,
            )
        with suppress(OSError):
            _prune(path.parent, name)
    return code


def _load(path: Path) -> bytes:
    """Nothing if it is missing or damaged: running that would crash."""
    code = b""
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST_SIZE:]).digest() == stored[:_DIGEST_SIZE]:
            code = stored[_DIGEST_SIZE:]
            os.utime(path)
    return code


def _store(path: Path, code: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".o", delete=False) as partial:
        partial.write(hashlib.sha256(code).digest() + code)
    Path(partial.name).replace(path)


def _prune(folder: Path, name: str) -> None:
    used = {path: path.stat().st_mtime for path in folder.glob("*.o")}
    versions = [path for path in used if path.name.startswith(f"{name}-")]
    surplus = sorted(versions, key=used.__getitem__)[:-_MOST_VERSIONS]
    for path, last in used.items():
        if path in surplus or time.time() - last > _UNUSED_SECONDS:
            path.unlink()
