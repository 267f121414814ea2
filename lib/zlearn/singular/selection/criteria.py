"""The singular BIC of Drton and Plummer (2017), for any partially ordered family of models.

We solve its equations in logarithms, and lift a model that fits worse than one nested in it.
"""

import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import softmax

from zlearn._checks import positive_number, real_number, whole_number
from zlearn._tables import listing, quoted
from zlearn.singular.selection.result import Selection

# Scores closer than this are equal, and the model listed first wins.
TIE = 1e-6


def sbic(
    log_likelihoods: Any,
    dimensions: Any,
    coefficient: Callable[[Any, Any], Any],
    n: int,
    *,
    nested: Iterable[tuple[Hashable, Hashable]] | None = None,
    prior: Any = None,
    lift: bool = True,
) -> Selection:
    r"""The singular BIC of each model in a partially ordered family.

    Were the truth a generic member of model :math:`j \preceq i`, the evidence of model
    :math:`i` would be about :math:`L_{ij} = \hat L_i\, n^{-\lambda_{ij}}
    (\log n)^{\theta_{ij}-1}`. Drton and Plummer (2017) average over the unknown :math:`j`:

    .. math:: L_i = \sum_{j \preceq i} L_{ij} L_j p_j \Big/ \sum_{j \preceq i} L_j p_j .

    sBIC is the logarithm of the one positive solution, found here without leaving log space.
    It is right to a constant, which is large if a surplus part has many parameters: sBIC then
    overfits. The ``select_`` functions, which see the data, allow for that.

    Parameters
    ----------
    log_likelihoods
        Maximised log-likelihoods, by model: a mapping, a series, or a sequence for the
        models 0, 1, ....
    dimensions
        The models' dimensions, for BIC: a mapping, a sequence in the same order, or a function.
    coefficient
        ``coefficient(i, j)`` gives λ, ``(λ, θ)``, ``(λ, θ, exact)`` or a result of
        :func:`rlct`. It is called once for each pair :math:`j \preceq i`.
    n
        The sample size, at least 3.
    nested
        Pairs ``(smaller, larger)`` that generate the order. By default the models form a chain,
        in order of dimension; those of equal dimension keep the order given.
    prior
        Positive weights :math:`p_j`, given like ``dimensions``. By default they are equal.
    lift
        A model that fits worse than one nested in it has not been maximised. By default it is
        given that model's likelihood, with a warning; ``False`` takes the values as they are.

    Examples
    --------
    One to three normal components for the velocities of 82 galaxies:

    >>> from zlearn.singular import sbic
    >>> fits = {1: -240.3379, 2: -220.2445, 3: -203.1792}
    >>> result = sbic(fits, [2, 5, 8], lambda k, j: ((k + 2 * j - 1) / 2, 1, k == j), n=82)
    >>> result.table["sbic"].round(2).tolist()
    [-244.74, -231.26, -220.8]
    """
    is_list = isinstance(log_likelihoods, Iterable) and not hasattr(log_likelihoods, "columns")
    if not is_list or not callable(coefficient):
        raise TypeError(
            "log_likelihoods must list the models' fits (as one column of a data frame does, "
            "not all of it), and coefficient must be a function"
        )
    if not isinstance(log_likelihoods, Mapping | pd.Series):
        log_likelihoods = dict(enumerate(log_likelihoods))
    models = list(log_likelihoods.keys())
    if not models or len(set(models)) < len(models):
        raise ValueError("log_likelihoods must give one value for each of one or more models")
    n = whole_number("n", n, least=3)
    given = _by_model("log_likelihoods", log_likelihoods, models, real_number)
    size = _by_model("dimensions", dimensions, models, partial(whole_number, least=0))
    weights = [1] * len(models) if prior is None else prior
    log_prior = np.log(_by_model("prior", weights, models, positive_number))
    below = _submodels(models, nested, size)

    fit = np.array([given[[i, *below[i]]].max() for i in range(len(models))]) if lift else given
    lifted = fit > given + TIE
    if lifted.any():
        warnings.warn(
            f"model(s) {listing(repr(models[i]) for i in np.flatnonzero(lifted))} fit worse "
            "than a model nested in them and were given its likelihood: refit them with more "
            "restarts, or pass lift=False to score the values as they are",
            stacklevel=2,
        )
    score, bound = np.zeros(len(models)), np.zeros(len(models), dtype=bool)
    for i, smaller in below.items():
        pairs = [_coefficient(coefficient, models[i], models[j]) for j in (i, *smaller)]
        guess = np.array([fit[i] - penalty(lam, theta, n) for lam, theta, _ in pairs])
        bound[i] = not all(exact for *_, exact in pairs)
        log_weight = score[smaller] + log_prior[smaller] - log_prior[i] - guess[0]
        score[i] = guess[0] + _log_root(log_weight, guess[1:] - guess[0])

    bic = fit - size / 2 * math.log(n)
    table = pd.DataFrame(
        {
            "log_likelihood": fit,
            "dimension": size,
            "bic": bic,
            "sbic": score,
            "score": score,
            "bic_posterior": softmax(bic + log_prior),
            "sbic_posterior": softmax(score + log_prior),
            "posterior": softmax(score + log_prior),
            "bound": bound,
            "lifted": lifted,
        },
        pd.Index(models, name="model", tupleize_cols=False),
    )
    best = models[first_best(score + log_prior)]
    return Selection(table, best, models[first_best(bic + log_prior)], best)


