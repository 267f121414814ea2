"""Teacher-student problems, and the measure of a student against the teacher."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zlearn._checks import (
    Floats,
    Seed,
    check_row_order,
    one_of,
    real_array,
    real_number,
    whole_number,
)
from zlearn.perceptron._potential import checked_noise
from zlearn.perceptron.experiments._examples import (
    row_blocks,
    unit_rows,
)

MOST_DOUBLES, MOST_ENTRIES = 2**27, 2**32  # 1 GiB of float64, and 16 GiB of float32


@dataclass(frozen=True)
class Instance:
    """A training set and the teacher that labelled it.

    Attributes
    ----------
    inputs : ndarray, shape (P, N)
        The inputs S, one a row.
    labels : ndarray, shape (P,)
        The labels σ = sign(B·S), of which noise may have flipped some.
    teacher : ndarray, shape (N,)
        The weights B, each ±1.
    """

    inputs: NDArray[np.floating]
    labels: NDArray[np.floating]
    teacher: NDArray[np.floating]


def teacher_student(
    N: int,
    alpha: float,
    inputs: Literal["gaussian", "binary"] = "gaussian",
    rng: Seed = None,
    *,
    noise: float = 0,
) -> Instance:
    """Draw a teacher uniformly from {±1}^N, and P = round(αN) examples labelled by it.

    Parameters
    ----------
    N : int
        The number of weights.
    alpha : float
        Examples per weight, at least 0.
    inputs : {"gaussian", "binary"}
        Independent standard normal entries, or independent ±1. An input with B·S = 0, as
        happens for ±1 entries and even N, has no label and is drawn again. That leaves a
        gap around the teacher and biases overlaps by O(1/√N): compare with theory at odd N.
    rng : int or numpy.random.Generator, optional
        The source of randomness.
    noise : float
        The chance, up to 0.5, that each label is flipped. At 0.5 the labels are random. A
        seed gives the same inputs and teacher at any noise.

    Notes
    -----
    The arrays are float64 up to 2^27 entries (1 GiB) and float32 beyond, so that N = 20,000
    at α = 1.6 takes 2.6 GB. More than 2^32 entries are refused.

    Examples
    --------
    >>> from zlearn.perceptron import teacher_student
    >>> task = teacher_student(10, 1.5, "binary", rng=0)
    >>> task.inputs.shape
    (15, 10)
    >>> bool((task.labels * (task.inputs @ task.teacher) > 0).all())
    True
    """
    N, alpha = whole_number("N", N), real_number("alpha", alpha, least=0)
    noise = checked_noise(noise)
    one_of("inputs", inputs, ("gaussian", "binary"))
    if max(alpha * N, 1) * N > MOST_ENTRIES:
        raise ValueError(f"N = {N} at alpha = {alpha:g} needs over 2^32 entries: lower N")
    P = round(alpha * N)
    rng = np.random.default_rng(rng)

    def signs(shape: Any) -> NDArray[np.int8]:
        return 2 * rng.integers(2, size=shape, dtype=np.int8) - 1

    draw: Any = rng.standard_normal if inputs == "gaussian" else signs
    dtype: Any = np.float64 if P * N <= MOST_DOUBLES else np.float32
    teacher = signs(N).astype(np.float64)
    matrix, labels = np.empty((P, N), dtype), np.empty(P, dtype)
    for rows in row_blocks(matrix):
        block = matrix[rows]
        block[:] = draw(block.shape)
        while (tied := (fields := block @ teacher) == 0).any():
            block[tied] = draw((tied.sum(), N))
        labels[rows] = np.sign(fields)
    if noise:
        labels[rng.random(P) < noise] *= -1
    return Instance(matrix, labels, teacher.astype(dtype))


def clip(weights: ArrayLike) -> Floats:
    """The nearest vertex of the hypercube: the sign of each weight, with +1 for a zero.

    Examples
    --------
    >>> from zlearn.perceptron import clip
    >>> clip([0.3, -2.0, 0.0])
    array([ 1., -1.,  1.])
    """
    return np.where(real_array("weights", weights) < 0, -1.0, 1.0)


def overlap(student: ArrayLike, teacher: ArrayLike) -> Any:
    """The cosine R = J·B / (‖J‖ ‖B‖) of the angle between a student and the teacher.

    ``student`` is one vector, or an array with a student along its last axis. A student of
    zeros can only guess, and has overlap 0.

    Examples
    --------
    >>> from zlearn.perceptron import overlap
    >>> overlap([[1, 1, 1, -1], [2, 2, 2, 2]], [1, 1, 1, 1])
    array([0.5, 1. ])
    """
    J, B = real_array("student", student), real_array("teacher", teacher, ndim=1)
    if J.shape[-1:] != B.shape or not B.size:
        raise ValueError(
            f"student, of shape {J.shape}, and teacher, of shape {B.shape}, "
            "must have the same number of weights, at least 1"
        )
    if J.ndim == 1:
        check_row_order(student=student, teacher=teacher)
    cosine = unit_rows(J) @ unit_rows(B)
    # arccos would magnify a rounding error next to ±1 into an angle of 1e-8.
    return np.where(np.abs(cosine) > 1 - 1e-13, np.sign(cosine), cosine)[()]
