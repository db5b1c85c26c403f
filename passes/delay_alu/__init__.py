"""The pass `amdgpu-insert-delay-alu`."""

from mirtools.passes.delay_alu.insertion import InsertDelayAlu

__all__ = ["InsertDelayAlu"]
