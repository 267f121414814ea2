"""Learners that see each example once. Each returns real weights; `clip` makes them binary.

They are Hebb's rule, and the on-line Bayesian learner of Solla and Winther (1998), which is
assumed density filtering. Ours puts a floor under the variance of a stability.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from zlearn._checks import Floats
from zlearn._progress import progress
from zlearn.perceptron._gaussian import hazard
from zlearn.perceptron.experiments._examples import checked, row_blocks, unit_rows


def hebb(inputs: ArrayLike, labels: ArrayLike) -> Floats:
    """Hebb's rule, J = Σ σ S / √N. ``clip(hebb(inputs, labels))`` is clipped Hebb.

    ``inputs`` has shape (P, N) and each label is ±1. For large N and random inputs the
    overlap with the teacher is √(2α / (π + 2α)), and erf(√(α/π)) after clipping.

    Examples
    --------
    >>> from zlearn.perceptron import hebb
    >>> hebb([[1, 1, 1, -1], [1, -1, 1, 1]], [1, -1])
    array([ 0.,  1.,  0., -1.])
    """
    matrix, signs = checked(inputs, labels)
    weights = np.einsum("i,ij->j", signs, matrix, dtype=float, casting="same_kind")  # no copy
    if not np.isfinite(weights).all():
        raise ValueError("inputs is so large that its sum overflows: scale it down")
    return weights / math.sqrt(len(weights))


def online_bayes(inputs: ArrayLike, labels: ArrayLike) -> Floats:
    """The mean weights of the on-line Bayesian learner with a binary prior.

    The learner holds independent beliefs about the weights, with means m = tanh(h). Each
    example in turn updates them by Bayes' rule, with its stability taken to be Gaussian,
    and is then forgotten. The result therefore depends on the order of the rows. The
    approximation needs many weights and uncorrelated inputs; the cost is O(N) an example.

    ``inputs`` has shape (P, N) and each label is ±1.

    Examples
    --------
    >>> from zlearn.perceptron import clip, online_bayes, teacher_student
    >>> task = teacher_student(100, 6.0, rng=0)
    >>> bool((clip(online_bayes(task.inputs, task.labels)) == task.teacher).all())
    True
    """
    matrix, signs = checked(inputs, labels)
    N = matrix.shape[1]
    field, mean = np.zeros(N), np.zeros(N)
    for rows in progress(list(row_blocks(matrix)), "blocks of examples"):
        block = unit_rows(matrix[rows]) * signs[rows, None]
        for example in block:
            terms = example * mean
            # The share of one weight, 1/N, keeps a late surprise from upsetting every field.
            V = 1 - float(terms @ terms) + 1 / N
            omega, sd = float(example @ mean), math.sqrt(V)
            g = float(hazard(-omega / sd)) / sd
            field += example * (g + g * (g + omega / V) * terms)
            np.tanh(field, out=mean)
    return mean
