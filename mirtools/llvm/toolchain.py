"""Find an LLVM 22 installation, or fetch one without root."""

import os
import re
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from mirtools.llvm.process import CompileError, run_tool
from mirtools.mir.text import decode
from mirtools.target.description import LLVM_MAJOR

ENVIRONMENT_VARIABLE = "MIRTOOLS_LLC"

_VERSION = re.compile(r"LLVM version ((\d+)\.[\w.]+)")
_VERSION_TIME_LIMIT = 20.0
_PACKAGES = (f"llvm-tools={LLVM_MAJOR}", f"lld={LLVM_MAJOR}")
_HOW_TO_GET = (
    f"run 'mirtools toolchain install' to fetch LLVM {LLVM_MAJOR} without root, "
    f"or name its llc with --llc or {ENVIRONMENT_VARIABLE}"
)


class Toolchain(NamedTuple):
    """A usable llc, and where we learnt of it."""

    llc: str
    version: str
    origin: str

    def tool(self, name: str) -> str:
        """The path of another LLVM tool, such as `ld.lld`, preferably from beside llc."""
        versioned = f"{name}-{LLVM_MAJOR}"
        llc = Path(self.llc)
        beside = [llc.resolve().with_name(name), llc.with_name(versioned)]
        for candidate in map(str, [*beside, versioned, cache_folder() / "bin" / name, name]):
            if found := shutil.which(candidate):
                return found
        raise CompileError(
            f"cannot find {name} beside {self.llc} or on PATH",
            note=f"install it (Debian: lld-{LLVM_MAJOR}), or run 'mirtools toolchain install'",
        )


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base, "mirtools", f"llvm-{LLVM_MAJOR}")


def find_toolchain(llc: str | None = None, time_limit: float = _VERSION_TIME_LIMIT) -> Toolchain:
    """The llc that the user named, else the first of the right version on PATH or in our cache."""
    time_limit = min(time_limit, _VERSION_TIME_LIMIT)
    if named := llc or os.environ.get(ENVIRONMENT_VARIABLE):
        origin = "--llc" if llc else ENVIRONMENT_VARIABLE
        path = shutil.which(named)
        version, objection = _probe(path, time_limit) if path else ("", "is not a program")
        if objection:
            raise CompileError(f"{named}, named by {origin}, {objection}", note=_HOW_TO_GET)
        return Toolchain(os.path.abspath(path or named), version, origin)
    skipped = []
    for path, origin in _candidates():
        version, objection = _probe(path, time_limit)
        if not objection:
            return Toolchain(path, version, origin)
        skipped.append(f"{path} {objection}")
    reasons = f" ({'; '.join(skipped)})" if skipped else ""
    raise CompileError(f"found no llc of LLVM {LLVM_MAJOR}{reasons}", note=_HOW_TO_GET)


def install_toolchain() -> Toolchain:
    """Put conda-forge's LLVM into our cache, unless it is there already."""
    import asyncio
    import fcntl

    folder = cache_folder()
    llc = str(folder / "bin" / "llc")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder.with_name("install.lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # Also completes an installation that was interrupted.
            asyncio.run(_install(folder))
    except Exception as error:  # rattler's errors share no base class
        note = (
            f"check the network, or install LLVM {LLVM_MAJOR} yourself (Debian: llvm-{LLVM_MAJOR})"
        )
        raise CompileError(f"cannot fetch LLVM from conda-forge: {error}", note=note) from None
    _probe.cache_clear()
    return find_toolchain(llc)._replace(origin="cache")


async def _install(folder: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = folder.with_name("downloads")
    records = await solve(
        ["conda-forge"],
        _PACKAGES,
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, folder, cache_dir=downloads / "packages", show_progress=False)


def _candidates() -> Iterator[tuple[str, str]]:
    for name in (f"llc-{LLVM_MAJOR}", "llc"):
        for folder in dict.fromkeys(os.get_exec_path()):
            if path := shutil.which(name, path=folder):
                yield os.path.abspath(path), "PATH"
    if path := shutil.which("llc", path=cache_folder() / "bin"):
        yield path, "cache"


@cache
def _probe(llc: str, time_limit: float) -> tuple[str, str]:
    """The version of an llc, and why it will not do ('' if it will)."""
    outcome = run_tool([llc, "--version"], b"", time_limit)
    banner = decode(outcome.output)
    match = _VERSION.search(banner)
    if outcome.failure or match is None:
        return "", f"{outcome.failure or 'printed no LLVM version'} when run with --version"
    if int(match[2]) != LLVM_MAJOR:
        return match[1], f"is LLVM {match[1]}, not {LLVM_MAJOR}"
    if "Registered Targets" in banner and "amdgcn" not in banner:
        return match[1], "was built without the AMDGPU target"
    return match[1], ""
