"""Records with named fields, which Python and compiled code read and write in place.

A field is an `int`, another record, `Ints` or `Rows` of a record. The last two are bare pointers:
nothing checks an index. Assigning a record to a field or to a row copies it.
"""

import ctypes
from array import array
from collections.abc import Iterable, MutableSequence, Sequence
from typing import Any, TypeVar, cast, get_args

Rows = MutableSequence
Ints = MutableSequence[int]


class Record(ctypes.Structure):
    """Subclasses annotate their fields and take the `record` decorator. Fields start at 0."""


R = TypeVar("R", bound=Record)


def record(cls: type[R]) -> type[R]:
    cls._fields_ = [(name, _c_type(kind)) for name, kind in cls.__annotations__.items()]
    return cls


def _c_type(kind: Any) -> Any:
    if element := get_args(kind):
        return ctypes.POINTER(_c_type(element[0]))
    return ctypes.c_int64 if kind is int else kind


def ints(values: Iterable[int]) -> Ints:
    stored = array("q", values)
    return cast(Ints, (ctypes.c_int64 * len(stored)).from_buffer(stored))


def packed_rows(cls: type[R], fields: Iterable[int]) -> Rows[R]:
    """Records that hold only integers, from all their fields end to end."""
    stored = array("q", fields)
    count = len(stored) * stored.itemsize // ctypes.sizeof(cls)
    return cast(Rows[R], (cls * count).from_buffer(stored))


def rows(cls: type[R], content: int | Sequence[R]) -> Rows[R]:
    """That many records of zeros, or copies of the given ones."""
    if isinstance(content, int):
        return cast(Rows[R], (cls * content)())
    return cast(Rows[R], (cls * len(content))(*content))
