"""The version space, exactly: every binary student that fits the examples.

`_search` does the branch and bound, in single precision. A student that it cannot decide is
tried here in double precision, and if need be in unbounded integers.
"""

import math
import numbers
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zlearn._checks import Floats
from zlearn._progress import progress
from zlearn.perceptron.experiments._examples import checked, lattice_steps, unit_rows
from zlearn.perceptron.experiments._search import DOUBTFUL, GRAIN, MOST_WEIGHTS, subcubes

Signs = NDArray[np.int8]
MOST_BYTES, MOST_ENTRIES = 2**30, 2**24  # of the answer, and of the inputs


@dataclass(frozen=True)
class Census:
    """The size and the centre of a version space.

    Attributes
    ----------
    count : int
        The number of students that fit every example.
    centre_of_mass : ndarray of shape (N,), or None
        Their mean, which is the Bayes student; None if there are none.
    operations : int
        The multiply-adds spent in the search, a measure of cost that needs no clock.
    """

    count: int
    centre_of_mass: Floats | None
    operations: int


class _SignedRows:
    """A training set, rounded for the search and kept whole for the close calls."""

    def __init__(self, inputs: ArrayLike, labels: ArrayLike) -> None:
        self.given, self.labels = checked(inputs, labels)
        self.N = self.given.shape[1]
        if self.N > MOST_WEIGHTS or self.given.size > MOST_ENTRIES:
            raise ValueError(
                f"inputs of shape {self.given.shape} is beyond exact enumeration and "
                f"count_students (N ≤ {MOST_WEIGHTS}, P N ≤ 2^24): use amp or metropolis"
            )
        floats = self.given.astype(np.float64)
        # Fractions, decimals and large integers have digits that float64 has lost.
        if (raw := np.asarray(inputs)).dtype == object and all(
            isinstance(s, numbers.Real | Decimal) for s in raw.flat
        ):
            self.given = raw
        self.signed = floats * self.labels[:, None]
        self.unit = unit_rows(self.signed)
        self.lossless = np.ones(len(floats), bool)
        if self.given.dtype != np.float64 and self.given.itemsize >= 8:
            self.lossless = (self.given.astype(object) == floats.astype(object)).all(axis=1)
        self.whole_row = cache(self._whole_row)

    def rounded(self) -> tuple[Floats, Floats, float]:
        """Rows, offsets and a doubt: a field below 0 fails, and one of doubt or more fits."""
        rows = np.rint(self.unit / GRAIN)
        # Rounding moves each of the N terms by at most half a grain.
        doubt = 2 * (self.N // 2 + 1) + 1
        offset = np.full(len(rows), doubt // 2, float)
        steps = lattice_steps(self.signed, 2**11) * self.lossless
        # Rows of small integers need no rounding, so their ties are settled in the search.
        if (whole := steps > 0).any():
            integers = self.signed[whole] / steps[whole, None]
            factor = np.rint(1 / GRAIN / np.maximum(np.linalg.norm(integers, axis=1), 1))
            rows[whole] = integers * factor[:, None]
            least_positive = 2 - integers.sum(axis=1) % 2
            offset[whole] = doubt - factor * least_positive
        # Beyond a few weights the search is slow to see that two examples cannot both hold.
        if self.N > 20 and self._contradictory():
            rows[0], offset[0] = 0, -1
        return rows * GRAIN, offset * GRAIN, doubt * GRAIN

    def _contradictory(self) -> bool:
        """Whether one input is given both labels."""
        signed = self.signed[self.lossless]
        # Adding zero turns -0.0, whose bytes differ, into 0.0.
        seen = {row.tobytes() for row in signed + 0.0}
        return any(row.tobytes() in seen for row in 0.0 - signed)

    def _whole_row(self, mu: int) -> NDArray[Any]:
        """A positive multiple of σS in unbounded integers."""
        ratios = [
            (int(s), 1) if isinstance(s, np.integer) else s.as_integer_ratio()
            for s in self.given[mu].tolist()
        ]
        scale = int(self.labels[mu]) * math.lcm(*(below for _, below in ratios))
        return np.array([above * (scale // below) for above, below in ratios], object)

    def fit(self, students: Signs) -> NDArray[np.bool_]:
        """Whether each student fits, in exact arithmetic where float64 cannot tell."""
        fits, step = np.ones(len(students), bool), 1 + 2**20 // (len(students) + 1)
        # Rounding moves a field of at most 127 terms, from a unit row, by less than 1e-12.
        for start in range(0, len(self.unit), step):
            fields = self.unit[start : start + step] @ students.T
            fits &= (fields > -1e-12).all(axis=0)
            for row in np.flatnonzero((fields < 1e-12).any(axis=1)):
                close = fits & (fields[row] < 1e-12)
                fits[close] = students[close].astype(object) @ self.whole_row(start + row) > 0
        return fits

    def subcubes(self) -> Iterator[tuple[Signs, Signs, int]]:
        """Disjoint subcubes that make up the version space, as the search yields them."""
        with progress(None, "search batches") as bar:
            for cubes, dimensions, work in subcubes(*self.rounded()):
                keep = dimensions != DOUBTFUL
                keep[~keep] = self.fit(cubes[~keep])
                yield cubes[keep], np.maximum(dimensions[keep], 0), work
                bar.update()


def _size(dimensions: Signs) -> int:
    return sum(int(n) << d for d, n in enumerate(np.bincount(dimensions)))


def _packed_vertices(cubes: Signs) -> NDArray[np.uint8]:
    """Each vertex as a row of bits, the first weight the most significant."""
    corners, free = np.packbits([cubes > 0, cubes == 0], axis=2)
    for axis in np.packbits(np.eye(cubes.shape[1], dtype=bool)[(cubes == 0).any(axis=0)], 1):
        doubled = np.flatnonzero((free & axis).any(axis=1))
        corners, free = np.r_[corners, corners[doubled] | axis], np.r_[free, free[doubled]]
    return corners


def version_space(inputs: ArrayLike, labels: ArrayLike) -> Signs:
    """Every student J in {±1}^N with ``labels * (inputs @ J) > 0``.

    The search is a branch and bound, and its answer is exact: the inequality is decided as
    if in unlimited precision on the numbers given, at any scale. A tie, J·S = 0, is an
    error, so no student fits an input of zeros. The floats 0.1 + 0.2 - 0.3 do not tie; pass
    integers, fractions or decimals if such sums should.

    Parameters
    ----------
    inputs : array_like, shape (P, N)
        Integer or real inputs, one example a row, with N ≤ 127 and P N ≤ 2^24. The time is
        exponential in N: on random examples at α = 1.3 it is milliseconds at N = 45 and
        up to a minute at N = 77. It grows as α falls, and falls quickly as α rises.
    labels : array_like, shape (P,)
        Each ±1.

    Returns
    -------
    ndarray of int8, shape (count, N)
        One student a row, in lexicographic order. Convert to float before a matrix product
        over students, which would overflow int8.

    Raises
    ------
    ValueError
        If the answer would exceed 1 GiB; :func:`count_students` stores no students.

    Examples
    --------
    >>> from zlearn.perceptron import version_space
    >>> version_space([[1, 1, 1], [1, -1, 1]], [1, 1])
    array([[ 1, -1,  1],
           [ 1,  1,  1]], dtype=int8)
    """
    examples = _SignedRows(inputs, labels)
    batches, count = [], 0
    for cubes, dimensions, _ in examples.subcubes():
        count += _size(dimensions)
        if count * examples.N > MOST_BYTES:
            raise ValueError(
                f"inputs leaves at least {count:.3g} students, over 1 GiB as a list: "
                "count_students gives their number and mean without storing them"
            )
        batches.append(cubes)
    keys = np.concatenate([_packed_vertices(batches.pop()) for _ in range(len(batches))])
    bits = np.unpackbits(keys[np.lexsort(keys.T[::-1])], axis=1, count=examples.N)
    return 2 * bits.view(np.int8) - 1


def count_students(inputs: ArrayLike, labels: ArrayLike) -> Census:
    """The size and centre of mass of :func:`version_space`, without storing it.

    The arguments, exactness and limits are the same, but memory does not grow with the
    count. Time does, at some millions of students a second, unless whole subcubes fit.

    Examples
    --------
    >>> from zlearn.perceptron import count_students
    >>> census = count_students([[1, 1, 1], [1, -1, 1]], [1, 1])
    >>> census.count, census.centre_of_mass
    (2, array([1., 0., 1.]))
    """
    examples = _SignedRows(inputs, labels)
    count, total, operations = 0, np.zeros(examples.N), 0
    for cubes, dimensions, work in examples.subcubes():
        count += _size(dimensions)
        total += np.ldexp(1.0, dimensions.astype(np.intc)) @ cubes.astype(np.float64)
        operations += work
    return Census(count, total / count if count else None, operations)
