"""The one way in which a user's SymPy input is read. No text is parsed."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import sympy

_SYNONYMS = {
    sympy.sec: lambda z: 1 / sympy.cos(z),
    sympy.cot: lambda z: sympy.cos(z) / sympy.sin(z),
    sympy.sech: lambda z: 1 / sympy.cosh(z),
    sympy.coth: lambda z: 1 / sympy.tanh(z),
    sympy.erfc: lambda z: 1 - sympy.erf(z),
    sympy.KroneckerDelta: lambda i, j: 0 ** ((i - j) ** 2),
    sympy.beta: lambda a, b: sympy.gamma(a) * sympy.gamma(b) / sympy.gamma(a + b),
    sympy.catalan: lambda n: sympy.catalan(n).rewrite(sympy.gamma),
}


def expression(name: str, value: Any) -> sympy.Expr:
    """``value`` as a SymPy expression."""
    if isinstance(value, sympy.Poly):
        if value.domain.is_FiniteField:
            raise ValueError(
                f"{name} must have rational coefficients, not ones in {value.domain}"
            )
        return value.as_expr()
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return sympy.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, numbers.Real) and not isinstance(value, bool | sympy.Basic):
        return sympy.Float(float(value))
    if not isinstance(value, sympy.Expr) or value.is_Matrix:
        raise TypeError(
            f"{name} must be a SymPy expression, built from sympy.symbols, "
            f"not a {type(value).__name__}"
        )
    return value


def is_collection(value: Any) -> bool:
    return isinstance(value, sympy.MatrixBase) or (
        isinstance(value, Iterable)
        and not isinstance(value, str | bytes | Mapping | sympy.Expr)
    )


def expressions(name: str, values: Any) -> list[sympy.Expr]:
    """One expression, or the entries of a list, set, matrix or array."""
    if isinstance(values, np.ndarray):
        values = values.ravel().tolist()
    if not is_collection(values):
        return [expression(name, values)]
    found = [expression(f"each entry of {name}", value) for value in values]
    return (
        sorted(found, key=sympy.default_sort_key)
        if isinstance(values, set | frozenset)
        else found
    )


def exact(name: str, values: Any) -> list[sympy.Expr]:
    """As ``expressions``, with fractions for floats, and in fewer kinds of function."""

    def fraction(number: sympy.Float) -> sympy.Rational:
        # Fifteen digits in all: with any more, every float would pass for a fraction.
        near = sympy.Rational(number).limit_denominator(10**6)
        if abs(near.p) > 10**9 or sympy.Rational(near.p / near.q) != sympy.Rational(number):
            raise TypeError(
                f"{name} contains the float {float(number)}, which is no simple fraction. A "
                "threshold can jump under rounding: write it exactly, with sympy.Rational"
            )
        return near

    found = expressions(name, values)
    nodes = subexpressions(found)
    if floats := {node: fraction(node) for node in nodes if node.is_Float}:
        found = [value.xreplace(floats) for value in found]
    for kind in _SYNONYMS.keys() & set(map(type, nodes)):
        found = [value.replace(kind, _SYNONYMS[kind]) for value in found]
    return found


def point(name: str, values: Any) -> dict[sympy.Symbol, sympy.Rational]:
    """A mapping from symbols to rational numbers."""
    if not isinstance(values, Mapping):
        raise TypeError(f"{name} must be a dict from SymPy symbols to rational numbers")
    found = {}
    for symbol, value in values.items():
        if not isinstance(symbol, sympy.Symbol):
            raise TypeError(f"the keys of {name} must be SymPy symbols, not {symbol!r}")
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            [value] = exact(f"{name}[{symbol}]", value)
        if not isinstance(value, sympy.Rational):
            raise TypeError(
                f"{name}[{symbol}] must be an exact rational number, not {value!r}. To use "
                f"an irrational one, add it to {symbol} in the formula, and give 0 here"
            )
        found[symbol] = value
    return found


def subexpressions(values: Iterable[sympy.Basic]) -> set[sympy.Basic]:
    """Unlike SymPy's traversals, this visits a shared subexpression only once."""
    seen, pending = set(), list(values)
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            pending += value.args
    return seen


def symbols_in(values: Iterable[sympy.Basic]) -> set[sympy.Symbol]:
    return {value for value in subexpressions(values) if isinstance(value, sympy.Symbol)}


def squares(value: sympy.Expr) -> list[tuple[sympy.Expr, sympy.Expr]]:
    """The pairs (c, g), if ``value`` is written as a sum of several c g² with numbers c > 0."""
    found = []
    for term in sympy.Add.make_args(value):
        number, rest = term.as_coeff_Mul()
        powers = [factor.as_base_exp() for factor in sympy.Mul.make_args(rest) if factor != 1]
        if not (
            number.is_positive and all(k.is_Integer and k > 0 and k.is_even for _, k in powers)
        ):
            return []
        found.append((number, sympy.Mul(*(base ** (k // 2) for base, k in powers))))
    return found if value.is_Add else []


def without_modulus(amplitude: sympy.Expr) -> sympy.Expr:
    """An amplitude counts by its size alone, so ``abs(x) * y`` is ``x * y``."""
    powers = (factor.as_base_exp() for factor in sympy.Mul.make_args(amplitude))
    return sympy.Mul(*((b.args[0] if isinstance(b, sympy.Abs) else b) ** k for b, k in powers))
