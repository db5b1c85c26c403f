"""The hook into Triton's stages: after its own code generator, try ours."""

import hashlib
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from mirtools.driver.plugins import load_passes as load_pass_types
from mirtools.llvm.process import DEFAULT_TIME_LIMIT
from mirtools.mir import MirError
from mirtools.mir.text import StrPath, read_bytes
from mirtools.passes.options import OptionValue
from mirtools.passes.registry import Registry
from mirtools.target import CPUS
from mirtools.triton.improve import Improver, Outcome

_SUPPORTED_TRITON = "3.9."


class Hook:
    """What `enable` installs. Leaving a `with` block disables it."""

    def __init__(self, names: frozenset[str], improver: Improver, key: str) -> None:
        from triton import knobs

        self._names = names
        self._improver = improver
        self._key = key
        self._knobs = knobs
        self._previous: Callable[..., Any] | None = knobs.runtime.add_stages_inspection_hook
        self._enabled = True

    def disable(self) -> None:
        """Let later compiles be Triton's alone."""
        self._enabled = False
        if self._knobs.runtime.add_stages_inspection_hook is self:
            self._knobs.runtime.add_stages_inspection_hook = self._previous

    def __enter__(self) -> "Hook":
        return self

    def __exit__(self, *_: object) -> None:
        self.disable()

    def __call__(self, *arguments: Any) -> tuple[str, str] | None:
        """Triton passes nothing to get a part of its cache keys, or else its table of stages."""
        earlier = self._previous(*arguments) if self._previous else ("", "")
        if not arguments:
            key = self._key if self._enabled else ""
            return f"{earlier[0]}{key}", f"{earlier[1]}{key}"
        _, stages, options, *_ = arguments
        # Of several calls to `enable`, the last one that names a kernel decides for it.
        if self._enabled and "amdgcn" in stages:
            stages["amdgcn"] = _Stage(self, stages["amdgcn"], options)
        return None

    def _wants(self, name: str) -> bool:
        return not self._names or name in self._names

    def _outcome(self, name: str, ir: str, normal: str, options: Any) -> Outcome:
        if reason := self._reason_to_stay_out(options.arch):
            return Outcome(normal, False, reason)
        try:
            return self._improver.improve(name, ir, normal, options.enable_fp_fusion)
        except MirError as error:
            warnings.warn(f"mirtools left @{name} to Triton: {error}", stacklevel=1)
            return Outcome(normal, False, f"our compile failed: {error}")

    def _reason_to_stay_out(self, cpu: str) -> str:
        if cpu not in CPUS:
            return f"{cpu} is not supported"
        if self._knobs.amd.swap_mir:
            return "TRITON_SWAP_MIR supplies its code"
        if self._knobs.compilation.enable_asan:
            return "TRITON_ENABLE_ASAN is set"
        if os.environ.get("DISABLE_LLVM_OPT", "").lower() not in ("", "0", "false", "off"):
            return "DISABLE_LLVM_OPT is set"
        return ""


class _Stage:
    """Triton's stage from IR to assembly, followed by ours."""

    def __init__(self, hook: Hook, inner: Callable[[str, dict[str, Any]], str], options: Any):
        self._hooks = [hook]
        self._generate = inner
        self._options = options
        if isinstance(inner, _Stage):
            self._hooks += inner._hooks
            self._generate = inner._generate

    def __call__(self, ir: str, metadata: dict[str, Any]) -> str:
        normal = self._generate(ir, metadata)
        name = metadata["name"]
        hook = next((hook for hook in self._hooks if hook._wants(name)), None)
        if hook is None:
            return normal
        outcome = hook._outcome(name, ir, normal, self._options)
        metadata["mirtools"] = outcome.to_json()
        return outcome.assembly


def enable(
    *kernels: Any,
    load_passes: Sequence[StrPath] = (),
    pass_options: Mapping[str, OptionValue] | None = None,
    timeout: float = DEFAULT_TIME_LIMIT,
) -> Hook:
    """Improve the given kernels, or with none given all of them, whenever Triton compiles one.

    A kernel is a `@triton.jit` function, an autotuned one, or a name. The keywords are those of
    `CompileOptions`.
    """
    import triton

    if not triton.__version__.startswith(_SUPPORTED_TRITON):
        note = "install it with: pip install 'mirtools[triton]'"
        raise MirError(f"the hook needs Triton 3.9, not {triton.__version__}", note=note)
    options = dict(pass_options or {})
    registry = Registry(load_pass_types(load_passes))
    improver = Improver(registry.build(registry.added, options), options, timeout)
    names = frozenset(map(_name_of, kernels))
    sources = [read_bytes(path) for path in load_passes]
    settings = (version("mirtools"), sorted(names), sorted(options.items()), sources, timeout)
    hook = Hook(names, improver, hashlib.sha256(repr(settings).encode()).hexdigest())
    triton.knobs.runtime.add_stages_inspection_hook = hook
    return hook


def _name_of(kernel: Any) -> str:
    # An autotuner or a heuristic wraps the jitted function, which wraps the Python one.
    while hasattr(kernel, "fn"):
        kernel = kernel.fn
    return kernel if isinstance(kernel, str) else str(kernel.__name__)


def summary(compiled: Any) -> str:
    """One line on what the hook did to a kernel that `triton.compile` or a launch returned."""
    result, name = getattr(compiled.metadata, "mirtools", None), compiled.name
    if result is None:
        return f"@{name}: compiled without mirtools"
    if not result["applied"]:
        return f"@{name}: left to Triton, because {result['reason']}"
    labels = {"loop_cycles": "modelled loop cycles", "vgprs": "VGPRs", "occupancy": "occupancy"}
    before, after = result["before"], result["after"]
    changes = [f"{label} {before[key]} -> {after[key]}" for key, label in labels.items()]
    return f"@{name}: {', '.join(changes)}"
