"""The tensors among a launch's arguments: NumPy's arrays, PyTorch's, and what wraps them."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


class Array(np.ndarray[Any, Any]):
    """A NumPy array that Triton takes for a tensor."""

    @property
    def dtype(self) -> Any:
        """Triton remembers a type by its hash, which NumPy's FP8 types share. A name's differs."""
        kind = np.asarray(self).dtype
        return kind.name if kind.name.startswith("float8") else kind

    def data_ptr(self) -> int:
        return int(self.ctypes.data)

    def ptr_range(self) -> int:
        return int(_root(self).nbytes)

    def stride(self, axis: int | None = None) -> int | tuple[int, ...]:
        strides = tuple(step // self.itemsize for step in self.strides)
        return strides if axis is None else strides[axis]


def map_tensors(value: Any, change: Callable[[Any], Any]) -> Any:
    """The value with each tensor in it changed. A descriptor holds its tensor as `base`."""
    if isinstance(value, dict):
        return {key: map_tensors(item, change) for key, item in value.items()}
    if isinstance(value, tuple):
        items = [map_tensors(item, change) for item in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    if isinstance(value, np.ndarray):
        return change(value)
    if _is_tensor(getattr(value, "base", None)):
        wrapper = copy.copy(value)
        wrapper.base = change(value.base)
        return wrapper
    return change(value) if _is_tensor(value) else value


def named_tensors(arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        found: list[Any] = []
        map_tensors(value, found.append)
        yield from ((name, tensor) for tensor in found)


def as_triton_arguments(value: Any) -> Any:
    """Views, so that a kernel's stores reach the caller's arrays."""
    return map_tensors(value, lambda tensor: _on_host(tensor).view(Array))


def copied(value: Any) -> Any:
    """Whole buffers are copied, so strides, alignment and aliasing stay as they are."""
    copies: dict[int, Any] = {}

    def copy_of(tensor: Any) -> Any:
        if not isinstance(tensor, np.ndarray):
            return copy.deepcopy(tensor.detach() if hasattr(tensor, "detach") else tensor, copies)
        root, plain = np.asarray(_root(tensor)), np.asarray(tensor)
        buffer = copies.setdefault(id(root), root.ravel("K").copy())
        offset = tensor.ctypes.data - root.ctypes.data
        view = np.ndarray(plain.shape, plain.dtype, buffer.view(np.uint8), offset, plain.strides)
        return view.view(type(tensor))

    return map_tensors(value, copy_of)


def differing_elements(first: Any, second: Any) -> int:
    """Compares bits, so that a NaN equals itself and -0 differs from 0."""
    return int(np.count_nonzero((_bytes_of(first) != _bytes_of(second)).any(axis=1)))


def _bytes_of(tensor: Any) -> "np.ndarray[Any, Any]":
    """A row for each element."""
    if isinstance(tensor, np.ndarray):
        flat = np.ascontiguousarray(tensor).reshape(-1)
        return flat.view(np.uint8).reshape(-1, flat.itemsize)
    import torch

    flat = tensor.cpu().contiguous().reshape(-1)
    return np.asarray(flat.view(torch.uint8).numpy()).reshape(-1, flat.element_size())


def _on_host(tensor: Any) -> "np.ndarray[Any, Any]":
    """PyTorch's tensors in main memory are shared, not copied."""
    if isinstance(tensor, np.ndarray):
        return tensor
    import ml_dtypes
    import torch

    name = str(tensor.dtype).removeprefix("torch.")
    bits = tensor.detach().view(getattr(torch, f"int{8 * tensor.element_size()}"))
    return np.asarray(bits.numpy()).view(getattr(ml_dtypes, name, name))


def _is_tensor(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "data_ptr")


def _root(array: "np.ndarray[Any, Any]") -> "np.ndarray[Any, Any]":
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array
