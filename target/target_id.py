"""A target id, such as `gfx950:xnack-`: a CPU, and the features that its code depends on."""

from typing import NamedTuple

from mirtools.mir import MirError

_FEATURES = ("sramecc", "xnack")


class TargetId(NamedTuple):
    """`features` are spelled as for `-mattr`."""

    cpu: str
    features: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "TargetId":
        cpu, *parts = text.split(":")
        names = [part[:-1] for part in parts]
        is_signed = all(part.endswith(("+", "-")) for part in parts)
        if not is_signed or len(set(names) & set(_FEATURES)) < len(names):
            note = "after the CPU it may name sramecc and xnack once each, as in gfx950:xnack-"
            raise MirError(f"'{text}' is not a target id", note=note)
        return cls(cpu, tuple(part[-1] + part[:-1] for part in parts))