def first_best(scores: Any) -> int:
    return int(np.argmax(scores >= scores.max() - TIE))


def penalty(lam: float, theta: int, n: int) -> float:
    """λ log n - (θ - 1) log log n."""
    return float(lam) * math.log(n) - (theta - 1) * math.log(math.log(n))


def _log_root(log_weight: Any, log_guess: Any) -> float:
    """log x for the positive root of x² + (Σ weight - 1) x - Σ weight·guess."""
    # With no smaller model both sums are empty, and x = 1.
    log_sum, log_c = np.logaddexp.reduce([log_weight, log_weight + log_guess], axis=1)
    log_b = max(log_sum, 0) + math.log(-math.expm1(-abs(log_sum))) if log_sum else -math.inf
    # Half of |b| + sqrt(b² + 4c) is one root's size, and the roots multiply to -c.
    log_radical = np.logaddexp(2 * log_b, math.log(4) + log_c) / 2
    log_large = np.logaddexp(log_b, log_radical) - math.log(2)
    return float(log_c - log_large if log_sum > 0 else log_large)


def _by_model(name: str, values: Any, models: list, check: Callable[[str, Any], Any]) -> Any:
    if callable(values):
        values = map(values, models)
    elif isinstance(values, Mapping | pd.Series):
        if absent := quoted(m for m in models if m not in values):
            raise ValueError(f"{name} has no value for model(s) {absent}")
        values = map(dict(values.items()).get, models)
    elif not isinstance(values, Iterable):
        raise TypeError(f"{name} must give a value for each model, not {values!r}")
    values = list(values)
    if len(values) != len(models):
        raise ValueError(f"{name} has {len(values)} values for {len(models)} models")
    return np.array([check(f"{name}[{m!r}]", v) for m, v in zip(models, values, strict=True)])


def _submodels(models: list, nested: Any, size: Any) -> dict[int, list[int]]:
    """The positions of the models strictly below each one, smaller models first."""
    position = {model: i for i, model in enumerate(models)}
    order = nx.empty_graph(len(models), nx.DiGraph)
    if nested is None:
        nested = nx.utils.pairwise(models[i] for i in np.argsort(size, kind="stable"))
    pairs = list(getattr(nested, "edges", nested))
    if unknown := quoted(p for p in pairs if len(p) != 2 or set(p) - position.keys()):
        raise ValueError(f"nested holds {unknown}, which is not a pair of the given models")
    order.add_edges_from((position[j], position[i]) for j, i in pairs if i != j)
    if cycle := quoted(models[i] for i in next(nx.simple_cycles(order), ())):
        raise ValueError(f"nested has a cycle through {cycle}: give pairs (smaller, larger)")
    if reversed_pairs := quoted(
        (models[j], models[i]) for j, i in order.edges if size[j] > size[i]
    ):
        raise ValueError(
            f"nested holds {reversed_pairs}, where the first model has the greater dimension: "
            "give pairs (smaller, larger)"
        )
    return {i: sorted(nx.ancestors(order, i)) for i in nx.topological_sort(order)}


def _coefficient(coefficient: Any, model: Any, truth: Any) -> tuple[float, int, bool]:
    name = f"coefficient({model!r}, {truth!r})"
    value = coefficient(model, truth)
    if hasattr(value, "upper") and hasattr(value, "exact"):
        value = (value.upper, value.theta or 1, value.exact)
    parts = tuple(value) if isinstance(value, tuple | list | np.ndarray) else (value,)
    if not 1 <= len(parts) <= 3 or real_number(name, parts[0]) < 0:
        raise ValueError(f"{name} must be λ ≥ 0, (λ, θ) or (λ, θ, exact), not {value!r}")
    lam, theta, exact = parts + (1, True)[len(parts) - 1 :]
    return float(lam), whole_number(f"θ of {name}", theta), bool(exact)
