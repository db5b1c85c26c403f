"""Make a freshly read module ready for analysis."""

from mirtools.mir import Module
from mirtools.target.description import Target
from mirtools.target.select import select_target
from mirtools.target.validate import validate
from mirtools.target.vcc import narrow_vcc


def prepare(module: Module, cpu: str | None = None) -> Target:
    """Choose the module's target and check the module against it. Safe to repeat."""
    target = select_target(module.ir, cpu, module.path)
    for function in module.functions:
        validate(function, target)
        narrow_vcc(function, target)
    return target
