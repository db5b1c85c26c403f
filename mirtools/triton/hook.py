"""The hook into Triton's stages: after its own code generator, rewrite the assembly."""

import hashlib
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from glob import glob
from pathlib import Path
from typing import Any

from mirtools.driver.compile import resolve_passes
from mirtools.driver.options import CompileOptions
from mirtools.llvm.process import DEFAULT_TIME_LIMIT
from mirtools.mir import MirError
from mirtools.mir.text import StrPath, read_bytes
from mirtools.passes import Pass
from mirtools.passes.options import OptionValue
from mirtools.triton.compiled import ORIGINAL
from mirtools.triton.first_launch import UNMEASURED, watch_first_launches
from mirtools.triton.improve import Improver, Original, Outcome

Stages = dict[str, Callable[[Any, dict[str, Any]], Any]]


class Hook:
    """What `enable` installs. Leaving a `with` block disables it."""

    def __init__(self, names: frozenset[str], improver: Improver, key: str, measures: bool) -> None:
        from triton import knobs

        self.improver = improver
        self._names = names
        self._key = key
        self._measures = measures
        self._knobs = knobs
        self._previous: Callable[..., Any] | None = knobs.runtime.add_stages_inspection_hook
        self._enabled = True
        self._stop_watching = watch_first_launches(key, improver) if measures else None

    def disable(self) -> None:
        """Let later compiles be Triton's alone."""
        self._enabled = False
        if self._stop_watching:
            self._stop_watching()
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
        stages: Stages = arguments[1]
        if self._enabled and "amdgcn" in stages:
            if not isinstance(stages["amdgcn"], _Stage):
                _add_stage(stages)
            stage = stages["amdgcn"]
            assert isinstance(stage, _Stage)
            # Of several calls to `enable`, the last one that names a kernel decides for it.
            stage.hooks.insert(0, self)
        return None

    def _wants(self, *names: str) -> bool:
        return not self._names or not self._names.isdisjoint(names)

    def _result(self, original: Original) -> tuple[str, dict[str, Any]]:
        if reason := self._reason_to_stay_out():
            outcome = Outcome(original.assembly, False, reason)
        elif self._measures:
            waiting = Outcome(original.assembly, False, "it has not been launched yet")
            return original.assembly, waiting.to_json() | {UNMEASURED: self._key}
        else:
            outcome = self.improver.improve(original)
        return outcome.assembly, outcome.to_json()

    def _reason_to_stay_out(self) -> str:
        if getattr(self._knobs.amd, "swap_mir", None):
            return "TRITON_SWAP_MIR supplies its code"
        if self._knobs.compilation.enable_asan:
            return "TRITON_ENABLE_ASAN is set"
        if os.environ.get("DISABLE_LLVM_OPT", "").lower() not in ("", "0", "false", "off"):
            return "DISABLE_LLVM_OPT is set"
        return ""


class _Stage:
    """Our stage, from Triton's assembly to ours."""

    def __init__(self, generate: Callable[[str, dict[str, Any]], str]) -> None:
        self.hooks: list[Hook] = []
        self._generate = generate
        self._function_name = _function_being_compiled()
        self._ir = ""

    def generate(self, ir: str, metadata: dict[str, Any]) -> str:
        self._ir = ir
        return self._generate(ir, metadata)

    def __call__(self, assembly: str, metadata: dict[str, Any]) -> str:
        for hook in self.hooks:
            if hook._wants(metadata["name"], self._function_name):
                original = Original(assembly, self._ir, metadata)
                assembly, metadata["mirtools"] = hook._result(original)
                break
        return assembly


def _add_stage(stages: Stages) -> None:
    """Triton's generator becomes a stage of its own, so that Triton keeps what it gives."""
    stage, listed = _Stage(stages["amdgcn"]), list(stages.items())
    stages.clear()
    for name, step in listed:
        stages |= {ORIGINAL: stage.generate, name: stage} if name == "amdgcn" else {name: step}


def _function_being_compiled() -> str:
    """With `repr=`, a kernel has another name than its function, which no stage is told."""
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__") != "triton.compiler.compiler":
        frame = frame.f_back
    return str(getattr(frame and frame.f_locals.get("src"), "name", ""))


def enable(
    *kernels: Any,
    passes: Sequence[str | Pass] | None = None,
    check: bool = True,
    measure: bool = False,
    load_passes: Sequence[StrPath] = (),
    pass_options: Mapping[str, OptionValue] | None = None,
    timeout: float = DEFAULT_TIME_LIMIT,
) -> Hook:
    """Improve the given kernels, or with none given all of them, whenever Triton compiles one.

    A kernel is a `@triton.jit` function, an autotuned one, or a name. With `measure`, our code is
    made and timed at a kernel's first launch. The other keywords are those of `CompileOptions`.
    """
    import triton

    if not hasattr(getattr(triton, "knobs", triton), "runtime") or not hasattr(
        triton.knobs.runtime, "add_stages_inspection_hook"
    ):
        note = "install a later one with: pip install 'mirtools[triton]'"
        raise MirError(f"Triton {triton.__version__} has no hook for its stages", note=note)
    options = CompileOptions(
        passes=None if passes is None else list(passes),
        check=check,
        load_passes=[os.path.abspath(path) for path in load_passes],
        pass_options=dict(pass_options or {}),
        timeout=timeout,
    )
    names = frozenset(map(_name_of, kernels))
    hook = Hook(names, Improver(options), _cache_key(options, sorted(names), measure), measure)
    triton.knobs.runtime.add_stages_inspection_hook = hook
    return hook


def _cache_key(options: CompileOptions, *settings: object) -> str:
    """Covers the text of the user's passes. Raises MirError for a wrong option."""
    built = resolve_passes(options)
    files = [inspect.getsourcefile(type(item)) for item in options.passes or () if item in built]
    paths = [*options.load_passes, *(file for file in files if file and Path(file).is_file())]
    stated = options.passes is None, built, sorted(options.pass_options.items())
    limits = options.check, options.timeout
    parts = _own_digest(), stated, limits, list(map(read_bytes, paths)), settings
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def _own_digest() -> str:
    """Of our source: two checkouts may share a version number, and not the faults of their code."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for name in sorted(glob("**/*.py", root_dir=package, recursive=True)):
        digest.update(read_bytes(package / name))
    return digest.hexdigest()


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
    before, after = result["before"], result["after"]
    unit = "clocks" if "loop_clocks" in before else "cycles"  # not all stored kernels have clocks
    labels = {f"loop_{unit}": f"modelled loop {unit}", "vgprs": "VGPRs", "occupancy": "occupancy"}
    changes = [f"{label} {before[key]} -> {after[key]}" for key, label in labels.items()]
    if measured := result.get("measured"):
        changes.append(f"measured {measured['ratio']:.3f} of Triton's time")
    return f"@{name}: {', '.join(changes)}"
