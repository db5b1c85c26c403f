"""The child process that compiles an entry with Numba, and writes its object code to stdout."""

import ctypes
import inspect
import operator
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any

import numba
from llvmlite import binding, ir
from numba import extending, types
from numba.core.typing.templates import AttributeTemplate, infer_getattr

from mirtools.native.function import SYMBOL, host_machine
from mirtools.native.records import Record

_WORD = ir.IntType(64)
_WORD_SIZE = 8

# Numba's calling convention returns a status, and passes the result and any exception by address.
_CALLER = """
define i64 @{symbol}(ptr %argument) {{
  %result = alloca i64
  %exception = alloca ptr
  call i32 @"{inner}"(ptr %result, ptr %exception, ptr %argument)
  %value = load i64, ptr %result
  ret i64 %value
}}
"""


class _Reference(types.Type):  # type: ignore[misc]
    """The address of a record, which is also that of the first of some rows."""

    def __init__(self, layout: Any) -> None:
        self.layout = layout
        self.words = ctypes.sizeof(layout) // _WORD_SIZE
        super().__init__(f"{layout.__module__}.{layout.__name__}")

    def field(self, name: str) -> tuple[Any, int, bool]:
        """A field's type and word, and whether it is a record that lies within this one."""
        stored = dict(self.layout._fields_)[name]
        word = getattr(self.layout, name).offset // _WORD_SIZE
        if stored is ctypes.c_int64:
            return types.int64, word, False
        if issubclass(stored, Record):
            return _Reference(stored), word, True
        is_ints = stored._type_ is ctypes.c_int64
        return types.CPointer(types.int64) if is_ints else _Reference(stored._type_), word, False


class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, _WORD.as_pointer())


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        return reference.field(name)[0]


def _field_address(context: Any, builder: Any, kind: Any, record: Any, word: int) -> Any:
    address = builder.gep(record, [_WORD(word)], inbounds=True)
    return builder.bitcast(address, context.get_value_type(kind).as_pointer())


def _row_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    index = context.cast(builder, arguments[1], signature.args[1], types.int64)
    word = builder.mul(index, _WORD(signature.args[0].words))
    return builder.gep(arguments[0], [word], inbounds=True)


def _copy(builder: Any, reference: _Reference, target: Any, source: Any) -> None:
    for word in range(reference.words):
        offset = [_WORD(word)]
        builder.store(builder.load(builder.gep(source, offset)), builder.gep(target, offset))


def _get_field(context: Any, builder: Any, reference: _Reference, record: Any, name: str) -> Any:
    kind, word, is_within = reference.field(name)
    if is_within:
        return builder.gep(record, [_WORD(word)], inbounds=True)
    return builder.load(_field_address(context, builder, kind, record, word))


def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    kind, word, is_within = signature.args[0].field(name)
    record, value = arguments
    if is_within:
        _copy(builder, kind, builder.gep(record, [_WORD(word)]), value)
    else:
        value = context.cast(builder, value, signature.args[1], kind)
        builder.store(value, _field_address(context, builder, kind, record, word))


def _set_row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row = _row_address(context, builder, signature, arguments)
    _copy(builder, signature.args[0], row, arguments[2])
    return context.get_dummy_value()


def _teach_records() -> None:
    def row(rows: Any, index: Any) -> Any:
        return rows if isinstance(rows, _Reference) else None

    def stored_row(rows: Any, index: Any, value: Any) -> Any:
        return types.none if isinstance(rows, _Reference) else None

    extending.register_model(_Reference)(_Model)
    infer_getattr(_Fields)
    extending.lower_getattr_generic(_Reference)(_get_field)
    extending.lower_setattr_generic(_Reference)(_set_field)
    extending.type_callable(operator.getitem)(lambda _: row)
    extending.type_callable(operator.setitem)(lambda _: stored_row)
    extending.lower_builtin(operator.getitem, _Reference, types.Integer)(_row_address)
    extending.lower_builtin(operator.setitem, _Reference, types.Integer, _Reference)(_set_row)


def _compile(entry: Callable[..., int], modules: Sequence[ModuleType]) -> bytes:
    options: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
    for source in modules:
        for _, function in inspect.getmembers(source, inspect.isfunction):
            if function.__module__ == source.__name__ and function is not entry:
                extending.register_jitable(**options, no_cfunc_wrapper=True)(function)
    [parameter] = inspect.signature(entry).parameters.values()
    if inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, Record):
        argument = _Reference(parameter.annotation)
    else:
        argument = types.CPointer(types.CPointer(types.int64))
    compiled = numba.cfunc(types.int64(argument), **options)(entry)

    # With everything else internal, LLVM inlines freely and drops the paths into Numba's runtime.
    caller = _CALLER.format(symbol=SYMBOL, inner=compiled.native_name.removeprefix("cfunc."))
    module = binding.parse_assembly(compiled.inspect_llvm() + caller)
    for value in [*module.functions, *module.global_variables]:
        if value.name != SYMBOL and not value.is_declaration:
            value.linkage = "internal"
    host = host_machine()
    builder = binding.create_pass_builder(host, binding.create_pipeline_tuning_options(3))
    builder.getModulePassManager().run(module, builder)
    names = [value.name for value in [*module.functions, *module.global_variables]]
    needed = [name for name in names if name.startswith(("numba_", "NRT_", ".const.pickle"))]
    assert not needed, f"{entry.__name__} may raise or allocate: it needs {needed}"
    return bytes(host.emit_object(module))


if __name__ == "__main__":
    _teach_records()
    home, name, *helpers = sys.argv[1:]
    sources = [import_module(helper) for helper in helpers]
    sys.stdout.buffer.write(_compile(getattr(import_module(home), name), sources))
