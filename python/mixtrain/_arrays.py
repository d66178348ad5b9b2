"""Whatever holds arrays in Python becomes an mt_arrays, and an mt_arrays becomes a dict of NumPy arrays."""

import ctypes
import math
import os
import weakref
from collections.abc import Iterable
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mixtrain._errors import BadInputError
from mixtrain._library import c_string, call, library

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]


class Named(Protocol):
    """Arrays by name, such as a dict, the result of np.load, or a pandas DataFrame."""

    def keys(self) -> Iterable[Any]: ...
    def __getitem__(self, name: Any, /) -> Any: ...


class Indexed(Protocol):
    """Samples by number, such as a list or a PyTorch Dataset. It needs a length too."""

    def __getitem__(self, index: int, /) -> Any: ...


Data: TypeAlias = Named | Indexed

# In the order of mt_value_type, which starts at 1. NumPy knows bfloat16 only through the package ml_dtypes.
TYPE_NAMES = (
    *("float32", "float64", "float16", "bfloat16"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("bool", "object"),
)
TYPES = {name: number for number, name in enumerate(TYPE_NAMES, 1)}
TEXT = TYPES["object"]


def from_tensor(tensor: Any) -> Any:
    """Return a PyTorch tensor's values, on whatever device they are. bfloat16 widens exactly."""
    return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy(force=True)


def as_array(value: Any) -> Array:
    """Return `value` dense, aligned and in the machine's byte order, copied only if need be.

    Text becomes an array of objects, each a str or bytes. So do dates, as a file would have them.
    """
    if np.ma.is_masked(value):
        raise ValueError("it has masked values; choose what they are with its method filled")
    array = np.asarray(from_tensor(value) if hasattr(value, "detach") else value)
    if array.dtype.kind == "M":
        dates = array.astype(array.dtype.newbyteorder("="))  # datetime_as_string ignores the byte order
        array = np.where(np.isnat(dates), "", np.datetime_as_string(dates, unit="auto"))
    if array.dtype.kind in "OSTU":
        array = array.astype(object)
        for item in array.flat:
            if not isinstance(item, str | bytes):
                raise ValueError(f"it holds Python objects, such as a {type(item).__name__}")
    elif array.dtype.name not in TYPES:
        raise ValueError(f"its type is {array.dtype}")
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def is_listed_pair(data: Any) -> bool:
    """Whether `data` is [images, labels]. No sample is a single axis of numbers, so that lists no samples."""
    if not isinstance(data, list) or len(data) != 2 or not all(hasattr(item, "ndim") for item in data):
        return False
    images, labels = data
    return bool(images.ndim > 1 and labels.ndim == 1 and len(images) == len(labels))


def is_sequence(data: Any) -> bool:
    """Whether `data` lists samples. A tuple does only if its items have named arrays."""
    if isinstance(data, tuple) and data:
        return hasattr(data[0], "keys") and not hasattr(data, "_fields")
    is_arrays = hasattr(data, "keys") or hasattr(data, "__array__")
    is_text = isinstance(data, str | bytes)
    return (
        hasattr(data, "__getitem__")
        and hasattr(data, "__len__")
        and not (is_arrays or is_text or is_listed_pair(data))
    )


def by_name(data: Any) -> Any:
    """Return a mapping of `data`. Arrays without names get those that np.savez would give them."""
    if hasattr(data, "keys"):
        return data
    if hasattr(data, "_asdict"):
        return data._asdict()
    if isinstance(data, np.ndarray) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    if isinstance(data, tuple):
        return {f"arr_{i}": value for i, value in enumerate(data)}
    if hasattr(data, "__array__") or hasattr(data, "__array_interface__"):
        return {"arr_0": data}
    if isinstance(data, str | os.PathLike):
        raise TypeError(
            f"expected arrays, but got the path {data}: give np.load(path). "
            "To train on files, give their folder, or a JSON file that lists them"
        )
    if isinstance(data, list) and any(getattr(item, "ndim", 0) for item in data):
        raise TypeError(
            f"expected arrays, but got a list of {len(data)}: a list holds samples. Give arrays that belong "
            "together as a tuple, such as (images, labels), or join one array's parts with np.stack"
        )
    if isinstance(data, list):
        raise TypeError(
            "expected arrays, but got a list: make its values one array with np.asarray, "
            "or give several arrays as a tuple or a dict"
        )
    if hasattr(data, "dataset"):
        raise TypeError(
            f"expected samples, but got a {type(data).__name__}: give its dataset, and set batch_size"
        )
    raise TypeError(
        f"expected a mapping of names to arrays, or a sequence of those with a length, "
        f"but got a {type(data).__name__}"
    )


def named_arrays(data: Any) -> Arrays:
    mapping, arrays = by_name(data), {}
    for name in mapping.keys():  # noqa: SIM118  (not all that has keys iterates over them)
        if not isinstance(name, str):
            raise BadInputError(f"an array has the name {name!r}; expected a str")
        try:
            arrays[name] = as_array(mapping[name])
        except (ValueError, TypeError, NotImplementedError) as problem:
            raise BadInputError(
                f"{name} is not an array of real numbers, booleans or text ({problem}): "
                "convert it, or leave it out if the model does not read it"
            ) from None
    return arrays


def fill(handle: ctypes.c_void_p, arrays: Arrays) -> list[object]:
    """Add `arrays` to an mt_arrays. Return what must stay alive for as long as it is read."""
    kept: list[object] = []
    for name, array in arrays.items():
        kind, data = TYPES[array.dtype.name], array.ctypes.data
        kept.append(array)
        if kind == TEXT:
            texts = [c_string(os.fsdecode(item), name) for item in array.flat]
            pointers = (ctypes.c_char_p * len(texts))(*texts)
            kept.append(pointers)
            data = ctypes.addressof(pointers)
        shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        call("mt_arrays_set", handle, c_string(name, "an array's name"), kind, array.ndim, shape, data)
    return kept


class CArrays:
    """An mt_arrays, with the memory that it points to."""

    def __init__(self, arrays: Arrays) -> None:
        self.handle = ctypes.c_void_p()
        call("mt_arrays_create", self.handle)
        weakref.finalize(self, library().mt_arrays_destroy, self.handle).atexit = False
        self.kept = fill(self.handle, arrays)


def copy_out(handle: ctypes.c_void_p) -> Arrays:
    """Return copies of the arrays of an mt_arrays."""
    arrays = {}
    for index in range(library().mt_arrays_count(handle)):
        given = library().mt_arrays_at(handle, index).contents
        shape = given.shape[: given.rank]
        if given.type == TEXT:
            texts = ctypes.cast(given.data, ctypes.POINTER(ctypes.c_char_p))[: math.prod(shape)]
            array = np.array([os.fsdecode(text) for text in texts], str).reshape(shape)
        else:
            array = np.empty(shape, TYPE_NAMES[given.type - 1])
            ctypes.memmove(array.ctypes.data, given.data, array.nbytes)
        arrays[given.name.decode()] = array
    return arrays
