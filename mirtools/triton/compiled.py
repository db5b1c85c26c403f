"""Give one of Triton's compiled kernels other code, in this process and in Triton's cache."""

import copy
import json
from collections import namedtuple
from typing import Any

from mirtools.triton.improve import Original

# The key of Triton's own assembly in a hooked kernel's `asm`.
ORIGINAL = "original_amdgcn"


def original_of(compiled: Any) -> Original | None:
    """None if Triton kept only the binary."""
    assembly = compiled.asm.get(ORIGINAL, compiled.asm.get("amdgcn"))
    if assembly is None:
        return None
    return Original(assembly, compiled.asm.get("llir", ""), compiled.metadata._asdict())


def with_assembly(compiled: Any, assembly: str) -> Any:
    """A kernel that is launched in the same way, and is not loaded yet."""
    other = copy.copy(compiled)
    _unload(other)
    if assembly != compiled.asm["amdgcn"]:
        from triton.backends.amd.compiler import HIPBackend

        other.kernel = HIPBackend.make_hsaco(assembly, {}, compiled.metadata)
    other.asm = copy.copy(compiled.asm)
    other.asm.update(amdgcn=assembly, hsaco=other.kernel)
    other.asm.setdefault(ORIGINAL, compiled.asm["amdgcn"])
    return other


def adopt(compiled: Any, winner: Any, result: dict[str, Any]) -> None:
    """Later launches of `compiled` use the winner's code. `result` is its `metadata.mirtools`."""
    fields = compiled.metadata._asdict() | {"mirtools": result}
    compiled.metadata = namedtuple("KernelMetadata", fields)(**fields)
    compiled.asm = winner.asm
    if compiled.kernel != winner.kernel:
        compiled.kernel = winner.kernel
        _unload(compiled)


def write_to_cache(compiled: Any) -> None:
    """Replace the kernel's entry, so that later runs find its present code."""
    from triton.runtime.cache import get_cache_manager

    cache, group = get_cache_manager(compiled.hash), dict(compiled.metadata_group)
    (record,) = [name for name in group if name.endswith(".json")]
    stem = record.removesuffix(".json")
    # The original goes first and the record last, so an interrupted run loses nothing.
    for kind in (ORIGINAL, "amdgcn", "hsaco"):
        group[f"{stem}.{kind}"] = cache.put(compiled.asm[kind], f"{stem}.{kind}")
        cache.put_group(record, group)
    group[record] = cache.put(json.dumps(compiled.metadata._asdict(), default=vars), record)
    cache.put_group(record, group)
    compiled.metadata_group = group


def _unload(compiled: Any) -> None:
    """Triton loads a kernel when it finds these empty. The old code stays: it may be running."""
    compiled.module = compiled.function = compiled._run = None
