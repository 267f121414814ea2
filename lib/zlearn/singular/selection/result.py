"""The result of a selection: scores, a choice, and the chosen model at work on new rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from zlearn._checks import check_row_order
from zlearn._tables import as_frame, listing, quoted


@dataclass(frozen=True, eq=False)
class Selection:
    """The scores of a family of models. Larger is better.

    BIC overcharges singular models, and so misses faint structure. sBIC charges the right
    multiple of log n but drops a constant, what a surplus part gains from noise, which can be
    the larger of the two. A selection made from data therefore has a third ``score``, which is
    a classical test. From BIC's choice it moves to the next model if the likelihood ratio is
    significant at level 1/200: by the largest-root test for ranks and factors, and by the
    parametric bootstrap for mixtures. The critical value is kept between the prices that sBIC
    and BIC put on that step. The lower bound seldom binds, so ``best`` owes little to the
    learning coefficients. Where rows are so few that noise usually pays BIC's price, the test
    may also undo BIC's steps.

    Attributes
    ----------
    table
        One row a model: ``log_likelihood``, ``dimension``, the criteria ``bic``, ``sbic`` (as
        published) and ``score``, and the same normalised to sum to 1: ``bic_posterior``,
        ``sbic_posterior`` and ``posterior``. Then ``bound`` (a learning coefficient of this
        model is only an upper bound, so sBIC may penalise it too much) and ``lifted`` (it was
        given the higher likelihood of a model nested in it). :func:`sbic` sees no data, so its
        ``score`` is ``sbic``.
    best, best_bic, best_sbic
        The most probable model under ``score``, BIC and sBIC.
    fits
        Each model's fitted parameters, where the selection was made from data.
    columns
        The names of the columns that :meth:`predict` takes.

    Examples
    --------
    The wines of Aeberhard and Forina (1992), from the UCI repository:

    >>> from sklearn.datasets import load_wine
    >>> from zlearn.singular import select_mixture
    >>> wines = load_wine(as_frame=True).data
    >>> result = select_mixture(wines, 3, rng=0)
    >>> result.predict_proba(wines[:5]).shape
    (5, 3)
    """

    table: pd.DataFrame
    best: Any
    best_bic: Any
    best_sbic: Any = None
    fits: Mapping[Any, Any] = field(default_factory=dict)
    columns: tuple[Hashable, ...] = ()

    def __repr__(self) -> str:
        choice = f"BIC chooses {self.best_bic!r} and sBIC {self.best_sbic!r}"
        return f"{self.table.round(3).to_string()}\nThe best is {self.best!r}; {choice}"

    def predict(self, rows: Any, *, model: Any = None) -> Any:
        """Each row's component, class, factor scores or outputs; by default under ``best``.

        Named columns are matched by name, and others by position.
        """
        return self._method("predict", model)(in_order("rows", rows, self.columns))

    def predict_proba(self, rows: Any, *, model: Any = None) -> Any:
        """The probability that each row belongs to each component or class."""
        return self._method("predict_proba", model)(in_order("rows", rows, self.columns))

    def score_samples(self, rows: Any, *outputs: Any, model: Any = None) -> Any:
        """The log density of each row; for a regression, of its ``outputs``."""
        method = self._method("score_samples", model)
        if outputs:
            check_row_order(rows=rows, outputs=outputs[0])
        return method(in_order("rows", rows, self.columns), *outputs)

    def plot(self, ax: Any = None) -> Any:
        """Draw each criterion, less its maximum, and return the matplotlib axes."""
        scores = self.table[["score", "bic", "sbic"]]
        ax = (scores - scores.max()).plot(ax=ax, style=["o-", "s--", "^:"])
        ax.set_xticks(ax.lines[-1].get_xdata(), map(str, scores.index))
        ax.set_yscale("symlog", linthresh=10)
        ax.set(ylabel="log odds against the best", ylim=(None, 1))
        return ax

    def _method(self, name: str, model: Any) -> Any:
        if not self.fits:
            raise TypeError(f"{name} needs fitted models, and sbic is given only their scores")
        model = self.best if model is None else model
        if model not in self.fits:
            raise ValueError(f"model must be one of {listing(self.fits)}, not {model!r}")
        if not hasattr(self.fits[model], name):
            raise TypeError(f"this family has no classes, and so no {name}: use predict")
        return getattr(self.fits[model], name)


def in_order(name: str, rows: Any, columns: Sequence[Hashable]) -> pd.DataFrame:
    """New rows, with the columns of a fit in the fit's order."""
    is_one_row = len(columns) > 1 and isinstance(rows, pd.Series)
    frame = as_frame(name, rows.to_frame().T if is_one_row else rows)
    # Numbers are names too, if they are the fit's own in another order.
    has_same_names = hasattr(rows, "iloc") and set(frame.columns) == set(columns)
    if has_same_names or (is_named(frame.columns) and is_named(columns)):
        if absent := quoted(c for c in columns if c not in frame):
            raise ValueError(f"{name} lacks the fitted column(s) {absent}: add them")
        return frame[list(columns)]
    if frame.shape[1] != len(columns):
        raise ValueError(
            f"{name} must be a table of {len(columns)} column(s), not {frame.shape[1]}"
        )
    return frame.set_axis(list(columns), axis=1)


def is_named(columns: Any) -> bool:
    return list(columns) != list(range(len(columns)))
