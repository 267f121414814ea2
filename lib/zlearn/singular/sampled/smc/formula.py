"""A SymPy expression as an energy: its parts, and their exact derivatives and rounding."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from sympy.codegen.rewriting import create_expand_pow_optimization
from sympy.core.function import AppliedUndef

from zlearn._checks import Floats
from zlearn.singular._expressions import expressions, is_collection, squares
from zlearn.singular.sampled.smc.energy import ROUNDING, EnergyFunction
from zlearn.singular.sampled.smc.priors import Prior

MOST_FACTORED = 30  # Terms of a polynomial, beyond which factoring costs more than a run.


class Formula(EnergyFunction):
    """A SymPy expression, or a list of them standing for the sum of their squares."""

    def __init__(self, f: Any, box: Any, prior: Prior, name: str = "f") -> None:
        super().__init__(None, prior, name)
        if not isinstance(box, Mapping) or not all(isinstance(x, sympy.Symbol) for x in box):
            raise TypeError(
                f"box must be a dict from SymPy symbols to (low, high) when {name} is symbolic"
            )
        # Fresh names keep whatever the user called a symbol out of the generated code.
        self.symbols = sympy.symbols(f"w:{len(box)}", real=True)
        renaming = dict(zip(box, self.symbols, strict=True))
        terms = [_explicit(name, term, box).xreplace(renaming) for term in expressions("f", f)]
        if not terms:
            raise ValueError("f is an empty list: give at least one generator")
        self.is_ideal = is_collection(f)
        self.leaves: dict[sympy.Expr, sympy.Symbol] = {}
        roots = map(self._split if len(terms) == 1 else self._leaf, terms)
        whole = sympy.Add(*(root**2 if self.is_ideal else root for root in roots))
        if not self.leaves:
            self._leaf(self.symbols[0])
        self.has_sheets = not all(leaf.is_Symbol for leaf in self.leaves)
        self.is_polynomial = all(leaf.is_polynomial() for leaf in self.leaves)
        self._combine = _compile(list(self.leaves.values()), [whole])
        self._evaluate = _compile(self.symbols, list(self.leaves))

    def _leaf(self, part: sympy.Expr) -> sympy.Expr:
        if part.is_number:
            return part
        return self.leaves.setdefault(part, sympy.Symbol(f"r{len(self.leaves)}", real=True))

    def _split(self, f: sympy.Expr) -> sympy.Expr:
        if f.is_Mul or f.is_Pow or isinstance(f, sympy.Abs):
            return f.func(*map(self._split, f.args))
        if terms := squares(f):
            return sympy.Add(*(number * self._leaf(root) ** 2 for number, root in terms))
        is_rational = f.is_polynomial() and not f.has(sympy.Float)
        if f.is_Add and is_rational and len(f.args) <= MOST_FACTORED:
            factored = sympy.factor(f)
            if not factored.as_coeff_Mul()[1].is_Add:
                return self._split(factored)
        return self._leaf(f)

    def evaluate(self, w: Floats) -> Floats:
        self.calls += w.shape[1]
        return self._evaluate(w)

    def combine(self, parts: Floats) -> Floats:
        return self._combine(parts)[0]

    def jacobian(self, w: Floats, rows: Sequence[int], columns: Sequence[int]) -> Floats:
        if not self.is_polynomial:
            return super().jacobian(w, rows, columns)
        entries = [row * len(w) + column for row in rows for column in columns]
        return self._jacobian(w, entries).reshape(len(rows), len(columns), -1)

    @cached_property
    def _jacobian(self) -> Callable[..., Floats]:
        return _compile(self.symbols, [g.diff(x) for g in self.leaves for x in self.symbols])

    @cached_property
    def _magnitudes(self) -> Callable[..., Floats]:
        return _compile(self.symbols, [_magnitude(leaf) for leaf in self.leaves])

    def noise(self, w: Floats) -> Floats:
        if not self.is_polynomial:
            return super().noise(w)
        return ROUNDING * self._magnitudes(np.abs(w))


def _magnitude(polynomial: sympy.Expr) -> sympy.Expr:
    """The polynomial with every cancellation undone, to be evaluated at |w|."""
    if polynomial.is_number:
        return abs(polynomial)
    return polynomial.func(*map(_magnitude, polynomial.args)) if polynomial.args else polynomial


def _compile(symbols: Sequence[Any], terms: list[sympy.Expr]) -> Callable[..., Floats]:
    plain = all(term.is_polynomial() for term in terms)
    # NumPy's general power is some twenty times slower than repeated multiplication.
    terms = list(map(create_expand_pow_optimization(32), terms))
    modules: Any = [{}] if plain else ["scipy", "numpy"]
    function = sympy.lambdify(symbols, terms, modules, cse=len(terms) > 2, docstring_limit=0)

    def evaluate(w: Floats, wanted: Sequence[int] = range(len(terms))) -> Floats:
        results, values = function(*w), np.empty((len(wanted), w.shape[1]))
        for row, term in enumerate(wanted):
            value = results[term]
            is_complex = not plain and np.iscomplexobj(value)
            values[row] = np.where(value.imag, np.nan, value.real) if is_complex else value
        return values

    return evaluate


def _explicit(name: str, term: sympy.Expr, box: Any) -> sympy.Expr:
    if missing := sorted(map(str, term.free_symbols - set(box))):
        raise ValueError(
            f"box has no range for {', '.join(missing)}: add one for each symbol of {name}"
        )
    if term.has(sympy.I, sympy.nan, sympy.zoo) or term.atoms(AppliedUndef):
        raise ValueError(f"{name} must be an explicit real expression, not {term}")
    return term


def is_function(f: Any) -> bool:
    return callable(f) and not isinstance(f, sympy.Basic)


def on_box(f: Any, box: Any, prior: Prior, is_absolute: bool = False) -> EnergyFunction:
    model = EnergyFunction(f, prior) if is_function(f) else Formula(f, box, prior)
    model.is_absolute = is_absolute
    return model
