"""Passes by name. Each is imported when it is first asked for."""

from collections.abc import Iterable, Mapping
from importlib import import_module

from mirtools.mir import MirError
from mirtools.passes.base import Pass
from mirtools.passes.options import OptionValue, configure, options_of

# In pipeline order.
BUILT_IN = {
    "si-materialize-wmma-scale": ("wmma_scale", "MaterializeWmmaScale"),
    "amdgpu-coalesce-copies": ("trim", "CoalesceCopies"),
    "amdgpu-promote-spills": ("trim", "PromoteSpills"),
    "amdgpu-fold-shifts": ("trim", "FoldShifts"),
    "amdgpu-hoist-invariants": ("trim", "HoistInvariants"),
    "amdgpu-separate-lds": ("separate_lds", "SeparateLds"),
    "amdgpu-pack-f32": ("trim", "PackF32"),
    "coexec-scheduler": ("coexec", "CoexecScheduler"),
    "amdgpu-pipeline-loops": ("pipeline", "PipelineLoops"),
    "amdgpu-vgpr-msb-affinity": ("affinity", "VgprMsbAffinity"),
    "amdgpu-vgpr-recolor": ("recolor", "VgprRecolor"),
    "amdgpu-expert-mode": ("expert_mode", "ExpertMode"),
    "amdgpu-unpack-mfma-shadow": ("unpack", "UnpackMfmaShadow"),
    "amdgpu-lower-vgpr-encoding": ("vgpr_encoding", "LowerVgprEncoding"),
    "amdgpu-insert-delay-alu": ("delay_alu", "InsertDelayAlu"),
    "amdgpu-lift": ("lower", "Lift"),
    "amdgpu-lower": ("lower", "Lower"),
}


class Registry:
    """The built-in passes and any that the user added."""

    def __init__(self, added: Iterable[type[Pass]] = ()) -> None:
        self.added = {pass_type.name: pass_type for pass_type in added}

    @property
    def names(self) -> list[str]:
        return [*BUILT_IN, *self.added]

    def lookup(self, name: str) -> type[Pass]:
        if name in self.added:
            return self.added[name]
        if name not in BUILT_IN:
            raise _unknown(f"unknown pass '{name}'", name, self.names, "")
        module, class_name = BUILT_IN[name]
        pass_type: type[Pass] = getattr(import_module(f"mirtools.passes.{module}"), class_name)
        return pass_type

    def build(self, passes: Iterable[str | Pass], options: Mapping[str, OptionValue]) -> list[Pass]:
        """The passes, those given by name configured from `options`."""
        built = [
            configure(self.lookup(item), options) if isinstance(item, str) else item
            for item in passes
        ]
        used = {option.flag for item in built for option in options_of(type(item))}
        self._check([(flag, value) for flag, value in options.items() if flag not in used])
        return built

    def _check(self, unused: list[tuple[str, OptionValue]]) -> None:
        """As in llc, an option of a pass that does not run is accepted if it is well formed."""
        if not unused:
            return
        known = {item.flag: item for name in self.names for item in options_of(self.lookup(name))}
        for flag, value in unused:
            if flag not in known:
                raise _unknown(f"unknown option '-{flag}'", flag, known, "-")
            known[flag].parse(value)


def _unknown(message: str, given: str, known: Iterable[str], prefix: str) -> MirError:
    from difflib import get_close_matches

    guess = "".join(
        f"did you mean '{prefix}{name}'? " for name in get_close_matches(given, known, 1)
    )
    return MirError(message, note=f"{guess}'mirtools passes' lists the passes and their options")
