"""Pass options: from the fields of a pass to flags, and from flags back to a configured pass."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import NamedTuple

from mirtools.mir import MirError
from mirtools.passes.base import Pass

OptionValue = bool | int | float | str

_BOOLEANS = {"": True, "1": True, "true": True, "0": False, "false": False}


class Option(NamedTuple):
    """A field of a pass. `flag` has no dashes in front."""

    flag: str
    field: str
    default: OptionValue
    help: str
    choices: tuple[str, ...]

    @property
    def expected(self) -> str:
        if self.choices:
            return "|".join(self.choices)
        kinds = {bool: "true|false", int: "N", float: "NUMBER"}
        return kinds.get(type(self.default), "TEXT")

    def parse(self, value: OptionValue) -> OptionValue:
        """The value in the field's type. A number may be negative only if the default is."""
        text, default = str(value), self.default
        try:
            if isinstance(default, bool):
                return _BOOLEANS[text.lower()]
            if isinstance(default, int | float):
                number = type(default)(text)
                if math.isfinite(number) and number >= min(default, 0):
                    return number
            elif not self.choices or text in self.choices:
                return text
        except (KeyError, ValueError):
            pass
        raise MirError(
            f"bad value '{text}' for -{self.flag}", note=f"use -{self.flag}={self.expected}"
        )


def options_of(pass_type: type[Pass]) -> list[Option]:
    return [
        Option(
            item.metadata.get("flag") or f"{pass_type.name}-{item.name.replace('_', '-')}",
            item.name,
            item.default,
            item.metadata.get("help", ""),
            item.metadata.get("choices", ()),
        )
        for item in fields(pass_type)
        if isinstance(item.default, OptionValue)
    ]


def configure(pass_type: type[Pass], values: Mapping[str, OptionValue]) -> Pass:
    """The pass with those of `values`, keyed by flag, that are its own."""
    own = [item for item in options_of(pass_type) if item.flag in values]
    return pass_type(**{item.field: item.parse(values[item.flag]) for item in own})
