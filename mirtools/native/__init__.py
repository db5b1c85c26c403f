"""Run integer-only Python as machine code."""

from mirtools.native.function import NativeFunction
from mirtools.native.records import Ints, Record, Rows, ints, packed_rows, record, rows

__all__ = ["Ints", "NativeFunction", "Record", "Rows", "ints", "packed_rows", "record", "rows"]
