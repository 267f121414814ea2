"""Validation shared by the public calls. Each error names the argument at fault."""

import math
import numbers
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]
Seed = int | np.random.SeedSequence | np.random.Generator | None


def real_number(
    name: str, value: Any, least: float = -math.inf, most: float = math.inf, why: str = ""
) -> float:
    """``value`` as a finite float from ``least`` to ``most``. ``why`` explains those limits."""
    try:
        if isinstance(value, str | bytes | bool) or np.ndim(value) or np.iscomplexobj(value):
            raise TypeError
        number = float(value)
    except TypeError:
        raise TypeError(f"{name} must be one real number, not {value!r}") from None
    if not math.isfinite(number):
        raise ValueError(f"{name} must be finite, not {number}")
    return _within(name, number, least, most, why)


def _within(name: str, number: Any, least: float, most: float, why: str) -> Any:
    if not least <= number <= most:
        span = f"from {least:.16g} to {most:.16g}"
        if math.isinf(least) or math.isinf(most):
            span = f"at least {least:.16g}" if number < least else f"at most {most:.16g}"
        raise ValueError(f"{name} must be {span}, not {number}{why and ': '}{why}")
    return number


def positive_number(name: str, value: Any, most: float = math.inf, why: str = "") -> float:
    """``value`` as a finite float above zero."""
    if (number := real_number(name, value, most=most, why=why)) <= 0:
        raise ValueError(f"{name} must be greater than 0, not {number:g}")
    return number


def whole_number(
    name: str, value: Any, least: int = 1, most: float = math.inf, why: str = ""
) -> int:
    """``value`` as an int from ``least`` to ``most``. A float such as 1e4 is accepted."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        value = real_number(name, value)
    if value != int(value) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value}")
    return _within(name, int(value), -math.inf, most, why)


def one_of(name: str, value: Any, options: Collection[str | None]) -> Any:
    """``value``, which must be one of the ``options``."""
    if not isinstance(value, str | None) or value not in options:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}"
        )
    return value


def real_array(
    name: str,
    values: Any,
    ndim: int | None = None,
    least: float = -math.inf,
    most: float = math.inf,
) -> Floats:
    """``values`` as a finite float64 array, copied only if its type is another."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("it is complex")
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of real numbers: {error}") from None
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimension(s), not shape {array.shape}")
    if not np.isfinite(array).all():
        first = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ValueError(f"{name} has NaN or infinity, first at {first}: drop or replace it")
    is_bounded = array.size and (math.isfinite(least) or math.isfinite(most))
    for extreme in (array.min(), array.max()) if is_bounded else ():
        _within(name, extreme, least, most, "")
    return array


def check_row_order(**pair: Any) -> None:
    """Refuse two pandas objects that would pair up differently by label and by position."""
    if all(hasattr(value, "iloc") for value in pair.values()):
        first, second = (value.index for value in pair.values())
        if not first.equals(second) and Counter(first) == Counter(second):
            raise ValueError(
                f"{' and '.join(pair)} have the same row labels in different orders: match "
                "them by label with sort_index(), or by position with reset_index(drop=True)"
            )
