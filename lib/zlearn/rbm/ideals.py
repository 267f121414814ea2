"""The equations of the parameters at which a machine has a given distribution."""

import itertools
import math
import numbers
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from zlearn._checks import positive_number, whole_number

MAX_UNITS = 8  # the ideal has a generator for every visible state


def fibre_ideal(
    n_visible: int, n_hidden: int, *, exp_weights: Any = 1, exp_hidden_bias: Any = 1
) -> list[sp.Expr]:
    r"""Polynomials that vanish where a machine has the same distribution as at a true point.

    They are written in coordinates that cover the whole parameter space smoothly:

    .. math::

        p_i = \operatorname{sig}(b_i), \qquad
        \eta_{ij} = \frac{e^{W_{ij}} - 1}{1 - p_i + p_i e^{W_{ij}}}, \qquad
        u_j = \log \frac{P(\{j\})}{P(\emptyset)},

    where :math:`P(S)` is the probability that the visible units in :math:`S` alone are on. Then
    :math:`P(S)/P(\emptyset) = F_S \prod_{j \in S} e^{u_j}`, with

    .. math::

        F_S = \prod_i \Big[(1 - p_i) \prod_{j \in S} (1 - p_i \eta_{ij})
              + p_i \prod_{j \in S} \big(1 + (1 - p_i) \eta_{ij}\big)\Big].

    The generators are the :math:`u_j`, and the :math:`F_S` with two or more units in :math:`S`,
    each less its true value. The symbols ``p1``, ``eta1_2`` and ``u2`` are displacements from
    the truth, so ``singular.rlct(fibre_ideal(...))`` is the local learning coefficient there.
    The coefficient of the whole model is the least of these over the fibre. The true visible
    biases do not enter.

    Parameters
    ----------
    n_visible, n_hidden : int
        The sizes of the layers, each at most 8.
    exp_weights, exp_hidden_bias : numbers or arrays
        The exponentials of the true parameters, which keep the coefficients rational. One
        number serves for all entries, and the default is a machine whose parameters are all
        zero. The weights have shape (hidden, visible). A float is read as its decimal.

    Returns
    -------
    list of SymPy expressions
        ``2**n_visible - 1`` generators, not expanded.

    Examples
    --------
    >>> from zlearn import rbm, singular
    >>> ideal = rbm.fibre_ideal(2, 1)
    >>> [generator.factor() for generator in ideal]
    [u1, u2, -eta1_1*eta1_2*(2*p1 - 1)*(2*p1 + 1)/4]
    >>> print(singular.rlct(ideal).lam)
    3/2
    """
    n = whole_number("n_visible", n_visible, 1, MAX_UNITS)
    k = whole_number("n_hidden", n_hidden, 0, MAX_UNITS)
    excess = _rationals("exp_weights", exp_weights, (k, n)) - 1
    odds = _rationals("exp_hidden_bias", exp_hidden_bias, (k,))
    p = odds / (1 + odds)
    eta = excess / (1 + p[:, None] * excess)
    moved = p + _symbols("p", k), eta + _symbols("eta", k, n)
    subsets = (s for size in range(2, n + 1) for s in itertools.combinations(range(n), size))
    return [
        *_symbols("u", n),
        *(_interaction(*moved, s) - _interaction(p, eta, s) for s in subsets),
    ]


def _interaction(p: np.ndarray, eta: np.ndarray, subset: tuple[int, ...]) -> sp.Expr:
    """F_S: the factor by which the hidden units make the units of S more likely together."""
    return sp.Mul(
        *(
            (1 - on) * math.prod(1 - on * row[j] for j in subset)
            + on * math.prod(1 + (1 - on) * row[j] for j in subset)
            for on, row in zip(p, eta, strict=True)
        )
    )


def _symbols(stem: str, *shape: int) -> np.ndarray:
    names = (stem + "_".join(str(i + 1) for i in index) for index in np.ndindex(shape))
    return np.array([sp.Symbol(name) for name in names], dtype=object).reshape(shape)


def _rationals(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.array(values, dtype=object)
    if array.shape not in ((), shape):
        raise ValueError(f"{name} must be one number or have shape {shape}, not {array.shape}")

    def exact(value: Any) -> sp.Rational:
        number = positive_number(name, value)
        if isinstance(value, sp.Expr) and not value.is_Number:
            raise ValueError(f"{name} must be rational, not {value}: choose a nearby fraction")
        return sp.Rational(
            value if isinstance(value, numbers.Rational) else Fraction(repr(number))
        )

    return np.vectorize(exact, otypes=[object])(np.broadcast_to(array, shape))
