"""The conversions that the extension leaves to NumPy. A float may be rounded; no other value may change."""
from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from ._errors import InvalidArgumentError, UnimplementedError

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

# By the numbers of TF_DataType.
NAMES = dict(enumerate("""
    invalid float32 float64 int32 uint8 int16 int8 string complex64 int64 bool qint8 quint8 qint32 bfloat16
    qint16 quint16 uint16 complex128 float16 resource variant uint32 uint64 float8_e5m2 float8_e4m3fn
    float8_e4m3fnuz float8_e4m3b11fnuz float8_e5m2fnuz int4 uint4""".split()))
STRING, BFLOAT16 = 7, 14
_NOT_IN_NUMPY = {0, STRING, BFLOAT16, 20, 21, *range(24, len(NAMES))}
# The dtype that has the same bytes, or None.
DTYPES = tuple(None if code in _NOT_IN_NUMPY else np.dtype(name.lstrip("q")) for code, name in NAMES.items())


def dtype_of(code: int) -> np.dtype[Any] | None:
    """That of the arrays that stand for tensors of a type, if any do."""
    if code in (STRING, BFLOAT16):
        return np.dtype(object if code == STRING else np.float32)
    return DTYPES[code] if code in NAMES else None


def _unsupported(code: int) -> UnimplementedError:
    return UnimplementedError(f"a tensor of type {NAMES.get(code, code)} cannot pass to or from Python")


def _encode(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode(errors="surrogateescape")
    if isinstance(item, (bytes, bytearray, memoryview)):
        return bytes(item)
    if isinstance(item, (list, tuple, np.ndarray)):
        raise ValueError("its rows differ in length")
    raise ValueError(f"{item!r} is not a string")


def _strings(value: object) -> Array:
    # As objects, since NumPy's own strings drop the zero bytes at their ends.
    given = np.asarray(bytes(value) if isinstance(value, (bytearray, memoryview)) else value, dtype=object)
    return np.array([_encode(item) for item in given.flat], dtype=object).reshape(given.shape)


def _refuse(changed: Array, given: Array) -> None:
    if changed.any():
        raise ValueError(f"it cannot hold {given[changed].item(0)!r}")


def _round_to_bfloat16(array: Array) -> Array:
    bits = array.reshape(-1).view(np.uint32)
    rounded = ((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000).view(np.float32).reshape(array.shape)
    return np.where(np.isnan(array), np.float32("nan"), rounded)


def _fits(numbers: Array, dtype: np.dtype[Any]) -> Array:
    """Which of some real numbers lie in the range of an integer type."""
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if numbers.dtype.kind == "f":
        wide = numbers.astype(np.promote_types(numbers.dtype, np.float64))
        return np.asarray((wide >= float(least)) & (wide < float(most + 1)))
    own, scalar = np.iinfo(numbers.dtype), numbers.dtype.type
    return np.asarray((numbers >= scalar(max(least, own.min))) & (numbers <= scalar(min(most, own.max))))


def _cast(given: Array, dtype: np.dtype[Any], is_bfloat16: bool) -> Array:
    if given.dtype.kind == "c" and dtype.kind != "c":
        _refuse(np.asarray(given.imag != 0), given)
        given = given.real
    made = given.astype(dtype, order="C", copy=False)
    if is_bfloat16:
        made = _round_to_bfloat16(made)
    if given.dtype.kind == "b" or made is given:
        return made
    if dtype.kind in "biu":
        _refuse(~_fits(given, dtype) | (made.astype(given.dtype) != given), given)
    elif given.dtype.kind in "iu":
        _refuse(~_fits(made.real, given.dtype) | (made.real.astype(given.dtype) != given), given)
    else:
        _refuse(np.isfinite(given) & ~np.isfinite(made), given)
    return made


def _cast_objects(given: Array, dtype: np.dtype[Any], is_bfloat16: bool) -> Array:
    """One by one, as NumPy would round large integers to find a type that they all share."""
    made = np.empty(given.size, dtype)
    for i, item in enumerate(given.flat):
        number = np.asarray(item)
        if isinstance(item, int) and number.dtype.kind == "O" and float(item) == item:
            number = np.asarray(float(item))
        if number.dtype.kind not in "biufc" or number.ndim:
            raise ValueError(f"it cannot hold {item!r}")
        made[i] = _cast(number, dtype, is_bfloat16)
    return made.reshape(given.shape)


def _may_hide_integers(given: Array, dtype: np.dtype[Any], is_bfloat16: bool) -> bool:
    """Whether floats that NumPy made of a list are so large that integers among them could change."""
    if given.dtype.kind not in "fc":
        return False
    digits = 7 if is_bfloat16 else min(np.finfo(dtype).nmant, 52) if dtype.kind in "fc" else 52
    return bool((np.abs(given) >= 2.0 ** (digits + 1)).any())


def _numbers(value: object, dtype: np.dtype[Any], is_bfloat16: bool) -> Array:
    given = np.asarray(memoryview(value) if isinstance(value, bytes) and dtype == np.uint8 else value)
    if given.dtype.type.__module__ == "ml_dtypes":
        given = given.astype(np.float32)
    if isinstance(value, (list, tuple)) and _may_hide_integers(given, dtype, is_bfloat16):
        items = np.array(value, dtype=object)
        integers = [item for item in items.flat if isinstance(item, (int, np.integer))]
        if dtype.kind in "biu":
            given = items
        else:
            _cast_objects(np.array(integers, dtype=object), dtype, is_bfloat16)
    if given.dtype.kind == "O":
        return _cast_objects(given, dtype, is_bfloat16)
    if given.dtype.kind not in "biufc":
        raise ValueError(f"{given.dtype} is not a type of numbers")
    return _cast(given, dtype, is_bfloat16)


def to_feed(value: object, code: int, name: str) -> Array:
    """A contiguous array with the tensor's bytes, or for strings with bytes objects."""
    dtype = dtype_of(code)
    if dtype is None:
        raise _unsupported(code)
    try:
        if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
            raise ValueError("some of its values are masked")
        if code == STRING:
            return _strings(value)
        with np.errstate(all="ignore"):
            array = _numbers(value, dtype, code == BFLOAT16)
    except (ValueError, OverflowError) as error:
        raise InvalidArgumentError(f"'{name}' must be {NAMES[code]}, but {error}") from None
    if code == BFLOAT16:
        array = np.asarray(array.view(np.uint32) >> 16).astype(np.uint16)
    return np.asarray(array, order="C")


def from_fetch(shape: tuple[int, ...], code: int, elements: Any) -> Array:
    """For the types that DTYPES lacks."""
    if code == STRING:
        return np.array(elements, dtype=object).reshape(shape)
    if code == BFLOAT16:
        return (np.frombuffer(elements, np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(shape)
    raise _unsupported(code)
