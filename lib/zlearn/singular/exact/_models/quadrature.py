"""A formula's logarithm on a grid that reaches far into its tails.

Integrals use the double exponential rule (Takahasi and Mori, 1974), on each piece between
given points, so that a narrow peak at one of them is resolved. Only NumPy is needed.
"""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
import sympy

from zlearn._checks import Floats

from .analytic import Point
from .ranges import COUNTING, GAMMAS, Range
from .series import is_known

_NODES_A_PIECE = 60, 600  # with fewer there is only one cut; more would add no digit
_FINEST_STEP, _REACH = 0.11, 5.5  # in u, where the distance exp(π/2 sinh u) reaches 1e±83
_ROUNDING = 1e-13  # a sum this much smaller than its terms has no digit left
_LAST_COUNT = 1e9  # log k! still has six digits after the point

_erf = np.vectorize(math.erf, otypes=[float])
_log_gamma = np.vectorize(lambda z: math.lgamma(z) if z > 0 else math.inf, otypes=[float])


def rule(span: Range, cuts: Iterable[float], size: int) -> tuple[Floats, Floats]:
    """About ``size`` nodes at most, and their weights. A weight of 0 marks an open end."""
    low, high = float(span.low), float(span.high)
    if span.values:
        return np.array(span.values, float), np.ones(len(span.values))
    if span.whole:
        # Every count up to size / 2, and then ever fewer.
        far = np.geomspace(size // 2, _LAST_COUNT, size // 2).round()
        steps = np.unique([*-far, *range(-size // 2, size // 2), *far])
        nodes = steps + next(end for end in (low, high, 0) if math.isfinite(end))
        weights = np.gradient(steps) * (abs(steps) < _LAST_COUNT)
        return nodes[inside := (low <= nodes) & (nodes <= high)], weights[inside]
    inner = sorted(cut for cut in set(cuts) if low < cut < high)
    if size < _NODES_A_PIECE[0] * (len(inner) + 1):
        inner = [0.0] * (low < 0 < high)
    count = min(size // (len(inner) + 1), _NODES_A_PIECE[1])
    reach = min(_REACH, max(_FINEST_STEP * count / 2, _REACH / 2))
    u, step = np.linspace(-reach, reach, count, retstep=True)
    pieces = [_piece(a, b, u) for a, b in pairwise([low, *inner, high])]
    nodes, weights = np.concatenate(pieces, axis=1)
    return nodes, weights * step


def _piece(a: float, b: float, u: Floats) -> Floats:
    t = np.exp(np.pi / 2 * np.sinh(u))
    nodes, slope = a + t if math.isfinite(a) else b - t, t * np.pi / 2 * np.cosh(u)
    if math.isfinite(b - a):
        nodes = np.where(u < 0, a + (b - a) * t / (1 + t), b - (b - a) / (1 + t))
        slope *= (b - a) / (1 + t) ** 2
    apart = np.minimum(nodes - a, b - nodes) > 10 * _ROUNDING * abs(nodes)
    return np.array([nodes, slope * apart * (abs(u) < u[-1])])


class Evaluator:
    """Expressions at given numbers or arrays. Each subexpression is evaluated once."""

    def __init__(self, at: Point) -> None:
        self._values = {symbol: np.asarray(value, float) for symbol, value in at.items()}
        self._logs: dict[sympy.Expr, tuple[Any, Any]] = {}

    def value(self, node: sympy.Expr) -> Any:
        if node not in self._values:
            self._values[node] = self._value(node)
        return self._values[node]

    def log(self, node: sympy.Expr) -> tuple[Any, Any]:
        """The logarithm of the size, which does not overflow, and the sign."""
        if node not in self._logs:
            self._logs[node] = self._log(node)
        return self._logs[node]

    def _value(self, node: sympy.Expr) -> Any:
        if node.is_number:
            return np.float64(node) if node.is_extended_real else np.nan
        if isinstance(node, GAMMAS):
            return np.exp(self.log(node)[0])
        if not is_known(node):  # such as a Piecewise in an input whose values are listed
            symbols = list(node.free_symbols)

            def exactly(*values: float) -> float:
                return float(node.subs(zip(symbols, map(sympy.Rational, values), strict=True)))

            return np.vectorize(exactly)(*map(self.value, symbols))
        parts = list(map(self.value, node.args))
        if node.is_Add or node.is_Mul:
            return sum(parts) if node.is_Add else math.prod(parts)
        name = type(node).__name__.lower()
        return (_erf if name == "erf" else getattr(np, name))(*parts)

    def _log(self, node: sympy.Expr) -> tuple[Any, Any]:
        if node.is_Rational and node:
            return math.log(abs(node.p)) - math.log(node.q), 1 if node.p > 0 else -1
        if isinstance(node, sympy.exp):
            return self.value(node.exp), 1
        if isinstance(node, sympy.gamma):
            return _log_gamma(self.value(node.args[0])), 1
        if isinstance(node, (*COUNTING, sympy.cosh, sympy.sinh)):
            return self.log(
                node.rewrite(sympy.gamma if isinstance(node, COUNTING) else sympy.exp)
            )
        if node.is_Pow:
            (size, sign), power = self.log(node.base), self.value(node.exp)
            return np.where(power == 0, 0, power * size), np.where(sign < 0, (-1.0) ** power, 1)
        if not (node.is_Add or node.is_Mul):
            return np.log(abs(value := self.value(node))), np.sign(value)
        sizes, signs = zip(*map(self.log, node.args), strict=True)
        if node.is_Mul:
            return sum(sizes), math.prod(signs)
        top = np.nan_to_num(np.maximum.reduce(np.broadcast_arrays(*sizes)), posinf=np.inf)
        total = sum(sign * np.exp(size - top) for size, sign in zip(sizes, signs, strict=True))
        # Huge logarithms have lost their terms' ratios, and then no negative sum is believed.
        total = total * ((total > _ROUNDING) | (total < -_ROUNDING - 1e-15 * abs(top)))
        return top + np.log(abs(total)), np.sign(total)
